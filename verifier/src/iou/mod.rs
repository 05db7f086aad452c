//! How two solids differ: intersection over union, the largest pieces that only one has, and surface distance.

mod distance;
mod error;
mod estimate;
mod frame;
mod groups;
mod nearest;
mod nesting;
mod overlap;
mod pieces;
mod rays;
mod repair;
mod shells;
mod slices;
mod solid;
mod voxels;

pub use distance::{Distances, SurfaceDistance, surface_distance};
pub use error::{Hole, IouError, Side};
pub use overlap::{Overlap, TARGET_ERROR, assured, compare};
pub use pieces::{Piece, Pieces, largest_pieces};
