//! Reading and writing OBJ, STL and PLY.

use std::io::Write;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup_verifier::mesh::{Bounds, Mesh, MeshError};

use crate::iou::solids::{Cup, assert_near, cube, mapped};

const QUADS: [[u8; 4]; 6] = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];

fn read(name: &str, content: impl AsRef<[u8]>) -> Result<Mesh, MeshError> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    std::fs::write(folder.path().join(name), content).expect("it is writable");
    Mesh::read(&folder.path().join(name))
}

fn written(name: &str, mesh: &Mesh) -> Vec<u8> {
    let folder = tempfile::tempdir().expect("there is a temporary folder");
    mesh.write(&folder.path().join(name)).expect("it is writable");
    std::fs::read(folder.path().join(name)).expect("it was written")
}

pub fn gzipped(content: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(content).and_then(|()| gzip.finish()).expect("memory takes it")
}

/// A copy with a few bytes changed, added, repeated or cut.
pub fn mutated(original: &[u8], rng: &mut ChaCha8Rng) -> Vec<u8> {
    let words: [&[u8]; 9] =
        [b"-", b"\n", b" 0 ", b"99999999999999999999", b"4294967295", b"nan", b"\\\n", b"/", b"\xff\xff\xff\x7f"];
    let mut bytes = original.to_vec();
    for _ in 0..rng.random_range(1..4) {
        let start = rng.random_range(0..=bytes.len());
        let end = bytes.len().min(start + rng.random_range(0..12));
        let replacement = match rng.random_range(0..10) {
            0..4 => (start..end).map(|_| rng.random()).collect(),
            4..7 => words[rng.random_range(0..words.len())].to_vec(),
            7 => bytes[start..end].repeat(3),
            _ => Vec::new(),
        };
        bytes.splice(start..if rng.random_bool(0.1) { bytes.len() } else { end }, replacement);
    }
    bytes
}

fn vertex_lines(prefix: &str, suffix: &str) -> String {
    cube(2.0).vertices.iter().map(|[x, y, z]| format!("{prefix}{x} {y:e} {z:+.3}{suffix}\n")).collect()
}

fn obj() -> String {
    let faces = QUADS.map(|quad| quad.map(|corner| i32::from(corner) + 1));
    let faces = faces.map(|[a, b, c, d]| format!("f {a}/1/1 {b}//1 \\\n {} {d}/2 # side\n", c - 9));
    format!(
        "# from C:\\parts\\\n{}vn 0 0 1\nvt 0 0\ng all\nusemtl steel\n{}l 1 2\n",
        vertex_lines("v ", " 0.5 0.5 0.5"),
        faces.concat()
    )
}

fn text_stl() -> String {
    let vertex = |[x, y, z]: [f64; 3]| format!("   vertex {x:e} {y} {z}\n");
    let facet = |corners: [[f64; 3]; 3]| {
        format!(" facet normal nan 0 0\n  outer loop\n{}  endloop\n endfacet\n", corners.map(vertex).concat())
    };
    let facets: Vec<String> = cube(2.0).faces().map(facet).collect();
    format!("solid my vertex\n{}endsolid\nsolid\n{}endsolid my vertex\n", facets[..5].concat(), facets[5..].concat())
}

fn ply_header(encoding: &str) -> String {
    format!(
        "ply\nformat {encoding} 1.0\ncomment a cube\nelement vertex 8\nproperty double x\nproperty float y\nproperty short z\n\
         property uchar red\nelement face 6\nproperty list uchar ushort vertex_index\nproperty list int float texcoord\n\
         element edge 1\nproperty int vertex1\nend_header\n"
    )
}

fn text_ply() -> String {
    let faces = QUADS.map(|[a, b, c, d]| format!("4 {a} {b} {c} {d} 1 0.5\n"));
    format!("{}{}{}7\n", ply_header("ascii"), vertex_lines("", " 255"), faces.concat())
}

fn big_endian_ply() -> Vec<u8> {
    let mut bytes = ply_header("binary_big_endian").into_bytes();
    for [x, y, z] in cube(2.0).vertices {
        bytes.extend([&x.to_be_bytes()[..], &(y as f32).to_be_bytes(), &(z as i16).to_be_bytes(), &[255]].concat());
    }
    for [a, b, c, d] in QUADS {
        bytes.extend([4, 0, a, 0, b, 0, c, 0, d, 0, 0, 0, 1, 0, 0, 0, 0]);
    }
    [bytes, vec![0; 4]].concat()
}

fn samples() -> Vec<(&'static str, Vec<u8>)> {
    let texts =
        [("a.obj", obj()), ("a.stl", text_stl()), ("a.ply", text_ply())].map(|(name, text)| (name, text.into_bytes()));
    let binaries = ["a.stl", "a.ply"].map(|name| (name, written(name, &cube(2.0))));
    texts.into_iter().chain(binaries).chain([("a.ply", big_endian_ply())]).collect()
}

#[track_caller]
fn assert_is_the_cube(mesh: Result<Mesh, MeshError>) {
    let mesh = mesh.expect("the file is valid");
    assert_eq!(mesh.faces().collect::<Vec<_>>(), cube(2.0).faces().collect::<Vec<_>>());
    assert_eq!(mesh.vertices.len(), 8);
}

#[track_caller]
fn assert_refused(name: &str, content: impl AsRef<[u8]>, words: &str) {
    let error = read(name, content).expect_err("the file is invalid").to_string();
    assert!(error.contains(name) && error.contains(words), "{error}");
}

#[test]
fn every_format_gives_the_same_mesh_gzipped_or_not() {
    for (name, content) in samples() {
        assert_is_the_cube(read(name, &content));
        assert_is_the_cube(read(&format!("{name}.gz").to_uppercase(), gzipped(&content)));
        assert_is_the_cube(read(name, [gzipped(&content[..50]), gzipped(&content[50..])].concat()));
    }
}

#[test]
fn text_may_be_saved_as_editors_save_it() {
    for (name, text) in [("a.obj", obj()), ("a.stl", text_stl()), ("a.ply", text_ply())] {
        let spaced = text.replace('\n', " \n\n").replace("\\ \n\n", "\\\n");
        let (crlf, cr, tabs) = (text.replace('\n', "\r\n"), text.replace('\n', "\r"), text.replace(' ', "\t"));
        for variant in
            [format!("\u{feff}{text}"), crlf, cr, tabs, spaced, text.to_uppercase(), text.trim_end().to_owned()]
        {
            assert_is_the_cube(read(name, variant));
        }
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_refused(name, utf16, "UTF-16");
    }
}

#[test]
fn a_binary_stl_may_start_with_solid_and_end_in_padding() {
    let mut bytes = written("a.stl", &cube(2.0));
    bytes[..80].copy_from_slice(format!("{:80}", "solid part").as_bytes());
    assert_is_the_cube(read("a.stl", [bytes, vec![0; 100]].concat()));
}

#[test]
fn written_meshes_come_back_unchanged() {
    // Large enough to span many read buffers.
    let fine = Cup { radius: 6.0, height: 12.0, wall: 0.8, sides: 1000 }.mesh();
    let single = mapped(&fine, |point| point.map(|value| f64::from(value as f32)));
    for (name, mesh) in [("a.ply", &fine), ("a.obj", &fine), ("a.ply.gz", &single), ("a.stl.gz", &single)] {
        assert!(read(name, written(name, mesh)).unwrap().faces().eq(mesh.faces()), "{name}");
    }
}

#[test]
fn measures_hold_far_from_the_origin() {
    let far = mapped(&cube(2.0), |point| point.map(|value| value + 1e9));
    assert_near(far.volume(), 8.0, 1e-12);
    assert_eq!((far.area(), far.bounds()), (24.0, Bounds { min: [1e9; 3], max: [1e9 + 2.0; 3] }));
}

#[test]
fn a_concave_face_has_its_true_area_from_any_first_corner() {
    let outline = [[0, 0], [2, 0], [5, 0], [5, 4], [4, 4], [4, 1], [1, 1], [1, 4], [0, 4]];
    let vertices: String = outline.iter().map(|[x, y]| format!("v {x} 7 {y}\n")).collect();
    for first in 0..9 {
        let face: String = (0..9).map(|corner| format!(" {}", (first + corner) % 9 + 1)).collect();
        let mesh = read("a.obj", format!("f{face}\n{vertices}")).unwrap();
        assert_eq!((mesh.triangles.len(), mesh.area()), (7, 11.0));
    }
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    assert_refused("a.3mf", "", ".obj, .stl or .ply");
    assert_refused("a.obj", "", "no triangles");
    assert_refused("a.stl", obj(), "no triangles");
    assert_refused("a.ply", obj(), "starts with \"ply\"");
    assert_refused("a.obj", "v 0 0 0\r\nv 1,5 0 0\r\n", "line 2: expected a number such as -1.25, found \"1,5\"");
    assert_refused("a.obj", "v 0 0\n", "found the end of the line");
    assert_refused("a.obj", "v 0 0 0\nf 1 1 2\n", "vertex 2");
    assert_refused("a.obj", "v 0 0 0\nf 1 1 0\n", "no vertex 0");
    assert_refused("a.obj", "v 0 0 0\nf 1 1\n", "three corners");
    assert_refused("a.obj", "v nan 0 0\nf 1 1 1\n", "coordinates must be numbers");
    assert_refused("a.obj", vec![b'#'; 17 << 20], "longer than 16 MiB");
    assert_refused("a.ply", text_ply().replace("vertex 8", "vertex 4000000000"), "more than 16000000");
    assert_refused("a.ply", text_ply().replace("short z", "short w"), "lack x, y or z");
    assert_refused("a.ply", text_ply().replace("element face", "element\u{a0}face"), "line 9: expected a keyword");
    let mut stl = written("a.stl", &cube(2.0));
    stl[80] = 6;
    assert_refused("a.stl", &stl, "counts 6 triangles, but more data follows");
    stl[83] = 0x7f;
    assert_refused("a.stl", &stl, "more than 16000000");
}

#[test]
fn a_file_that_was_cut_short_is_refused() {
    for (name, content) in &samples()[3..] {
        assert_refused(name, &content[..content.len() - 1], "ends before the mesh does");
    }
    assert_refused("a.stl", text_stl().trim_end_matches("endsolid my vertex\n"), "ends before the mesh does");
    let packed = gzipped(&big_endian_ply());
    assert_refused("a.ply.gz", &packed[..packed.len() - 4], "ends before the mesh does");
}

#[test]
fn any_bytes_give_a_valid_mesh_or_an_error() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (name, content) in samples() {
        let meshes: Vec<Mesh> = (0..1000).filter_map(|_| read(name, mutated(&content, &mut rng)).ok()).collect();
        assert!((1..1000).contains(&meshes.len()), "{name}: the changes must reach both outcomes");
        assert!(meshes.iter().all(|mesh| mesh.validate().is_ok() && mesh.volume().is_finite()));
    }
}
