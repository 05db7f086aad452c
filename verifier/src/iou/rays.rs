//! Finds where a lattice of parallel rays crosses two meshes.
//!
//! Each row of rays lies in a plane, which cuts a closed mesh into closed polygons. Two triangles that share an edge
//! compute the same point on it, bit for bit, and every range is half open. So a ray through an edge or a vertex
//! counts exactly one crossing there, with no tolerance, and its winding number always returns to zero.

use super::frame::Lattice;
use crate::mesh::Mesh;

/// Neighbouring rays are sorted and summed together, as vector lanes.
pub(super) const LANES: usize = 8;
pub(super) type Layer = [Crossing; LANES];

/// Beyond this depth a sorting network does more work than sorting each ray alone.
const MAX_NETWORK_DEPTH: usize = 48;

/// A depth along a ray. Its two lowest bits say which mesh is crossed, and in which direction.
#[derive(Clone, Copy)]
pub(super) struct Crossing(f64);

impl Crossing {
    const LEAVING: u64 = 1;
    const SECOND_MESH: u64 = 2;
    /// Fills the lanes of rays with fewer crossings than their neighbours. It sorts last, and all of them coincide.
    const NONE: Self = Self(1e300);

    #[inline]
    fn new(depth: f64, flags: u64) -> Self {
        Self(f64::from_bits(depth.to_bits() & !3 | flags))
    }

    #[inline]
    pub(super) fn depth(self) -> f64 {
        f64::from_bits(self.0.to_bits() & !3)
    }

    /// The change in each mesh's winding number.
    #[inline]
    pub(super) fn steps(self) -> [f64; 2] {
        let bits = self.0.to_bits();
        let step = 1.0_f64.to_bits() | bits << 63;
        let second = (bits >> 1 & 1).wrapping_neg();
        [f64::from_bits(step & !second), f64::from_bits(step & second)]
    }
}

/// The crossings of `LANES` neighbouring rays, nearest first.
pub(super) struct Bundle<'a> {
    pub(super) row: usize,
    pub(super) first_column: usize,
    pub(super) layers: &'a [Layer],
}

/// Calls `visit` for each bundle that meets a mesh, row by row, and returns a count of the work done.
pub(super) fn cast(
    meshes: &[&Mesh],
    lattice: &Lattice,
    [columns, rows]: [usize; 2],
    mut visit: impl FnMut(Bundle),
) -> u64 {
    let starts = Starts::of(meshes, lattice, rows);
    let mut active: Vec<Triangle> = Vec::new();
    let mut row_crossings = Row::new(columns);
    let mut work = 0;
    for row in 0..rows {
        for (mesh, triangle) in starts.at(row) {
            let corners = meshes[mesh].corners(meshes[mesh].triangles[triangle]);
            active.push(Triangle::new(corners.map(|corner| lattice.place(corner)), mesh));
        }
        work += active.len() as u64;
        let y = row as f64;
        let mut index = 0;
        while let Some(triangle) = active.get(index) {
            work += row_crossings.add(triangle.cut(y), triangle.flags);
            if triangle.top <= y + 1.0 {
                active.swap_remove(index);
            } else {
                index += 1;
            }
        }
        row_crossings.drain(|first_column, layers| visit(Bundle { row, first_column, layers }));
    }
    work
}

/// The first whole number at or above `value`, kept within 0 to `limit`. `f64::ceil` is a library call on plain x86-64.
#[inline]
pub(super) fn ceiling(value: f64, limit: f64) -> u32 {
    /// Adding this leaves the nearest whole number in the low bits.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    let value = if value > 0.0 { value } else { 0.0 };
    let value = if value < limit { value } else { limit };
    let nearest = value + ROUNDER;
    nearest.to_bits() as u32 + u32::from(nearest - ROUNDER < value)
}

/// The triangles that meet any row, as a linked list for each first row. Most of a fine mesh's meet none.
struct Starts {
    heads: Vec<u32>,
    /// The triangle's index doubled, plus its mesh; then the next entry.
    entries: Vec<[u32; 2]>,
}

impl Starts {
    fn of(meshes: &[&Mesh], lattice: &Lattice, rows: usize) -> Self {
        let mut starts = Self { heads: vec![u32::MAX; rows], entries: Vec::new() };
        let mut next_rows = Vec::new();
        for (mesh, side) in meshes.iter().zip(0..) {
            next_rows.clear();
            next_rows.extend(mesh.vertices.iter().map(|&point| ceiling(lattice.coordinate(point, 1), rows as f64)));
            for (&[a, b, c], index) in mesh.triangles.iter().zip(0_u32..) {
                let (a, b, c) = (next_rows[a as usize], next_rows[b as usize], next_rows[c as usize]);
                if (a ^ b) | (a ^ c) != 0 {
                    let head = &mut starts.heads[a.min(b).min(c) as usize];
                    starts.entries.push([index * 2 + side, *head]);
                    *head = starts.entries.len() as u32 - 1;
                }
            }
        }
        starts
    }

    fn at(&self, row: usize) -> impl Iterator<Item = (usize, usize)> {
        let entry = |index: u32| self.entries.get(index as usize);
        std::iter::successors(entry(self.heads[row]), move |[_, next]| entry(*next))
            .map(|&[code, _]| (code as usize % 2, code as usize / 2))
    }
}

/// An edge, always taken from its lower end. Its pairs are a column and a depth.
#[derive(Clone, Copy)]
struct Edge {
    bottom: f64,
    start: [f64; 2],
    slope: [f64; 2],
}

impl Edge {
    #[inline]
    fn new(low: [f64; 3], high: [f64; 3]) -> Self {
        // An edge that lies along the rows is never cut, but its slope must stay finite.
        let rise = high[1] - low[1];
        let per_row = 1.0 / if rise > 1e-100 { rise } else { 1e-100 };
        Self {
            bottom: low[1],
            start: [low[0], low[2]],
            slope: [(high[0] - low[0]) * per_row, (high[2] - low[2]) * per_row],
        }
    }

    #[inline]
    fn at(&self, y: f64) -> [f64; 2] {
        let rise = y - self.bottom;
        [self.start[0] + rise * self.slope[0], self.start[1] + rise * self.slope[1]]
    }
}

struct Triangle {
    long: Edge,
    short: [Edge; 2],
    top: f64,
    /// The crossings' flags where the long edge is on the left.
    flags: u64,
}

impl Triangle {
    #[inline]
    fn new(corners: [[f64; 3]; 3], mesh: usize) -> Self {
        // Ranks by comparison and not by swapping, since no branch on them can be predicted.
        let above = |a: usize, b: usize| usize::from(corners[a][1] > corners[b][1]);
        let (ab, ac, bc) = (above(0, 1), above(0, 2), above(1, 2));
        let mut sorted = corners;
        sorted[ab + ac] = corners[0];
        sorted[1 - ab + bc] = corners[1];
        sorted[2 - ac - bc] = corners[2];
        let [low, middle, high] = sorted;
        let is_even = (ab + ac + bc) % 2 == 0;
        Self {
            long: Edge::new(low, high),
            short: [Edge::new(low, middle), Edge::new(middle, high)],
            top: high[1],
            flags: (u64::from(is_even) * Crossing::LEAVING) | (mesh as u64 * Crossing::SECOND_MESH),
        }
    }

    /// The ends of the cut at row `y`: on the long edge, then on a short one.
    #[inline]
    fn cut(&self, y: f64) -> [[f64; 2]; 2] {
        [self.long.at(y), self.short[usize::from(y >= self.short[1].bottom)].at(y)]
    }
}

/// The crossings of one row, as they are gathered.
struct Row {
    limit: f64,
    counts: Vec<u32>,
    bundles: Vec<Vec<Layer>>,
    touched: Vec<usize>,
}

impl Row {
    fn new(columns: usize) -> Self {
        let bundles = columns.div_ceil(LANES);
        Self {
            limit: columns as f64,
            counts: vec![0; bundles * LANES],
            bundles: vec![Vec::new(); bundles],
            touched: Vec::new(),
        }
    }

    /// Adds a crossing for each ray that passes between the ends, and returns how many did.
    #[inline]
    fn add(&mut self, [from, to]: [[f64; 2]; 2], flags: u64) -> u64 {
        let (start, end) = (ceiling(from[0], self.limit), ceiling(to[0], self.limit));
        if start == end {
            return 0;
        }
        let flags = flags ^ (u64::from(end < start) * Crossing::LEAVING);
        let slope = (to[1] - from[1]) / (to[0] - from[0]);
        for column in start.min(end)..start.max(end) {
            let depth = from[1] + (f64::from(column) - from[0]) * slope;
            let (column, bundle) = (column as usize, column as usize / LANES);
            let (layers, count) = (&mut self.bundles[bundle], self.counts[column] as usize);
            if count == layers.len() {
                if count == 0 {
                    self.touched.push(bundle);
                }
                layers.push([Crossing::NONE; LANES]);
            }
            layers[count][column % LANES] = Crossing::new(depth, flags);
            self.counts[column] += 1;
        }
        start.abs_diff(end).into()
    }

    fn drain(&mut self, mut visit: impl FnMut(usize, &[Layer])) {
        self.touched.sort_unstable();
        for bundle in self.touched.drain(..) {
            let layers = &mut self.bundles[bundle];
            sort_lanes(layers);
            visit(bundle * LANES, layers);
            layers.clear();
            self.counts[bundle * LANES..][..LANES].fill(0);
        }
    }
}

fn sort_lanes(layers: &mut [Layer]) {
    if layers.len() > MAX_NETWORK_DEPTH {
        for lane in 0..LANES {
            let mut ray: Vec<Crossing> = layers.iter().map(|layer| layer[lane]).collect();
            ray.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            layers.iter_mut().zip(ray).for_each(|(layer, crossing)| layer[lane] = crossing);
        }
        return;
    }
    // Insertion without branches: the new layer passes through the sorted ones, leaving the lower of each pair behind.
    for next in 1..layers.len() {
        let mut carried = layers[next];
        for layer in &mut layers[..next] {
            for lane in 0..LANES {
                let (a, b) = (layer[lane].0, carried[lane].0);
                layer[lane].0 = if a < b { a } else { b };
                carried[lane].0 = if b > a { b } else { a };
            }
        }
        layers[next] = carried;
    }
}
