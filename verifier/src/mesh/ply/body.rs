//! The records that follow the header.

use super::header::{self, Element, Encoding, Role, Scalar};
use super::usual;
use crate::mesh::lines::{Input, Words};
use crate::mesh::polygon::Faces;
use crate::mesh::read::check_size;
use crate::mesh::{Mesh, MeshProblem};

pub(in crate::mesh) fn read(input: &mut Input) -> Result<Mesh, MeshProblem> {
    let (encoding, elements) = header::read(input)?;
    let mut mesh = Mesh::default();
    let mut faces = Faces::default();
    for element in &elements {
        let mut left = element.count;
        if encoding == Encoding::LittleEndian {
            left -= usual::read(input, element, &mut mesh)?;
        }
        while left > 0 {
            if encoding == Encoding::Text {
                let mut words = input.line()?.ok_or(MeshProblem::Truncated)?;
                if words.is_empty() {
                    continue;
                }
                record(&mut words, element, &mut mesh, &mut faces)?;
            } else {
                let mut bytes = Bytes { input, big_endian: encoding == Encoding::BigEndian };
                record(&mut bytes, element, &mut mesh, &mut faces)?;
            }
            left -= 1;
        }
    }
    faces.finish(mesh)
}

#[inline]
fn record(values: &mut impl Values, element: &Element, mesh: &mut Mesh, faces: &mut Faces) -> Result<(), MeshProblem> {
    let mut point = [0.0; 3];
    for property in &element.properties {
        let Some(length) = property.length else {
            let value = values.next(property.value)?;
            if let Role::Coordinate(axis) = property.role {
                point[axis] = value;
            }
            continue;
        };
        let length = values.index(length)?;
        if property.role == Role::Corners {
            for _ in 0..length {
                faces.corner(values.index(property.value)?, mesh)?;
            }
            faces.end_face(mesh);
        } else {
            (0..length).try_for_each(|_| values.next(property.value).map(drop))?;
        }
    }
    if element.is_vertex() {
        mesh.vertices.push(point);
    }
    check_size(mesh)
}

trait Values {
    fn next(&mut self, scalar: Scalar) -> Result<f64, MeshProblem>;

    /// A list's length or a vertex's index.
    fn index(&mut self, scalar: Scalar) -> Result<u32, MeshProblem>;
}

impl Values for Words<'_> {
    #[inline]
    fn next(&mut self, _: Scalar) -> Result<f64, MeshProblem> {
        self.number()
    }

    #[inline]
    fn index(&mut self, _: Scalar) -> Result<u32, MeshProblem> {
        let value = self.integer()?;
        u32::try_from(value).map_err(|_| self.problem(format!("{value} is not a length or an index")))
    }
}

struct Bytes<'a, 'b> {
    input: &'a mut Input<'b>,
    big_endian: bool,
}

impl Bytes<'_, '_> {
    #[inline(always)]
    fn little_endian<const N: usize>(&mut self) -> Result<[u8; N], MeshProblem> {
        let mut bytes: [u8; N] = self.input.take(N)?.as_chunks().0[0];
        if self.big_endian {
            bytes.reverse();
        }
        Ok(bytes)
    }
}

impl Values for Bytes<'_, '_> {
    #[inline(always)]
    fn next(&mut self, scalar: Scalar) -> Result<f64, MeshProblem> {
        Ok(match scalar {
            Scalar::I8 => i8::from_le_bytes(self.little_endian()?).into(),
            Scalar::U8 => u8::from_le_bytes(self.little_endian()?).into(),
            Scalar::I16 => i16::from_le_bytes(self.little_endian()?).into(),
            Scalar::U16 => u16::from_le_bytes(self.little_endian()?).into(),
            Scalar::I32 => i32::from_le_bytes(self.little_endian()?).into(),
            Scalar::U32 => u32::from_le_bytes(self.little_endian()?).into(),
            Scalar::F32 => f32::from_le_bytes(self.little_endian()?).into(),
            Scalar::F64 => f64::from_le_bytes(self.little_endian()?),
        })
    }

    #[inline(always)]
    fn index(&mut self, scalar: Scalar) -> Result<u32, MeshProblem> {
        let value = self.next(scalar)?;
        match f64::from(value as u32) == value {
            true => Ok(value as u32),
            false => Err(MeshProblem::Malformed(format!("it gives {value} as a length or an index"))),
        }
    }
}
