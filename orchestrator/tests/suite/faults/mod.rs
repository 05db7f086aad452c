//! Faults that a long run meets. `TRUEUP_FULL=1` runs the full form, and `--nocapture` shows the counts.

mod disk;
mod docker;
mod freecad;
mod kills;
mod night;
mod streams;

pub use night::least_lab;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

/// How many cases to try.
pub fn amount(quick: usize, full: usize) -> usize {
    if std::env::var_os("TRUEUP_FULL").is_some() { full } else { quick }
}

pub fn seeded() -> ChaCha8Rng {
    ChaCha8Rng::seed_from_u64(std::env::var("TRUEUP_TEST_SEED").map_or(1, |seed| seed.parse().unwrap()))
}
