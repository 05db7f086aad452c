//! Grades CAD work: meshes, IoU, FreeCAD files, checks and rubrics. Knows nothing of experiments.

pub mod iou;
pub mod mesh;
pub mod saved;
