//! Running evidence that a candidate's mean score, plus a margin, is above the baseline's.
//!
//! For a bounded metric the evidence is the wealth of a bet that is at best fair if the claim is false, so it ever
//! reaches `1 / alpha` with chance at most `alpha` (Ville's inequality). An unbounded metric allows no such bet, and
//! gets a sequential t test, which assumes roughly normal differences.
//!
//! Within a shuffled sweep the next task is not a fair draw. So with few tasks the stake is fixed for a sweep and the
//! wealth is read only at its end, where the tasks' true gains add up to the claim. With many it is read every pair.

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::expected::{Expected, Forecast};
use super::sample::Moments;
use super::scale::Scale;
use crate::journal::HeadStart;

/// The most of its wealth that a bet can lose on one trial.
const RISK: f64 = 0.95;

/// How many times over the noise counts against a split bet, which a crash not yet seen costs dearly.
const CAUTION: f64 = 3.0;

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    /// Zero for an objective.
    pub margin: f64,
    /// The mean of difference plus margin that the bets are sized for.
    pub target: f64,
    pub alpha: f64,
    pub head_start: HeadStart,
}

#[derive(Clone, Debug)]
pub struct Track {
    claim: Claim,
    bounded: bool,
    /// Stands for the squares not yet seen, so that a few equal scores are not taken for no noise.
    prior: f64,
    /// Of difference plus margin.
    seen: Moments,
    /// Kept when the tasks are few enough to be taken sweep by sweep.
    expected: Option<Expected>,
    bet: Bet,
    log_wealth: f64,
    staked: f64,
    lowest_gain: f64,
    pub passed: bool,
}

/// What all of the baseline's trials say about those that a candidate was paired with. It steers the race, and is no
/// part of the evidence.
#[derive(Clone, Copy, Debug)]
pub struct Hindsight {
    /// By how much the paired trials beat the baseline's usual score on their tasks, on average.
    pub luck: f64,
    pub baseline_trials: f64,
}

/// Stands until the next look.
#[derive(Clone, Debug, Default)]
struct Bet {
    stake: f64,
    /// With centres, each side's score is bet on apart. That allows a stake above 1, as no score can fall further
    /// than from its centre to the end of the range.
    centres: Option<Vec<[f64; 2]>>,
}

impl Track {
    pub fn new(claim: Claim, scale: &Scale, expected: Option<Expected>) -> Self {
        Self {
            claim,
            bounded: scale.bounded,
            prior: if scale.pass_fail { 1.0 } else { 4.0 * claim.target.powi(2) },
            seen: Moments::default(),
            expected,
            bet: Bet::default(),
            log_wealth: 0.0,
            staked: 0.0,
            lowest_gain: f64::NEG_INFINITY,
            passed: false,
        }
    }

    pub fn add(&mut self, task: usize, own: f64, baseline: f64) {
        let margin = self.claim.margin;
        if !self.bounded {
            self.seen.add(own - baseline + margin);
            self.log_wealth = t_log_wealth(&self.seen, 0.0);
            self.passed |= self.log_wealth >= self.bar();
            return;
        }
        if self.is_at_look() {
            self.bet = self.best_bet();
        }
        let stake = self.bet.stake;
        self.log_wealth += match &self.bet.centres {
            Some(centres) => split_payoff(stake, centres[task], own, baseline) + stake * margin,
            None => (stake * (own - baseline + margin)).ln_1p(),
        };
        self.staked += stake;
        self.seen.add(own - baseline + margin);
        if let Some(expected) = &mut self.expected {
            expected.add(task, 0, own);
            expected.add(task, 1, baseline);
        }
        if self.is_at_look() {
            self.lowest_gain = self.lowest_gain.max((self.log_wealth - self.bar()) / self.staked - margin);
            self.passed |= self.log_wealth >= self.bar();
        }
    }

    fn is_at_look(&self) -> bool {
        self.expected.as_ref().is_none_or(|expected| (self.seen.n as usize).is_multiple_of(expected.tasks()))
    }

    /// Of the two kinds of bet, the one that should grow faster.
    fn best_bet(&self) -> Bet {
        let Claim { margin, target, .. } = self.claim;
        let suggested =
            if self.seen.n > 0.0 { self.seen.mean - self.se() } else { self.claim.head_start.gain + margin };
        let hope = target.max(suggested);
        let squares = self.squares() / (self.seen.n + 1.0);
        let paired = (hope / squares).min(RISK / (1.0 - margin).max(0.01));
        let mut best = (paired * hope - paired * paired * squares / 2.0, paired, false);
        let Some(Forecast { centres, variance }) = self.expected.as_ref().and_then(|e| e.forecast(self.prior)) else {
            return Bet { stake: paired, centres: None };
        };
        let level = |side: usize| centres.iter().map(|centres| centres[side]).collect::<Moments>().mean;
        let most = RISK / level(0).max(1.0 - level(1)).max(0.1);
        for stake in [1.0, 0.85, 0.7, 0.5, 0.25].map(|share| share * most) {
            // Less than linear on a task whose centre is too far from the end of the range for this stake.
            let shortfall = |&[own, baseline]: &[f64; 2]| {
                stake * (own - baseline) - split_payoff(stake, [own, baseline], own, baseline)
            };
            let shortfall = centres.iter().map(shortfall).collect::<Moments>().mean;
            let growth = stake * hope - shortfall - CAUTION * stake * stake * variance / 2.0;
            if growth > best.0 {
                best = (growth, stake, true);
            }
        }
        Bet { stake: best.1, centres: best.2.then_some(centres) }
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
    pub fn promise(&self, hindsight: Hindsight) -> f64 {
        let (mean, weight) = self.in_hindsight(hindsight);
        let misfit = |truth: f64| self.prior + self.seen.scatter + weight * (mean - truth).powi(2);
        (self.seen.n + 1.0) / 2.0 * (misfit(0.0) / misfit(self.claim.target)).ln()
    }

    pub fn likely_gain(&self, hindsight: Hindsight) -> f64 {
        let (mean, weight) = self.in_hindsight(hindsight);
        // Pulled a little towards no gain, so that two lucky pairs do not outrank forty good ones.
        (mean - self.claim.margin) * weight / (weight + 2.0)
    }

    pub fn optimistic_mean(&self, hindsight: Hindsight) -> f64 {
        let (mean, weight) = self.in_hindsight(hindsight);
        mean + ((self.prior + self.seen.scatter) / self.seen.n.max(1.0) / weight).sqrt()
    }

    /// The mean, and the number of pairs that it is worth.
    fn in_hindsight(&self, Hindsight { luck, baseline_trials }: Hindsight) -> (f64, f64) {
        let (pairs, head) = (2.0 / (1.0 / self.seen.n + 1.0 / baseline_trials), self.claim.head_start);
        let worth = head.pairs;
        (((self.seen.mean + luck) * pairs + (head.gain + self.claim.margin) * worth) / (pairs + worth), pairs + worth)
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

/// The log payoff of a bet on the candidate's score and one against the baseline's. For any centres, its `exp` has a
/// mean of at most `exp(stake * true gain on this task)`: the two trials are independent, and `1 + x <= exp(x)`.
fn split_payoff(stake: f64, centres: [f64; 2], own: f64, baseline: f64) -> f64 {
    let side = |centre: f64, score: f64| {
        let centre = centre.clamp(0.0, RISK / stake);
        stake * centre + (stake * (score - centre)).ln_1p()
    };
    side(centres[0], own) + side(1.0 - centres[1], 1.0 - baseline) - stake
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
        let claim = Claim { margin: 0.0, target: 0.10, alpha: 0.0125, head_start: HeadStart::default() };
        let mut track = Track::new(claim, &Scale::new(&Metric::maximize("reward"), &[]), None);
        for x in [0.30, -0.10, 0.20, -0.60, 0.15] {
            track.add(0, 0.65 + x, 0.65);
        }
        let none = Hindsight { luck: 0.0, baseline_trials: 5.0 };
        let figures = [track.log_wealth, track.promise(none), track.optimistic_mean(none)];
        assert_eq!(figures.map(|figure| format!("{figure:.6}")), ["-0.389025", "-0.304057", "0.139933"]);
    }
}
