use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::cli::terminal::{Exit, problem_text, say, say_json};
use crate::spec::{Problems, Task, read_tasks_below};
use crate::taskkit::lint;

/// Checks tasks without running them: layout, deliverable, weights, examples and leaks
#[derive(clap::Args)]
#[command(after_help = "Example: trueup task lint datasets/cad-edits")]
pub struct Args {
    /// A task, a folder of tasks, or a folder of splits
    tasks: PathBuf,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[arg(long)]
    json: bool,
}

pub fn read_and_lint(dir: &Path) -> (Vec<Arc<Task>>, Problems) {
    let mut problems = Problems::default();
    let tasks = read_tasks_below(dir, &mut problems);
    lint(&tasks.iter().map(|task| &**task).collect::<Vec<_>>(), &mut problems);
    (tasks, problems)
}

pub fn run(args: Args) -> Result<Exit> {
    let (tasks, problems) = read_and_lint(&args.tasks);
    let failed = problems.has_errors() || (args.strict && !problems.0.is_empty());
    if args.json {
        say_json(&json!({"ok": !failed, "tasks": tasks.len(), "problems": problems.0}))?;
    } else {
        problems.0.iter().for_each(|problem| say(problem_text(problem)));
        say(format!("Tasks: {}. Problems: {}.", tasks.len(), problems.0.len()));
    }
    Ok(Exit::failed_if(failed))
}
