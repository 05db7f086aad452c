use std::path::PathBuf;

use anyhow::Result;

use super::prepare::absolute;
use super::terminal::{Exit, quoted, say};
use crate::starter::{require_empty, write_bundled, write_own};

/// Writes a ready profile with its tasks, or a profile for your own agent
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  trueup init demo\n  trueup init mine --agent ./my-agent --tasks ./my-tasks")]
pub struct Args {
    /// A new or empty folder
    dir: PathBuf,
    /// The ready profile to copy
    #[arg(long, default_value = "mesh-to-cad", conflicts_with = "agent")]
    from: String,
    /// Your agent's folder
    #[arg(long, requires = "tasks")]
    agent: Option<PathBuf>,
    /// Your folder of Harbor tasks, to be copied into splits
    #[arg(long, requires = "agent")]
    tasks: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<Exit> {
    require_empty(&args.dir)?;
    let shown = args.dir.display().to_string();
    let dir = quoted(&args.dir)?;
    if let Some((agent, tasks)) = args.agent.zip(args.tasks) {
        let splits = write_own(&agent, &tasks, &absolute(&args.dir)?)?;
        let splits: Vec<_> = splits.iter().map(|(split, tasks)| format!("{tasks} {split}")).collect();
        say(format!("Wrote {shown}/optimizer.yaml, with copies of your tasks: {}.", splits.join(", ")));
        say(format!(
            "Check its `runner` and `editable`, choose a model or a `proposer`, then run: trueup doctor --profile {dir}"
        ));
    } else {
        write_bundled(&args.from, &args.dir)?;
        say(format!("Wrote the {} profile to {shown}. Next: trueup run --profile {dir}", args.from));
    }
    Ok(Exit::Done)
}
