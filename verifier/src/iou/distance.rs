//! How far each surface strays from the other.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::nearest::BoxTree;
use super::{IouError, Side};
use crate::mesh::Mesh;
use crate::mesh::vector::{self, Vector};

/// Points spread evenly over a surface, and also the most corners that are tried for the maximum.
const SAMPLES: usize = 20_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SurfaceDistance {
    pub reference_to_candidate: Distances,
    pub candidate_to_reference: Distances,
}

/// From points of one surface to the nearest point of the other. All but the maximum are weighted by area.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Distances {
    pub mean: f64,
    pub rms: f64,
    pub p95: f64,
    /// The largest distance found. The true one may be a little larger.
    pub max: f64,
    /// The point that has it.
    pub farthest: [f64; 3],
}

/// Measures in both directions. The meshes need not be closed, and every triangle counts, a buried one too.
pub fn surface_distance(reference: &Mesh, candidate: &Mesh) -> Result<SurfaceDistance, IouError> {
    for (mesh, side) in [(reference, Side::Reference), (candidate, Side::Candidate)] {
        mesh.validate().map_err(|problem| IouError::Invalid { side, problem })?;
        if mesh.area() == 0.0 {
            return Err(IouError::Empty { side });
        }
    }
    let (reference_to_candidate, candidate_to_reference) =
        rayon::join(|| one_way(reference, candidate), || one_way(candidate, reference));
    Ok(SurfaceDistance { reference_to_candidate, candidate_to_reference })
}

fn one_way(from: &Mesh, to: &Mesh) -> Distances {
    let tree = BoxTree::new(to);
    let mut points = spread_over(from);
    let spread = points.len();
    // Extremes tend to lie on corners, and a spike has next to no area. So corners count for the maximum.
    let mut corners = from.triangles.as_flattened().to_vec();
    corners.sort_unstable();
    corners.dedup();
    let corners = || corners.iter().map(|&corner| from.vertices[corner as usize]);
    points.extend(corners().step_by(corners().len().div_ceil(SAMPLES)));
    for axis in 0..3 {
        let along = |a: &Vector, b: &Vector| a[axis].total_cmp(&b[axis]);
        points.extend(corners().min_by(along).into_iter().chain(corners().max_by(along)));
    }

    let mut distances: Vec<f64> = points.par_iter().map(|&point| tree.distance(point)).collect();
    let (max, farthest) = distances.iter().copied().zip(points).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    distances.truncate(spread);
    distances.sort_unstable_by(f64::total_cmp);
    let mean_power = |power| distances.iter().map(|distance| distance.powi(power)).sum::<f64>() / spread as f64;
    Distances { mean: mean_power(1), rms: mean_power(2).sqrt(), p95: distances[spread * 95 / 100], max, farthest }
}

/// One point for each equal share of the area, placed within its triangle by the R2 low-discrepancy sequence.
fn spread_over(mesh: &Mesh) -> Vec<Vector> {
    const STEPS: [f64; 2] = [0.754_877_666_246_693, 0.569_840_290_998_053];
    let share = mesh.area() / SAMPLES as f64;
    let mut points = Vec::with_capacity(2 * SAMPLES);
    let mut covered = 0.0;
    for corners @ [a, b, c] in mesh.faces() {
        covered += vector::area(corners);
        while (points.len() as f64 + 0.5) * share < covered {
            let [u, v] = STEPS.map(|step| (0.5 + step * points.len() as f64).fract());
            let (u, v) = if u + v > 1.0 { (1.0 - u, 1.0 - v) } else { (u, v) };
            points.push(vector::add(
                a,
                vector::add(vector::scale(vector::sub(b, a), u), vector::scale(vector::sub(c, a), v)),
            ));
        }
    }
    points
}
