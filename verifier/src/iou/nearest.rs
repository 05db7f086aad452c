//! The distance from a point to a mesh, through a tree of boxes.

use crate::mesh::vector::{self, Vector};
use crate::mesh::{Bounds, Mesh};

const LEAF: usize = 4;

/// A balanced tree in an array: node n has the children 2n + 1 and 2n + 2, which take half of its triangles each.
pub(super) struct BoxTree<'a> {
    mesh: &'a Mesh,
    triangles: Vec<(Vector, [u32; 3])>,
    boxes: Vec<Bounds>,
}

impl<'a> BoxTree<'a> {
    pub(super) fn new(mesh: &'a Mesh) -> Self {
        let mut triangles: Vec<_> = mesh.faces().map(vector::centroid).zip(mesh.triangles.iter().copied()).collect();
        let mut boxes = vec![Bounds::default(); 2 * triangles.len().div_ceil(LEAF).next_power_of_two()];
        build(mesh, &mut triangles, &mut boxes, 0);
        Self { mesh, triangles, boxes }
    }

    pub(super) fn distance(&self, point: Vector) -> f64 {
        let mut nearest = f64::INFINITY;
        self.search(point, &self.triangles, 0, &mut nearest);
        nearest.sqrt()
    }

    fn search(&self, point: Vector, triangles: &[(Vector, [u32; 3])], node: usize, nearest: &mut f64) {
        if triangles.len() <= LEAF {
            let distances = triangles.iter().map(|&(_, triangle)| squared_distance(point, self.mesh.corners(triangle)));
            *nearest = distances.fold(*nearest, f64::min);
            return;
        }
        let (left, right) = triangles.split_at(triangles.len() / 2);
        let mut children = [(left, 2 * node + 1), (right, 2 * node + 2)].map(|(half, child)| {
            let Bounds { min, max } = self.boxes[child];
            let gap = std::array::from_fn(|axis| (min[axis] - point[axis]).max(point[axis] - max[axis]).max(0.0));
            (vector::dot(gap, gap), half, child)
        });
        if children[1].0 < children[0].0 {
            children.swap(0, 1);
        }
        for (gap, half, child) in children {
            if gap < *nearest {
                self.search(point, half, child, nearest);
            }
        }
    }
}

fn build(mesh: &Mesh, triangles: &mut [(Vector, [u32; 3])], boxes: &mut [Bounds], node: usize) {
    if triangles.len() <= LEAF {
        boxes[node] =
            Bounds::around(triangles.iter().flat_map(|&(_, triangle)| mesh.corners(triangle))).unwrap_or_default();
        return;
    }
    let size = Bounds::around(triangles.iter().map(|&(centroid, _)| centroid)).unwrap_or_default().size();
    let axis = (0..3).max_by(|&a, &b| size[a].total_cmp(&size[b])).unwrap_or(0);
    let middle = triangles.len() / 2;
    triangles.select_nth_unstable_by(middle, |a, b| a.0[axis].total_cmp(&b.0[axis]));
    let (left, right) = triangles.split_at_mut(middle);
    build(mesh, left, boxes, 2 * node + 1);
    build(mesh, right, boxes, 2 * node + 2);
    let Bounds { min, max } = boxes[2 * node + 2];
    boxes[node] = boxes[2 * node + 1].including(min).including(max);
}

fn squared_distance(point: Vector, corners @ [a, b, c]: [Vector; 3]) -> f64 {
    let normal = vector::normal(corners);
    let edges = [(a, b), (b, c), (c, a)];
    if edges.iter().all(|&(from, to)| vector::dot(vector::normal([from, to, point]), normal) > 0.0) {
        return vector::dot(vector::sub(point, a), normal).powi(2) / vector::dot(normal, normal);
    }
    let gaps = edges.map(|(from, to)| vector::sub(vector::nearest_on_segment(point, from, to), point));
    gaps.into_iter().map(|gap| vector::dot(gap, gap)).fold(f64::INFINITY, f64::min)
}
