//! One file a command. This is the only code that prints or picks an exit status.

mod analyze;
mod audit;
mod author;
mod clean;
mod commands;
mod compare;
mod doctor;
mod eval;
mod init;
mod inside;
mod insights;
mod interrupt;
mod model_args;
mod prepare;
mod progress;
mod regrade;
mod report;
mod run;
mod setup;
mod status;
mod task;
mod terminal;
mod verify;

pub use commands::main;
