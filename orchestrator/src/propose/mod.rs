//! Writes a candidate.

mod build;
mod by_model;
mod command;
mod diagnose;
mod evidence;
mod merge;
mod room;
pub mod tune;

pub use build::Workshop;
pub use by_model::CALLS_FILE;
