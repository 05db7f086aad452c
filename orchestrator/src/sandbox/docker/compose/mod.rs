//! A task's Compose services. Compose itself reads, builds and starts them; trueup edits the model in between.

mod guard;
mod model;
mod project;
mod trial;

pub use model::Model;
pub use project::Project;
pub use trial::{GATE, Own, SIDECAR};
