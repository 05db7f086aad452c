//! Closes meshes that only look open: split vertices, repeated or reversed triangles, hairline cracks.

use super::groups::Groups;
use super::shells::Shells;
use super::solid::is_closed;
use super::{Hole, IouError, Side};
use crate::mesh::vector::{self, Vector};
use crate::mesh::{Bounds, Mesh};

/// A gap below this share of the square root of the surface's area is rounding, not a hole.
/// Six significant digits, as text formats often have, stay under it.
const CRACK: f64 = 1e-5;
/// The search for cracks gives up after this many distance tests for each open edge, beyond a fixed allowance.
const TESTS_PER_EDGE: usize = 200;
const FREE_TESTS: usize = 20_000_000;

/// The mesh with its flaws mended, or where its real holes are.
pub(super) fn close(mesh: &Mesh, side: Side) -> Result<Mesh, IouError> {
    let mut mesh = mesh.welded();
    mesh.triangles.retain(has_three_corners);
    if is_closed(&mesh.triangles) {
        return Ok(mesh);
    }
    // Repeats can be flaws, or faces that two shells share, so each reading gets its turn.
    let mut fewest: Option<(Mesh, Vec<[u32; 2]>)> = None;
    for repeats in [Repeats::Keep, Repeats::OnePerSide, Repeats::One] {
        let triangles = without_repeats(&mesh.triangles, repeats);
        if repeats != Repeats::Keep && triangles.len() == mesh.triangles.len() {
            continue;
        }
        let mut attempt = Mesh { vertices: mesh.vertices.clone(), triangles };
        for mend in [align_neighbors, seal_cracks, align_neighbors] {
            if !is_closed(&attempt.triangles) {
                mend(&mut attempt);
            }
        }
        if is_closed(&attempt.triangles) {
            return Ok(attempt);
        }
        let rim = open_edges(&attempt.triangles);
        if fewest.as_ref().is_none_or(|(_, shortest)| rim.len() < shortest.len()) {
            fewest = Some((attempt, rim));
        }
    }
    let (mesh, rim) = fewest.unwrap_or_default();
    Err(describe_holes(&mesh, &rim, side))
}

/// The mesh with just one side of the shells that have each triangle facing both ways, if that side is closed.
pub(super) fn single_sided(mesh: &Mesh, shells: &Shells) -> Option<Mesh> {
    let is_flat = |triangle: &[u32; 3]| shells.volumes[shells.of_triangle(*triangle)] == 0.0;
    let (flat, sound): (Vec<_>, Vec<_>) = mesh.triangles.iter().copied().partition(is_flat);
    let mut single = Mesh { vertices: mesh.vertices.clone(), triangles: flat }.welded();
    single.triangles = without_repeats(&single.triangles, Repeats::One);
    align_neighbors(&mut single);
    if !is_closed(&single.triangles) {
        return None;
    }
    if !sound.is_empty() {
        // Within sound shells, such a shell is a cavity and the insert that fills it. So it must not become a cavity.
        let shells = Shells::of(&single);
        let inward =
            single.triangles.iter_mut().filter(|triangle| shells.volumes[shells.of_triangle(**triangle)] < 0.0);
        inward.for_each(|triangle| triangle.swap(1, 2));
        let first = single.vertices.len() as u32;
        single.vertices.extend(&mesh.vertices);
        single.triangles.extend(sound.iter().map(|triangle| triangle.map(|corner| corner + first)));
    }
    Some(single)
}

fn has_three_corners(&[a, b, c]: &[u32; 3]) -> bool {
    a != b && b != c && c != a
}

#[derive(Clone, Copy, PartialEq)]
enum Repeats {
    Keep,
    OnePerSide,
    One,
}

fn without_repeats(triangles: &[[u32; 3]], repeats: Repeats) -> Vec<[u32; 3]> {
    if repeats == Repeats::Keep {
        return triangles.to_vec();
    }
    let mut seen = std::collections::HashSet::with_capacity(triangles.len());
    let key = |mut triangle: [u32; 3]| {
        match repeats {
            Repeats::One => triangle.sort_unstable(),
            _ => {
                let lowest = (0..3).min_by_key(|&corner| triangle[corner]).unwrap_or(0);
                triangle.rotate_left(lowest);
            }
        }
        triangle
    };
    triangles.iter().copied().filter(|&triangle| seen.insert(key(triangle))).collect()
}

/// One triangle's use of an edge. Sorting brings the uses of an edge together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct EdgeUse {
    ends: [u32; 2],
    ascending: bool,
    triangle: u32,
}

fn edge_uses(triangles: &[[u32; 3]]) -> Vec<EdgeUse> {
    let mut uses = Vec::with_capacity(triangles.len() * 3);
    for (&[a, b, c], triangle) in triangles.iter().zip(0..) {
        let edges = [(a, b), (b, c), (c, a)];
        uses.extend(edges.map(|(from, to)| EdgeUse {
            ends: [from.min(to), from.max(to)],
            ascending: from < to,
            triangle,
        }));
    }
    uses.sort_unstable_by_key(|edge| u64::from(edge.ends[0]) << 32 | u64::from(edge.ends[1]));
    uses
}

/// Each edge, in its direction, as often as it lacks a partner that runs the other way.
fn open_edges(triangles: &[[u32; 3]]) -> Vec<[u32; 2]> {
    let mut open = Vec::new();
    for uses in edge_uses(triangles).chunk_by(|a, b| a.ends == b.ends) {
        let [low, high] = uses[0].ends;
        let excess: isize = uses.iter().map(|edge| if edge.ascending { 1 } else { -1 }).sum();
        open.extend(std::iter::repeat_n(if excess > 0 { [low, high] } else { [high, low] }, excess.unsigned_abs()));
    }
    open
}

/// Turns triangles to agree with their neighbours. Each patch faces the way that most of its area did.
fn align_neighbors(mesh: &mut Mesh) {
    // Member 2t is triangle t as it is, and 2t + 1 is the same triangle turned over.
    let mut groups = Groups::new(mesh.triangles.len() * 2);
    for uses in edge_uses(&mesh.triangles).chunk_by(|a, b| a.ends == b.ends) {
        if let [a, b] = uses {
            let disagree = u32::from(a.ascending == b.ascending);
            groups.join(2 * a.triangle, 2 * b.triangle + disagree);
            groups.join(2 * a.triangle + 1, 2 * b.triangle + 1 - disagree);
        }
    }
    let (labels, count) = groups.into_labels();
    let labels: &[[u32; 2]] = labels.as_chunks().0;
    let mut areas = vec![0.0; count];
    for (corners, &[as_is, _]) in mesh.faces().zip(labels) {
        areas[as_is as usize] += vector::area(corners);
    }
    for (triangle, &[as_is, turned]) in mesh.triangles.iter_mut().zip(labels) {
        if (areas[turned as usize], as_is) > (areas[as_is as usize], turned) {
            triangle.swap(1, 2);
        }
    }
}

/// Joins rim vertices that all but coincide, then splits each open edge at the rim vertices that lie on it.
fn seal_cracks(mesh: &mut Mesh) {
    let width = CRACK * mesh.area().sqrt();
    let mut rim = Rim::of(mesh, width);
    let mut groups = Groups::new(mesh.vertices.len());
    for index in 0..rim.vertices.len() {
        let vertex = rim.vertices[index].1;
        rim.near(&mesh.vertices, [vertex; 2]).into_iter().for_each(|other| groups.join(vertex, other));
    }
    mesh.triangles.as_flattened_mut().iter_mut().for_each(|corner| *corner = groups.root(*corner));
    mesh.triangles.retain(has_three_corners);
    align_neighbors(mesh);

    let mut rim = Rim::of(mesh, width);
    for [from, to] in std::mem::take(&mut rim.edges) {
        let mut stops = rim.near(&mesh.vertices, [from, to]);
        let distance =
            |stop: u32| vector::length(vector::sub(mesh.vertices[stop as usize], mesh.vertices[from as usize]));
        stops.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        stops.push(to);
        // These slivers trade the edge for the path through the stops.
        mesh.triangles.extend(stops.windows(2).map(|pair| [from, pair[0], pair[1]]));
    }
}

/// The open edges, with their vertices sorted along an oblique direction.
struct Rim {
    edges: Vec<[u32; 2]>,
    vertices: Vec<(f64, u32)>,
    direction: Vector,
    width: f64,
    tests_left: usize,
}

impl Rim {
    fn of(mesh: &Mesh, width: f64) -> Self {
        let edges = open_edges(&mesh.triangles);
        let direction = super::frame::oblique_axes(0)[0];
        let place = |&vertex: &u32| (vector::dot(mesh.vertices[vertex as usize], direction), vertex);
        let mut vertices: Vec<_> = edges.as_flattened().iter().map(place).collect();
        vertices.sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        vertices.dedup();
        Self { tests_left: FREE_TESTS + TESTS_PER_EDGE * edges.len(), edges, vertices, direction, width }
    }

    /// The other rim vertices within a crack's width of the segment.
    fn near(&mut self, points: &[Vector], ends: [u32; 2]) -> Vec<u32> {
        let [a, b] = ends.map(|end| points[end as usize]);
        let (from, to) = (vector::dot(a, self.direction), vector::dot(b, self.direction));
        let first = self.vertices.partition_point(|vertex| vertex.0 < from.min(to) - self.width);
        let last = self.vertices.partition_point(|vertex| vertex.0 <= from.max(to) + self.width);
        let tested = (last - first).min(self.tests_left);
        self.tests_left -= tested;
        let is_near = |vertex: &u32| {
            let point = points[*vertex as usize];
            !ends.contains(vertex)
                && vector::length(vector::sub(vector::nearest_on_segment(point, a, b), point)) <= self.width
        };
        self.vertices[first..first + tested].iter().map(|vertex| vertex.1).filter(is_near).collect()
    }
}

fn describe_holes(mesh: &Mesh, rim: &[[u32; 2]], side: Side) -> IouError {
    let mut groups = Groups::new(mesh.vertices.len());
    rim.iter().for_each(|&[from, to]| groups.join(from, to));
    let mut holes = std::collections::BTreeMap::new();
    for &[from, _] in rim {
        let point = mesh.vertices[from as usize];
        let hole =
            holes.entry(groups.root(from)).or_insert(Hole { edges: 0, bounds: Bounds { min: point, max: point } });
        *hole = Hole { edges: hole.edges + 1, bounds: hole.bounds.including(point) };
    }
    match holes.values().max_by(|a, b| a.bounds.diagonal().total_cmp(&b.bounds.diagonal())) {
        Some(&largest) => IouError::Open { side, holes: holes.len(), largest },
        None => IouError::Empty { side },
    }
}
