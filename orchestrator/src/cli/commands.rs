//! The command line.

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use super::terminal::{Exit, block_on, show_error};

/// Improves an AI agent by experiment, and says with evidence whether the change is real.
#[derive(Parser)]
#[command(name = "trueup", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(super::init::Args),
    Setup(super::setup::Args),
    Doctor(super::doctor::Args),
    Run(super::run::Args),
    Eval(super::eval::Args),
    Analyze(super::analyze::Args),
    Insights(super::insights::Args),
    Author(super::author::Args),
    Compare(super::compare::Args),
    Status(super::status::Args),
    Report(super::report::Args),
    View(super::view::Args),
    Audit(super::audit::Args),
    Regrade(super::regrade::Args),
    Promote(super::promote::Args),
    Serve(super::serve::Args),
    Export(super::export::Args),
    Clean(super::clean::Args),
    Schema(super::schema::Args),
    Completions(super::completions::Args),
    #[command(subcommand)]
    Verify(super::verify::Args),
    #[command(subcommand)]
    Task(super::task::Args),
    #[command(subcommand, hide = true)]
    Inside(super::inside::Args),
}

pub fn command() -> clap::Command {
    Cli::command()
}

fn dispatch(command: Command) -> Result<Exit> {
    match command {
        Command::Init(args) => super::init::run(args),
        Command::Setup(args) => block_on(super::setup::run(args)),
        Command::Doctor(args) => super::doctor::run(args),
        Command::Run(args) => block_on(super::run::run(args)),
        Command::Eval(args) => block_on(super::eval::run(args)),
        Command::Analyze(args) => block_on(super::analyze::run(args)),
        Command::Insights(args) => block_on(super::insights::run(args)),
        Command::Author(args) => block_on(super::author::run(args)),
        Command::Compare(args) => block_on(super::compare::run(args)),
        Command::Status(args) => super::status::run(args),
        Command::Report(args) => super::report::run(args),
        Command::View(args) => block_on(super::view::run(args)),
        Command::Audit(args) => super::audit::run(args),
        Command::Regrade(args) => block_on(super::regrade::run(args)),
        Command::Clean(args) => block_on(super::clean::run(args)),
        Command::Promote(args) => block_on(super::promote::run(args)),
        Command::Serve(args) => block_on(super::serve::run(args)),
        Command::Export(args) => super::export::run(args),
        Command::Schema(args) => super::schema::run(args),
        Command::Completions(args) => super::completions::run(args, self::command()),
        Command::Verify(args) => super::verify::run(args),
        Command::Task(args) => super::task::run(args),
        Command::Inside(args) => super::inside::run(args),
    }
}

pub fn main() -> ExitCode {
    let exit = dispatch(Cli::parse().command).unwrap_or_else(|error| show_error(&error));
    ExitCode::from(exit as u8)
}
