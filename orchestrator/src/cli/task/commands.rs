use anyhow::Result;

use crate::cli::terminal::{Exit, block_on};

/// Makes tasks and checks them
#[derive(clap::Subcommand)]
pub enum Args {
    Generate(super::generate::Args),
    New(super::new::Args),
    Lint(super::lint::Args),
    Selftest(super::selftest::Args),
    Drive(super::drive::Args),
    Defects(super::defects::Args),
}

pub fn run(args: Args) -> Result<Exit> {
    match args {
        Args::Generate(args) => super::generate::run(args),
        Args::New(args) => super::new::run(args),
        Args::Lint(args) => super::lint::run(args),
        Args::Selftest(args) => block_on(super::selftest::run(args)),
        Args::Drive(args) => block_on(super::drive::run(args)),
        Args::Defects(args) => block_on(super::defects::run(args)),
    }
}
