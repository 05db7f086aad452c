//! How two solids differ: intersection over union, the largest pieces that only one has, and surface distance.

mod error;
mod estimate;
mod frame;
mod groups;
mod overlap;
mod rays;
mod repair;
mod shells;
mod solid;

pub use error::{Hole, IouError, Side};
pub use overlap::{Overlap, compare};
