//! Meshes whose volumes and intersections have closed forms.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use trueup_verifier::iou::{Overlap, compare};
use trueup_verifier::mesh::Mesh;

pub fn cuboid(min: [f64; 3], max: [f64; 3]) -> Mesh {
    let corner = |bits: usize| std::array::from_fn(|axis| if bits >> axis & 1 == 0 { min[axis] } else { max[axis] });
    let quads = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]];
    let triangles = quads.into_iter().flat_map(|[a, b, c, d]| [[a, b, c], [a, c, d]]).collect();
    Mesh { vertices: (0..8).map(corner).collect(), triangles }
}

pub fn cube(side: f64) -> Mesh {
    cuboid([0.0; 3], [side; 3])
}

/// Turns a counter-clockwise outline of (radius, height) about Z in `sides` flat steps.
pub fn turned(outline: &[[f64; 2]], sides: u32) -> Mesh {
    let count = outline.len() as u32;
    let mut mesh = Mesh::default();
    for side in 0..sides {
        let (sin, cos) = (TAU * f64::from(side) / f64::from(sides)).sin_cos();
        mesh.vertices.extend(outline.iter().map(|&[radius, z]| [radius * cos, radius * sin, z]));
        for point in 0..count {
            let at = |turn: u32, step: u32| (side + turn) % sides * count + (point + step) % count;
            mesh.triangles.extend([[at(0, 0), at(1, 0), at(1, 1)], [at(0, 0), at(1, 1), at(0, 1)]]);
        }
    }
    mesh
}

/// The volume of a prism on a regular polygon with that circumradius.
pub fn prism_volume(radius: f64, height: f64, sides: u32) -> f64 {
    f64::from(sides) / 2.0 * (TAU / f64::from(sides)).sin() * radius * radius * height
}

#[derive(Clone, Copy)]
pub struct Cup {
    pub radius: f64,
    pub height: f64,
    pub wall: f64,
    pub sides: u32,
}

impl Cup {
    pub fn mesh(self) -> Mesh {
        let Self { radius, height, wall, sides } = self;
        let bore = radius - wall;
        turned(&[[0.0, 0.0], [radius, 0.0], [radius, height], [bore, height], [bore, wall], [0.0, wall]], sides)
    }

    /// A cup is one prism less another, so the product of two is a signed sum of four prisms.
    pub fn shared_volume(self, other: Self) -> f64 {
        let prisms = |cup: Self| [(1.0, cup.radius, 0.0), (-1.0, cup.radius - cup.wall, cup.wall)];
        let top = self.height.min(other.height);
        let pairs = prisms(self).into_iter().flat_map(|a| prisms(other).map(|b| (a, b)));
        pairs.map(|(a, b)| a.0 * b.0 * prism_volume(a.1.min(b.1), top - f64::max(a.2, b.2), self.sides)).sum()
    }

    pub fn volume(self) -> f64 {
        self.shared_volume(self)
    }

    pub fn iou(self, other: Self) -> f64 {
        self.shared_volume(other) / (self.volume() + other.volume() - self.shared_volume(other))
    }
}

pub fn joined(parts: &[&Mesh]) -> Mesh {
    let mut whole = Mesh::default();
    for part in parts {
        let first = whole.vertices.len() as u32;
        whole.vertices.extend(&part.vertices);
        whole.triangles.extend(part.triangles.iter().map(|triangle| triangle.map(|corner| corner + first)));
    }
    whole
}

pub fn inverted(mesh: &Mesh) -> Mesh {
    Mesh { triangles: mesh.triangles.iter().map(|&[a, b, c]| [a, c, b]).collect(), ..mesh.clone() }
}

pub fn mapped(mesh: &Mesh, map: impl FnMut([f64; 3]) -> [f64; 3]) -> Mesh {
    Mesh { vertices: mesh.vertices.iter().copied().map(map).collect(), ..mesh.clone() }
}

/// Each triangle with vertices of its own.
pub fn soup(mesh: &Mesh) -> Mesh {
    let triangles = (0..mesh.triangles.len() as u32).map(|index| [3 * index, 3 * index + 1, 3 * index + 2]).collect();
    Mesh { vertices: mesh.faces().flatten().collect(), triangles }
}

/// A scale from 1e-6 to 1e6, an offset of up to a million times that, and half of the time a rotation.
pub fn random_pose(rng: &mut ChaCha8Rng) -> impl Fn([f64; 3]) -> [f64; 3] + use<> {
    let scale = 10_f64.powf(rng.random_range(-6.0..6.0));
    let offset: [f64; 3] =
        std::array::from_fn(|_| rng.random_range(-1.0..1.0) * 10_f64.powf(rng.random_range(0.0..6.0)));
    let turn = if rng.random() { TAU } else { 0.0 };
    let angles: [f64; 3] = std::array::from_fn(|_| rng.random::<f64>() * turn);
    move |mut point| {
        for (axis, (sin, cos)) in angles.map(f64::sin_cos).into_iter().enumerate() {
            let (u, v) = (point[axis], point[(axis + 1) % 3]);
            (point[axis], point[(axis + 1) % 3]) = (u * cos - v * sin, u * sin + v * cos);
        }
        std::array::from_fn(|axis| (point[axis] + offset[axis]) * scale)
    }
}

#[track_caller]
pub fn assert_iou(reference: &Mesh, candidate: &Mesh, exact: f64) -> Overlap {
    let overlap = compare(reference, candidate).expect("both meshes are solids");
    assert!((overlap.iou - exact).abs() <= 0.001 && overlap.error <= 0.001, "exact {exact}, measured {overlap:?}");
    overlap
}

#[track_caller]
pub fn assert_near(measured: f64, expected: f64, tolerance: f64) {
    assert!((measured - expected).abs() <= tolerance, "measured {measured}, expected {expected} ± {tolerance}");
}
