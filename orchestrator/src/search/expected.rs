//! What each side is expected to score on each task. A bet that is centred there pays only for noise, and not for the
//! differences between tasks. A poor guess makes the evidence grow slower, never wrong.

use super::sample::Moments;

/// For each task, the candidate's scores (side 0) and the baseline's (side 1).
#[derive(Clone, Debug)]
pub struct Expected(Vec<[Moments; 2]>);

#[derive(Clone, Debug)]
pub struct Forecast {
    pub centres: Vec<[f64; 2]>,
    /// The expected sum of both sides' squared distances from their centres.
    pub variance: f64,
}

impl Expected {
    pub fn new(tasks: usize) -> Self {
        Self(vec![Default::default(); tasks])
    }

    pub fn add(&mut self, task: usize, side: usize, score: f64) {
        self.0[task][side].add(score);
    }

    pub fn tasks(&self) -> usize {
        self.0.len()
    }

    pub fn swapped(&self) -> Self {
        Self(self.0.iter().map(|&[own, baseline]| [baseline, own]).collect())
    }

    /// Needs a score from both sides on every task. `prior` counts as one pair's squared distances.
    pub fn forecast(&self, prior: f64) -> Option<Forecast> {
        let cells = || self.0.iter().flatten();
        if cells().any(|cell| cell.n == 0.0) {
            return None;
        }
        let levels: Moments = self.0.iter().map(|[own, baseline]| f64::midpoint(own.mean, baseline.mean)).collect();
        let gaps: Moments = self.0.iter().map(|[own, baseline]| own.mean - baseline.mean).collect();
        let repeats = cells().map(|cell| cell.n).sum::<f64>() / (2.0 * gaps.n);
        // Without repeats, all that the gap varies from task to task is taken for noise.
        let noise = match repeats > 1.0 {
            true => (prior + cells().map(|cell| cell.scatter).sum::<f64>()) / (1.0 + gaps.n * (repeats - 1.0)),
            false => (prior + gaps.scatter) / gaps.n,
        };
        let trust = |means: &Moments, error: f64| means.variance().map_or(0.0, |seen| (1.0 - error / seen).max(0.0));
        let (in_level, in_gap) = (trust(&levels, noise / repeats / 4.0), trust(&gaps, noise / repeats));
        let centres = self.0.iter().map(|[own, baseline]| {
            let level = levels.mean + in_level * (f64::midpoint(own.mean, baseline.mean) - levels.mean);
            let gap = gaps.mean + in_gap * (own.mean - baseline.mean - gaps.mean);
            [level + gap / 2.0, level - gap / 2.0]
        });
        let misses = (f64::midpoint(in_level, in_gap) + 1.0 / gaps.n) / repeats;
        Some(Forecast { centres: centres.collect(), variance: noise * (1.0 + misses) })
    }
}
