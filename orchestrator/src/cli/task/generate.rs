use std::path::PathBuf;

use anyhow::Result;
use clap::value_parser;
use serde_json::json;

use crate::cli::terminal::{Exit, say, say_json};
use crate::taskkit::generate::{Family, Order, generate};

const MAX_TASKS: i64 = 1000;

/// Writes seeded mesh-to-CAD tasks, each with a parametric reference solution. The defaults give the bundled dataset
#[derive(clap::Args)]
#[command(after_help = "Example: trueup task generate datasets/more --seed 7 --train 60")]
pub struct Args {
    /// The folder that gets train/, validation/ and test/
    dir: PathBuf,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// How many train tasks
    #[arg(long, default_value_t = 20, value_parser = value_parser!(u16).range(..=MAX_TASKS))]
    train: u16,
    /// How many validation tasks
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u16).range(..=MAX_TASKS))]
    validation: u16,
    /// How many test tasks
    #[arg(long, default_value_t = 7, value_parser = value_parser!(u16).range(..=MAX_TASKS))]
    test: u16,
    /// The family that is kept out of train and validation
    #[arg(long, default_value = "tee")]
    test_only: Family,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let Args { dir, seed, train, validation, test, test_only, json } = args;
    // With the right seed this would give an agent the answers that its copy of the program lacks.
    crate::starter::Bundled::open()?;
    let parts = generate(&Order { seed, train, validation, test, test_only }, &dir)?;
    if json {
        let tasks = parts.iter().map(|part| json!({"task": part.name, "split": part.split, "family": part.family}));
        say_json(&json!({"tasks": tasks.collect::<Vec<_>>()}))?;
    } else {
        say(format!("Wrote {train} train, {validation} validation and {test} test tasks to {}.", dir.display()));
    }
    Ok(Exit::Done)
}
