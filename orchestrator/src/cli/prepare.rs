//! What every command that runs trials does first: ask, install, and set up the bench.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use tempfile::TempDir;

use super::interrupt::Interrupt;
use super::progress::TrialBar;
use super::terminal::{BARS, confirm, note};
use crate::agent::Agent;
use crate::candidate::{Frozen, copy_source};
use crate::doctor::{Subject, check_backend, host};
use crate::sandbox::Backend;
use crate::sandbox::toolbox::{Pack, install};
use crate::spec::{Problem, Problems, Profile, SandboxKind, Task};
use crate::trial::{Assignment, Attempt, Bench, BenchOptions, Needs, Notify, agent_of};

pub fn notifier() -> Notify {
    Arc::new(note)
}

/// A new folder under `experiments/`, named by the time.
pub fn default_output(name: &str) -> PathBuf {
    let name: String = name.chars().map(|letter| if letter.is_alphanumeric() { letter } else { '-' }).collect();
    let stem = format!("experiments/{name}-{}", jiff::Zoned::now().strftime("%Y%m%d-%H%M%S"));
    let numbered =
        (1..).map(|number| PathBuf::from(if number == 1 { stem.clone() } else { format!("{stem}-{number}") }));
    numbered.into_iter().find(|dir| !dir.exists()).unwrap_or_default()
}

/// With its links resolved as far as it exists, so that it can be compared with mounted folders.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let resolved =
        path.ancestors().find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)));
    Ok(resolved.unwrap_or(path).components().collect())
}

/// Other steps of a CI job write to its summary too.
pub fn append(file: &Path, text: &str) -> Result<()> {
    Ok(writeln!(fs_err::OpenOptions::new().create(true).append(true).open(file)?, "{text}")?)
}

/// The subject's agent as it is now, in a copy that lasts as long as the folder that comes with it.
pub fn frozen_agent(subject: &Subject) -> Result<(Agent, TempDir)> {
    let copy = TempDir::with_prefix("trueup-agent-")?;
    let dir = copy.path().join("agent");
    let hash = copy_source(&subject.source_dir, &dir)?.digest();
    Ok((agent_of(&subject.profile)?(subject.profile.name(), Arc::new(Frozen::candidate(dir, hash))), copy))
}

/// What the user would be agreeing to, beyond the trials.
pub fn terms(backend: &dyn Backend, needs: &Needs) -> Result<Vec<String>> {
    let installs = needs.missing_packs(backend)?.into_iter().map(|pack| match pack {
        Pack::FreeCad => format!("{pack} will be installed from conda-forge first: 0.8 GB to download, 4 GB on disk."),
        _ => format!("{pack} will be installed from conda-forge first."),
    });
    let names = needs.passed_variables.iter().cloned().collect::<Vec<_>>().join(", ");
    Ok(installs
        .chain((!names.is_empty()).then(|| format!("The tasks will be given these variables of yours: {names}.")))
        .collect())
}

pub async fn install_packs(packs: Vec<Pack>) -> Result<()> {
    for pack in packs {
        note(format!("Installing {pack}"));
        let prefix = install(pack, BARS.clone()).await?;
        note(format!("Installed {pack} in {}", prefix.display()));
    }
    Ok(())
}

/// Installs packs, and builds or pulls images.
pub async fn provide(backend: &dyn Backend, needs: &Needs) -> Result<()> {
    install_packs(needs.missing_packs(backend)?).await?;
    for image in needs.images.keys() {
        backend.prepare(image).await?;
    }
    Ok(())
}

/// The profile that an optional `--profile` names.
pub fn optional_profile(given: Option<&Path>, problems: &mut Problems) -> Option<Profile> {
    let path = problems.keep(Profile::locate(Some(given?)))?;
    Profile::read(&path, None, problems)
}

/// Options of the commands that run tasks without a search.
#[derive(clap::Args)]
pub struct BenchArgs {
    /// Default: the profile's, else docker where an engine answers, else local
    #[arg(long)]
    pub sandbox: Option<SandboxKind>,
    /// How many agents run at once
    #[arg(short = 'n', long)]
    pub parallel: Option<std::num::NonZeroUsize>,
    /// Hand tasks the host variables that they name, without asking
    #[arg(long, short)]
    pub yes: bool,
}

impl BenchArgs {
    /// Checks the machine, asks where it must, and installs what is missing.
    pub async fn bench(&self, tasks: &[Arc<Task>], profile: Option<&Profile>, output: &Path) -> Result<Bench> {
        let needs = Needs::new(tasks.iter().map(|task| &**task), profile);
        self.bench_with(tasks, profile, output, needs, profile.map(BenchOptions::of).unwrap_or_default()).await
    }

    pub async fn bench_with(
        &self,
        tasks: &[Arc<Task>],
        profile: Option<&Profile>,
        output: &Path,
        needs: Needs,
        mut options: BenchOptions,
    ) -> Result<Bench> {
        let tasks: Vec<&Task> = tasks.iter().map(|task| &**task).collect();
        let mut problems = Problems(needs.unset.clone());
        let asked = self.sandbox.or(profile.and_then(|profile| profile.settings.sandbox));
        let mut host = host(
            tasks.iter().copied(),
            profile.map(|profile| profile.dir.clone()).into_iter().chain([output.to_owned()]),
        );
        host.cluster = profile.map(|profile| profile.settings.kubernetes.clone()).unwrap_or_default();
        let backend = check_backend(asked, host, &tasks, &needs, &mut problems).await;
        let backend = problems.or_value(backend)?;
        let terms = terms(backend.as_ref(), &needs)?;
        if !needs.passed_variables.is_empty() && !confirm(&format!("{} Go on?", terms.join(" ")), self.yes)? {
            return Err(Problem::new(
                "the tasks cannot run without those variables",
                "unset them to use the tasks' fallbacks",
            )
            .into());
        }
        provide(backend.as_ref(), &needs).await?;
        options.parallel = self.parallel.map(usize::from).or(options.parallel);
        options.held_out.extend(tasks.iter().map(|task| task.dir.clone()));
        Ok(Bench::new(backend, options, notifier()))
    }
}

/// Runs `work` with a bar. `None` if the user interrupted it.
pub async fn with_bar<T>(
    bench: &Bench,
    trials: usize,
    work: impl AsyncFnOnce(&TrialBar) -> Result<T>,
) -> Result<Option<T>> {
    let (bar, interrupt) = (TrialBar::new(trials), Interrupt::watch()?);
    let done = bench.until(&interrupt.drain, &interrupt.abandon, work(&bar)).await;
    bench.backend.settle().await;
    Ok(done.transpose()?.filter(|_| !interrupt.drain.is_cancelled()))
}

/// Each assignment's attempts, in order. `None` if the user interrupted them.
pub async fn run_trials(bench: &Bench, assignments: &[Assignment]) -> Result<Option<Vec<Vec<Attempt>>>> {
    with_bar(bench, assignments.len(), async |bar| {
        bench.run_all(assignments, |trial, last| bar.ended(trial, last)).await
    })
    .await
}
