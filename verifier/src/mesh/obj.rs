//! Wavefront OBJ: vertices and faces. Normals, textures, groups and materials say nothing about the solid.

use super::lines::{Input, Words};
use super::polygon::Faces;
use super::read::check_size;
use super::{Mesh, MeshProblem};

pub(super) fn read(input: &mut Input) -> Result<Mesh, MeshProblem> {
    input.skip_byte_order_mark()?;
    let mut mesh = Mesh::default();
    let mut faces = Faces::default();
    let mut continued = Vec::new();
    while let Some(words) = input.line()? {
        match words.rest.trim_ascii_end().strip_suffix(b"\\") {
            // A comment may well end in a Windows folder's name.
            Some(start) if !start.contains(&b'#') => {
                continued.extend_from_slice(start);
                continued.push(b' ');
                if continued.len() > super::lines::MAX_LINE {
                    return Err(words.problem("the statement is continued over too many lines"));
                }
            }
            _ if continued.is_empty() => statement(words, &mut mesh, &mut faces)?,
            _ => {
                continued.extend_from_slice(words.rest);
                statement(Words { rest: &continued, line: words.line }, &mut mesh, &mut faces)?;
                continued.clear();
            }
        }
    }
    if !continued.is_empty() {
        return Err(MeshProblem::Truncated);
    }
    faces.finish(mesh)
}

#[inline]
fn statement(mut words: Words, mesh: &mut Mesh, faces: &mut Faces) -> Result<(), MeshProblem> {
    match words.word() {
        b"v" | b"V" => mesh.vertices.push(words.point()?),
        b"f" | b"F" => {
            while !words.is_empty() && words.rest[0] != b'#' {
                let number = words.integer()?;
                // Negative numbers count back from the latest vertex.
                let index = if number < 0 { mesh.vertices.len() as i64 + number } else { number - 1 };
                let index = u32::try_from(index).map_err(|_| words.problem(format!("there is no vertex {number}")))?;
                faces.corner(index, mesh)?;
            }
            if faces.end_face(mesh) < 3 {
                return Err(words.problem("a face needs at least three corners"));
            }
        }
        b"surf" => return Err(words.problem("this is a free-form surface, and only polygons can be measured")),
        _ => {}
    }
    check_size(mesh)
}
