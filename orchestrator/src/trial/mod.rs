//! One trial: lease, agent, collect, verify.

mod act;
mod acted;
mod artifacts;
mod attempt;
mod bench;
mod conduct;
mod desktop;
mod difficulty;
mod iou;
mod job;
mod judged;
mod metering;
mod needs;
mod options;
mod outage;
mod record;
mod rewards;
mod staging;
mod steps;
mod syntax;
mod traces;
mod verify;

pub use bench::{Assignment, Attempt, Bench, Notify, TRIES, trial_seed};
pub use difficulty::Difficulty;
pub use iou::IouSpan;
pub use job::write_job;
pub use metering::calls_paid_for;
pub use needs::Needs;
pub use options::{BenchOptions, agent_of};
pub use record::{Record, TaskId};
pub use syntax::check_verifiers;
