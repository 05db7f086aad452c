//! `trueup verify`: grades CAD work outside an experiment.

mod commands;
mod input;
mod iou;
mod judge;
mod model;
mod rubric;

pub use commands::{Args, run};
