//! The files that users write.

mod metric;
mod names;
mod tune;

pub use metric::{Budget, Direction, Metric, MetricKind, Selection};
pub use names::{CandidateId, Split};
pub use tune::{Domain, Tunable, TuneSpec};
