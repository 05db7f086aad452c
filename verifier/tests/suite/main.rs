//! The crate's integration tests, in one binary.

#[cfg(test)]
mod cad;
mod iou;
mod mesh_files;
mod saved_files;
