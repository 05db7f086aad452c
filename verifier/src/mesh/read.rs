//! Opens a mesh file and hands it to the reader of its format.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::format::Format;
use super::lines::Input;
use super::{MAX_TRIANGLES, Mesh, MeshError, MeshProblem, obj, ply, stl};

/// The most bytes that a mesh file may hold once unpacked.
pub(super) const MAX_BYTES: u64 = 2 << 30;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

impl Mesh {
    /// Reads an OBJ, STL or PLY file, text or binary, gzipped or not. Polygons become triangles.
    pub fn read(path: &Path) -> Result<Self, MeshError> {
        read(path).map_err(|problem| MeshError { path: path.to_owned(), problem })
    }
}

fn read(path: &Path) -> Result<Mesh, MeshProblem> {
    let mut file = File::open(path)?;
    let (format, _) = Format::of(path)?;
    let mut magic = Vec::new();
    file.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut magic)?;
    let mut bytes = magic.as_slice().chain(file);
    let mesh = match magic == GZIP_MAGIC {
        true => parse(format, &mut MultiGzDecoder::new(bytes))?,
        false => parse(format, &mut bytes)?,
    };
    if mesh.triangles.is_empty() {
        return Err(MeshProblem::NoTriangles);
    }
    mesh.validate()?;
    Ok(mesh)
}

fn parse(format: Format, source: &mut dyn Read) -> Result<Mesh, MeshProblem> {
    let mut input = Input::new(source);
    let mesh = match format {
        Format::Obj => obj::read(&mut input),
        Format::Ply => ply::read(&mut input),
        Format::Stl => stl::read(&mut input),
    }?;
    // A gzip stream's checksum is tested only at its end.
    input.skip_rest()?;
    Ok(mesh)
}

#[inline]
pub(super) fn check_size(mesh: &Mesh) -> Result<(), MeshProblem> {
    match mesh.triangles.len().max(mesh.vertices.len()) > MAX_TRIANGLES {
        true => Err(MeshProblem::TooManyTriangles),
        false => Ok(()),
    }
}
