//! The built-in agent's agent.yaml, rewritten for other harnesses.

mod claude;
mod dcode;
mod deep_agents;
mod portable;
mod targets;

pub use targets::{Exported, Target, export};
