//! Intersection over union.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::IouError;
use super::estimate::{self, Exact, Tally, VIEWS, View};
use super::frame::{Frame, Lattice};
use super::rays::{self, Bundle, LANES};
use super::solid::Solid;
use crate::mesh::Mesh;

/// Lattices are refined until the error is below this.
const TARGET_ERROR: f64 = 0.001;
/// Rays across the reference's diameter: at first, and at most.
const FIRST_RAYS: f64 = 128.0;
const MOST_RAYS: f64 = 200_000.0;
/// No lattice is refined past this many cuts and crossings for a view, about a second's work.
const MAX_WORK: f64 = 1e8;
/// The lattice around the reference spans this many of its diameters, and each one beyond it this many of the last.
const MARGIN: f64 = 2.0;
const GROWTH: f64 = 4.0;
/// The outer lattices only look for overlapping shells, and need fewer rays.
const OUTER_SHARE: f64 = 0.5;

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
    let nothing = Mesh::default();
    let meshes = [&*reference.mesh, if candidate.wound_volume > 0.0 { &*candidate.mesh } else { &nothing }];
    let frame = Frame::of(meshes[0]);
    let reach = frame.reach(meshes[1]);
    let wound = [reference.wound_volume, candidate.wound_volume];
    let exact = Exact { wound, covers_candidate: reach <= MARGIN && wound[1] > 0.0 };

    let mut rays = FIRST_RAYS;
    let mut first_view = 0;
    loop {
        let numbers = (first_view..first_view + VIEWS as u32).into_par_iter();
        let views: Vec<View> = numbers.map(|view| look(meshes, &frame, view, rays, reach)).collect();
        let overlap = estimate::estimate(&views, &exact);
        let work = views.iter().map(|view| view.work).sum::<u64>() as f64 / VIEWS as f64;
        // The error falls about as the spacing to the power 1.5. Aim well below the target, to get there in one step.
        let wanted = (1.6 * overlap.error / TARGET_ERROR).powf(1.0 / 1.5).clamp(1.5, 6.0);
        let affordable = (MAX_WORK / work).sqrt().min(MOST_RAYS / rays);
        if overlap.error <= TARGET_ERROR || affordable < 1.5 {
            return Ok(overlap);
        }
        rays *= wanted.min(affordable);
        first_view += VIEWS as u32;
    }
}

/// Measures along one direction: finely around the reference, then in ever wider rings as far as the candidate goes.
fn look(meshes: [&Mesh; 2], frame: &Frame, view: u32, rays: f64, reach: f64) -> View {
    let size = (rays * MARGIN) as usize;
    let mut inner = (frame.lattice(view, MARGIN, size), size);
    let mut sums = Sums::default();
    let mut work = rays::cast(&meshes, &inner.0, [size; 2], |bundle| sums.add(&bundle, [1.0; LANES]));
    let (near, rays_on_reference) = (sums.tally(&inner.0), sums.rays.iter().sum());

    let mut far = [0.0; 2];
    let mut radius = MARGIN;
    while radius < reach {
        radius *= GROWTH;
        let size = (rays * MARGIN * OUTER_SHARE) as usize;
        let lattice = frame.lattice(view, radius, size);
        let stretch = (lattice.cell_volume() / inner.0.cell_volume()).cbrt();
        let is_new = |place: usize, axis: usize| {
            let inner_place = (place as f64 - lattice.shift[axis]) * stretch + inner.0.shift[axis];
            !(-0.5..inner.1 as f64 - 0.5).contains(&inner_place)
        };
        let mut sums = Sums::default();
        work += rays::cast(&meshes[1..], &lattice, [size; 2], |bundle| {
            let counts = |lane| f64::from(u8::from(is_new(bundle.row, 1) || is_new(bundle.first_column + lane, 0)));
            sums.add(&bundle, std::array::from_fn(counts));
        });
        // Cast alone, the candidate is the first mesh.
        let ring = sums.tally(&lattice);
        far = [far[0] + ring.missing, far[1] + ring.wound[0]];
        inner = (lattice, size);
    }
    View { near, far, rays: rays_on_reference, work }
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
