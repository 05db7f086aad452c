use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use super::profile_args::ProfileArgs;
use super::terminal::{Exit, say, say_json};
use crate::ship::{Target, export};
use crate::starter::require_empty;

/// Writes the profile's agent.yaml as a Deep Agents script, a dcode folder and a Claude Code folder
#[derive(clap::Args)]
#[command(after_help = "Example: trueup export --profile demo --to exported")]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    /// A new or empty folder. Each target gets a folder in it
    #[arg(long, short = 'o', value_name = "DIR")]
    to: PathBuf,
    /// Default: all three
    #[arg(long)]
    target: Vec<Target>,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    require_empty(&args.to)?;
    let mut targets = Target::value_variants().to_vec();
    targets.retain(|target| args.target.is_empty() || args.target.contains(target));
    let subject = args.profile.subject()?;
    let exported = export(&subject.profile, &subject.source_dir, &targets, &args.to)?;
    if args.json {
        say_json(&json!({"targets": exported}))?;
        return Ok(Exit::Done);
    }
    for target in exported {
        say(format!("Wrote {}. Run it there with: {}\nNot carried over:", target.dir.display(), target.run));
        target.not_carried.iter().for_each(|loss| say(format!("  - {loss}")));
    }
    Ok(Exit::Done)
}
