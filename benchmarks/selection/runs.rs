//! Whole runs of the search on an agent that proposals change.

use std::ops::Range;

use trueup::search::Plan;

use crate::driver::{drive, one_decision};
use crate::evolving::{Evolving, FIXES, Proposals, STEPS, TEST, TRAIN, VALIDATION};
use crate::world::{BINARY, HIGH, Noise};

/// The agents on which trueup and GEPA are compared.
pub const WORLDS: [(Noise, Proposals); 3] = [(HIGH, STEPS), (HIGH, FIXES), (BINARY, STEPS)];

pub fn world_name(noise: Noise, proposals: Proposals) -> String {
    format!("{}, {} noise", proposals.name, noise.name)
}

#[derive(Clone)]
pub struct Runs {
    pub noise: Noise,
    pub proposals: Proposals,
    /// With a floor and the default limits on rounds, or else as GEPA runs: no floor, and only the budget ends it.
    pub by_default: bool,
    pub budget: u32,
    pub seeds: Range<u64>,
}

/// One run. The agent that it returns is the winner, else the leader, else the original.
pub struct Outcome {
    pub true_gain: f64,
    pub floor_change: f64,
    pub confirmed: bool,
    /// The gain that the report quotes: the test's for a winner, else the leader's on validation.
    pub claimed: f64,
    /// Whether the test's interval for new tasks holds the true gain.
    pub covered: Option<bool>,
    pub trials: f64,
}

impl Outcome {
    /// No better than the original, or worse on the floor by its whole margin.
    pub fn is_false(&self) -> bool {
        self.true_gain < 1e-9 || self.floor_change <= -0.08
    }
}

impl Runs {
    pub fn plan(&self, seed: u64) -> Plan {
        let plan =
            Plan { train_batch: Some(3), train_tasks: TRAIN, test_tasks: TEST, ..one_decision(3, VALIDATION, seed) };
        match self.by_default {
            true => Plan { max_rounds: 15, min_rounds_before_stopping: Some(3), ..plan },
            false => Plan { max_rounds: u32::MAX, floors: Vec::new(), ..plan },
        }
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        let outcome = |seed| {
            let mut agents = Evolving::new(self.noise, self.proposals, seed);
            agents.with_floor = self.by_default;
            let (standings, trials) = drive(&self.plan(seed), self.budget, &mut agents);
            let [true_gain, floor_change] =
                agents.true_gain(&agents.candidates[standings.leader.map_or(0, |l| l.0 as usize)]);
            let leader = standings.candidates.iter().find(|standing| Some(standing.candidate) == standings.leader);
            let tested = standings.test.as_ref().map(|test| &test.gains[0]);
            Outcome {
                true_gain,
                floor_change,
                confirmed: standings.winner.is_some(),
                claimed: tested.map(|test| test.gain).or(leader.map(|leader| leader.gains[0].gain)).unwrap_or(0.0),
                covered: tested.and_then(|test| test.new_tasks).map(|[low, high]| (low..=high).contains(&true_gain)),
                trials: f64::from(trials),
            }
        };
        self.seeds.clone().map(outcome).collect()
    }
}

pub fn mean<T>(items: &[T], of: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(of).sum::<f64>() / items.len() as f64
}
