use anyhow::Result;

use crate::cli::terminal::Exit;

/// Grades CAD work
#[derive(clap::Subcommand)]
pub enum Args {
    Iou(super::iou::Args),
    Model(super::model::Args),
    Rubric(super::rubric::Args),
}

pub fn run(args: Args) -> Result<Exit> {
    match args {
        Args::Iou(args) => super::iou::run(args),
        Args::Model(args) => super::model::run(args),
        Args::Rubric(args) => super::rubric::run(args),
    }
}
