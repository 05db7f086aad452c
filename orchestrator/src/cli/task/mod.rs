//! `trueup task`.

mod commands;
mod generate;

pub use commands::{Args, run};
