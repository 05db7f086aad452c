//! One confined FreeCAD pass over a model, and the typed record that it leaves. Nothing here judges.

mod confine;
mod error;
mod pass;
mod process;
mod question;
mod record;
mod store;

pub use error::{Error, Measured};
pub use pass::{Format, Pass, Setup, mesh_of};
pub use process::find_freecad;
pub use question::{Answer, Hole, LoadCase, Point, Query, Question, Region};
pub use record::{Bulk, Dimension, Model, Object, Part, Probe, Response, Sketch, Tessellation};
pub use store::Capture;
