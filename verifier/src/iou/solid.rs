//! A mesh that is known to enclose something.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};

use super::shells::Shells;
use super::{IouError, Side, nesting, repair};
use crate::mesh::Mesh;

/// A closed mesh whose outermost shells face outward. Its inside is wherever its winding number is not zero.
pub(super) struct Solid<'a> {
    pub(super) mesh: Cow<'a, Mesh>,
    /// The integral of the winding number: the exact volume, unless shells overlap.
    pub(super) wound_volume: f64,
}

impl<'a> Solid<'a> {
    pub(super) fn pair(reference: &'a Mesh, candidate: &'a Mesh) -> Result<[Self; 2], IouError> {
        let (reference, candidate) =
            rayon::join(|| Self::new(reference, Side::Reference), || Self::new(candidate, Side::Candidate));
        Ok([reference?, candidate?])
    }

    fn new(mesh: &'a Mesh, side: Side) -> Result<Self, IouError> {
        mesh.validate().map_err(|problem| IouError::Invalid { side, problem })?;
        let closed = match is_closed(&mesh.triangles) {
            true => Cow::Borrowed(mesh),
            false => Cow::Owned(repair::close(mesh, side)?),
        };
        let shells = Shells::of(&closed);
        // A surface that is drawn from both sides cancels itself.
        if shells.has_flat_shell()
            && let Some(single) = repair::single_sided(&closed, &shells)
        {
            let shells = Shells::of(&single);
            return Self::facing_outward(Cow::Owned(single), &shells, side);
        }
        Self::facing_outward(closed, &shells, side)
    }

    fn facing_outward(mut mesh: Cow<'a, Mesh>, shells: &Shells, side: Side) -> Result<Self, IouError> {
        let inverted = nesting::inverted(&mesh, shells).ok_or(IouError::TooDeep { side })?;
        if inverted.contains(&true) {
            for triangle in &mut mesh.to_mut().triangles {
                if inverted[shells.of_triangle(*triangle)] {
                    triangle.swap(1, 2);
                }
            }
        }
        let volumes = shells.volumes.iter().zip(inverted).map(|(&volume, flip)| if flip { -volume } else { volume });
        Ok(Self { mesh, wound_volume: volumes.sum() })
    }
}

/// Refuses a reference whose volume is mere rounding for its area. There would be nothing to take a share of.
pub(super) fn require_volume(volume: f64, area: f64) -> Result<(), IouError> {
    if volume > 1e-11 * area.powf(1.5) { Ok(()) } else { Err(IouError::Empty { side: Side::Reference }) }
}

/// Whether every edge is run along equally often in both directions.
///
/// Each edge adds a term that changes sign with its direction, so a closed mesh sums to zero with no table of edges.
/// The key is random, so an open mesh cannot be built to do the same.
pub(super) fn is_closed(triangles: &[[u32; 3]]) -> bool {
    let key = RandomState::new().hash_one(0_u8);
    let hash = |vertex: u32| {
        let product = u128::from(u64::from(vertex) ^ key) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    };
    let term =
        |from: u64, to: u64| from.wrapping_mul(to.rotate_left(32)).wrapping_sub(to.wrapping_mul(from.rotate_left(32)));
    let sum = triangles.iter().fold(0_u64, |sum, &[a, b, c]| {
        let (a, b, c) = (hash(a), hash(b), hash(c));
        sum.wrapping_add(term(a, b)).wrapping_add(term(b, c)).wrapping_add(term(c, a))
    });
    sum == 0
}
