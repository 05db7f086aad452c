use anyhow::Result;

use super::terminal::{Exit, say_json};
use crate::spec::{config_schema, profile_schema};

/// Prints the JSON Schema of a file that you write, for an editor or a CI job
#[derive(clap::Args)]
#[command(after_help = "Example: trueup schema profile > optimizer.schema.json")]
pub struct Args {
    file: File,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum File {
    /// optimizer.yaml
    Profile,
    /// experiment-config.yaml
    Config,
}

pub fn run(args: Args) -> Result<Exit> {
    say_json(&match args.file {
        File::Profile => profile_schema(),
        File::Config => config_schema(),
    })?;
    Ok(Exit::Done)
}
