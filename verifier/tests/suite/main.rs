//! The crate's integration tests, in one binary.

mod iou;
mod mesh_files;
mod saved_files;
