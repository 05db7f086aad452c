//! One trial: lease, agent, collect, verify.

mod act;
mod artifacts;
mod bench;
mod judged;
mod metering;
mod needs;
mod record;
mod rewards;
mod traces;
mod verify;

pub use artifacts::copy_tree;
pub use bench::{Assignment, Attempt, Bench, BenchOptions, Notify, agent_of, trial_seed};
pub use needs::Needs;
