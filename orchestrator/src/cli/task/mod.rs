//! `trueup task`.

mod commands;
mod generate;
mod lint;
mod new;
mod selftest;

pub use commands::{Args, run};
