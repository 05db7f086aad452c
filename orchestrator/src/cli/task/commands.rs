use anyhow::Result;

use crate::cli::terminal::Exit;

/// Makes tasks and checks them
#[derive(clap::Subcommand)]
pub enum Args {
    Generate(super::generate::Args),
}

pub fn run(args: Args) -> Result<Exit> {
    match args {
        Args::Generate(args) => super::generate::run(args),
    }
}
