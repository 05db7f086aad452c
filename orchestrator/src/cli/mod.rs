//! One file a command. This is the only code that prints or picks an exit status.

mod analyze;
mod audit;
mod author;
mod clean;
mod commands;
mod compare;
mod completions;
mod doctor;
mod eval;
mod export;
mod init;
mod inside;
mod insights;
mod interrupt;
mod model_args;
mod prepare;
mod profile_args;
mod progress;
mod promote;
mod publish;
mod regrade;
mod report;
mod rerun;
mod run;
mod schema;
mod serve;
mod setup;
mod status;
mod tally;
mod task;
mod terminal;
mod verify;
mod view;

pub use commands::{command, main};
