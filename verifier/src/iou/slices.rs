//! Cuts meshes with the planes in which a lattice's rows lie.
//!
//! A plane cuts a closed mesh into closed polygons. Two triangles that share an edge compute the same point on it, bit
//! for bit, and every range is half open. So a ray through an edge or a vertex counts exactly one crossing there, with
//! no tolerance, and its winding number always returns to zero.
//!
//! Most of the time goes here, and few of the decisions can be predicted. So lists are filtered by writing each member
//! and advancing only past those to keep, and corners are ordered by minimum and maximum.

use super::frame::Lattice;
use crate::mesh::Mesh;

/// Members are filtered in batches small enough to stay in the nearest cache.
const BATCH: usize = 256;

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

/// Where a row's plane cuts a triangle. It runs towards higher columns if rays leave the solid there.
#[derive(Clone, Copy, Default)]
pub(super) struct Segment {
    /// The column and depth of each end.
    pub(super) ends: [[f64; 2]; 2],
    /// The first ray at or after each end.
    pub(super) columns: [u32; 2],
}

/// Cuts one mesh, row after row.
pub(super) struct Slicer<'a> {
    mesh: &'a Mesh,
    lattice: &'a Lattice,
    /// For each vertex, the first row at or above it.
    next_rows: Vec<u32>,
    /// The triangles that meet any row, ordered by their first. Most of a fine mesh's meet none.
    waiting: Vec<[u32; 3]>,
    /// Where each row's triangles start in `waiting`.
    row_starts: Vec<u32>,
    active: Vec<Triangle>,
    segments: [Segment; BATCH],
}

impl<'a> Slicer<'a> {
    pub(super) fn new(mesh: &'a Mesh, lattice: &'a Lattice) -> Self {
        let rows = lattice.size[1];
        let next_rows: Vec<u32> =
            mesh.vertices.iter().map(|&point| ceiling(lattice.coordinate(point, 1), rows as f64)).collect();
        let rows_of = |&[a, b, c]: &[u32; 3]| [next_rows[a as usize], next_rows[b as usize], next_rows[c as usize]];
        let mut crossed = Vec::new();
        let mut kept = [[0; 3]; BATCH];
        for batch in mesh.triangles.chunks(BATCH) {
            let mut count = 0;
            for triangle in batch {
                let [a, b, c] = rows_of(triangle);
                kept[count % BATCH] = *triangle;
                count += usize::from((a ^ b) | (a ^ c) != 0);
            }
            crossed.extend_from_slice(&kept[..count]);
        }

        // A counting sort.
        let first_row = |triangle| rows_of(triangle).into_iter().fold(u32::MAX, u32::min) as usize;
        let mut row_starts = vec![0; rows + 1];
        crossed.iter().for_each(|triangle| row_starts[first_row(triangle)] += 1);
        (0..rows).for_each(|row| row_starts[row + 1] += row_starts[row]);
        let mut waiting = vec![[0; 3]; crossed.len()];
        for triangle in &crossed {
            let start = &mut row_starts[first_row(triangle)];
            *start -= 1;
            waiting[*start as usize] = *triangle;
        }
        Self {
            mesh,
            lattice,
            next_rows,
            waiting,
            row_starts,
            active: Vec::new(),
            segments: [Segment::default(); BATCH],
        }
    }

    /// Hands over the row's segments that some ray crosses, and returns how many triangles it cut. Rows go in order.
    #[inline(never)]
    pub(super) fn cut(&mut self, row: usize, mut take: impl FnMut(&Segment)) -> usize {
        let (mesh, lattice, next_rows) = (self.mesh, *self.lattice, &self.next_rows);
        let starting = &self.waiting[self.row_starts[row] as usize..self.row_starts[row + 1] as usize];
        self.active.extend(starting.iter().map(|&corners| Triangle::new(corners, mesh, &lattice, next_rows)));

        let (row, cut) = (row as u32, self.active.len());
        let mut survivors = 0;
        for first in (0..cut).step_by(BATCH) {
            let mut count = 0;
            for index in first..cut.min(first + BATCH) {
                let triangle = &self.active[index];
                count += usize::from(triangle.cut(row, lattice.size[0] as f64, &mut self.segments[count % BATCH]));
                let survives = row + 1 < triangle.end_row;
                self.active[survivors] = self.active[index];
                survivors += usize::from(survives);
            }
            self.segments[..count].iter().for_each(&mut take);
        }
        self.active.truncate(survivors);
        cut
    }
}

/// A triangle in the lattice's coordinates.
#[derive(Clone, Copy)]
struct Triangle {
    /// From the lowest row to the highest.
    corners: [[f64; 3]; 3],
    /// Whether that order runs against the triangle's own.
    reversed: bool,
    middle_row: u32,
    end_row: u32,
}

impl Triangle {
    #[inline(always)]
    fn new([a, b, c]: [u32; 3], mesh: &Mesh, lattice: &Lattice, next_rows: &[u32]) -> Self {
        let key = |vertex: u32| u64::from(next_rows[vertex as usize]) << 32 | u64::from(vertex);
        let (a, b, c) = (key(a), key(b), key(c));
        let (low, high) = (a.min(b).min(c), a.max(b).max(c));
        let middle = a ^ b ^ c ^ low ^ high;
        let place = |key: u64| lattice.place(mesh.vertices[key as u32 as usize]);
        Self {
            corners: [place(low), place(middle), place(high)],
            reversed: (a > b) ^ (a > c) ^ (b > c),
            middle_row: (middle >> 32) as u32,
            end_row: (high >> 32) as u32,
        }
    }

    /// Returns whether any ray crosses the segment.
    #[inline(always)]
    fn cut(&self, row: u32, columns: f64, segment: &mut Segment) -> bool {
        // Each edge is taken from its end below the row to its end above, whichever triangle it is part of.
        let point = |low: [f64; 3], high: [f64; 3]| {
            let share = (f64::from(row) - low[1]) / (high[1] - low[1]);
            [low[0] + share * (high[0] - low[0]), low[2] + share * (high[2] - low[2])]
        };
        let upper = usize::from(row >= self.middle_row);
        let (long, short) =
            (point(self.corners[0], self.corners[2]), point(self.corners[upper], self.corners[upper + 1]));
        let (start, end) = (ceiling(long[0], columns), ceiling(short[0], columns));
        let (first, second) = (usize::from(self.reversed), usize::from(!self.reversed));
        (segment.ends[first], segment.ends[second]) = (long, short);
        (segment.columns[first], segment.columns[second]) = (start, end);
        start != end
    }
}
