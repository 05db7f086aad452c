//! Capture, the model checks and rubrics, on real FreeCAD.

mod attribution;
mod faults;
mod fixtures;
mod gaming;
mod measures;
mod rubric_files;
mod task;
