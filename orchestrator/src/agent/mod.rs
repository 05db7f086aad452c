//! The agents that a trial can run.

mod bridge;
mod builtin;
mod class;
mod coder;
mod coding;
mod coding_servers;
mod kinds;
mod offer;
mod setup;

pub use bridge::serve_bridge;
pub use builtin::{BuiltinAgent, Plan, Skill, Subagent, Worked};
pub use coder::Coder;
pub use coding::CodingCli;
pub use kinds::{Agent, AgentEnd, CommandAgent, Occasion};
pub use setup::{Dependencies, SetupFailed};
