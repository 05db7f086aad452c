//! Writes a candidate.

mod build;
mod command;
mod evidence;
mod merge;
pub mod tune;

pub use build::Workshop;
