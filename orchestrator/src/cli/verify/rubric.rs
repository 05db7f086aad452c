use std::path::PathBuf;

use anyhow::Result;
use trueup_verifier::rubric::{Folders, Judge, grade_with_judge};

use super::judge::RoutedJudge;
use crate::cli::terminal::{Exit, say, say_json};

/// Scores work against a task's rubric, and writes reward.json, report.json and report.md
#[derive(clap::Args)]
#[command(after_help = "Example: trueup verify rubric --tests my-task/tests --work my-answer --output graded")]
pub struct Args {
    /// The folder with rubric.toml; task.toml is in it or beside it
    #[arg(long, value_name = "DIR", default_value = "/tests")]
    tests: PathBuf,
    /// The folder with the task's inputs and the deliverable
    #[arg(long, value_name = "DIR", default_value = "/app")]
    work: PathBuf,
    /// Where the reward, the reports and the capture go
    #[arg(long, short, value_name = "DIR", default_value = "/logs/verifier")]
    output: PathBuf,
    /// Score an earlier capture (capture.json or its folder), without FreeCAD
    #[arg(long, value_name = "CAPTURE")]
    score_from: Option<PathBuf>,
    /// Print report.json in place of report.md
    #[arg(long)]
    json: bool,
}

/// A low score is still a job done: only a broken grader fails.
pub fn run(args: Args) -> Result<Exit> {
    let folders = Folders { tests: args.tests, work: args.work, output: args.output };
    let judge = RoutedJudge::from_environment()?;
    let report = grade_with_judge(&folders, args.score_from.as_deref(), judge.as_ref().map(|it| it as &dyn Judge))?;
    if args.json {
        say_json(&report)?;
    } else {
        say(report.to_markdown());
    }
    Ok(Exit::Done)
}
