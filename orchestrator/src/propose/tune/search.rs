//! Picks the next settings to try: the untried point with the highest optimistic estimate.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::space::{Point, settled};
use super::surrogate::{Observation, Surrogate};
use crate::spec::Domain;

/// Points weighed for one proposal. A larger pool would mostly find more extreme corners.
const POOL: usize = 24;
const DRAWS: usize = 20_000;
/// Standard deviations of uncertainty that count in a point's favour.
const OPTIMISM: f64 = 1.0;

/// `None` when no untried point can be found.
pub fn next(domains: &[Domain], parent: &Point, observations: &[Observation], seed: u64) -> Option<Point> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let surrogate = Surrogate::fit(domains, observations);
    // The parent is known to keep the floors, which the scores say nothing of, so the search closes in on it.
    let scored = observations.iter().filter(|seen| !seen.train.is_empty()).count();
    let reach = (3.0 / scored as f64).sqrt().clamp(0.3, 1.0);
    let untried = |point: &Point| point != parent && observations.iter().all(|seen| seen.point != *point);
    let draws = (0..DRAWS).map(|draw| varied(domains, parent, if draw < DRAWS / 2 { reach } else { 1.0 }, &mut rng));
    let weighed = draws.filter(untried).take(POOL).map(|point| {
        let (expected, uncertainty) = surrogate.predict(&point);
        (expected + OPTIMISM * uncertainty, point)
    });
    weighed.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, point)| point)
}

/// Changes each setting with chance `reach`, and a range by at most that share of its width.
fn varied(domains: &[Domain], parent: &Point, reach: f64, rng: &mut ChaCha8Rng) -> Point {
    let vary = |(domain, &present): (&Domain, &f64)| match domain {
        _ if !rng.random_bool(reach) => present,
        Domain::Choices(_) => settled(domain, rng.random()),
        Domain::Range { .. } => {
            settled(domain, rng.random_range((present - reach).max(0.0)..(present + reach).min(1.0)))
        }
    };
    domains.iter().zip(parent).map(vary).collect()
}
