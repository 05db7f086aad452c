//! What each part of a run costs, and so how a budget is shared out and what it can show.

use super::lane::FEW_TASKS;
use super::plan::{Allowance, Plan};
use super::scale::{NOISY_MARGIN, Scale};
use super::screen::Screen;
use super::state::Search;
use super::track::growth;

/// The variance of a difference between two trials, until some have been seen: a standard deviation of 0.15 each.
const USUAL_VARIANCE: f64 = 0.045;
const PASS_FAIL_VARIANCE: f64 = 0.4;
/// Test tasks are repeated up to about this many pairs.
const AMPLE_TEST: u32 = 21;
/// The most of a budget that the search sets aside for the race.
const RACE_SHARE: f64 = 0.5;
/// The search leaves this many times the trials that the race needs on average.
const BAD_LUCK: f64 = 1.4;
/// A leader counts as confirmable when it needs at most this share of the trials that are left.
const WITHIN_REACH: f64 = 0.8;
/// The search always leaves enough to confirm this gain.
const LARGE_GAIN: f64 = 0.5;

/// For each metric, the variance of a pair's difference in scores. Empty until some has been seen.
#[derive(Clone, Debug, Default)]
pub struct Noise {
    pub pair_variances: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    /// A run in which nothing looks better and the search stops early.
    pub least_trials: u32,
    /// A run of every round, with a winner to confirm and test. Never above the budget.
    pub most_trials: u32,
    /// Whether the budget and `n_attempts` leave room to confirm a large gain: three times `delta`.
    pub can_confirm: bool,
    /// About the `max_trials` that one round and the confirmation of a gain of `delta` need.
    pub trials_to_confirm: u32,
    /// About the `n_attempts` that this needs.
    pub attempts_to_confirm: u32,
    /// The smallest gain that the budget would probably confirm, as a share of the first objective's range. Zero for
    /// a deterministic agent, and unset when the budget can confirm nothing.
    pub detectable_gain: Option<f64>,
    /// Whether the figures rest on this run's trials, or on a typical noise level.
    pub noise_measured: bool,
}

/// The estimate before any trial has run. [`Search::estimate`] uses the noise seen so far.
pub fn estimate(plan: &Plan, allowance: &Allowance) -> Estimate {
    estimate_from(plan, allowance, &Noise::default())
}

impl Search {
    pub fn estimate(&self, allowance: &Allowance) -> Estimate {
        let affordable_trials = allowance.affordable_trials.map(|more| more.saturating_add(self.ledger.total()));
        estimate_from(&self.plan, &Allowance { affordable_trials, ..*allowance }, &self.noise(allowance))
    }

    /// From the race once it has run a while, else from the screens.
    pub fn noise(&self, allowance: &Allowance) -> Noise {
        let longest = self.race().and_then(|race| race.lanes.iter().max_by_key(|lane| lane.pairs));
        match longest.filter(|lane| lane.pairs >= 10) {
            Some(lane) => {
                Noise { pair_variances: lane.gauges.iter().filter_map(|g| g.track.gain().variance()).collect() }
            }
            None => Screen::new(self, allowance).noise(),
        }
    }
}

/// The estimate when the noise is known from elsewhere, such as an earlier run.
pub fn estimate_from(plan: &Plan, allowance: &Allowance, noise: &Noise) -> Estimate {
    let costs = Costs::new(plan, allowance);
    let budget = allowance.max_trials.min(allowance.affordable_trials.unwrap_or(u32::MAX));
    let (candidates, tasks) = (plan.max_candidates, plan.validation_tasks.max(1) as u32);
    let screened = plan.deterministic || plan.max_rounds > 1;
    let first_round = costs.train + candidates + if screened { costs.first_screen } else { candidates * 2 };
    let around_race = first_round + costs.guesses + 2 * costs.test_pairs;
    let room =
        (budget.saturating_sub(around_race) / 2).min(allowance.per_candidate(tasks as usize).unwrap_or(u32::MAX));
    let pairs = |gain: f64| confirming_pairs(plan, noise, gain);
    let detectable_gain = match plan.deterministic {
        true => (budget >= first_round + 2 * tasks).then_some(0.0),
        false => (1..=100).map(|percent| f64::from(percent) / 100.0).find(|&gain| pairs(gain) <= room),
    };
    let needed = pairs(plan.selection.delta);
    let later_round = costs.train * plan.max_survivors.min(candidates) + candidates * (1 + costs.full) + costs.full;
    let most = later_round
        .saturating_mul(plan.max_rounds.saturating_sub(1))
        .saturating_add(first_round + candidates * costs.full);
    let race = if plan.deterministic { 2 * tasks } else { needed.saturating_mul(candidates + 1).saturating_mul(2) };
    let race = race.min(allowance.per_candidate(tasks as usize).map_or(race, |cap| cap.saturating_mul(candidates + 1)));
    let fewest_rounds = plan.min_rounds_before_stopping.map_or(plan.max_rounds, |window| window.min(plan.max_rounds));
    let least =
        (candidates * (1 + costs.glance)).saturating_mul(fewest_rounds.saturating_sub(1)).saturating_add(first_round);
    Estimate {
        least_trials: least.min(budget),
        most_trials: most.saturating_add(race).saturating_add(2 * costs.most_test_pairs).min(budget),
        can_confirm: detectable_gain.is_some_and(|gain| gain <= 3.0 * plan.selection.delta + 1e-9),
        trials_to_confirm: around_race.saturating_add(needed.saturating_mul(2)),
        attempts_to_confirm: needed.div_ceil(tasks),
        detectable_gain,
        noise_measured: !noise.pair_variances.is_empty(),
    }
}

/// About how many pairs prove this gain on the first objective, and that no other metric has fallen.
pub fn confirming_pairs(plan: &Plan, noise: &Noise, gain: f64) -> u32 {
    if plan.deterministic {
        return plan.validation_tasks as u32;
    }
    // After a screen the leader has most of `alpha` to itself.
    let shares = if plan.max_rounds > 1 { plan.max_candidates.min(2) } else { plan.max_candidates };
    let bar = (f64::from(shares.max(1)) / plan.selection.alpha).ln();
    let pairs = plan.metrics().enumerate().map(|(index, metric)| {
        let scale = Scale::new(metric, &[]);
        let usual = if scale.pass_fail { PASS_FAIL_VARIANCE } else { USUAL_VARIANCE };
        let variance = noise.pair_variances.get(index).copied().unwrap_or(usual);
        // An unbounded metric's own margin has no known share of a range.
        let margin = if scale.bounded { scale.margin(metric, false) } else { NOISY_MARGIN };
        bar / growth(if index == 0 { gain } else { margin.max(0.01) }, variance, scale.bounded)
    });
    pairs.fold(2.0, f64::max).ceil() as u32
}

/// The trials that the search leaves for confirming and testing a leader with this gain, when `left` remain.
pub fn reserve(plan: &Plan, allowance: &Allowance, noise: &Noise, gain: f64, left: u32) -> u32 {
    let test = 2 * Costs::new(plan, allowance).test_pairs;
    let most = allowance.per_candidate(plan.validation_tasks).unwrap_or(u32::MAX);
    let race = |gain: f64| 2.0 * f64::from(confirming_pairs(plan, noise, gain).min(most));
    if plan.deterministic {
        return race(gain) as u32 + test;
    }
    // While the rest of the budget could not confirm the leader anyway, it is better spent on finding a larger gain.
    let needed = race(gain.max(0.001));
    let (needed, test) = if needed <= WITHIN_REACH * f64::from(left) { (needed, test) } else { (race(LARGE_GAIN), 0) };
    (BAD_LUCK * needed).min(RACE_SHARE * f64::from(allowance.max_trials)) as u32 + test
}

/// How many validation tasks a full screen covers.
pub fn panel_size(plan: &Plan) -> usize {
    if plan.deterministic { plan.validation_tasks } else { plan.validation_tasks.min(FEW_TASKS) }
}

/// All in trials.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// One parent on the train sample.
    pub train: u32,
    /// A newcomer's first look at validation.
    pub glance: u32,
    /// A full screen.
    pub full: u32,
    /// One more proposal in a round, at most.
    pub candidate: u32,
    /// The first round's screen, with the baseline's.
    pub first_screen: u32,
    /// Set aside for the test.
    pub test_pairs: u32,
    /// What the test takes when the race leaves enough.
    pub most_test_pairs: u32,
    /// Set aside for trials that start before the race is sure to want them.
    pub guesses: u32,
}

impl Costs {
    pub fn new(plan: &Plan, allowance: &Allowance) -> Self {
        let (budget, tasks) = (allowance.max_trials, plan.validation_tasks as u32);
        let cap = |tasks: usize| allowance.per_candidate(tasks).unwrap_or(u32::MAX);
        let full =
            if plan.deterministic { tasks } else { (panel_size(plan) as u32).max(4).min(cap(plan.validation_tasks)) };
        let glance = (full * 3 / 8).max(3).min(full);
        let test_tasks = plan.test_tasks as u32;
        let test_pairs = test_tasks.min(budget / if plan.deterministic { 4 } else { 8 });
        let attempts = if plan.deterministic { 1 } else { (AMPLE_TEST / test_tasks.max(1)).clamp(1, 8) };
        Self {
            // With no batch size set, a large train split must still leave most of the budget for the rest.
            train: plan.train_batch.unwrap_or(budget as usize / 4).max(1).min(plan.train_tasks) as u32,
            glance,
            full,
            candidate: 1 + full,
            first_screen: 2 * full + plan.max_candidates.saturating_sub(1) * glance,
            test_pairs,
            most_test_pairs: (test_tasks * attempts).min(cap(plan.test_tasks)),
            guesses: if plan.deterministic { 0 } else { budget / 25 },
        }
    }
}
