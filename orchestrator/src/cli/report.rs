use std::path::PathBuf;

use anyhow::Result;

use super::terminal::{Exit, say, say_json};
use crate::experiment::standings;
use crate::journal::Folder;
use crate::report::{Summary, headline, write_reports};

/// Writes OPTIMIZATION.md and result.json again, from the journal
#[derive(clap::Args)]
#[command(after_help = "Example: trueup report experiments/first")]
pub struct Args {
    /// The experiment folder
    dir: PathBuf,
    /// Print result.json
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let folder = Folder(args.dir);
    let history = folder.history()?;
    let standings = standings(&history);
    write_reports(&folder, &history, &standings)?;
    if args.json {
        say_json(&Summary::new(&history, &standings))?;
    } else {
        say(format!("{}\nReport: {}", headline(&history, &standings), folder.report().display()));
    }
    Ok(Exit::Done)
}
