//! One trial: lease, agent, collect, verify.

mod act;
mod artifacts;
mod bench;
mod conduct;
mod desktop;
mod difficulty;
mod iou;
mod job;
mod judged;
mod metering;
mod needs;
mod outage;
mod record;
mod rewards;
mod staging;
mod steps;
mod syntax;
mod traces;
mod verify;

pub use artifacts::copy_tree;
pub use bench::{Assignment, Attempt, Bench, BenchOptions, Notify, agent_of, trial_seed};
pub use difficulty::Difficulty;
pub use iou::IouSpan;
pub use job::write_job;
pub use metering::calls_paid_for;
pub use needs::Needs;
pub use record::{Record, TaskId};
pub use syntax::check_verifiers;
