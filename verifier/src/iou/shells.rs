//! The connected parts of a closed mesh.

use super::groups::Groups;
use crate::mesh::Mesh;
use crate::mesh::vector;

/// A volume below this share of the terms that were summed for it is rounding noise.
pub(super) const NOISE: f64 = 1e-11;

pub(super) struct Shells {
    of_vertex: Vec<u32>,
    /// Negative for a shell that faces inward.
    pub(super) volumes: Vec<f64>,
    pub(super) triangle_counts: Vec<usize>,
}

impl Shells {
    pub(super) fn of(mesh: &Mesh) -> Self {
        let mut groups = Groups::new(mesh.vertices.len());
        for &[a, b, c] in &mesh.triangles {
            groups.join_three(a, b, c);
        }
        let (of_vertex, count) = groups.into_labels();
        let mut apexes = vec![None; count];
        let mut sums = vec![(0.0, 0.0); count];
        let mut triangle_counts = vec![0; count];
        for run in mesh.triangles.chunk_by(|a, b| of_vertex[a[0] as usize] == of_vertex[b[0] as usize]) {
            let shell = of_vertex[run[0][0] as usize] as usize;
            let apex = *apexes[shell].get_or_insert(mesh.corners(run[0])[0]);
            let cones = run.iter().map(|&triangle| vector::cone_volume(apex, mesh.corners(triangle)));
            sums[shell] = cones.fold(sums[shell], |(net, gross), cone| (net + cone, gross + cone.abs()));
            triangle_counts[shell] += run.len();
        }
        let volumes = sums.iter().map(|&(net, gross): &(f64, f64)| if net.abs() > NOISE * gross { net } else { 0.0 });
        Self { of_vertex, volumes: volumes.collect(), triangle_counts }
    }

    pub(super) fn of_triangle(&self, triangle: [u32; 3]) -> usize {
        self.of_vertex[triangle[0] as usize] as usize
    }

    pub(super) fn has_flat_shell(&self) -> bool {
        self.volumes.iter().zip(&self.triangle_counts).any(|(&volume, &triangles)| volume == 0.0 && triangles > 0)
    }
}
