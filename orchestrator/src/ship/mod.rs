//! Takes an agent out of an experiment: into its source, behind an endpoint, or to another harness.

mod branches;
mod change;
mod choice;
mod export;
mod pull_request;
pub mod serve;

pub use branches::Branches;
pub use change::Change;
pub use choice::{audited, choose};
pub use export::{Exported, Target, export};
pub use pull_request::PullRequest;
