//! The mesh itself and its plain measures.

use serde::{Deserialize, Serialize};

use super::MeshProblem;
use super::vector::{self, Vector};

/// The most triangles, and the most vertices, that a mesh file may hold.
pub const MAX_TRIANGLES: usize = 16_000_000;

/// The largest size of a coordinate. Products of several coordinates must stay finite.
pub const MAX_COORDINATE: f64 = 1e30;

/// Triangles whose corners run counter-clockwise when seen from outside.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Mesh {
    pub vertices: Vec<[f64; 3]>,
    pub triangles: Vec<[u32; 3]>,
}

impl Mesh {
    /// The enclosed volume, whichever way the mesh faces. Where shells overlap, each counts;
    /// [`crate::iou::compare`] gives the volume of their union.
    pub fn volume(&self) -> f64 {
        // An apex on the mesh keeps the terms small however far it lies from the origin.
        let Some([apex, ..]) = self.faces().next() else { return 0.0 };
        self.faces().map(|corners| vector::cone_volume(apex, corners)).sum::<f64>().abs()
    }

    pub fn area(&self) -> f64 {
        self.faces().map(vector::area).sum()
    }

    /// The box around the triangles, or a point at the origin if there are none.
    pub fn bounds(&self) -> Bounds {
        Bounds::around(self.faces().flatten()).unwrap_or_default()
    }

    /// The corners of each triangle.
    pub fn faces(&self) -> impl ExactSizeIterator<Item = [[f64; 3]; 3]> + '_ {
        self.triangles.iter().map(|&triangle| self.corners(triangle))
    }

    #[inline]
    pub(crate) fn corners(&self, [a, b, c]: [u32; 3]) -> [Vector; 3] {
        [self.vertices[a as usize], self.vertices[b as usize], self.vertices[c as usize]]
    }

    /// Checks what the other methods assume: every corner is a vertex, and every coordinate a usable number.
    pub fn validate(&self) -> Result<(), MeshProblem> {
        let highest = self.triangles.as_flattened().iter().fold(0, |highest, &corner| highest.max(corner));
        if !self.triangles.is_empty() && highest as usize >= self.vertices.len() {
            return Err(MeshProblem::NoSuchVertex { number: u64::from(highest) + 1, vertices: self.vertices.len() });
        }
        let usable = |coordinate: &f64| coordinate.abs() <= MAX_COORDINATE;
        match self.vertices.iter().position(|vertex| !vertex.iter().all(usable)) {
            Some(index) => Err(MeshProblem::BadCoordinate { number: index + 1, vertex: self.vertices[index] }),
            None => Ok(()),
        }
    }
}

/// A box with its sides along the axes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: [f64; 3],
    pub max: [f64; 3],
}

impl Bounds {
    /// The smallest box that holds the points, if there are any.
    pub fn around(points: impl IntoIterator<Item = [f64; 3]>) -> Option<Self> {
        let mut points = points.into_iter();
        let first = points.next()?;
        Some(points.fold(Self { min: first, max: first }, Self::including))
    }

    #[inline]
    pub fn including(mut self, point: [f64; 3]) -> Self {
        // Plain comparisons compile to one instruction each, unlike `f64::min`.
        for (axis, value) in point.into_iter().enumerate() {
            self.min[axis] = if value < self.min[axis] { value } else { self.min[axis] };
            self.max[axis] = if value > self.max[axis] { value } else { self.max[axis] };
        }
        self
    }

    pub fn size(&self) -> [f64; 3] {
        vector::sub(self.max, self.min)
    }

    pub fn center(&self) -> [f64; 3] {
        vector::scale(vector::add(self.min, self.max), 0.5)
    }

    pub fn diagonal(&self) -> f64 {
        vector::length(self.size())
    }
}
