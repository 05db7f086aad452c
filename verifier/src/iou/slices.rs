//! Cuts meshes with the planes in which a lattice's rows lie.
//!
//! A plane cuts a closed mesh into closed polygons. Two triangles that share an edge compute the same point on it, bit
//! for bit, and every range is half open. So a ray through an edge or a vertex counts exactly one crossing there, with
//! no tolerance, and its winding number always returns to zero.
//!
//! Most of the time goes here, and few of the decisions can be predicted. So lists are filtered without a branch: each
//! member is written, and then kept or overwritten.

use std::ops::Range;

use super::frame::Lattice;
use crate::mesh::Mesh;

/// Triangles go through each step this many at a time, so that one's wait for memory or a division overlaps the next.
const BATCH: usize = 64;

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

/// Where a row's plane cuts a triangle.
pub(super) struct Segment {
    pub(super) row: usize,
    /// The rays that cross it.
    pub(super) columns: Range<u32>,
    /// The column and depth of each end.
    pub(super) ends: [[f64; 2]; 2],
    /// Whether the rays pass from the inner side of the triangle to the outer.
    pub(super) leaving: bool,
}

/// Cuts one mesh, a band of rows at a time.
pub(super) struct Slicer<'a> {
    mesh: &'a Mesh,
    lattice: &'a Lattice,
    /// For each vertex, the first row at or above it.
    next_rows: Vec<u32>,
    /// The triangles that meet any row, ordered by their first band.
    triangles: Vec<u32>,
    /// Those that reach into the coming band from earlier ones.
    open: Range<usize>,
}

impl<'a> Slicer<'a> {
    pub(super) fn new(mesh: &'a Mesh, lattice: &'a Lattice, band_rows: usize) -> Self {
        let rows = lattice.size[1];
        let next_rows: Vec<u32> =
            mesh.vertices.iter().map(|&point| ceiling(lattice.coordinate(point, 1), rows as f64)).collect();
        // Most of a fine mesh's triangles meet no row.
        let mut triangles = vec![0; mesh.triangles.len()];
        let mut count = 0;
        for (&[a, b, c], index) in mesh.triangles.iter().zip(0..) {
            let (a, b, c) = (next_rows[a as usize], next_rows[b as usize], next_rows[c as usize]);
            triangles[count] = index;
            count += usize::from((a ^ b) | (a ^ c) != 0);
        }
        triangles.truncate(count);
        if band_rows < rows {
            triangles
                .sort_by_cached_key(|&index| first_row(mesh.triangles[index as usize], &next_rows) / band_rows as u32);
        }
        Self { mesh, lattice, next_rows, triangles, open: 0..0 }
    }

    /// Hands over the band's segments that some ray crosses, and returns how many cuts it made. Bands go in order.
    #[inline(never)]
    pub(super) fn cut(&mut self, band: Range<usize>, mut take: impl FnMut(Segment)) -> usize {
        let (mesh, lattice, next_rows) = (self.mesh, *self.lattice, self.next_rows.as_slice());
        let has_begun = |&index: &u32| (first_row(mesh.triangles[index as usize], next_rows) as usize) < band.end;
        self.open.end += self.triangles[self.open.end..].partition_point(has_begun);
        let limit = lattice.size[0] as f64;
        let (mut batch, mut crossed) = (Vec::with_capacity(BATCH), vec![[0; 4]; BATCH * band.len()]);
        let mut cuts = 0;
        for start in self.open.clone().step_by(BATCH) {
            let places = start..self.open.end.min(start + BATCH);
            batch.clear();
            batch.extend(
                self.triangles[places.clone()]
                    .iter()
                    .map(|&index| Triangle::new(mesh.triangles[index as usize], mesh, &lattice, next_rows)),
            );
            let mut count = 0;
            for ((triangle, index), place) in batch.iter().zip(0..).zip(places) {
                let rows = triangle.rows[0].max(band.start)..triangle.rows[2].min(band.end);
                cuts += rows.len();
                for row in rows {
                    let [[from, _], [to, _]] = triangle.cut(row);
                    let (from, to) = (ceiling(from, limit), ceiling(to, limit));
                    crossed[count] = [index, row as u32, from, to];
                    count += usize::from(from != to);
                }
                let is_done = triangle.rows[2] <= band.end;
                self.triangles.swap(if is_done { self.open.start } else { place }, place);
                self.open.start += usize::from(is_done);
            }
            for &[index, row, from, to] in &crossed[..count] {
                let (triangle, row) = (&batch[index as usize], row as usize);
                let leaving = (from < to) != triangle.reversed;
                take(Segment { row, columns: from.min(to)..from.max(to), ends: triangle.cut(row), leaving });
            }
        }
        cuts
    }
}

fn first_row([a, b, c]: [u32; 3], next_rows: &[u32]) -> u32 {
    next_rows[a as usize].min(next_rows[b as usize]).min(next_rows[c as usize])
}

/// A triangle in the lattice's coordinates, with its corners ordered from the lowest row to the highest.
struct Triangle {
    long: Edge,
    short: [Edge; 2],
    /// The first row at or above each corner.
    rows: [usize; 3],
    /// Whether that order runs against the triangle's own.
    reversed: bool,
}

impl Triangle {
    #[inline(always)]
    fn new([a, b, c]: [u32; 3], mesh: &Mesh, lattice: &Lattice, next_rows: &[u32]) -> Self {
        // Minimum and maximum order the corners without a branch.
        let key = |vertex: u32| u64::from(next_rows[vertex as usize]) << 32 | u64::from(vertex);
        let (a, b, c) = (key(a), key(b), key(c));
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        let middle = a ^ b ^ c ^ low ^ high;
        let rows = [(low >> 32) as usize, (middle >> 32) as usize, (high >> 32) as usize];
        let place = |key: u64| lattice.place(mesh.vertices[key as u32 as usize]);
        let (low, middle, high) = (place(low), place(middle), place(high));
        let short = [Edge::new(low, middle), Edge::new(middle, high)];
        Self { long: Edge::new(low, high), short, rows, reversed: (a > b) ^ (a > c) ^ (b > c) }
    }

    /// The ends of the cut: on the long edge, then on a short one.
    #[inline(always)]
    fn cut(&self, row: usize) -> [[f64; 2]; 2] {
        let y = f64::from(row as u32);
        [self.long.at(y), self.short[usize::from(row >= self.rows[1])].at(y)]
    }
}

/// Always taken from its lower end, whichever triangle it is part of. Its pairs are a column and a depth.
struct Edge {
    bottom: f64,
    start: [f64; 2],
    /// Not finite if the edge lies along the rows, but then none cuts it.
    slope: [f64; 2],
}

impl Edge {
    #[inline(always)]
    fn new(low: [f64; 3], high: [f64; 3]) -> Self {
        let rise = high[1] - low[1];
        Self { bottom: low[1], start: [low[0], low[2]], slope: [(high[0] - low[0]) / rise, (high[2] - low[2]) / rise] }
    }

    #[inline(always)]
    fn at(&self, y: f64) -> [f64; 2] {
        let rise = y - self.bottom;
        [self.start[0] + rise * self.slope[0], self.start[1] + rise * self.slope[1]]
    }
}
