//! Intersection over union.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::estimate::{self, Exact, Tally, View};
use super::frame::{Frame, Lattice};
use super::rays::{self, Bundle, LANES};
use super::solid::{self, Solid};
use super::{IouError, Side};
use crate::mesh::Mesh;

/// Measuring stops once the error is below this.
pub const TARGET_ERROR: f64 = 0.001;
/// The target on a refined lattice. Each further look at the error is a chance to stop on one that is low by luck.
const LATER_TARGET: f64 = 0.0007;
/// Columns and rows of rays across the reference's diameter. Cutting the meshes along a row costs far more than the
/// rays in it, and the area of a cut varies more smoothly than the length of a ray, so rows are few.
const FIRST_SIZE: [f64; 2] = [320.0, 32.0];
/// Parts that need refining are thin, and then rows and columns matter almost alike.
const LEAST_COLUMNS_PER_ROW: f64 = 2.0;
const MOST_ROWS: f64 = 50_000.0;
/// Independent directions: at first, added at a time, and at most.
const FIRST_VIEWS: u32 = 8;
const MORE_VIEWS: u32 = 4;
const MOST_VIEWS: usize = 24;
/// No lattice is refined past this many cuts and crossings for a view, about a third of a second's work.
const MAX_WORK: f64 = 5e7;
/// The lattice around the reference spans this many of its diameters, and each one beyond it this many of the last.
const MARGIN: f64 = 2.0;
const GROWTH: f64 = 4.0;

/// How much two solids share. Volumes are in the cube of the meshes' unit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Overlap {
    pub iou: f64,
    /// How far `iou` may be from the exact value. At most 0.001 unless the work limit was reached.
    pub error: f64,
    pub reference_volume: f64,
    pub candidate_volume: f64,
    pub shared_volume: f64,
    /// In the reference but not in the candidate.
    pub missing_volume: f64,
    /// In the candidate but not in the reference.
    pub surplus_volume: f64,
}

/// The IoU to grade by. Error beyond the target counts against it, so that a solid gains nothing by being hard to measure.
pub fn assured(iou: f64, error: f64) -> f64 {
    (iou - (error - TARGET_ERROR).max(0.0)).max(0.0)
}

impl Overlap {
    pub(super) fn of(reference_volume: f64, candidate_volume: f64, shared_volume: f64) -> Self {
        // Summing in another order changes the last digits, which must not keep equal solids from scoring 1.
        let denoise = |volume: f64| if volume > 1e-12 * reference_volume { volume } else { 0.0 };
        let missing_volume = denoise(reference_volume - shared_volume);
        let surplus_volume = denoise(candidate_volume - shared_volume);
        let shared_volume = denoise(shared_volume);
        let iou = shared_volume / (shared_volume + missing_volume + surplus_volume);
        Self { iou, error: 0.0, reference_volume, candidate_volume, shared_volume, missing_volume, surplus_volume }
    }
}

/// Compares two solids where they stand, with no alignment. A candidate that encloses nothing scores 0.
pub fn compare(reference: &Mesh, candidate: &Mesh) -> Result<Overlap, IouError> {
    let [reference, candidate] = Solid::pair(reference, candidate)?;
    let meshes = [&*reference.mesh, &*candidate.mesh];
    let frame = Frame::of(meshes[0]).ok_or(IouError::Empty { side: Side::Reference })?;
    let reach = frame.reach(meshes[1]);
    let exact = Exact { wound: [reference.wound_volume, candidate.wound_volume], covers_candidate: reach <= MARGIN };

    let (mut size, mut target) = (FIRST_SIZE, TARGET_ERROR);
    let mut views: Vec<View> = Vec::new();
    let mut numbers = 0..FIRST_VIEWS;
    loop {
        let more = numbers.clone().into_par_iter().map(|view| look(meshes, &frame, view, size, reach));
        // Collected in order, so that the same error is reported however the threads ran.
        for view in more.collect::<Vec<_>>() {
            views.push(view?);
        }
        let overlap = estimate::estimate(&views, &exact);
        solid::require_volume(overlap.reference_volume, frame.area)?;
        let excess = overlap.error / target;
        let work = views.iter().map(|view| view.work).sum::<u64>() as f64 / views.len() as f64;
        let affordable = (MAX_WORK / work).sqrt().min(MOST_ROWS / size[1]);
        if excess <= 1.0 || (affordable < 1.5 && views.len() >= MOST_VIEWS) {
            return Ok(overlap);
        }
        // More views keep what was measured. A finer lattice starts afresh, but its error falls much faster:
        // about as the spacing to the power 1.5.
        let count = if views.len() < MOST_VIEWS && (excess < 1.8 || affordable < 1.5) {
            MORE_VIEWS
        } else {
            let rows = size[1] * (1.5 * excess).powf(1.0 / 1.5).clamp(2.0, 6.0).min(affordable);
            (size, target) = ([size[0].max(LEAST_COLUMNS_PER_ROW * rows), rows], LATER_TARGET);
            views.clear();
            FIRST_VIEWS
        };
        numbers = numbers.end..numbers.end + count;
    }
}

/// Measures along one direction: finely around the reference, then in ever wider rings as far as the candidate goes.
fn look(meshes: [&Mesh; 2], frame: &Frame, view: u32, size: [f64; 2], reach: f64) -> Result<View, IouError> {
    let size = size.map(|count| (count * MARGIN) as usize);
    let mut inner = frame.lattice(view, MARGIN, size);
    let mut sums = Sums::default();
    let mut work = rays::cast(meshes, &inner, |bundle| sums.add(&bundle, [1.0; LANES]))?;
    let (near, rays) = (sums.tally(&inner), sums.rays.iter().sum());
    let gap = frame.volume_of_cube(2.0 * MARGIN / size[1] as f64);

    let mut far = [0.0; 2];
    let mut radius = MARGIN;
    while radius < reach {
        radius *= GROWTH;
        let lattice = frame.lattice(view, radius, size);
        let mut sums = Sums::default();
        work += rays::cast([&Mesh::default(), meshes[1]], &lattice, |bundle| {
            let is_inner_row = inner.spans(&lattice, 1, bundle.row);
            let is_counted = |lane| is_inner_row && inner.spans(&lattice, 0, bundle.first_column + lane);
            sums.add(&bundle, std::array::from_fn(|lane| if is_counted(lane) { 0.0 } else { 1.0 }));
        })?;
        let ring = sums.tally(&lattice);
        far = [far[0] + ring.surplus, far[1] + ring.wound[1]];
        inner = lattice;
    }
    Ok(View { near, far, rays, gap, work })
}

/// Lengths along rays, lane by lane.
#[derive(Default)]
struct Sums {
    shared: [f64; LANES],
    missing: [f64; LANES],
    surplus: [f64; LANES],
    wound: [[f64; LANES]; 2],
    rays: [f64; LANES],
}

impl Sums {
    #[inline]
    fn add(&mut self, bundle: &Bundle, weights: [f64; LANES]) {
        let mut windings = [[0.0; LANES]; 2];
        let mut met = [0.0; LANES];
        for [layer, next] in bundle.layers.array_windows() {
            for lane in 0..LANES {
                let steps = layer[lane].steps();
                let (reference, candidate) = (windings[0][lane] + steps[0], windings[1][lane] + steps[1]);
                (windings[0][lane], windings[1][lane]) = (reference, candidate);
                let length = (next[lane].depth() - layer[lane].depth()) * weights[lane];
                let in_reference = if reference != 0.0 { length } else { 0.0 };
                let in_candidate = if candidate != 0.0 { length } else { 0.0 };
                let shared = if candidate != 0.0 { in_reference } else { 0.0 };
                self.shared[lane] += shared;
                self.missing[lane] += in_reference - shared;
                self.surplus[lane] += in_candidate - shared;
                self.wound[0][lane] += reference * length;
                self.wound[1][lane] += candidate * length;
                met[lane] += in_reference;
            }
        }
        for (rays, length) in self.rays.iter_mut().zip(met) {
            *rays += if length > 0.0 { 1.0 } else { 0.0 };
        }
    }

    fn tally(&self, lattice: &Lattice) -> Tally {
        let volume = |lanes: [f64; LANES]| lanes.iter().sum::<f64>() * lattice.cell_volume();
        Tally {
            shared: volume(self.shared),
            missing: volume(self.missing),
            surplus: volume(self.surplus),
            wound: self.wound.map(volume),
        }
    }
}
