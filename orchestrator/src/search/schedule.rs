//! The seeded order of tasks: one shuffled sweep after another, the same for every candidate.

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use crate::journal::Purpose;

#[derive(Clone, Debug)]
pub struct Schedule {
    tasks: usize,
    order: Vec<usize>,
    rng: ChaCha8Rng,
}

impl Schedule {
    pub fn new(seed: u64, purpose: Purpose, tasks: usize) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(purpose as u64);
        Self { tasks, order: Vec::new(), rng }
    }

    /// Makes the first `len` places known. With no tasks there are none.
    pub fn extend_to(&mut self, len: usize) -> &[usize] {
        while self.order.len() < len && self.tasks > 0 {
            let start = self.order.len();
            self.order.extend(0..self.tasks);
            self.order[start..].shuffle(&mut self.rng);
        }
        &self.order[..len.min(self.order.len())]
    }

    pub fn task(&self, index: u32) -> Option<usize> {
        self.order.get(index as usize).copied()
    }
}
