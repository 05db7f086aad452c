//! Triangle meshes, and the files that hold them.

mod error;
mod format;
mod lines;
mod obj;
mod ply;
mod polygon;
mod read;
mod stl;
mod surface;
pub(crate) mod vector;
mod weld;
mod write;

pub use error::{MeshError, MeshProblem};
pub use format::is_mesh_file;
pub use surface::{Bounds, MAX_COORDINATE, MAX_TRIANGLES, Mesh};
