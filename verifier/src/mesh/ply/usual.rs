//! Reads the layouts that nearly every binary file has in bulk, several times faster than value by value.

use super::header::{Element, Property, Role, Scalar};
use crate::mesh::lines::Input;
use crate::mesh::{Mesh, MeshProblem};

const BYTES_AT_ONCE: usize = 16 << 10;

/// Reads little-endian records for as long as they are of a usual kind, and returns how many it read.
pub(super) fn read(input: &mut Input, element: &Element, mesh: &mut Mesh) -> Result<usize, MeshProblem> {
    let is_coordinate =
        |property: &Property, axis, kind| property.role == Role::Coordinate(axis) && property.value == kind;
    let is_padding = |property: &Property| property.role == Role::Other && property.length.is_none();
    let used = element.properties.iter().rposition(|property| !is_padding(property)).map_or(0, |last| last + 1);
    let (used, padding) = element.properties.split_at(used);
    let padding: usize = padding.iter().map(|property| property.value.size()).sum();
    let are_coordinates = |kind| used.len() == 3 && (0..3).all(|axis| is_coordinate(&used[axis], axis, kind));

    if are_coordinates(Scalar::F32) {
        records(input, element.count, 12 + padding, &mut mesh.vertices, |record| {
            Some(three(record, |bytes| f32::from_le_bytes(bytes).into()))
        })
    } else if are_coordinates(Scalar::F64) {
        records(input, element.count, 24 + padding, &mut mesh.vertices, |record| {
            Some(three(record, f64::from_le_bytes))
        })
    } else if let [Property { length: Some(Scalar::U8), value: Scalar::I32 | Scalar::U32, role: Role::Corners }] = used
    {
        // A negative index becomes a huge one, which is refused later.
        records(input, element.count, 13 + padding, &mut mesh.triangles, |record| {
            (record[0] == 3).then(|| three(&record[1..], u32::from_le_bytes))
        })
    } else {
        Ok(0)
    }
}

#[inline(always)]
fn three<const N: usize, T>(record: &[u8], decode: impl Fn([u8; N]) -> T) -> [T; 3] {
    let values = &record.as_chunks().0[..3];
    [decode(values[0]), decode(values[1]), decode(values[2])]
}

fn records<T>(
    input: &mut Input,
    count: usize,
    size: usize,
    into: &mut Vec<T>,
    decode: impl Fn(&[u8]) -> Option<T>,
) -> Result<usize, MeshProblem> {
    // Whatever is past the limit is left to the caller, which refuses it.
    let count = count.min(crate::mesh::MAX_TRIANGLES - into.len());
    let mut done = 0;
    loop {
        let before = into.len();
        let bytes = input.peek(size * (count - done).min(BYTES_AT_ONCE.div_ceil(size)))?;
        into.extend(bytes.chunks_exact(size).map_while(&decode));
        if into.len() == before {
            return Ok(done);
        }
        done += into.len() - before;
        input.take(size * (into.len() - before))?;
    }
}
