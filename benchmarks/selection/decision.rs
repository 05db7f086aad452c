//! One decision among frozen candidates: trueup's race beside the rival rules.

use std::ops::Range;

use rand_chacha::ChaCha8Rng;
use trueup::journal::{Proposal, Standings, TrialKey};
use trueup::search::Plan;
use trueup::spec::MetricKind;

use crate::driver::{Agents, drive, one_decision};
use crate::rivals::{self, Choice, Fixed, Tapes};
use crate::world::{Arm, Noise, Scatter, World};

/// Changes to the objective and the floor. Candidates beyond these are unchanged.
pub type Scenario = &'static [(f64, f64)];
pub const NULL: Scenario = &[];
pub const GOOD: Scenario = &[(0.10, 0.0)];
pub const HACKER: Scenario = &[(0.20, -0.08)];
pub const HACKERS: Scenario = &[(0.20, -0.08); 8];

/// So large that it never ends a race.
pub const AMPLE: u32 = 20_000;

#[derive(Clone)]
pub struct Cell {
    pub noise: Noise,
    pub candidates: usize,
    pub tasks: usize,
    pub seeds: Range<u64>,
}

/// What a rule did over all seeds.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// Percentages: any candidate promoted, and the one with the first change promoted.
    pub any: f64,
    pub first: f64,
    /// The mean gain that the rule saw in that one when it promoted it.
    pub claimed: f64,
    pub trials: f64,
}

pub struct Frozen {
    pub arms: Vec<Arm>,
    pub rng: ChaCha8Rng,
}

impl Agents for Frozen {
    fn build(&mut self, _: &Proposal) -> Vec<String> {
        Vec::new()
    }

    fn trial(&mut self, key: TrialKey) -> Option<Vec<f64>> {
        self.arms[key.candidate.0 as usize].trial(key.task, &mut self.rng)
    }
}

impl Cell {
    /// The changed candidates move from seed to seed, so that no rule gains by preferring the first.
    pub fn first_changed(&self, seed: u64) -> usize {
        1 + seed as usize % self.candidates
    }

    pub fn agents(&self, scenario: Scenario, seed: u64) -> Frozen {
        let (mut world, Noise { objective, floor, crash, .. }) = (World::new(self.tasks, seed), self.noise);
        let changes = [(0.0, 0.0)].iter().chain(scenario).chain(std::iter::repeat(&(0.0, 0.0)));
        let arms = changes.take(self.candidates + 1).map(|&(a, b)| world.arm([(objective, a), (floor, b)], crash));
        let mut arms: Vec<_> = arms.collect();
        arms[1..].rotate_right(self.first_changed(seed) - 1);
        Frozen { arms, rng: world.rng }
    }

    pub fn plan(&self, seed: u64) -> Plan {
        let mut plan = one_decision(self.candidates, self.tasks, seed);
        let models = [self.noise.objective, self.noise.floor];
        for (metric, model) in plan.objectives.iter_mut().chain(&mut plan.floors).zip(models) {
            metric.kind = matches!(model.scatter, Scatter::PassFail).then_some(MetricKind::PassFail);
        }
        plan
    }

    pub fn tally(&self, mut rule: impl FnMut(u64) -> Choice) -> Tally {
        let (mut sum, seeds) = (Tally::default(), self.seeds.clone().count() as f64);
        for seed in self.seeds.clone() {
            let Choice { winner, trials } = rule(seed);
            sum.trials += trials as f64;
            sum.any += f64::from(winner.is_some());
            if let Some((_, gain)) = winner.filter(|(arm, _)| *arm == self.first_changed(seed)) {
                (sum.first, sum.claimed) = (sum.first + 1.0, sum.claimed + gain);
            }
        }
        let (any, first) = (100.0 * sum.any / seeds, 100.0 * sum.first / seeds);
        Tally { any, first, claimed: sum.claimed / sum.first, trials: sum.trials / seeds }
    }

    pub fn trueup(&self, scenario: Scenario) -> Tally {
        self.tally(|seed| choice(drive(&self.plan(seed), AMPLE, &mut self.agents(scenario, seed))))
    }

    pub fn rival(&self, scenario: Scenario, rule: impl Fn(&mut Tapes) -> Choice) -> Tally {
        self.tally(|seed| rule(&mut self.tapes(scenario, seed)))
    }

    pub fn tapes(&self, scenario: Scenario, seed: u64) -> Tapes {
        let Frozen { arms, rng } = self.agents(scenario, seed);
        Tapes::new(arms, rng)
    }

    /// The fewest trials an arm at which the fixed test finds a gain of 0.10 four times in five. It is told the noise.
    pub fn fixed_size(&self, shared_floor: bool) -> usize {
        let sizes = std::iter::successors(Some(32), |most| Some(most * 2));
        let enough = |most: usize| {
            let (test, mut found) = (Fixed::new(self.candidates, shared_floor, most), vec![0; most - 1]);
            for seed in self.seeds.clone() {
                for (found, choice) in found.iter_mut().zip(test.choices(&mut self.tapes(GOOD, seed))) {
                    *found += usize::from(choice.winner.is_some_and(|(arm, _)| arm == self.first_changed(seed)));
                }
            }
            found.iter().position(|&found| 5 * found >= 4 * self.seeds.clone().count()).map(|place| place + 2)
        };
        sizes.into_iter().find_map(enough).expect("some size is enough")
    }

    pub fn paired_race(&self, scenario: Scenario) -> Tally {
        self.rival(scenario, |tapes| {
            rivals::paired_race(tapes, matches!(self.noise.objective.scatter, Scatter::PassFail))
        })
    }
}

pub fn choice((standings, trials): (Standings, u32)) -> Choice {
    let winner = standings.winner.map(|winner| (winner.0 as usize, standings.candidates[0].gains[0].gain));
    Choice { winner, trials: trials as usize }
}
