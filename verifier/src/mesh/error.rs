//! What can be wrong with a mesh file.

use std::io;
use std::path::PathBuf;

use super::{MAX_COORDINATE, MAX_TRIANGLES};

#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct MeshError {
    pub path: PathBuf,
    pub problem: MeshProblem,
}

#[derive(Debug, thiserror::Error)]
pub enum MeshProblem {
    #[error("{0}")]
    Io(io::Error),
    #[error("the name does not say which mesh format this is; end it in .obj, .stl or .ply, with .gz if compressed")]
    UnknownFormat,
    #[error("the file ends before the mesh does; copy or export it again")]
    Truncated,
    #[error("line {line}: {cause}; correct the line or export the mesh again")]
    Syntax { line: u64, cause: String },
    #[error("{0}; export the mesh again")]
    Malformed(String),
    #[error("the text is UTF-16; save it as UTF-8 or ASCII")]
    Utf16,
    #[error("it holds no triangles; export a surface mesh in the format that the file's name says")]
    NoTriangles,
    #[error("it holds more than {MAX_TRIANGLES} triangles or vertices; export a coarser mesh")]
    TooManyTriangles,
    #[error("it holds more than {} GiB once unpacked; export a coarser mesh, or a binary one", super::read::MAX_BYTES >> 30)]
    TooManyBytes,
    #[error("a face uses vertex {number} (counting from 1), but there are only {vertices}; export the mesh again")]
    NoSuchVertex { number: u64, vertices: usize },
    #[error(
        "vertex {number} is at {vertex:?}, but coordinates must be numbers within ±{MAX_COORDINATE:e}; export the mesh again"
    )]
    BadCoordinate { number: usize, vertex: [f64; 3] },
}

impl From<io::Error> for MeshProblem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::Truncated,
            _ => Self::Io(error),
        }
    }
}
