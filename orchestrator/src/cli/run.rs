use std::path::PathBuf;

use anyhow::Result;

use super::doctor::{ProfileArgs, forecast};
use super::interrupt::Interrupt;
use super::prepare::{absolute, default_output, notifier, provide, terms};
use super::progress::TrialBar;
use super::terminal::{Exit, confirm, note, say, say_json, short, show_problem};
use crate::experiment::{Experiment, Launch, standings};
use crate::journal::{Folder, Status};
use crate::report::{Summary, headline, write_reports};
use crate::spec::Problem;

/// Runs an experiment, or resumes one
#[derive(clap::Args)]
#[command(after_help = "Example: trueup run --profile profiles/mesh-to-cad --yes")]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    /// The experiment folder. The same one again resumes. Default: a new one under experiments/
    #[arg(short, long, aliases = ["experiment-dir", "experiments-output"])]
    output: Option<PathBuf>,
    /// Sets the schedule and every trial's TRUEUP_SEED. Default: 0
    #[arg(long)]
    seed: Option<u64>,
    /// Start, and install what is missing, without asking
    #[arg(long, short)]
    yes: bool,
    /// Print result.json
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut examination = args.profile.examine()?;
    let bad_input = examination.has_errors();
    let name = examination.subject.as_ref().map(|subject| subject.profile.name()).unwrap_or_default();
    let folder = Folder(absolute(&args.output.clone().unwrap_or_else(|| default_output(&name)))?);
    let machine = examination.check_machine(Some(folder.0.clone())).await;
    examination.problems().for_each(show_problem);
    let sound = !examination.has_errors();
    let (Some((backend, needs)), Some(subject), true) = (machine, examination.subject, sound) else {
        note("Nothing was run.");
        return Ok(if bad_input { Exit::BadInput } else { Exit::Failed });
    };

    examination.estimate.iter().for_each(|estimate| note(forecast(estimate)));
    terms(backend.as_ref(), &needs)?.iter().for_each(note);
    if !confirm("Start?", args.yes)? {
        return Ok(Exit::Interrupted);
    }
    provide(backend.as_ref(), &needs).await?;
    let interrupt = Interrupt::watch()?;
    let command = args.profile.command("run", &subject.profile);
    let launch = Launch { subject, backend, folder, seed: args.seed, command: command.clone(), notify: notifier() };
    let mut experiment = Experiment::open(launch).await?;
    let dir = short(&experiment.folder.0).display().to_string();
    note(format!("Experiment folder: {dir}"));
    let ran = experiment.run(&interrupt.drain, &interrupt.abandon, &mut TrialBar::new(0)).await;

    let (folder, history) = (&experiment.folder, &experiment.history);
    let standings = standings(history);
    let written = write_reports(folder, history, &standings);
    let again = shlex::try_join(command.iter().map(String::as_str).chain(["-o", &dir]))?;
    match &ran {
        Ok(Status::Completed) => {}
        Ok(Status::BudgetSpent) if standings.attempts_spent => {
            note(format!("`n_attempts` stopped the race. To continue, raise it and run: {again}"))
        }
        Ok(Status::BudgetSpent) => note(format!("The budget is spent. To continue, raise it and run: {again}")),
        Ok(_) => note(format!("Interrupted. To resume, run: {again}")),
        Err(error) => {
            note(format!("error: {error:#}"));
            error.downcast_ref::<Problem>().iter().for_each(|problem| note(format!("  hint: {}", problem.hint)));
            note(format!("No finished trial is lost. To resume, run: {again}"));
        }
    }
    written?;
    let ending = format!("{}\nReport: {}", headline(history, &standings), short(&folder.report()).display());
    if args.json {
        note(ending);
        say_json(&Summary::new(history, &standings))?;
    } else {
        say(ending);
    }
    Ok(if matches!(ran, Ok(Status::Interrupted)) { Exit::Interrupted } else { Exit::failed_if(ran.is_err()) })
}
