//! Kinds of metric and of noise that the race's constants were not tuned on, some built to fool it.

use std::ops::Range;

use rand::seq::SliceRandom;
use trueup::search::Plan;
use trueup::spec::{Direction, Metric, MetricKind};

use crate::decision::{AMPLE, Frozen};
use crate::driver::{drive, one_decision};
use crate::world::{Arm, Model, PASS_FAIL, Scatter, World, beta};

const CANDIDATES: usize = 4;

#[derive(Clone, Copy)]
pub struct Stress {
    pub name: &'static str,
    tasks: usize,
    objective: Model,
    floor: Model,
    floors: usize,
    /// Both metrics are to be minimised.
    minimised: bool,
    /// Candidates, and not the baseline, crash this often, and make up for it in their other trials.
    hidden_crashes: f64,
    /// Each agent always passes some tasks and always fails the rest, and no two agree on which.
    fixed_table: bool,
}

const PLAIN: Stress = Stress {
    name: "",
    tasks: 7,
    objective: beta(0.10),
    floor: beta(0.10),
    floors: 1,
    minimised: false,
    hidden_crashes: 0.0,
    fixed_table: false,
};
const UNEVEN: Model = Model { task_spread: 1.5, agent_spread: 1.0, ..beta(0.10) };
const SECONDS: Model = Model { scatter: Scatter::LogNormal(0.2), ..beta(0.0) };

pub const STRESSES: [Stress; 12] = [
    Stress { name: "1 task", tasks: 1, ..PLAIN },
    Stress { name: "40 tasks", tasks: 40, ..PLAIN },
    Stress { name: "agents differ by task", objective: UNEVEN, floor: UNEVEN, ..PLAIN },
    Stress {
        name: "scores near the top",
        objective: Model { base: 0.78, ..beta(0.1) },
        floor: Model { base: 0.95, ..beta(0.1) },
        ..PLAIN
    },
    Stress { name: "hidden crashes", objective: beta(0.05), floor: beta(0.05), hidden_crashes: 0.15, ..PLAIN },
    Stress { name: "fixed pass/fail table, 10 tasks", tasks: 10, objective: PASS_FAIL, fixed_table: true, ..PLAIN },
    Stress { name: "fixed pass/fail table, 40 tasks", tasks: 40, objective: PASS_FAIL, fixed_table: true, ..PLAIN },
    Stress { name: "minimised", minimised: true, ..PLAIN },
    Stress { name: "unbounded, minimised", objective: SECONDS, floor: SECONDS, minimised: true, ..PLAIN },
    Stress { name: "pass/fail floor", floor: Model { base: 0.9, ..PASS_FAIL }, ..PLAIN },
    Stress { name: "three floors", floors: 3, ..PLAIN },
    Stress { name: "no floor", floors: 0, ..PLAIN },
];

/// Percentages, and mean trials.
#[derive(Default)]
pub struct Measured {
    pub winners: f64,
    /// Of all seeds, those in which the first candidate's interval for the objective misses its true gain.
    pub missed: f64,
    pub trials: f64,
}

impl Stress {
    pub fn has_floor(&self) -> bool {
        self.floors > 0
    }

    /// The first `changed` candidates gain this share of the objective's range, and lose that of the last floor's.
    pub fn measure(&self, changed: usize, gain: f64, loss: f64, seeds: Range<u64>) -> Measured {
        let (mut sum, share) = (Measured::default(), 1.0 / seeds.clone().count() as f64);
        let truth = gain * range(self.objective);
        for seed in seeds {
            let mut world = World::new(self.tasks, seed);
            let change = |arm: usize| if (1..=changed).contains(&arm) { (gain, loss) } else { (0.0, 0.0) };
            let arms = (0..=CANDIDATES).map(|arm| self.arm(&mut world, change(arm), arm > 0)).collect();
            let (standings, trials) = drive(&self.plan(seed), AMPLE, &mut Frozen { arms, rng: world.rng });
            let first = standings.candidates.iter().find(|standing| standing.candidate.0 == 1);
            let interval = first.and_then(|first| first.gains.first()?.interval);
            let counts = standings.winner.is_some_and(|winner| winner.0 as usize <= changed);
            sum.winners += 100.0 * share * f64::from(counts);
            sum.missed += 100.0 * share * f64::from(interval.is_some_and(|[low, high]| truth < low || truth > high));
            sum.trials += share * f64::from(trials);
        }
        sum
    }

    fn arm(&self, world: &mut World, (gain, loss): (f64, f64), is_candidate: bool) -> Arm {
        let sign = if self.minimised { -1.0 } else { 1.0 };
        let floors = (1..=self.floors).map(|floor| (self.floor, if floor == self.floors { -loss } else { 0.0 }));
        let changes =
            [(self.objective, gain)].into_iter().chain(floors).map(|(model, by)| (model, sign * by * range(model)));
        let mut arm = world.arm(changes, if is_candidate { self.hidden_crashes } else { 0.0 });
        if self.fixed_table {
            let passes = ((self.objective.base + gain) * self.tasks as f64).round() as usize;
            arm.means[0].1 = (0..self.tasks).map(|task| f64::from(task < passes)).collect();
            arm.means[0].1.shuffle(&mut world.rng);
        }
        arm
    }

    fn plan(&self, seed: u64) -> Plan {
        let metric = |name: &str, model: Model| Metric {
            direction: if self.minimised { Direction::Minimize } else { Direction::Maximize },
            range: matches!(model.scatter, Scatter::LogNormal(_)).then_some([0.0, f64::INFINITY]),
            kind: matches!(model.scatter, Scatter::PassFail).then_some(MetricKind::PassFail),
            ..Metric::maximize(name)
        };
        // An unbounded floor's default margin follows the baseline's size in the screen. Here it must be known exactly.
        let margin = Some(0.08 * range(self.floor)).filter(|_| matches!(self.floor.scatter, Scatter::LogNormal(_)));
        let floors = (0..self.floors).map(|floor| Metric { margin, ..metric(&format!("floor {floor}"), self.floor) });
        let plan = one_decision(CANDIDATES, self.tasks, seed);
        Plan { objectives: vec![metric("reward", self.objective)], floors: floors.collect(), ..plan }
    }
}

/// With no upper limit, the baseline's mean stands in for the range.
fn range(model: Model) -> f64 {
    if matches!(model.scatter, Scatter::LogNormal(_)) { model.base } else { 1.0 }
}
