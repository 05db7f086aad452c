//! `trueup task`.

mod commands;
mod defects;
mod drive;
mod generate;
mod lint;
mod new;
mod selftest;

pub use commands::{Args, run};
