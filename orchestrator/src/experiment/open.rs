//! Starts an experiment folder, or resumes one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};

use super::driver::Experiment;
use super::failures::Failures;
use super::given::freeze_given;
use super::inputs::{hash_inputs, refuse_changes};
use super::replay::replay;
use super::spending::unrecorded_calls;
use crate::candidate::{Frozen, Manifest, copy_source};
use crate::doctor::{Experience, Subject};
use crate::insight::Suite;
use crate::journal::{
    Caveat, Event, Folder, History, Journal, ModelCall, Setup, Status, fresh_dir, sync_tree, write_json, write_whole,
};
use crate::sandbox::Backend;
use crate::sandbox::cache::Lock;
use crate::spec::{CandidateId, Problem, is_litter};
use crate::trial::{Bench, BenchOptions, Notify, agent_of};

pub struct Launch {
    pub subject: Subject,
    pub backend: Arc<dyn Backend>,
    pub folder: Folder,
    /// Unset means 0, or the seed of the run that is resumed.
    pub seed: Option<u64>,
    /// The command as the user would type it again, without `--seed` and `-o`.
    pub command: Vec<String>,
    pub notify: Notify,
    /// The suite of the Insight that the run is to fix, and the calls that the run paid to have it written.
    pub suite: Option<(Suite, Vec<ModelCall>)>,
    /// An agent to compare with the subject's, in place of a search.
    pub changed: Option<PathBuf>,
}

impl Experiment {
    pub async fn open(launch: Launch) -> Result<Self> {
        let Launch { mut subject, backend, folder, seed, command, notify, suite, changed } = launch;
        let (suite, authoring) = suite.unzip();
        if let Some(suite) = &suite {
            suite.apply(&mut subject.profile)?;
            if !subject.caveats.contains(&Caveat::RepeatabilityOnly) && suite.overlaps_held_out(&subject.profile)? {
                subject.caveats.push(Caveat::RepeatabilityOnly);
            }
        }
        let profile = &subject.profile;
        let lock = claim(&folder).await?;
        let (mut journal, earlier) = Journal::open(&folder.journal())?;
        if earlier.is_none() && folder.0.join("results").exists() {
            // Nothing says which agent and tasks those trials were of.
            let hint = "restore the journal from a copy, or start a new experiment with another -o";
            return Err(Problem::new("holds trials, but its journal is empty", hint).in_file(&folder.0).into());
        }
        fs_err::create_dir_all(folder.0.join("agents"))?;
        let seed = seed.or(earlier.as_ref().map(|history| history.setup.seed)).unwrap_or(0);
        let baseline_dir = folder.agent(CandidateId::BASELINE);
        let baseline = if earlier.is_some() {
            Manifest::of_source(&subject.source_dir)?
        } else {
            fresh_dir(&baseline_dir)?;
            copy_source(&subject.source_dir, &baseline_dir)?
        };
        let (mut inputs, guarded) = hash_inputs(profile, &baseline, backend.kind(), seed)?;
        inputs.extend(suite.iter().map(|suite| ("the Insight's suite".to_owned(), suite.sha256.clone())));
        if let Some(dir) = &changed {
            inputs.insert("the changed agent".to_owned(), Manifest::of_source(dir)?.digest());
        }
        let (budget, n_attempts) =
            (profile.config.budget, profile.config.outcome_evaluator_config.n_attempts.map(u32::from));

        let mut history = match earlier {
            Some(mut history) => {
                refuse_changes(&history.setup.inputs, &inputs).map_err(|problem| problem.in_file(&folder.0))?;
                if !history.stop().is_some_and(|stop| stop.status == Status::Completed) {
                    history.add(journal.append(Event::Resumed { budget, n_attempts })?);
                    if let Some(spent) = unrecorded_calls(&folder, &history) {
                        history.add(journal.append(spent)?);
                    }
                }
                history
            }
            None => {
                write_json(&folder.audit_file(CandidateId::BASELINE, "manifest.json"), &baseline)?;
                sync_tree(&baseline_dir)?;
                suite.iter().try_for_each(|suite| write_whole(&folder.0.join("audit/metric.py"), &suite.code))?;
                let mut tasks = BTreeMap::<_, Vec<_>>::new();
                profile.all_tasks().for_each(|(split, task)| tasks.entry(split).or_default().push(task.name.clone()));
                let reread = changed.is_none() && Experience::of(profile).has_tested(&inputs);
                let setup = Setup {
                    trueup: env!("CARGO_PKG_VERSION").to_owned(),
                    name: profile.name(),
                    command: command.into_iter().chain(["--seed".to_owned(), seed.to_string()]).collect(),
                    seed,
                    started_in: pathdiff::diff_paths(std::env::current_dir()?, &folder.0),
                    sandbox: backend.kind(),
                    source: profile.source.to_string(),
                    commit: subject.commit.clone(),
                    baseline_sha256: baseline.digest(),
                    config: profile.config.clone(),
                    scope: profile.scope.clone(),
                    deterministic: profile.settings.runner.deterministic,
                    tasks,
                    inputs,
                    caveats: subject.caveats.iter().copied().chain(reread.then_some(Caveat::TestReadBefore)).collect(),
                    compared: changed.is_some(),
                    insight: suite.as_ref().zip(authoring).map(|(suite, calls)| suite.aim(calls)),
                };
                History::begin(journal.append(Event::Started(Box::new(setup)))?).context("the journal has no start")?
            }
        };

        if let Some(dir) = changed.filter(|_| history.candidates().next().is_none()) {
            history.add(journal.append(Event::Proposed(Box::new(freeze_given(&folder, &baseline, &dir)?)))?);
        }

        let mut options = BenchOptions { guarded, ..BenchOptions::of(profile) };
        options.held_out.push(folder.0.clone());
        options.gateway.limit(&history.budget, history.usage.cost_usd.unwrap_or(f64::INFINITY), journal.elapsed());
        let frozen = |(name, hash): (CandidateId, &str)| {
            (name, Arc::new(Frozen::candidate(folder.agent(name), hash.to_owned())))
        };
        Ok(Self {
            candidates: history.hashes().map(frozen).collect(),
            search: replay(&history),
            failures: Failures::of(&history),
            expected_trials: None,
            bench: Arc::new(Bench::new(backend, options, notify)),
            make_agent: Box::new(agent_of(profile)?),
            profile: subject.profile,
            suite: suite.map(Arc::new),
            _lock: lock,
            folder,
            journal,
            history,
            baseline,
        })
    }
}

/// Takes the folder's lock, unless it is someone else's folder or another run's.
pub async fn claim(folder: &Folder) -> Result<Lock> {
    let refuse = |cause: &str, hint: &str| Problem::new(cause, hint).in_file(&folder.0);
    // In this order, since another run may be writing its first files just now.
    if holds_files(&folder.0) && !folder.journal().exists() {
        return Err(refuse("is not empty, and is not an experiment", "give -o a new or empty folder").into());
    }
    // `status` holds the lock for an instant, to see whether a run does.
    let waited = tokio::time::timeout(Duration::from_millis(500), Lock::take_any(&[folder.lock()])).await;
    Ok(waited.map_err(|_| refuse("is in use by another trueup", "wait for it, or give another -o"))??)
}

fn holds_files(dir: &Path) -> bool {
    let is_foreign = |name: &str| name != ".lock" && !is_litter(name);
    dir.is_file()
        || dir.read_dir().into_iter().flatten().flatten().any(|entry| is_foreign(&entry.file_name().to_string_lossy()))
}
