//! From what the rays saw to volumes, and how far those can be trusted.

use super::Overlap;

/// The volumes that one lattice of rays measured.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) shared: f64,
    pub(super) missing: f64,
    pub(super) surplus: f64,
    /// The integral of each solid's winding number.
    pub(super) wound: [f64; 2],
}

/// One direction's measurements.
#[derive(Clone, Copy, Default)]
pub(super) struct View {
    pub(super) near: Tally,
    /// The candidate's volume beyond the lattice around the reference, and its winding number's integral there.
    pub(super) far: [f64; 2],
    /// Rays that met the reference.
    pub(super) rays: f64,
    /// The volume of a cube that just fits between two rows.
    pub(super) gap: f64,
    pub(super) work: u64,
}

/// What is known without rays.
pub(super) struct Exact {
    pub(super) wound: [f64; 2],
    /// Whether the lattice around the reference covers the candidate too.
    pub(super) covers_candidate: bool,
}

pub(super) fn estimate(views: &[View], exact: &Exact) -> Overlap {
    let overlap = combine(views.iter(), exact);
    // The jackknife: views are independent, so leaving each out in turn shows how much the result owes to chance.
    let without = |skipped: usize| views[..skipped].iter().chain(&views[skipped + 1..]);
    let count = views.len() as f64;
    let (_, spread) = mean_and_deviation((0..views.len()).map(|skipped| combine(without(skipped), exact).iou));
    let chance = student(count) * spread * (count - 1.0) / count.sqrt();

    // Views that all miss a small, dense feature agree with each other, but not with the exact volume.
    let unseen = |side: usize| {
        let (mean, deviation) = mean_and_deviation(views.iter().map(|view| view.near.wound[side]));
        ((mean - exact.wound[side]).abs() - student(count) * deviation / count.sqrt()).max(0.0)
    };
    let unseen = unseen(0).max(if exact.covers_candidate { unseen(1) } else { 0.0 });
    let unseen = unseen / (overlap.reference_volume + overlap.surplus_volume);
    // The rule of three: what none of n rays met may still be 3/n of the whole.
    let grain = 3.0 / views.iter().map(|view| view.rays).sum::<f64>();
    // And a lump can hide between rows: one that is 6/n of their spacing escapes n views once in 400 times.
    let lump = views[0].gap * (6.0 / count).powi(3) / overlap.reference_volume;
    Overlap { error: (chance.max(grain).max(lump) + unseen).min(1.0), ..overlap }
}

fn combine<'a>(views: impl Iterator<Item = &'a View> + Clone, exact: &Exact) -> Overlap {
    let count = views.clone().count() as f64;
    let mean = |part: fn(&View) -> f64| views.clone().map(part).sum::<f64>() / count;
    let [shared, missing, surplus] = [mean(|v| v.near.shared), mean(|v| v.near.missing), mean(|v| v.near.surplus)];
    let wound = [mean(|v| v.near.wound[0]), mean(|v| v.near.wound[1])];
    let far = [mean(|v| v.far[0]), mean(|v| v.far[1])];

    let reference = volume(exact.wound[0], [shared + missing, wound[0]]);
    let candidate = match far[0] > 0.0 {
        true => shared + surplus + volume(exact.wound[1] - wound[1], far),
        false => volume(exact.wound[1], [shared + surplus, wound[1]]),
    };

    // Each part of the union gives the intersection. The smaller a part, the less noise it carries.
    let readings = [(shared, shared), (reference - missing, missing), (candidate - surplus, surplus)];
    let readings = &readings[..if exact.covers_candidate { 3 } else { 2 }];
    let weight = |part: f64| 1.0 / (part / reference + 1e-15);
    let total: f64 = readings.iter().map(|&(_, part)| weight(part)).sum();
    let intersection: f64 = readings.iter().map(|&(reading, part)| reading * weight(part) / total).sum();
    Overlap::of(reference, candidate, intersection.min(reference).min(candidate).max(0.0))
}

/// A solid's volume, from the exact integral of its winding number and the rays' measure of both.
///
/// Where no shells overlap, the rays' two measures agree and the exact integral is the answer. Otherwise the rays'
/// volume is corrected by their error on the integral, in so far as the two go together.
pub(super) fn volume(exact_wound: f64, [sampled, wound]: [f64; 2]) -> f64 {
    let slope = match (sampled == 0.0, wound.abs() > sampled) {
        (true, _) => 1.0,
        (false, true) => sampled / wound,
        (false, false) => wound / sampled,
    };
    (sampled - slope * wound) + slope * exact_wound
}

fn mean_and_deviation(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let values: Vec<f64> = values.collect();
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (mean, (squares / (values.len() - 1) as f64).sqrt())
}

/// Student's t at 99.8% on two sides, for the mean of 8 values or more (Cornish-Fisher, within 1%).
fn student(count: f64) -> f64 {
    let freedom = count - 1.0;
    3.09 + 8.15 / freedom + 25.0 / (freedom * freedom)
}
