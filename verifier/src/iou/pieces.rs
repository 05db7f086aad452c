//! The largest connected piece that only one solid has. IoU barely notices a missing handle; this does.

use serde::{Deserialize, Serialize};

use super::frame::Lattice;
use super::rays::{self, Bundle, LANES};
use super::slices::ceiling;
use super::solid::{self, Solid};
use super::voxels::{Component, STRIDE, Voxels};
use super::{IouError, Side, estimate};
use crate::mesh::vector::{self, Vector};
use crate::mesh::{Bounds, Mesh};

/// Voxels along the reference's diagonal: at least, and at most.
const FEWEST_VOXELS: f64 = 200.0;
const MOST_VOXELS: f64 = 1000.0;
/// Voxels through the reference's mean wall, 2V/A, where that limit allows.
const VOXELS_PER_WALL: f64 = 9.0;
/// The fine voxels go this share of the reference's diagonal beyond its box.
const REACH: f64 = 0.5;
/// Coarser grids beyond that, at most. The last takes in all that is left.
const MOST_RINGS: i32 = 12;
/// Puts voxel centres near, but never at, the round offsets from the reference's box where faces tend to lie.
const PHASE: f64 = 0.496_180_34;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pieces {
    /// The largest piece of the reference that the candidate lacks.
    pub missing: Option<Piece>,
    /// The largest piece of the candidate outside the reference.
    pub surplus: Option<Piece>,
    /// The side of a voxel. Whatever is thinner than three of them is a skin, and no piece.
    pub voxel: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    /// Its volume as a share of the reference's.
    pub share: f64,
    pub volume: f64,
    /// Its centre of mass.
    pub center: [f64; 3],
    pub bounds: Bounds,
}

/// Finds the largest missing and surplus pieces: connected through voxel faces, after an opening by 3 voxels.
pub fn largest_pieces(reference: &Mesh, candidate: &Mesh) -> Result<Pieces, IouError> {
    let [reference, candidate] = Solid::pair(reference, candidate)?;
    let meshes = [&*reference.mesh, &*candidate.mesh];
    let (own, area) = (meshes[0].bounds(), meshes[0].area());
    if area == 0.0 {
        return Err(IouError::Empty { side: Side::Reference });
    }
    let wall = 2.0 * reference.wound_volume / area;
    let voxel = (wall / VOXELS_PER_WALL).clamp(own.diagonal() / MOST_VOXELS, own.diagonal() / FEWEST_VOXELS);

    let joint = meshes[1].faces().flatten().fold(own, Bounds::including);
    let widened = |doublings: i32| {
        let reach = REACH * own.diagonal() * 2_f64.powi(doublings);
        Bounds { min: own.min.map(|side| side - reach), max: own.max.map(|side| side + reach) }
    };
    let fine = Difference::of(meshes, own.min, shared(joint, widened(0)), voxel)?;
    let sampled = fine.reference_lengths.map(|length| length * fine.lattice.cell_volume());
    let reference_volume = estimate::volume(reference.wound_volume, sampled);
    solid::require_volume(reference_volume, area)?;
    let (missing, mut surplus) = rayon::join(
        || largest(fine.missing, &fine.lattice, reference_volume),
        || largest(fine.surplus, &fine.lattice, reference_volume),
    );
    // A far-flung candidate must coarsen neither the voxels above nor those of a lump on its way, so each
    // doubling of the reach gets its own.
    for ring in 1..=MOST_RINGS {
        let inner = widened(ring - 1);
        if holds(inner, joint) {
            break;
        }
        let region = if ring == MOST_RINGS { joint } else { shared(joint, widened(ring)) };
        let coarse = Difference::of(meshes, own.min, region, voxel.max(region.diagonal() / MOST_VOXELS))?;
        let far =
            largest(coarse.surplus, &coarse.lattice, reference_volume).filter(|piece| !holds(inner, piece.bounds));
        surplus = surplus.into_iter().chain(far).max_by(|a, b| a.volume.total_cmp(&b.volume));
    }
    Ok(Pieces { missing, surplus, voxel })
}

fn holds(outer: Bounds, inner: Bounds) -> bool {
    outer.including(inner.min).including(inner.max) == outer
}

fn shared(a: Bounds, b: Bounds) -> Bounds {
    Bounds {
        min: std::array::from_fn(|axis| a.min[axis].max(b.min[axis])),
        max: std::array::from_fn(|axis| a.max[axis].min(b.max[axis])),
    }
}

/// The voxels whose centres lie in just one of the solids.
struct Difference {
    lattice: Lattice,
    depths: f64,
    missing: Voxels,
    surplus: Voxels,
    /// The rays' length within the reference: plain, and weighted by winding number.
    reference_lengths: [f64; 2],
}

impl Difference {
    /// Voxels cover `region`, and are aligned with `anchor` however far that goes.
    fn of(meshes: [&Mesh; 2], anchor: Vector, region: Bounds, voxel: f64) -> Result<Self, IouError> {
        let shift = vector::sub(anchor, region.min).map(|before| (before / voxel).ceil() + 1.0 - PHASE);
        let axes = [[1.0 / voxel, 0.0, 0.0], [0.0, 1.0 / voxel, 0.0], [0.0, 0.0, 1.0 / voxel]];
        let lattice = Lattice { origin: anchor, axes, shift, size: [0; 2] };
        let [columns, rows, depths] = lattice.place(region.max).map(|last| last as usize + 1);
        let lattice = Lattice { size: [columns, rows], ..lattice };
        let (missing, surplus) = (Voxels::new(rows), Voxels::new(rows));
        let mut difference = Self { lattice, depths: depths as f64, missing, surplus, reference_lengths: [0.0; 2] };
        rays::cast(meshes, &lattice, |bundle| difference.add(&bundle))?;
        Ok(difference)
    }

    #[inline]
    fn add(&mut self, bundle: &Bundle) {
        let mut lengths = self.reference_lengths;
        for lane in 0..LANES {
            let column = (bundle.first_column + lane) as i32 * STRIDE;
            let voxel = |depth: f64| column + ceiling(depth, self.depths) as i32;
            let mut windings = [0.0; 2];
            for [layer, next] in bundle.layers.array_windows() {
                let (steps, from, to) = (layer[lane].steps(), layer[lane].depth(), next[lane].depth());
                windings = [windings[0] + steps[0], windings[1] + steps[1]];
                if windings[0] != 0.0 {
                    lengths = [lengths[0] + (to - from), lengths[1] + (to - from) * windings[0]];
                }
                match windings.map(|winding| winding != 0.0) {
                    [true, false] => self.missing.push(bundle.row, voxel(from)..voxel(to)),
                    [false, true] => self.surplus.push(bundle.row, voxel(from)..voxel(to)),
                    _ => {}
                }
            }
        }
        self.reference_lengths = lengths;
    }
}

fn largest(voxels: Voxels, lattice: &Lattice, reference_volume: f64) -> Option<Piece> {
    let Component { count, coordinate_sums, bounds } = voxels.opened().largest_component()?;
    let point = |place: Vector, nudge: f64| {
        std::array::from_fn(|axis| {
            lattice.origin[axis] + (place[axis] + nudge - lattice.shift[axis]) / lattice.axes[axis][axis]
        })
    };
    let volume = count * lattice.cell_volume();
    Some(Piece {
        share: volume / reference_volume,
        volume,
        center: point(vector::scale(coordinate_sums, 1.0 / count), 0.0),
        bounds: Bounds { min: point(bounds.min, -0.5), max: point(bounds.max, 0.5) },
    })
}
