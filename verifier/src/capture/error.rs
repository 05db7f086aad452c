//! Whose fault a failure is.

use std::io;
use std::path::{Path, PathBuf};

use crate::mesh::MeshError;

/// A measurement, or why the model does not allow it. That failure is the model's, and is scored.
pub type Measured<T> = Result<T, String>;

/// The grader could not do its job. That failure is never scored.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("FreeCAD was not found; run `trueup setup`, or set TRUEUP_FREECAD to a folder that holds bin/freecadcmd")]
    NoFreeCad,
    #[error("FreeCAD did not start ({why}); check that {} runs", program.display())]
    Start { program: PathBuf, why: String },
    #[error(
        "opening a model can run code, and this system cannot confine FreeCAD ({0}); \
         use Linux 5.13 or later with Landlock, or run as root in a container"
    )]
    Unconfined(String),
    #[error("the simulation needs `{0}` beside freecadcmd; run `trueup setup`, or install Gmsh and CalculiX")]
    MissingProgram(String),
    #[error("FreeCAD {0}, so the model was not measured; check the machine's memory, and grade it again")]
    Interrupted(&'static str),
    #[error("the machine failed ({0}), so the model was not measured; check its memory and disk, and grade it again")]
    Machine(String),
    #[error("{}: {why}", path.display())]
    File { path: PathBuf, why: String },
}

impl From<MeshError> for Error {
    fn from(error: MeshError) -> Self {
        Self::file(&error.path, error.problem)
    }
}

impl Error {
    pub(crate) fn file(path: &Path, why: impl ToString) -> Self {
        Self::File { path: path.to_owned(), why: why.to_string() }
    }

    pub(super) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::file(path, error)
    }
}
