//! The agents that a trial can run.

mod kinds;
mod setup;

pub use kinds::{Agent, AgentEnd, CommandAgent};
pub use setup::{Dependencies, SetupFailed};
