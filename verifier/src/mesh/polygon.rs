//! Turns faces with any number of corners into triangles.

use std::ops::Range;

use super::read::check_size;
use super::vector::{self, Vector};
use super::{Mesh, MeshProblem};

/// Ear clipping takes quadratic time at worst. A larger face stays a fan, which encloses the same volume.
const MAX_CLIPPED_CORNERS: usize = 1000;

/// Takes faces corner by corner. Each becomes a fan at first, since its vertices may come later in the file.
#[derive(Default)]
pub(super) struct Faces {
    corners: usize,
    first: u32,
    previous: u32,
    fans: Vec<Range<u32>>,
}

impl Faces {
    #[inline]
    pub(super) fn corner(&mut self, vertex: u32, mesh: &mut Mesh) -> Result<(), MeshProblem> {
        match self.corners {
            0 => self.first = vertex,
            1 => {}
            _ => mesh.triangles.push([self.first, self.previous, vertex]),
        }
        self.previous = vertex;
        self.corners += 1;
        check_size(mesh)
    }

    /// Returns the face's number of corners.
    #[inline]
    pub(super) fn end_face(&mut self, mesh: &Mesh) -> usize {
        if (4..=MAX_CLIPPED_CORNERS).contains(&self.corners) {
            let end = mesh.triangles.len() as u32;
            self.fans.push(end - (self.corners as u32 - 2)..end);
        }
        std::mem::take(&mut self.corners)
    }

    /// Cuts up again each face whose fan folds over itself, which would overstate the area.
    pub(super) fn finish(self, mut mesh: Mesh) -> Result<Mesh, MeshProblem> {
        if !self.fans.is_empty() {
            mesh.validate()?;
        }
        for fan in self.fans {
            let fan = fan.start as usize..fan.end as usize;
            let normals = mesh.triangles[fan.clone()].iter().map(|&triangle| vector::normal(mesh.corners(triangle)));
            let normal = normals.clone().fold([0.0; 3], vector::add);
            if normals.clone().any(|part| vector::dot(part, normal) < 0.0) {
                clip_ears(&mesh.vertices, &mut mesh.triangles[fan], normal);
            }
        }
        Ok(mesh)
    }
}

/// Replaces a fan by as many triangles with the same outline, so a closed mesh stays closed whatever the face's shape.
fn clip_ears(vertices: &[Vector], fan: &mut [[u32; 3]], normal: Vector) {
    let mut outline: Vec<u32> = fan[0][..2].iter().copied().chain(fan.iter().map(|triangle| triangle[2])).collect();
    let turn = |corners: [u32; 3]| vector::dot(vector::normal(corners.map(|at| vertices[at as usize])), normal);
    let mut tip = 0;
    // A face that crosses itself runs out of ears. What is left of it is then cut anyhow.
    let mut tries = 16 * outline.len();
    for triangle in fan {
        loop {
            let [a, b, c] = [outline.len() - 1, 0, 1].map(|step| outline[(tip + step) % outline.len()]);
            let covers = |&other: &u32| {
                ![a, b, c].contains(&other)
                    && [[a, b, other], [b, c, other], [c, a, other]].iter().all(|&t| turn(t) >= 0.0)
            };
            if tries == 0 || (turn([a, b, c]) > 0.0 && !outline.iter().any(covers)) {
                *triangle = [a, b, c];
                outline.remove(tip);
                tip %= outline.len();
                break;
            }
            tries -= 1;
            tip = (tip + 1) % outline.len();
        }
    }
}
