//! Grades CAD work: meshes, IoU, FreeCAD files, checks and rubrics. Knows nothing of experiments.

pub mod capture;
pub mod iou;
pub mod mesh;
pub mod model;
pub mod rubric;
pub mod saved;
mod words;
