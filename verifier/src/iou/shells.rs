//! The connected parts of a closed mesh, and which of them are inside out.

use super::frame::oblique_axes;
use super::groups::Groups;
use crate::mesh::Mesh;
use crate::mesh::vector::{self, Vector};

/// A shell is taken to lie within others if this many points, spread over it, all do.
const PROBES: usize = 16;
/// A volume below this share of the terms that were summed for it is rounding noise.
const NOISE: f64 = 1e-11;

pub(super) struct Shells {
    of_vertex: Vec<u32>,
    /// Negative for a shell that faces inward.
    pub(super) volumes: Vec<f64>,
    triangle_counts: Vec<usize>,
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

    /// For each shell, whether to turn it over. An outermost shell must face outward, and what lies within it turns
    /// with it, so that a cavity stays a cavity.
    pub(super) fn inverted(&self, mesh: &Mesh) -> Vec<bool> {
        let mut inverted: Vec<bool> = self.volumes.iter().map(|&volume| volume < 0.0).collect();
        if !inverted.contains(&true) || self.volumes.iter().all(|&volume| volume <= 0.0) {
            return inverted;
        }
        let probes = self.probes(mesh);
        let mut containers = vec![Vec::new(); self.volumes.len()];
        for (probe, container) in probes.iter().zip(self.largest_containers(mesh, &probes)) {
            containers[probe.shell].push(container);
        }
        let mut order: Vec<usize> = (0..self.volumes.len()).collect();
        order.sort_by(|&a, &b| self.volumes[b].abs().total_cmp(&self.volumes[a].abs()));
        for shell in order {
            if let [Some(container), others @ ..] = containers[shell].as_slice()
                && others.iter().all(Option::is_some)
            {
                inverted[shell] = inverted[*container];
            }
        }
        inverted
    }

    /// Points just within each shell, in oblique coordinates, sorted along the first.
    fn probes(&self, mesh: &Mesh) -> Vec<Probe> {
        let mut seen = vec![0_usize; self.volumes.len()];
        let mut probes = Vec::new();
        let project = oblique_from(mesh);
        for &triangle in &mesh.triangles {
            let shell = self.of_triangle(triangle);
            seen[shell] += 1;
            if !seen[shell].is_multiple_of(self.triangle_counts[shell].div_ceil(PROBES)) || self.volumes[shell] == 0.0 {
                continue;
            }
            let corners = mesh.corners(triangle);
            let normal = vector::normal(corners);
            if vector::length(normal) > 0.0 {
                // Off the surface, since shells often share a face.
                let inward = -1e-5 * self.volumes[shell].signum() / vector::length(normal).sqrt();
                let point = vector::add(vector::centroid(corners), vector::scale(normal, inward));
                probes.push(Probe { point: project(point), shell });
            }
        }
        probes.sort_by(|a, b| a.point[0].total_cmp(&b.point[0]));
        probes
    }

    /// For each probe, the largest shell around it, if that is larger than its own.
    fn largest_containers(&self, mesh: &Mesh, probes: &[Probe]) -> Vec<Option<usize>> {
        let points: Vec<Vector> = mesh.vertices.iter().copied().map(oblique_from(mesh)).collect();
        let mut crossings = Vec::new();
        for &triangle in &mesh.triangles {
            let shell = self.of_triangle(triangle);
            let corners @ [a, b, c] = triangle.map(|vertex| points[vertex as usize]);
            let (low, high) = (a[0].min(b[0]).min(c[0]), a[0].max(b[0]).max(c[0]));
            let first = probes.partition_point(|probe| probe.point[0] < low);
            for (index, probe) in probes.iter().enumerate().skip(first).take_while(|(_, probe)| probe.point[0] <= high)
            {
                if self.volumes[shell].abs() > self.volumes[probe.shell].abs() * (1.0 + NOISE)
                    && let Some(step) = crossing_above(probe.point, corners)
                {
                    crossings.push((index, shell, step));
                }
            }
        }
        crossings.sort_unstable();
        let mut containers: Vec<Option<usize>> = vec![None; probes.len()];
        for run in crossings.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (probe, shell, _) = run[0];
            let is_larger = containers[probe].is_none_or(|other| self.volumes[shell].abs() > self.volumes[other].abs());
            if is_larger && run.iter().map(|crossing| crossing.2).sum::<i32>() != 0 {
                containers[probe] = Some(shell);
            }
        }
        containers
    }
}

struct Probe {
    point: Vector,
    shell: usize,
}

fn oblique_from(mesh: &Mesh) -> impl Fn(Vector) -> Vector {
    let (origin, axes) = (mesh.corners(mesh.triangles[0])[0], oblique_axes(0));
    move |point| vector::transform(&axes, vector::sub(point, origin))
}

/// The winding step where the ray from `point` along the third axis meets the triangle, if it does.
fn crossing_above(point: Vector, corners: [Vector; 3]) -> Option<i32> {
    let [a, b, c] = corners.map(|corner| vector::sub(corner, point));
    let turns = [vector::cross(b, c)[2], vector::cross(c, a)[2], vector::cross(a, b)[2]];
    let step = [1, -1].into_iter().find(|&step| turns.iter().all(|turn| turn * f64::from(step) > 0.0))?;
    (vector::dot(turns, [a[2], b[2], c[2]]) * f64::from(step) > 0.0).then_some(step)
}
