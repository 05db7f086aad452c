//! STL, binary and text.

use super::lines::Input;
use super::read::check_size;
use super::weld::Welder;
use super::{MAX_TRIANGLES, Mesh, MeshProblem};

const HEADER: usize = 84;
const RECORD: usize = 50;
const RECORDS_AT_ONCE: usize = 256;
/// A header's count is only a claim, so no more room than this is set aside on its word.
const MAX_RESERVED: usize = 1 << 21;

pub(super) fn read(input: &mut Input) -> Result<Mesh, MeshProblem> {
    // Many binary files start with "solid" too. But their count ends in a zero byte, which no text holds.
    let start = input.peek(HEADER + RECORD)?;
    let is_utf16 = matches!(start, [0xff, 0xfe, _, 0, ..] | [0xfe, 0xff, 0, ..]);
    if start.contains(&0) && !is_utf16 { binary(input) } else { text(input) }
}

fn binary(input: &mut Input) -> Result<Mesh, MeshProblem> {
    let count = u32::from_le_bytes(input.take(HEADER)?.as_chunks().0[HEADER / 4 - 1]) as usize;
    if count > MAX_TRIANGLES {
        return Err(MeshProblem::TooManyTriangles);
    }
    let reserved = count.min(MAX_RESERVED);
    let mut mesh = Mesh { vertices: Vec::with_capacity(reserved / 2 + 2), triangles: Vec::with_capacity(reserved) };
    let mut welder = Welder::new(reserved / 2 + 2);
    while mesh.triangles.len() < count {
        let records = input.take(RECORD * (count - mesh.triangles.len()).min(RECORDS_AT_ONCE))?.as_chunks().0;
        welder.extend(&mut mesh, records.iter().map(corners));
        check_size(&mesh)?;
    }
    // Some writers pad the file. Anything else after the last triangle is geometry that the count leaves out.
    let rest = input.peek(RECORD)?;
    if rest.len() == RECORD && rest.iter().any(|&byte| byte != 0 && !byte.is_ascii_whitespace()) {
        return Err(MeshProblem::Malformed(format!("the header counts {count} triangles, but more data follows them")));
    }
    Ok(mesh)
}

/// A record is a normal, three corners and two spare bytes.
#[inline]
fn corners(record: &[u8; RECORD]) -> [[f64; 3]; 3] {
    let number = |index: usize| f64::from(f32::from_le_bytes(record.as_chunks().0[index]));
    let point = |first: usize| [number(first), number(first + 1), number(first + 2)];
    [point(3), point(6), point(9)]
}

fn text(input: &mut Input) -> Result<Mesh, MeshProblem> {
    input.skip_byte_order_mark()?;
    let mut mesh = Mesh::default();
    let mut welder = Welder::new(0);
    let mut faces = super::polygon::Faces::default();
    let mut in_solid = false;
    while let Some(mut words) = input.line()? {
        while !words.is_empty() {
            let word = words.word();
            let is = |keyword: &str| word.eq_ignore_ascii_case(keyword.as_bytes());
            if is("vertex") {
                let vertex = welder.index(words.point()?, &mut mesh.vertices);
                faces.corner(vertex, &mut mesh)?;
                in_solid = true;
            } else if is("endloop") {
                if faces.end_face(&mesh) < 3 {
                    return Err(words.problem("a facet needs three vertices"));
                }
            } else if is("solid") || is("endsolid") {
                in_solid = is("solid");
                // The name can be any text, unless the whole file is on this line.
                match memchr::memmem::find(words.rest, b"facet normal") {
                    Some(facet) => words.rest = &words.rest[facet..],
                    None => break,
                }
            }
        }
    }
    if in_solid { Err(MeshProblem::Truncated) } else { faces.finish(mesh) }
}
