//! Running evidence that a candidate's mean score, plus a margin, is above the baseline's.
//!
//! For a bounded metric the evidence is the wealth of a bet that is at best fair if the claim is false, so it ever
//! reaches `1 / alpha` with chance at most `alpha` (Ville's inequality). An unbounded metric allows no such bet, and
//! gets a sequential t test, which assumes roughly normal differences.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::sample::Moments;
use super::scale::Scale;

/// The most of its wealth that a bet can lose on one trial.
const RISK: f64 = 0.95;

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// Zero for an objective.
    pub margin: f64,
    /// The mean of difference plus margin that the bets are sized for.
    pub target: f64,
    pub alpha: f64,
}

#[derive(Clone, Debug)]
pub struct Track {
    claim: Claim,
    bounded: bool,
    /// Stands for the squares not yet seen, so that a few equal scores are not taken for no noise.
    prior: f64,
    /// Of difference plus margin.
    seen: Moments,
    log_wealth: f64,
    staked: f64,
    lowest_gain: f64,
    pub passed: bool,
}

impl Track {
    pub fn new(claim: Claim, scale: &Scale) -> Self {
        let prior = if scale.pass_fail { 1.0 } else { 4.0 * claim.target.powi(2) };
        let (seen, lowest_gain) = (Moments::default(), f64::NEG_INFINITY);
        Self { claim, bounded: scale.bounded, prior, seen, log_wealth: 0.0, staked: 0.0, lowest_gain, passed: false }
    }

    pub fn add(&mut self, candidate: f64, baseline: f64) {
        let Claim { margin, target, .. } = self.claim;
        let x = candidate - baseline + margin;
        if self.bounded {
            let hope = if self.seen.n > 0.0 { target.max(self.seen.mean - self.se()) } else { target };
            let stake = (hope * (self.seen.n + 1.0) / self.squares()).min(RISK / (1.0 - margin).max(0.01));
            self.log_wealth += (stake * x).ln_1p();
            self.staked += stake;
            self.lowest_gain = self.lowest_gain.max((self.log_wealth - self.bar()) / self.staked - margin);
            self.seen.add(x);
        } else {
            self.seen.add(x);
            self.log_wealth = t_log_wealth(&self.seen, 0.0);
        }
        self.passed |= self.log_wealth >= self.bar();
    }

    /// The mean difference so far, with its spread.
    pub fn gain(&self) -> Moments {
        Moments { mean: self.seen.mean - self.claim.margin, ..self.seen }
    }

    /// The true gain is at least this, but for chance `alpha`, whenever one stops to ask.
    pub fn lowest_gain(&self) -> f64 {
        if self.bounded {
            return self.lowest_gain;
        }
        let (mut refuted, mut open) = (self.seen.mean - 1e3, self.seen.mean);
        if t_log_wealth(&self.seen, refuted) < self.bar() {
            return f64::NEG_INFINITY;
        }
        for _ in 0..50 {
            let middle = f64::midpoint(refuted, open);
            *(if t_log_wealth(&self.seen, middle) >= self.bar() { &mut refuted } else { &mut open }) = middle;
        }
        (if self.passed { refuted.max(0.0) } else { refuted }) - self.claim.margin
    }

    /// The log odds of the target against nothing. Well below zero, more trials are unlikely to prove the claim.
    pub fn promise(&self) -> f64 {
        let (Moments { n, mean, .. }, target, squares) = (self.seen, self.claim.target, self.squares());
        (n + 1.0) / 2.0 * (squares / (squares - 2.0 * target * n * mean + n * target * target)).ln()
    }

    pub fn optimistic_mean(&self) -> f64 {
        self.seen.mean + self.se()
    }

    /// About how many more pairs would prove the claim, if the results go on as they are.
    pub fn pairs_to_pass(&self) -> f64 {
        if self.passed {
            return 0.0;
        }
        let variance = (self.prior + self.seen.scatter) / (self.seen.n + 1.0);
        let mean = if self.seen.n < 2.0 { self.claim.target } else { self.seen.mean.max(self.claim.target / 2.0) };
        (self.bar() - self.log_wealth.max(-1.0)) / growth(mean, variance, self.bounded)
    }

    fn bar(&self) -> f64 {
        -self.claim.alpha.ln()
    }

    fn squares(&self) -> f64 {
        self.prior + self.seen.scatter + self.seen.n * self.seen.mean.powi(2)
    }

    fn se(&self) -> f64 {
        (self.prior + self.seen.scatter).sqrt() / self.seen.n
    }
}

/// The log wealth that a pair adds on average, when differences have this mean and variance.
pub fn growth(mean: f64, variance: f64, bounded: bool) -> f64 {
    let squares = variance + mean * mean;
    let stake = (mean / squares).min(if bounded { RISK } else { f64::INFINITY });
    stake * mean - stake * stake * squares / 2.0
}

/// A sequential t test of a mean above `null`, with a half-normal prior on the effect size.
fn t_log_wealth(seen: &Moments, null: f64) -> f64 {
    let (n, excess) = (seen.n, seen.mean - null);
    let Some(t) = StudentsT::new(0.0, 1.0, n).ok().filter(|_| excess > 0.0) else { return f64::NEG_INFINITY };
    let r = ((n * excess).powi(2) / ((n + 4.0) * (seen.scatter + n * excess * excess + 1e-12))).min(0.999_999);
    (16.0 / (n + 4.0)).ln() / 2.0 - n / 2.0 * (-r).ln_1p() + t.cdf((n * r / (1.0 - r)).sqrt()).ln()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::Metric;

    #[test]
    fn five_pairs_give_the_worked_figures() {
        let claim = Claim { margin: 0.0, target: 0.10, alpha: 0.0125 };
        let mut track = Track::new(claim, &Scale::new(&Metric::maximize("reward"), &[]));
        for x in [0.30, -0.10, 0.20, -0.60, 0.15] {
            track.add(0.65 + x, 0.65);
        }
        let figures = [track.log_wealth, track.promise(), track.optimistic_mean()];
        assert_eq!(figures.map(|figure| format!("{figure:.6}")), ["-0.389025", "-0.304057", "0.139933"]);
    }
}
