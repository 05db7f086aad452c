//! Saves a mesh.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use flate2::Compression;
use flate2::write::GzEncoder;

use super::format::Format;
use super::{Mesh, MeshError, MeshProblem, vector};

impl Mesh {
    /// Writes OBJ, binary STL or binary PLY, as the name says, and gzips it if the name ends in `.gz`.
    /// STL rounds to single precision. The others lose nothing; PLY is half the size if no coordinate needs more.
    pub fn write(&self, path: &Path) -> Result<(), MeshError> {
        write(self, path).map_err(|problem| MeshError { path: path.to_owned(), problem })
    }
}

fn write(mesh: &Mesh, path: &Path) -> Result<(), MeshProblem> {
    let (format, compressed) = Format::of(path)?;
    mesh.validate()?;
    let mut file = File::create(path)?;
    if compressed {
        let mut gzip = GzEncoder::new(file, Compression::best());
        encode(mesh, format, &mut gzip)?;
        gzip.finish()?;
    } else {
        encode(mesh, format, &mut file)?;
    }
    Ok(())
}

fn encode(mesh: &Mesh, format: Format, sink: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::new(sink);
    match format {
        Format::Obj => obj(mesh, &mut out),
        Format::Ply => ply(mesh, &mut out),
        Format::Stl => stl(mesh, &mut out),
    }?;
    out.flush()
}

fn obj(mesh: &Mesh, out: &mut impl Write) -> io::Result<()> {
    mesh.vertices.iter().try_for_each(|[x, y, z]| writeln!(out, "v {x} {y} {z}"))?;
    mesh.triangles.iter().try_for_each(|[a, b, c]| writeln!(out, "f {} {} {}", a + 1, b + 1, c + 1))
}

fn ply(mesh: &Mesh, out: &mut impl Write) -> io::Result<()> {
    let coordinates = mesh.vertices.as_flattened();
    let single = coordinates.iter().all(|&value| f64::from(value as f32) == value);
    let kind = if single { "float" } else { "double" };
    writeln!(out, "ply\nformat binary_little_endian 1.0\nelement vertex {}", mesh.vertices.len())?;
    writeln!(out, "property {kind} x\nproperty {kind} y\nproperty {kind} z")?;
    writeln!(out, "element face {}\nproperty list uchar int vertex_indices\nend_header", mesh.triangles.len())?;
    for &value in coordinates {
        if single { out.write_all(&(value as f32).to_le_bytes()) } else { out.write_all(&value.to_le_bytes()) }?;
    }
    for triangle in &mesh.triangles {
        out.write_all(&[3])?;
        out.write_all(triangle.map(u32::to_le_bytes).as_flattened())?;
    }
    Ok(())
}

fn stl(mesh: &Mesh, out: &mut impl Write) -> io::Result<()> {
    out.write_all(&[0; 80])?;
    out.write_all(&(mesh.triangles.len() as u32).to_le_bytes())?;
    for corners @ [a, b, c] in mesh.faces() {
        let normal = vector::normal(corners);
        let unit = vector::scale(normal, 1.0 / vector::length(normal).max(f64::MIN_POSITIVE));
        for &value in [unit, a, b, c].as_flattened() {
            out.write_all(&(value as f32).to_le_bytes())?;
        }
        out.write_all(&[0; 2])?;
    }
    Ok(())
}
