//! The header, which lays out the rest of the file.

use crate::mesh::lines::{Input, Words};
use crate::mesh::{MAX_TRIANGLES, MeshProblem};

const MAX_DECLARATIONS: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Encoding {
    Text,
    LittleEndian,
    BigEndian,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F32,
    F64,
}

impl Scalar {
    pub(super) fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// What a property means for the solid.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Coordinate(usize),
    Corners,
    Other,
}

pub(super) struct Property {
    /// The type of the length, if the property is a list.
    pub(super) length: Option<Scalar>,
    pub(super) value: Scalar,
    pub(super) role: Role,
}

pub(super) struct Element {
    name: Vec<u8>,
    pub(super) count: usize,
    pub(super) properties: Vec<Property>,
}

impl Element {
    pub(super) fn is_vertex(&self) -> bool {
        self.name == b"vertex"
    }
}

pub(super) fn read(input: &mut Input) -> Result<(Encoding, Vec<Element>), MeshProblem> {
    input.skip_byte_order_mark()?;
    let mut encoding = None;
    let mut elements: Vec<Element> = Vec::new();
    let mut started = false;
    let mut declarations = 0;
    loop {
        let mut words = input.line()?.ok_or(MeshProblem::Truncated)?;
        match words.word().to_ascii_lowercase().as_slice() {
            b"" => {}
            b"ply" => started = true,
            _ if !started => return Err(words.problem("a PLY file starts with \"ply\"")),
            b"format" => encoding = Some(read_encoding(&mut words)?),
            b"element" => {
                let name = words.word().to_ascii_lowercase();
                let count = usize::try_from(words.integer()?).map_err(|_| words.problem("the count is negative"))?;
                if count > MAX_TRIANGLES {
                    return Err(MeshProblem::TooManyTriangles);
                }
                if name == b"tristrips" && count > 0 {
                    return Err(words.problem("triangle strips are not read, only faces"));
                }
                elements.push(Element { name, count, properties: Vec::new() });
                declarations += 1;
            }
            b"property" => {
                let element = elements.last_mut().ok_or_else(|| words.problem("a property before any element"))?;
                element.properties.push(read_property(&mut words, &element.name)?);
                declarations += 1;
            }
            b"end_header" => break,
            // Besides `comment` and `obj_info`, old exporters sign the header with a bare line.
            word if word.iter().all(u8::is_ascii_graphic) => {}
            word => return Err(Words { rest: word, line: words.line }.expected("a keyword such as element")),
        }
        if declarations > MAX_DECLARATIONS {
            return Err(words.problem(format!("more than {MAX_DECLARATIONS} elements and properties")));
        }
    }
    let has =
        |element: &Element, axis| element.properties.iter().any(|property| property.role == Role::Coordinate(axis));
    if elements.iter().any(|element| element.is_vertex() && !(0..3).all(|axis| has(element, axis))) {
        return Err(MeshProblem::Malformed("its vertices lack x, y or z".to_owned()));
    }
    elements.retain(|element| !element.properties.is_empty());
    Ok((encoding.ok_or_else(|| MeshProblem::Malformed("its header has no format line".to_owned()))?, elements))
}

fn read_encoding(words: &mut Words) -> Result<Encoding, MeshProblem> {
    match words.word().to_ascii_lowercase().as_slice() {
        b"ascii" => Ok(Encoding::Text),
        b"binary_little_endian" => Ok(Encoding::LittleEndian),
        b"binary_big_endian" => Ok(Encoding::BigEndian),
        _ => Err(words.problem("the format must be ascii, binary_little_endian or binary_big_endian")),
    }
}

fn read_property(words: &mut Words, element: &[u8]) -> Result<Property, MeshProblem> {
    let mut kind = words.word();
    let mut length = None;
    if kind.eq_ignore_ascii_case(b"list") {
        length = Some(scalar(words.word(), words)?);
        kind = words.word();
    }
    let role = match (element, words.word().to_ascii_lowercase().as_slice(), length) {
        (b"vertex", &[axis @ b'x'..=b'z'], None) => Role::Coordinate(usize::from(axis - b'x')),
        (b"face", b"vertex_indices" | b"vertex_index", Some(_)) => Role::Corners,
        _ => Role::Other,
    };
    Ok(Property { length, value: scalar(kind, words)?, role })
}

fn scalar(name: &[u8], words: &Words) -> Result<Scalar, MeshProblem> {
    Ok(match name.to_ascii_lowercase().as_slice() {
        b"char" | b"int8" => Scalar::I8,
        b"uchar" | b"uint8" => Scalar::U8,
        b"short" | b"int16" => Scalar::I16,
        b"ushort" | b"uint16" => Scalar::U16,
        b"int" | b"int32" => Scalar::I32,
        b"uint" | b"uint32" => Scalar::U32,
        b"float" | b"float32" => Scalar::F32,
        b"double" | b"float64" => Scalar::F64,
        _ => return Err(Words { rest: name, line: words.line }.expected("a type such as float or int")),
    })
}
