//! `trueup verify`: grades CAD work outside an experiment.

mod commands;
mod iou;

pub use commands::{Args, run};
