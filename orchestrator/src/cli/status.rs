use std::path::PathBuf;

use anyhow::Result;

use super::terminal::{Exit, labelled, say, say_json};
use crate::experiment::{is_running, standings};
use crate::journal::{Folder, Status};
use crate::report::{Summary, duration, headline, one_line};
use crate::spec::number;

/// Shows where an experiment stands, also while it runs
#[derive(clap::Args)]
#[command(after_help = "Example: trueup status experiments/first")]
pub struct Args {
    /// The experiment folder
    dir: PathBuf,
    /// Print the content of result.json as of now, with `running` added
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let folder = Folder(args.dir);
    let (running, history) = (is_running(&folder), folder.history()?);
    let standings = standings(&history);
    let summary = Summary::new(&history, &standings);
    if args.json {
        let mut json = serde_json::to_value(&summary)?;
        json["running"] = running.into();
        say_json(&json)?;
        return Ok(Exit::Done);
    }
    let state = match summary.status {
        _ if running => "running",
        Status::Completed => "completed",
        Status::BudgetSpent => "out of budget",
        Status::Interrupted => "interrupted",
        Status::Failed => "failed",
    };
    say(format!("{}: {state}, after {}. {}.", history.setup.name, duration(summary.seconds), summary.trials));
    summary.error.iter().for_each(|error| say(labelled("error", error)));
    say(headline(&history, &standings));
    for candidate in &summary.candidates {
        let means: Vec<_> = candidate
            .validation
            .iter()
            .map(|(name, mean)| format!("{name} {} (n = {})", number(mean.mean), mean.n))
            .collect();
        let detail = if means.is_empty() { candidate.reason.to_owned() } else { means.join(", ") };
        say(format!("  {:10} {:12} {}", candidate.name, candidate.verdict, one_line(&detail)));
    }
    Ok(Exit::Done)
}
