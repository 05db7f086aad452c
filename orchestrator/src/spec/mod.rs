//! The files that users write.

mod metric;
mod names;

pub use metric::{Budget, Direction, Metric, MetricKind, Selection};
pub use names::{CandidateId, Split};
