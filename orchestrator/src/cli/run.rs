use std::path::PathBuf;

use anyhow::Result;

use super::author::{Chosen, InsightArgs, add_toolbox};

use super::doctor::forecast;
use super::interrupt::Interrupt;
use super::prepare::{absolute, default_output, notifier, provide, terms};
use super::profile_args::ProfileArgs;
use super::progress::TrialBar;
use super::publish::Publication;
use super::terminal::{Exit, confirm, note, quoted, say, say_json, short, show_error, show_problem};
use crate::candidate::sha256;
use crate::experiment::{Experiment, Launch, claim, finding_of, standings};
use crate::journal::{self, Folder, History, Standings, Status};
use crate::report::{References, Summary, headline, write_reports};
use crate::spec::{CandidateId, Overrides, Problem, Source};

/// Runs an experiment, or resumes one
#[derive(clap::Args)]
#[command(after_help = "Example: trueup run --profile profiles/mesh-to-cad --yes")]
pub struct Args {
    #[command(flatten)]
    pub experiment: ExperimentArgs,
    #[command(flatten)]
    pub insight: InsightArgs,
    /// Optimise the profile's own objectives, even if an Insight has a suite
    #[arg(long, conflicts_with_all = ["insight", "insight_id", "traces"])]
    no_insight: bool,
    /// Print result.json
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
}

impl Args {
    /// Hands the flags that stand in for the profile's keys to what reads the profile.
    pub fn with_overrides(mut self) -> Self {
        self.experiment.profile.overrides = self.overrides.clone();
        self
    }
}

#[derive(clap::Args)]
pub struct ExperimentArgs {
    #[command(flatten)]
    pub profile: ProfileArgs,
    /// The experiment folder. The same one again resumes. Default: a new one under experiments/
    #[arg(short, long, aliases = ["experiment-dir", "experiments-output"])]
    pub output: Option<PathBuf>,
    /// Sets the schedule and every trial's TRUEUP_SEED. Default: 0
    #[arg(long)]
    pub seed: Option<u64>,
    /// Start, and install what is missing, without asking
    #[arg(long, short)]
    pub yes: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let args = args.with_overrides();
    let (experiment, status) =
        match conduct(&args.experiment, Job::Search((!args.no_insight).then_some(&args.insight))).await? {
            Ok(conducted) => conducted,
            Err(exit) => return Ok(exit),
        };
    let (folder, history) = (&experiment.folder, &experiment.history);
    let standings = standings(history);
    let mut ending = format!("{}\nReport: {}", headline(history, &standings), short(&folder.report()).display());
    let dir = quoted(&folder.0)?;
    ending += &format!("\nTo look closer: trueup view {dir}");
    ending.extend(standings.winner.map(|_| format!("\nTo apply the winner: trueup promote {dir}")));
    if standings.finished && experiment.profile.config.storage.pushes() {
        // The run has succeeded whatever happens here, and `promote` can try again.
        if let Err(error) = publish(&args.experiment.profile, folder, history, standings.winner) {
            show_problem(&Problem::from_error(error, "run `trueup promote` on the experiment folder").warning());
        }
    }
    if args.json {
        note(ending);
        say_json(&Summary::new(history, &standings))?;
    } else {
        say(ending);
    }
    Ok(if status == Status::Interrupted { Exit::Interrupted } else { Exit::failed_if(status == Status::Failed) })
}

fn publish(profile: &ProfileArgs, folder: &Folder, history: &History, winner: Option<CandidateId>) -> Result<()> {
    let subject = profile.subject()?;
    let publication = Publication::of(folder, history, &subject, false, false)?;
    publication.map_or(Ok(()), |publication| publication.carry_out(winner, note).map(drop))
}

pub enum Job<'a> {
    /// With no Insight at all when unset.
    Search(Option<&'a InsightArgs>),
    /// The second agent against the first. `words` are the arguments that name them again.
    Compare { agents: [PathBuf; 2], words: Vec<String>, insight: Option<&'a InsightArgs> },
}

/// Checks, asks, runs and writes the reports, or gives the exit status of not starting.
pub async fn conduct(args: &ExperimentArgs, job: Job<'_>) -> Result<Result<(Experiment, Status), Exit>> {
    let (verb, words, insight, baseline, changed) = match job {
        Job::Search(None) => ("run", vec!["--no-insight".to_owned()], None, None, None),
        Job::Search(insight) => ("run", Vec::new(), insight, None, None),
        Job::Compare { agents: [baseline, changed], words, insight } => {
            ("compare", words, insight, Some(baseline), Some(changed))
        }
    };
    let mut examination = args.profile.examine(baseline.as_deref())?;
    if let Some(changed) = changed.as_deref().filter(|_| !examination.has_errors()) {
        let errors =
            args.profile.examine(Some(changed))?.problems().filter(|problem| problem.is_error()).cloned().collect();
        examination.check("changed agent", |problems| problems.0 = errors);
    }
    let bad_input = examination.has_errors();
    let name = examination.subject.as_ref().map(|subject| subject.profile.name()).unwrap_or_default();
    let folder = Folder(absolute(&args.output.clone().unwrap_or_else(|| default_output(&name)))?);
    let machine = examination.check_machine(Some(folder.0.clone())).await;
    examination.problems().for_each(show_problem);
    let sound = !examination.has_errors();
    let (Some((backend, mut needs)), Some(subject), true) = (machine, examination.subject, sound) else {
        note("Nothing was run.");
        return Ok(Err(if bad_input { Exit::BadInput } else { Exit::Failed }));
    };

    let earlier = folder.journal().is_file().then(|| journal::read(&folder.journal())).transpose()?.flatten();
    let chosen = insight.map(|insight| insight.for_run(&subject.profile, earlier.as_ref())).transpose()?.flatten();
    let frozen = chosen.as_ref().map(Chosen::frozen).transpose()?.flatten();
    if let Some(chosen) = &chosen {
        add_toolbox(&mut needs, &subject.profile);
        note(match &frozen {
            Some(suite) => {
                format!("The objective is `{}`, from the Insight: {}", suite.contents.metric, chosen.title())
            }
            None if earlier.is_some() => {
                let hint = "put its suite back, or start a new experiment with another -o";
                return Err(Problem::new("cannot be resumed with an Insight that has no suite", hint)
                    .in_file(&folder.0)
                    .into());
            }
            None => format!("A model will first write the objective, for the Insight: {}", chosen.title()),
        });
    }
    match examination.estimate.filter(|_| changed.is_none()) {
        Some(estimate) => note(forecast(&estimate, &examination.experience)),
        None => note(format!("This will take at most {} trials.", subject.profile.config.budget.max_trials)),
    }
    terms(backend.as_ref(), &needs)?.iter().for_each(note);
    if let (Source::Git(git), true) =
        (&subject.profile.source, subject.profile.config.storage.pushes() && changed.is_none())
    {
        note(format!("At the end, branches will be pushed to {}, as `storage` asks.", git.shown_url()));
    }
    if !confirm("Start?", args.yes)? {
        return Ok(Err(Exit::Interrupted));
    }
    provide(backend.as_ref(), &needs).await?;
    let mut command = args.profile.command(verb, &subject.profile);
    command.extend(words);
    let mut suite = None;
    let payer = format!("run-{}", &sha256(folder.0.as_os_str().as_encoded_bytes())[..16]);
    if let Some(chosen) = &chosen {
        // A folder that would be refused is refused before anything is paid for.
        let _lock = claim(&folder).await?;
        let written = match frozen {
            Some(suite) => suite,
            None => chosen.author(&subject.profile, backend.clone(), &payer).await?,
        };
        suite = Some((written, chosen.calls(&payer)?));
        command.extend_from_slice(&chosen.flags);
    }
    let interrupt = Interrupt::watch()?;
    let tasks: Vec<_> = subject.profile.all_tasks().map(|(_, task)| task.clone()).collect();
    let launch = Launch {
        subject,
        backend,
        folder,
        seed: args.seed,
        command: command.clone(),
        notify: notifier(),
        suite,
        changed,
    };
    let mut experiment = Experiment::open(launch).await?;
    chosen.iter().for_each(|chosen| chosen.forget_calls(&payer));
    note(format!("Experiment folder: {}", short(&experiment.folder.0).display()));
    let references = References::keep(&experiment.folder.0, tasks);
    let ran = experiment.run(&interrupt.drain, &interrupt.abandon, &mut TrialBar::new(0)).await;
    references.finish();

    let standings = standings(&experiment.history);
    let written = write_reports(&experiment.folder, &experiment.history, &standings, finding_of(&experiment.history));
    let again =
        format!("{} -o {}", shlex::try_join(command.iter().map(String::as_str))?, quoted(&experiment.folder.0)?);
    tell_how_to_go_on(&ran, &standings, &again);
    written?;
    Ok(Ok((experiment, ran.unwrap_or(Status::Failed))))
}

fn tell_how_to_go_on(ran: &Result<Status>, standings: &Standings, again: &str) {
    let advice = match ran {
        Ok(Status::Completed) => return,
        Ok(Status::BudgetSpent) if standings.attempts_spent => {
            "`n_attempts` stopped the race. To continue, raise it and run"
        }
        Ok(Status::BudgetSpent) => "The budget is spent. To continue, raise it and run",
        Ok(_) => "Interrupted. To resume, run",
        Err(error) => {
            show_error(error);
            "No finished trial is lost. To resume, run"
        }
    };
    note(format!("{advice}: {again}"));
}
