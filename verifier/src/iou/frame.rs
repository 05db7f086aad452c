//! Where the rays go. Everything here follows from the reference alone.

use std::f64::consts::TAU;

use crate::mesh::Mesh;
use crate::mesh::vector::{self, Vector};

/// A view's first random numbers shift its lattice.
const SHIFT_DRAWS: u32 = 2;

/// An affine map into a lattice's coordinates. Rays run along the third, wherever the first two are whole numbers.
#[derive(Clone, Copy)]
pub(super) struct Lattice {
    pub(super) origin: Vector,
    pub(super) axes: [Vector; 3],
    pub(super) shift: Vector,
    /// How many columns and rows of rays there are, counting from 0.
    pub(super) size: [usize; 2],
}

impl Lattice {
    #[inline(always)]
    pub(super) fn coordinate(&self, point: Vector, axis: usize) -> f64 {
        vector::dot(vector::sub(point, self.origin), self.axes[axis]) + self.shift[axis]
    }

    #[inline(always)]
    pub(super) fn place(&self, point: Vector) -> Vector {
        [self.coordinate(point, 0), self.coordinate(point, 1), self.coordinate(point, 2)]
    }

    /// Whether a ray of `wider`, the same view at another scale, lies within this lattice's columns (axis 0) or rows.
    pub(super) fn spans(&self, wider: &Self, axis: usize, place: usize) -> bool {
        let stretch = vector::length(self.axes[axis]) / vector::length(wider.axes[axis]);
        let own_place = (place as f64 - wider.shift[axis]) * stretch + self.shift[axis];
        (-0.5..self.size[axis] as f64 - 0.5).contains(&own_place)
    }

    /// The volume that one unit along one ray stands for.
    pub(super) fn cell_volume(&self) -> f64 {
        1.0 / vector::determinant(self.axes)
    }
}

/// Coordinates in which the reference spreads equally in all directions. IoU is the same in any affine frame, and in
/// this one a sheet or a rod, in any pose and any unit, is as easy to sample as a cube.
pub(super) struct Frame {
    center: Vector,
    axes: [Vector; 3],
    /// Of the reference's surface.
    pub(super) area: f64,
}

impl Frame {
    /// The frame in which the reference just fits into the unit ball, if it has any area.
    pub(super) fn of(reference: &Mesh) -> Option<Self> {
        let [apex, ..] = reference.faces().next()?;
        let (mut total, mut first, mut second) = (0.0, [0.0; 3], [[0.0; 3]; 3]);
        for corners in reference.faces() {
            let area = vector::area(corners);
            let (a, b, c) =
                (vector::sub(corners[0], apex), vector::sub(corners[1], apex), vector::sub(corners[2], apex));
            let sum = vector::add(vector::add(a, b), c);
            total += area;
            first = vector::add(first, vector::scale(sum, area));
            for (i, j) in [(0, 0), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)] {
                second[i][j] += area * (a[i] * a[j] + b[i] * b[j] + c[i] * c[j] + sum[i] * sum[j]);
            }
        }
        let mean = vector::scale(first, 1.0 / (3.0 * total));
        let covariance = |i: usize, j: usize| second[i][j] / (12.0 * total) - mean[i] * mean[j];
        let frame = Self { center: vector::add(apex, mean), axes: whitening(covariance), area: total };
        let scale = 1.0 / frame.reach(reference);
        scale.is_normal().then(|| Self { axes: frame.axes.map(|axis| vector::scale(axis, scale)), ..frame })
    }

    /// How far from the centre the mesh goes.
    pub(super) fn reach(&self, mesh: &Mesh) -> f64 {
        let mut used = vec![false; mesh.vertices.len()];
        mesh.triangles.as_flattened().iter().for_each(|&corner| used[corner as usize] = true);
        let squared = mesh.vertices.iter().zip(used).filter(|(_, used)| *used).map(|(&point, _)| {
            let placed = vector::transform(&self.axes, vector::sub(point, self.center));
            vector::dot(placed, placed)
        });
        squared.fold(0.0, f64::max).sqrt()
    }

    /// The real volume of a cube with that side in this frame.
    pub(super) fn volume_of_cube(&self, side: f64) -> f64 {
        side.powi(3) / vector::determinant(self.axes)
    }

    /// The lattice numbered `view`, whose columns and rows both span the ball of that radius.
    pub(super) fn lattice(&self, view: u32, radius: f64, size: [usize; 2]) -> Lattice {
        let halves = [size[0] as f64 / 2.0, size[1] as f64 / 2.0, 2.0];
        let rotation = oblique_axes(view);
        let axes = std::array::from_fn(|i| {
            let parts = (0..3).map(|j| vector::scale(self.axes[j], rotation[i][j] * (halves[i] - 1.0) / radius));
            parts.fold([0.0; 3], vector::add)
        });
        let shift = [halves[0] - scatter(view, 0), halves[1] - scatter(view, 1), 0.0];
        Lattice { origin: self.center, axes, shift, size }
    }
}

/// The inverse of the covariance's Cholesky factor, by Gram-Schmidt under that covariance.
fn whitening(covariance: impl Fn(usize, usize) -> f64) -> [Vector; 3] {
    let matrix: [Vector; 3] = std::array::from_fn(|i| std::array::from_fn(|j| covariance(i.max(j), i.min(j))));
    let product = |a: Vector, b: Vector| vector::dot(a, vector::transform(&matrix, b));
    // Rounding can make the thinnest direction's variance zero or less.
    let least = 1e-14 * (matrix[0][0] + matrix[1][1] + matrix[2][2]);
    let mut axes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]];
    for i in 0..3 {
        for j in 0..i {
            axes[i] = vector::sub(axes[i], vector::scale(axes[j], product(axes[i], axes[j])));
        }
        axes[i] = vector::scale(axes[i], 1.0 / product(axes[i], axes[i]).max(least).sqrt());
    }
    axes
}

/// The rotation numbered `view`. Its second and third axes, across the rows and along the rays, keep clear of the
/// coordinate planes: a wall that lies almost along a row is sampled worst, and most walls lie along the axes.
pub(super) fn oblique_axes(view: u32) -> [Vector; 3] {
    let is_oblique = |axes: &[Vector; 3]| axes[1..].as_flattened().iter().all(|part| part.abs() > 0.25);
    let mut draw = SHIFT_DRAWS;
    loop {
        let axes = rotation([scatter(view, draw), scatter(view, draw + 1), scatter(view, draw + 2)]);
        if is_oblique(&axes) {
            return axes;
        }
        draw += 3;
    }
}

/// A uniformly drawn rotation, by Shoemake's method.
fn rotation([share, first, second]: [f64; 3]) -> [Vector; 3] {
    let (first, second) = ((TAU * first).sin_cos(), (TAU * second).sin_cos());
    let (a, b) = ((1.0 - share).sqrt(), share.sqrt());
    let (x, y, z, w) = (a * first.0, a * first.1, b * second.0, b * second.1);
    [
        [1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - z * w), 2.0 * (x * z + y * w)],
        [2.0 * (x * y + z * w), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - x * w)],
        [2.0 * (x * z - y * w), 2.0 * (y * z + x * w), 1.0 - 2.0 * (x * x + y * y)],
    ]
}

/// A fixed, patternless number from 0 to 1 (SplitMix64), so that the same meshes always give the same result.
fn scatter(view: u32, draw: u32) -> f64 {
    let mut bits = ((u64::from(view) << 32) + u64::from(draw) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
}
