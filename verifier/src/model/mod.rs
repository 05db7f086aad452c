//! Judges a captured model: the nine checks, and how editable it is.

mod checks;
mod examine;
mod fidelity;
mod history;
mod leverage;
mod parametric;

pub use checks::{DEFAULT_MIN_IOU, ModelCheck, Standard, Verdict};
pub use examine::{Plan, examine, lacks_probes};
pub use fidelity::Fidelity;
pub(crate) use fidelity::describe_piece;
pub use leverage::dimension_drives;
pub use parametric::{Editability, Parametric};
