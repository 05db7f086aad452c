use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::json;

use super::lint::read_and_lint;
use crate::cli::prepare::{BenchArgs, absolute, optional_profile, run_trials};
use crate::cli::terminal::{Exit, note, say, say_json, show_problem};
use crate::spec::{DesktopSpec, Problem, Problems, Profile, Task, number};
use crate::starter::require_empty;
use crate::taskkit::{Expected, Matrix, cases, judge, smoke_trial};
use crate::trial::{Assignment, Attempt, Bench};

/// Proves that tasks grade what they claim to, by running their solutions and examples
#[derive(clap::Args)]
#[command(after_help = "Example: trueup task selftest datasets/cad-edits")]
pub struct Args {
    /// A task, a folder of tasks, or a folder of splits
    tasks: PathBuf,
    /// A profile, for tasks that need its models, session or variables
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Only start each task's desktop, and see that its app gets ready
    #[arg(long)]
    smoke: bool,
    #[command(flatten)]
    bench: BenchArgs,
    /// A new folder in which to keep the trials. Without it they are kept only after a breach
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (tasks, mut problems) = read_and_lint(&args.tasks);
    let profile = optional_profile(args.profile.as_deref(), &mut problems);
    problems.0.iter().for_each(show_problem);
    if problems.has_errors() {
        args.json.then(|| say_json(&json!({"ok": false, "problems": problems.0, "tasks": []}))).transpose()?;
        return Ok(Exit::Failed);
    }
    let mut scratch = tempfile::TempDir::with_prefix("trueup-selftest-")?;
    let output = args.output.as_deref().map_or_else(|| Ok(scratch.path().to_owned()), absolute)?;
    require_empty(&output)?;
    let bench = args.bench.bench(&tasks, profile.as_ref(), &output).await?;
    let exit = match args.smoke {
        true => smoke(&bench, &tasks, profile.as_ref(), &output, args.json).await?,
        false => prove(&bench, &tasks, &problems, &output, args.json).await?,
    };
    if matches!(exit, Exit::Failed) {
        scratch.disable_cleanup(args.output.is_none());
        let kept = if args.smoke { "folder" } else { "verifier/report.md" };
        note(format!("Each trial's {kept} is under {}", output.display()));
    }
    Ok(exit)
}

/// Each task with its folder. The number keeps apart tasks of one name in different splits.
fn with_folders<'a>(tasks: &'a [Arc<Task>], output: &'a Path) -> impl Iterator<Item = (&'a Arc<Task>, PathBuf)> {
    tasks.iter().zip(1..).map(move |(task, number)| (task, output.join(format!("{number}-{}", task.name))))
}

/// The last attempt of every trial. `None` if the user interrupted them.
async fn last_attempts(bench: &Bench, trials: &[Assignment]) -> Result<Option<Vec<Attempt>>> {
    let Some(attempts) = run_trials(bench, trials).await? else { return Ok(None) };
    let last: Option<Vec<Attempt>> = attempts.into_iter().map(|mut attempts| attempts.pop()).collect();
    // Once the gateway has stopped no trial starts, and one that never ran has found nothing wrong.
    if last.is_none() {
        bench.gateway.check()?;
    }
    last.context("not every trial ran; run the self-test again").map(Some)
}

async fn prove(bench: &Bench, tasks: &[Arc<Task>], problems: &Problems, output: &Path, json: bool) -> Result<Exit> {
    let planned = with_folders(tasks, output).map(|(task, dir)| cases(task, &dir)).collect::<Result<Vec<_>>>()?;
    let trials: Vec<_> = planned.iter().flatten().map(|case| case.trial.clone()).collect();
    let Some(attempts) = last_attempts(bench, &trials).await? else { return Ok(Exit::Interrupted) };

    let mut attempts = attempts.iter();
    let matrices = tasks.iter().zip(&planned);
    let matrices: Vec<Matrix> =
        matrices.map(|(task, cases)| judge(task, &cases.iter().zip(&mut attempts).collect::<Vec<_>>())).collect();
    let breached = matrices.iter().filter(|matrix| !matrix.breaches.is_empty()).count();
    if json {
        say_json(&json!({"ok": breached == 0, "problems": problems.0, "tasks": matrices}))?;
    } else {
        matrices.iter().for_each(show);
        say(format!("{} of {} tasks pass.", tasks.len() - breached, tasks.len()));
    }
    Ok(Exit::failed_if(breached > 0))
}

async fn smoke(
    bench: &Bench,
    tasks: &[Arc<Task>],
    profile: Option<&Profile>,
    output: &Path,
    json: bool,
) -> Result<Exit> {
    let session = profile.and_then(|profile| profile.settings.session.as_ref());
    if let Some(task) = tasks.iter().find(|task| !DesktopSpec::is_wanted(task, session)) {
        return Err(Problem::new("has no desktop to start", "leave out --smoke").in_file(&task.dir).into());
    }
    let trials = with_folders(tasks, output).map(|(task, dir)| smoke_trial(task, &dir)).collect::<Result<Vec<_>>>()?;
    let Some(attempts) = last_attempts(bench, &trials).await? else { return Ok(Exit::Interrupted) };
    let faults = tasks.iter().zip(&attempts).map(|(task, last)| (&task.name, last.result.reason.as_deref()));
    let ok = attempts.iter().all(|last| last.result.reason.is_none());
    if json {
        let tasks = faults.map(|(task, fault)| json!({"task": task, "breaches": fault.as_slice()}));
        say_json(&json!({"ok": ok, "tasks": tasks.collect::<Vec<_>>()}))?;
    } else {
        faults.for_each(|(task, fault)| say(format!("{task}: {}", fault.unwrap_or("ready"))));
    }
    Ok(Exit::failed_if(!ok))
}

fn show(matrix: &Matrix) {
    let names = matrix.examples.iter().map(|example| &example.name).chain([&matrix.task]);
    let width = names.map(|name| name.chars().count()).max().unwrap_or(0);
    let line = |name: &str, cells: Vec<String>, total: String| {
        let cells =
            cells.iter().zip(&matrix.rows).map(|(cell, row)| format!("  {cell:>0$}", row.chars().count().max(6)));
        say(format!("{name:width$}{}  {total:>6}", cells.collect::<String>()));
    };
    line(&matrix.task, matrix.rows.clone(), "total".to_owned());
    for example in &matrix.examples {
        let cell = |row: &String| {
            let mark = if example.expected == Expected::Loses(row.clone()) { "*" } else { "" };
            example.scores.get(row).map_or("-".to_owned(), |score| format!("{mark}{score:.2}"))
        };
        let total = example.total.map_or("-".to_owned(), number);
        line(&example.name, matrix.rows.iter().map(cell).collect(), total);
    }
    matrix.breaches.iter().for_each(|breach| say(format!("BREACH: {breach}")));
    say("");
}
