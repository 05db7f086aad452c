//! Tells a cavity from a shell that is inside out. Both face inward, but only a cavity lies within other shells.

use super::frame::oblique_axes;
use super::rays::MAX_CROSSINGS;
use super::shells::{NOISE, Shells};
use crate::mesh::vector::{self, Vector};
use crate::mesh::{Bounds, Mesh};

/// A shell is taken to lie within others if this many points, spread over it, all do.
const PROBES_PER_SHELL: usize = 16;
/// Thousands of shells share this many points, down to one each.
const PROBES: usize = 1 << 16;

/// For each shell, whether to turn it over. An outermost shell must face outward, and what lies within it turns with
/// it, so that a cavity stays a cavity. `None` if a line crosses too many surfaces.
pub(super) fn inverted(mesh: &Mesh, shells: &Shells) -> Option<Vec<bool>> {
    let mut inverted: Vec<bool> = shells.volumes.iter().map(|&volume| volume < 0.0).collect();
    if !inverted.contains(&true) || shells.volumes.iter().all(|&volume| volume <= 0.0) {
        return Some(inverted);
    }
    let (origin, axes) = (mesh.corners(mesh.triangles[0])[0], oblique_axes(0));
    let vertices = mesh.vertices.iter().map(|&point| vector::transform(&axes, vector::sub(point, origin))).collect();
    let mut oblique = Mesh { vertices, triangles: mesh.triangles.clone() };
    let size = |shell: usize| shells.volumes[shell].abs();
    let by_size = |a: usize, b: usize| size(b).total_cmp(&size(a)).then(a.cmp(&b));
    oblique.triangles.sort_by(|&a, &b| by_size(shells.of_triangle(a), shells.of_triangle(b)));

    let mut probes = Probes::new(&oblique, shells);
    for triangles in oblique.triangles.chunk_by(|&a, &b| shells.of_triangle(a) == shells.of_triangle(b)) {
        let shell = shells.of_triangle(triangles[0]);
        let faces = triangles.iter().map(|&triangle| oblique.corners(triangle));
        probes.find_within(shell, faces, |other| size(shell) > size(other) * (1.0 + NOISE))?;
    }
    let mut probes = probes.all;
    probes.sort_by(|a, b| by_size(a.shell, b.shell));
    for own in probes.chunk_by(|a, b| a.shell == b.shell) {
        if let Some(container) = own[0].container.filter(|_| own.iter().all(|probe| probe.container.is_some())) {
            inverted[own[0].shell] = inverted[container];
        }
    }
    Some(inverted)
}

/// A point just within a shell, with a ray from it along the third axis.
struct Probe {
    point: Vector,
    shell: usize,
    /// The first shell that was found around the point.
    container: Option<usize>,
    winding: i32,
    crossings: usize,
}

/// Sorted by the second coordinate into strips of equal count, and within a strip by the first.
struct Probes {
    all: Vec<Probe>,
    strip_length: usize,
    strip_bounds: Vec<Bounds>,
}

impl Probes {
    fn new(mesh: &Mesh, shells: &Shells) -> Self {
        let each = (PROBES / shells.volumes.iter().filter(|&&volume| volume != 0.0).count()).clamp(1, PROBES_PER_SHELL);
        let mut seen = vec![0_usize; shells.volumes.len()];
        let mut all = Vec::new();
        for &triangle in &mesh.triangles {
            let shell = shells.of_triangle(triangle);
            let corners = mesh.corners(triangle);
            let normal = vector::normal(corners);
            if shells.volumes[shell] == 0.0 || normal == [0.0; 3] {
                continue;
            }
            if seen[shell].is_multiple_of(shells.triangle_counts[shell].div_ceil(each)) {
                // Off the surface, since shells often share a face.
                let inward = -1e-5 * shells.volumes[shell].signum() / vector::length(normal).sqrt();
                let point = vector::add(vector::centroid(corners), vector::scale(normal, inward));
                all.push(Probe { point, shell, container: None, winding: 0, crossings: 0 });
            }
            seen[shell] += 1;
        }
        all.sort_by(|a, b| a.point[1].total_cmp(&b.point[1]));
        let strip_length = all.len().isqrt().max(1);
        all.chunks_mut(strip_length).for_each(|strip| strip.sort_by(|a, b| a.point[0].total_cmp(&b.point[0])));
        let bounds = all.chunks(strip_length).filter_map(|strip| Bounds::around(strip.iter().map(|probe| probe.point)));
        Self { strip_bounds: bounds.collect(), all, strip_length }
    }

    /// Makes `shell` the container of the probes within it that have none yet, and whose own shell it can hold.
    fn find_within(
        &mut self,
        shell: usize,
        faces: impl Iterator<Item = [Vector; 3]>,
        can_hold: impl Fn(usize) -> bool,
    ) -> Option<()> {
        let mut crossed = Vec::new();
        for corners @ [a, b, c] in faces {
            let Bounds { min, max } = Bounds { min: a, max: a }.including(b).including(c);
            let first = self.strip_bounds.partition_point(|strip| strip.max[1] < min[1]);
            for strip in (first..self.strip_bounds.len()).take_while(|&strip| self.strip_bounds[strip].min[1] <= max[1])
            {
                let (start, end) = (strip * self.strip_length, self.all.len().min((strip + 1) * self.strip_length));
                let start = start + self.all[start..end].partition_point(|probe| probe.point[0] < min[0]);
                for (probe, index) in
                    self.all[start..end].iter_mut().zip(start..).take_while(|(p, _)| p.point[0] <= max[0])
                {
                    if let Some(step) = crossing_above(probe.point, corners) {
                        probe.winding += step;
                        probe.crossings += 1;
                        (probe.crossings <= MAX_CROSSINGS).then(|| crossed.push(index))?;
                    }
                }
            }
        }
        for index in crossed {
            let probe = &mut self.all[index];
            if std::mem::take(&mut probe.winding) != 0 && can_hold(probe.shell) {
                probe.container.get_or_insert(shell);
            }
        }
        Some(())
    }
}

/// The winding step where the ray from `point` along the third axis meets the triangle, if it does.
fn crossing_above(point: Vector, [a, b, c]: [Vector; 3]) -> Option<i32> {
    let (a, b, c) = (vector::sub(a, point), vector::sub(b, point), vector::sub(c, point));
    let turns = [vector::cross(b, c)[2], vector::cross(c, a)[2], vector::cross(a, b)[2]];
    let step = [1, -1].into_iter().find(|&step| turns.iter().all(|turn| turn * f64::from(step) > 0.0))?;
    (vector::dot(turns, [a[2], b[2], c[2]]) * f64::from(step) > 0.0).then_some(step)
}
