//! Which format a file's name asks for.

use std::path::Path;

use super::MeshProblem;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Obj,
    Ply,
    Stl,
}

impl Format {
    /// The format, and whether the name ends in `.gz`.
    pub(super) fn of(path: &Path) -> Result<(Self, bool), MeshProblem> {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let plain = name.strip_suffix(".gz");
        let format = match plain.unwrap_or(&name).rsplit_once('.') {
            Some((_, "obj")) => Self::Obj,
            Some((_, "ply")) => Self::Ply,
            Some((_, "stl")) => Self::Stl,
            _ => return Err(MeshProblem::UnknownFormat),
        };
        Ok((format, plain.is_some()))
    }
}

/// Whether [`super::Mesh::read`] knows the format that this name stands for.
pub fn is_mesh_file(path: &Path) -> bool {
    Format::of(path).is_ok()
}
