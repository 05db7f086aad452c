//! Gives equal points one index.

use std::hash::{BuildHasher, RandomState};

use super::Mesh;
use super::vector::Vector;

const FREE: u32 = 0;
/// Triangles are hashed this many at a time.
const BATCH: usize = 64;

/// A hash table of bare indices. STL repeats every vertex about six times, so reading it is mostly this look-up, and
/// a general map that stores its keys is several times as large.
pub(super) struct Welder {
    /// An index plus one in the bits that number the slots, and part of the point's hash in the rest.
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
        self.index_hashed(point, self.hash(point), vertices)
    }

    /// Adds triangles to a mesh whose vertices all came through this welder.
    pub(super) fn extend(&mut self, mesh: &mut Mesh, mut faces: impl Iterator<Item = [Vector; 3]>) {
        let mut batch = Vec::with_capacity(BATCH);
        loop {
            batch.extend(
                faces.by_ref().take(BATCH).map(|face @ [a, b, c]| (face, [self.hash(a), self.hash(b), self.hash(c)])),
            );
            if batch.is_empty() {
                return;
            }
            // Reading every slot first lets the waits for memory overlap.
            let hashes = batch.iter().flat_map(|(_, hashes)| hashes);
            std::hint::black_box(hashes.fold(0, |any, &hash| any | self.slots[hash as usize & (self.slots.len() - 1)]));
            for (face, hashes) in batch.drain(..) {
                let mut index = |corner: usize| self.index_hashed(face[corner], hashes[corner], &mut mesh.vertices);
                let triangle = [index(0), index(1), index(2)];
                mesh.triangles.push(triangle);
            }
        }
    }

    #[inline(always)]
    fn hash(&self, [x, y, z]: Vector) -> u32 {
        let fold = |a: u64, b: u64| {
            let product = u128::from(a) * u128::from(b);
            product as u64 ^ (product >> 64) as u64
        };
        let hash = fold(fold(bits(x) ^ self.keys[0], bits(y) ^ self.keys[1]) ^ self.keys[2], bits(z) ^ self.keys[3]);
        (hash ^ hash >> 32) as u32
    }

    #[inline(always)]
    fn index_hashed(&mut self, point: Vector, hash: u32, vertices: &mut Vec<Vector>) -> u32 {
        let same = |a: f64, b: f64| bits(a) == bits(b);
        let mask = self.slots.len() as u32 - 1;
        let mut slot = hash & mask;
        while self.slots[slot as usize] != FREE {
            let number = self.slots[slot as usize] ^ (hash & !mask);
            if let Some(other) = vertices.get((number as usize).wrapping_sub(1))
                && same(other[0], point[0]) & same(other[1], point[1]) & same(other[2], point[2])
            {
                return number - 1;
            }
            slot = (slot + 1) & mask;
        }
        vertices.push(point);
        self.slots[slot as usize] = hash & !mask | vertices.len() as u32;
        if vertices.len() * 2 > self.slots.len() {
            self.grow(vertices);
        }
        vertices.len() as u32 - 1
    }

    #[cold]
    fn grow(&mut self, vertices: &[Vector]) {
        self.slots = vec![FREE; self.slots.len() * 4];
        let mask = self.slots.len() as u32 - 1;
        for (&point, number) in vertices.iter().zip(1..) {
            let hash = self.hash(point);
            let mut slot = hash & mask;
            while self.slots[slot as usize] != FREE {
                slot = (slot + 1) & mask;
            }
            self.slots[slot as usize] = hash & !mask | number;
        }
    }
}

/// Equal for equal numbers, since adding zero turns -0 into 0. Unlike `==`, it also matches what is not a number.
#[inline(always)]
fn bits(value: f64) -> u64 {
    (value + 0.0).to_bits()
}

impl Mesh {
    /// The same triangles, with one vertex for each distinct point that they use.
    pub fn welded(&self) -> Self {
        let mut welded = Self::default();
        Welder::new(self.triangles.len() / 2).extend(&mut welded, self.faces());
        welded
    }
}
