use anyhow::Result;
use clap_complete::Shell;

use super::terminal::{Exit, say};

/// Prints the script that completes trueup's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example: source <(trueup completions bash)")]
pub struct Args {
    shell: Shell,
}

pub fn run(args: Args, mut command: clap::Command) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "trueup", &mut script);
    say(String::from_utf8(script)?.trim_end());
    Ok(Exit::Done)
}
