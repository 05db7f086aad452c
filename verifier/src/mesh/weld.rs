//! Gives equal points one index.

use std::hash::{BuildHasher, RandomState};

use super::Mesh;
use super::vector::Vector;

const FREE: u32 = u32::MAX;

/// A hash table of bare indices. STL repeats every vertex about six times, so reading it is mostly this look-up, and
/// a general map that stores its keys is several times as large.
pub(super) struct Welder {
    slots: Vec<u32>,
    /// Random, so that no file can be made to collide.
    keys: [u64; 4],
}

impl Welder {
    pub(super) fn new(expected_vertices: usize) -> Self {
        let random = RandomState::new();
        let slots = vec![FREE; (expected_vertices * 2).next_power_of_two().max(1024)];
        Self { slots, keys: [0, 1, 2, 3].map(|index: u8| random.hash_one(index)) }
    }

    /// The index of `point` in `vertices`, which only this welder may add to.
    #[inline]
    pub(super) fn index(&mut self, point: Vector, vertices: &mut Vec<Vector>) -> u32 {
        // Adding zero turns -0 into 0.
        let point = [point[0] + 0.0, point[1] + 0.0, point[2] + 0.0];
        let slot = self.find(point, vertices);
        if self.slots[slot] != FREE {
            return self.slots[slot];
        }
        let index = vertices.len() as u32;
        self.slots[slot] = index;
        vertices.push(point);
        if vertices.len() * 2 > self.slots.len() {
            self.grow(vertices);
        }
        index
    }

    #[inline]
    fn find(&self, point: Vector, vertices: &[Vector]) -> usize {
        let bits = |point: Vector| [point[0].to_bits(), point[1].to_bits(), point[2].to_bits()];
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let [x, y, z] = bits(point);
        let hash = fold(fold(x ^ self.keys[0], y ^ self.keys[1]) ^ self.keys[2], z ^ self.keys[3]);
        let mask = self.slots.len() - 1;
        let mut slot = hash as usize & mask;
        while self.slots[slot] != FREE && bits(vertices[self.slots[slot] as usize]) != [x, y, z] {
            slot = (slot + 1) & mask;
        }
        slot
    }

    #[cold]
    fn grow(&mut self, vertices: &[Vector]) {
        self.slots = vec![FREE; self.slots.len() * 4];
        for (index, &point) in vertices.iter().enumerate() {
            let slot = self.find(point, vertices);
            self.slots[slot] = index as u32;
        }
    }
}

impl Mesh {
    /// The same triangles, with one vertex for each distinct point that they use.
    pub fn welded(&self) -> Self {
        let mut welder = Welder::new(self.triangles.len() / 2);
        let mut vertices = Vec::new();
        let triangles = self.faces().map(|corners| corners.map(|point| welder.index(point, &mut vertices))).collect();
        Self { vertices, triangles }
    }
}
