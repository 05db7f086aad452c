use std::path::PathBuf;

use anyhow::Result;

use crate::cli::terminal::{Exit, quoted, say};
use crate::starter::{require_empty, write_task_template};

/// Writes a task that passes its self-test, for you to change
#[derive(clap::Args)]
#[command(after_help = "Example: trueup task new tasks/bracket")]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
}

pub fn run(args: Args) -> Result<Exit> {
    require_empty(&args.dir)?;
    write_task_template(&args.dir)?;
    let shown = args.dir.display().to_string();
    say(format!("Wrote {shown}. Change its instruction, inputs, solution, rubric and examples."));
    say(format!("Then prove it: trueup task selftest {}", quoted(&args.dir)?));
    Ok(Exit::Done)
}
