//! Sets of voxels, stored as runs along the rays, so that work follows a set's surface and not its volume.

use std::ops::Range;

use super::groups::Groups;
use crate::mesh::Bounds;

/// A voxel's number within its row is `column * STRIDE + depth`. One sorted list of runs then holds a whole row, and
/// moving it by a column is an addition.
pub(super) const STRIDE: i32 = 1 << 13;

type Runs = Vec<Range<i32>>;

pub(super) struct Voxels {
    rows: Vec<Runs>,
}

/// Voxels that are connected through their faces. Coordinates are column, row and depth.
#[derive(Clone, Copy)]
pub(super) struct Component {
    pub(super) count: f64,
    pub(super) coordinate_sums: [f64; 3],
    pub(super) bounds: Bounds,
}

impl Voxels {
    pub(super) fn new(rows: usize) -> Self {
        Self { rows: vec![Vec::new(); rows] }
    }

    /// Runs must come in order within a row.
    #[inline]
    pub(super) fn push(&mut self, row: usize, run: Range<i32>) {
        append(&mut self.rows[row], run);
    }

    /// Keeps what a cube of 3 voxels a side can cover without leaving the set.
    pub(super) fn opened(self) -> Self {
        self.filtered(-1, intersection).filtered(1, union)
    }

    /// Erodes or dilates by the cube, one axis after another.
    fn filtered(self, growth: i32, combine: fn(&Runs, &Runs, i32) -> Runs) -> Self {
        let within_row = |row: Runs| {
            let mut runs = Vec::new();
            row.into_iter().for_each(|run| append(&mut runs, run.start - growth..run.end + growth));
            combine(&combine(&runs, &runs, STRIDE), &runs, -STRIDE)
        };
        let rows: Vec<Runs> = self.rows.into_iter().map(within_row).collect();
        let empty = Vec::new();
        let row = |index: usize| rows.get(index).unwrap_or(&empty);
        let across_rows =
            |index: usize| combine(&combine(row(index), row(index + 1), 0), row(index.wrapping_sub(1)), 0);
        Self { rows: (0..rows.len()).map(across_rows).collect() }
    }

    pub(super) fn largest_component(&self) -> Option<Component> {
        let mut groups = Groups::new(self.rows.iter().map(Vec::len).sum());
        let mut first = 0;
        for (index, row) in self.rows.iter().enumerate() {
            let next = first + row.len();
            overlaps(row, row, STRIDE, |a, b| groups.join((first + a) as u32, (first + b) as u32));
            if let Some(next_row) = self.rows.get(index + 1) {
                overlaps(row, next_row, 0, |a, b| groups.join((first + a) as u32, (next + b) as u32));
            }
            first = next;
        }
        let (labels, count) = groups.into_labels();
        let mut components: Vec<Component> = Vec::with_capacity(count);
        let runs = self.rows.iter().enumerate().flat_map(|(row, runs)| runs.iter().map(move |run| (row, run)));
        for ((row, run), label) in runs.zip(labels) {
            let voxel = |number: i32| [f64::from(number / STRIDE), row as f64, f64::from(number % STRIDE)];
            let (first, last) = (voxel(run.start), voxel(run.end - 1));
            if label as usize == components.len() {
                components.push(Component {
                    count: 0.0,
                    coordinate_sums: [0.0; 3],
                    bounds: Bounds { min: first, max: last },
                });
            }
            let component = &mut components[label as usize];
            component.count += run.len() as f64;
            component.bounds = component.bounds.including(first).including(last);
            for (axis, sum) in component.coordinate_sums.iter_mut().enumerate() {
                *sum += run.len() as f64 * (first[axis] + last[axis]) / 2.0;
            }
        }
        components.into_iter().max_by(|a, b| a.count.total_cmp(&b.count))
    }
}

#[inline]
fn append(runs: &mut Runs, run: Range<i32>) {
    match runs.last_mut() {
        _ if run.is_empty() => {}
        Some(last) if last.end >= run.start => last.end = last.end.max(run.end),
        _ => runs.push(run),
    }
}

/// Visits the indices of each run of `a` and each run of `b`, moved by `shift`, that share a voxel.
#[inline]
fn overlaps(a: &Runs, b: &Runs, shift: i32, mut visit: impl FnMut(usize, usize)) {
    let (mut i, mut j) = (0, 0);
    while let (Some(first), Some(second)) = (a.get(i), b.get(j)) {
        if first.start < second.end + shift && second.start + shift < first.end {
            visit(i, j);
        }
        if first.end < second.end + shift { i += 1 } else { j += 1 }
    }
}

fn intersection(a: &Runs, b: &Runs, shift: i32) -> Runs {
    let mut runs = Vec::with_capacity(a.len().min(b.len()));
    overlaps(a, b, shift, |i, j| runs.push(a[i].start.max(b[j].start + shift)..a[i].end.min(b[j].end + shift)));
    runs
}

fn union(a: &Runs, b: &Runs, shift: i32) -> Runs {
    let mut runs = Vec::with_capacity(a.len().max(b.len()));
    let mut others = b.iter().map(|run| run.start + shift..run.end + shift).peekable();
    for run in a {
        while let Some(earlier) = others.next_if(|other| other.start < run.start) {
            append(&mut runs, earlier);
        }
        append(&mut runs, run.clone());
    }
    others.for_each(|run| append(&mut runs, run));
    runs
}
