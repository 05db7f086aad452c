use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::lint::read_and_lint;
use crate::cli::prepare::{BenchArgs, absolute, optional_profile, run_trials};
use crate::cli::terminal::{Exit, note, say, say_json, show_problem};
use crate::spec::{DesktopSpec, Problem, Profile, Task};
use crate::starter::require_empty;
use crate::taskkit::{Expected, Matrix, cases, judge, smoke_trial};
use crate::trial::Bench;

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
    if args.smoke {
        return smoke(&bench, &tasks, profile.as_ref(), &output, args.json).await;
    }
    let planned =
        tasks.iter().zip(1..).map(|(task, number)| cases(task, &output.join(format!("{number}-{}", task.name))));
    let planned = planned.collect::<Result<Vec<_>>>()?;
    let trials: Vec<_> = planned.iter().flatten().map(|case| case.trial.clone()).collect();
    let Some(attempts) = run_trials(&bench, &trials).await? else { return Ok(Exit::Interrupted) };

    let mut last_attempts = attempts.iter().filter_map(|attempts| attempts.last());
    let matrices = tasks
        .iter()
        .zip(&planned)
        .map(|(task, cases)| judge(task, &cases.iter().zip(&mut last_attempts).collect::<Vec<_>>()));
    let matrices: Vec<Matrix> = matrices.collect();
    let breached = matrices.iter().filter(|matrix| !matrix.breaches.is_empty()).count();
    if args.json {
        say_json(&json!({"ok": breached == 0, "problems": problems.0, "tasks": matrices}))?;
    } else {
        matrices.iter().for_each(show);
        say(format!("{} of {} tasks pass.", tasks.len() - breached, tasks.len()));
    }
    if breached > 0 {
        scratch.disable_cleanup(args.output.is_none());
        note(format!("Each trial's verifier/report.md is under {}", output.display()));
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
    let trials =
        tasks.iter().zip(1..).map(|(task, number)| smoke_trial(task, &output.join(format!("{number}-{}", task.name))));
    let Some(attempts) = run_trials(bench, &trials.collect::<Result<Vec<_>>>()?).await? else {
        return Ok(Exit::Interrupted);
    };
    let faults: Vec<_> =
        attempts.iter().map(|attempts| attempts.last().and_then(|last| last.result.reason.clone())).collect();
    let ok = faults.iter().all(Option::is_none);
    if json {
        let tasks =
            tasks.iter().zip(faults).map(|(task, fault)| json!({"task": task.name, "breaches": fault.as_slice()}));
        say_json(&json!({"ok": ok, "tasks": tasks.collect::<Vec<_>>()}))?;
    } else {
        tasks
            .iter()
            .zip(faults)
            .for_each(|(task, fault)| say(format!("{}: {}", task.name, fault.as_deref().unwrap_or("ready"))));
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
        let total = example.total.map_or("-".to_owned(), |total| format!("{total:.3}"));
        line(&example.name, matrix.rows.iter().map(cell).collect(), total);
    }
    matrix.breaches.iter().for_each(|breach| say(format!("BREACH: {breach}")));
    say("");
}
