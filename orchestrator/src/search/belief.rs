//! The best guess at every candidate's true score, from all screen trials at once.
//!
//! A score is the candidate's level, plus the task's, plus noise; a child's level is its parent's plus a small step.
//! So a lucky screen is pulled back towards the parent, and what children score corrects what their parent seemed to.
//! The model only steers the search. No claim rests on it.

use super::lineage::Lineage;
use super::sample::Moments;
use crate::spec::CandidateId;

/// Passes that refit the levels, the tasks and the spreads to each other.
const PASSES: usize = 8;
/// How many observations the starting guesses at the spreads are worth.
const PRIOR_WEIGHT: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Score {
    pub candidate: usize,
    pub task: usize,
    pub score: f64,
}

#[derive(Clone, Debug)]
pub struct Belief {
    /// By candidate number.
    levels: Vec<Level>,
    tasks: Vec<f64>,
    /// The variance of one trial.
    pub noise: f64,
    /// The mean and variance of a child's gain over its parent.
    drift: f64,
    step: f64,
}

#[derive(Clone, Copy, Debug, Default)]
struct Level {
    mean: f64,
    variance: f64,
    /// The covariance with the baseline's level.
    with_baseline: f64,
    /// The variance that would be left if the parent's level were known.
    own_variance: f64,
}

impl Belief {
    /// `delta` is the size of step to expect until some have been seen.
    pub fn fit(scores: &[Score], lineage: &Lineage, tasks: usize, delta: f64) -> Self {
        let (levels, guess) = (vec![Level::default(); lineage.next_id().0 as usize], delta * delta);
        let mut belief = Self { levels, tasks: vec![0.0; tasks], noise: guess, drift: 0.0, step: guess };
        for _ in 0..PASSES {
            let mut own = vec![Moments::default(); belief.levels.len()];
            scores.iter().for_each(|s| own[s.candidate].add(s.score - belief.tasks[s.task]));
            belief.fit_levels(&own, lineage, guess);
            belief.fit_tasks(scores, &own, guess);
        }
        belief
    }

    /// Exact for a tree: evidence is gathered from the leaves up, then handed from the root down.
    fn fit_levels(&mut self, own: &[Moments], lineage: &Lineage, guess: f64) {
        let mean = |candidate: CandidateId| self.levels[candidate.0 as usize].mean;
        let edges = lineage.proposals().map(|proposal| {
            let merged = lineage.merged_in(proposal.candidate).map(|[from, to]| mean(to) - mean(from));
            (proposal.candidate.0 as usize, proposal.parent.0 as usize, merged)
        });
        let edges: Vec<_> = edges.collect();
        // As (precision, precision times mean).
        let mut below: Vec<_> = own.iter().map(|own| (own.n / self.noise, own.n * own.mean / self.noise)).collect();
        for &(child, parent, merged) in edges.iter().rev() {
            let (precision, weighted) = below[child];
            let passed = 1.0 / (1.0 + precision * self.step);
            below[parent].0 += passed * precision;
            below[parent].1 += passed * (weighted - precision * merged.unwrap_or(self.drift));
        }
        let variance = 1.0 / (below[0].0 + 1e-6);
        self.levels[0] =
            Level { mean: below[0].1 * variance, variance, with_baseline: variance, own_variance: variance };
        let (mut count, mut sum, mut squares) = (0.0, 0.0, 0.0);
        for (child, parent, merged) in edges {
            let ((precision, weighted), above) = (below[child], self.levels[parent]);
            let inherited = 1.0 / (1.0 + precision * self.step);
            let own_variance = inherited * self.step;
            let mean = inherited * (above.mean + merged.unwrap_or(self.drift)) + own_variance * weighted;
            let variance = own_variance + inherited * inherited * above.variance;
            self.levels[child] = Level { mean, variance, with_baseline: inherited * above.with_baseline, own_variance };
            if merged.is_none() && precision > 0.0 {
                let doubt = own_variance + (1.0 - inherited).powi(2) * above.variance;
                count += 1.0;
                sum += mean - above.mean;
                squares += (mean - above.mean - self.drift).powi(2) + doubt;
            }
        }
        self.drift = sum / (count + 4.0 * PRIOR_WEIGHT);
        self.step = (PRIOR_WEIGHT * guess + squares) / (PRIOR_WEIGHT + count);
    }

    fn fit_tasks(&mut self, scores: &[Score], own: &[Moments], guess: f64) {
        let mut tasks = vec![Moments::default(); self.tasks.len()];
        scores.iter().for_each(|s| tasks[s.task].add(s.score - self.levels[s.candidate].mean));
        self.tasks = tasks.iter().map(|task| task.mean).collect();
        let fitted: f64 =
            own.iter().zip(&self.levels).skip(1).map(|(own, l)| own.n * l.own_variance / self.noise).sum();
        let freedom = tasks.iter().map(|task| (task.n - 1.0).max(0.0)).sum::<f64>() - fitted;
        self.noise = (guess + tasks.iter().map(|task| task.scatter).sum::<f64>()) / (1.0 + freedom.max(0.0));
    }

    /// The gain over the baseline.
    pub fn gain(&self, candidate: usize) -> f64 {
        self.levels[candidate].mean - self.levels[0].mean
    }

    pub fn gain_variance(&self, candidate: usize) -> f64 {
        let level = self.levels[candidate];
        (level.variance + self.levels[0].variance - 2.0 * level.with_baseline).max(0.0)
    }

    /// The standard error of one candidate's lead over a close relative.
    pub fn lead_error(&self, a: usize, b: usize) -> f64 {
        (self.levels[a].own_variance + self.levels[b].own_variance).sqrt()
    }

    pub fn expected(&self, candidate: usize, task: usize) -> f64 {
        self.levels[candidate].mean + self.tasks[task]
    }
}
