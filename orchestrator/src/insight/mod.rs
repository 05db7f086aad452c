//! From traces to Insights, and from an Insight to a check that detects it.

mod asker;
mod author;
mod contrast;
mod corpus;
mod digest;
mod findings;
mod metric;
mod proof;
mod signals;
mod store;
mod suite;
mod tasks;
mod template;
mod trace;

pub use asker::Asker;
pub use author::Author;
pub use corpus::Corpus;
use digest::clip;
pub use digest::describe_step;
pub use findings::{Analyst, Finding};
pub use signals::signals;
pub use store::{Change, Store};
pub use suite::Suite;
pub use trace::Trace;
