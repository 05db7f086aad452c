//! The search with many workers, on a simulated clock, driven as a real run drives it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use trueup::journal::TrialKey;
use trueup::search::{Allowance, Built, Plan, Search, Step};
use trueup::spec::{CandidateId, MetricKind, Selection};

use crate::driver::{observation, one_decision};
use crate::runs::mean;
use crate::world::{BINARY, HIGH, Noise, Scatter, World};

/// A trial takes about this long, with a log-normal spread. A proposal always does.
const TRIAL_SECONDS: f64 = 300.0;
const TRIAL_SPREAD: f64 = 0.4;
const PROPOSAL_SECONDS: u64 = 120;

pub struct Shape {
    pub name: &'static str,
    pub noise: Noise,
    pub rounds: u32,
    pub candidates: usize,
    /// In each split.
    pub tasks: usize,
    pub delta: f64,
    pub budget: u32,
}

pub const USUAL: Shape =
    Shape { name: "Defaults, 20 tasks", noise: HIGH, rounds: 15, candidates: 3, tasks: 20, delta: 0.10, budget: 400 };
pub const BROAD: Shape =
    Shape { name: "30 candidates, 200 tasks", rounds: 4, candidates: 30, tasks: 200, budget: 10_000, ..USUAL };
pub const FINE: Shape = Shape {
    name: "Pass/fail, `delta` 0.03",
    noise: BINARY,
    rounds: 1,
    candidates: 4,
    delta: 0.03,
    budget: 20_000,
    ..BROAD
};

pub struct Ran {
    pub hours: f64,
    pub busy_hours: f64,
    pub most_at_once: usize,
    pub trials: f64,
    pub winner: Option<CandidateId>,
    pub true_gain: f64,
}

impl Shape {
    fn plan(&self, seed: u64) -> Plan {
        let mut plan = Plan {
            floors: Vec::new(),
            selection: Selection { delta: self.delta, ..Selection::default() },
            max_rounds: self.rounds,
            min_rounds_before_stopping: Some(3),
            train_tasks: self.tasks,
            test_tasks: self.tasks,
            ..one_decision(self.candidates, self.tasks, seed)
        };
        plan.objectives[0].kind =
            matches!(self.noise.objective.scatter, Scatter::PassFail).then_some(MetricKind::PassFail);
        plan
    }

    /// With `helps`, a proposal moves the true mean by a normal step with a spread of `delta` / 2. Without, by nothing.
    pub fn run(&self, workers: usize, helps: bool, seed: u64) -> Ran {
        let (plan, allowance) = (self.plan(seed), Allowance::trials(self.budget));
        let (mut search, mut world) = (Search::new(plan.clone()), World::new(self.tasks, seed));
        let mut agents = vec![(0.0, world.arm([(self.noise.objective, 0.0)], 0.0))];
        let (mut running, mut endings) = (BTreeSet::new(), BTreeMap::new());
        let (mut now, mut busy, mut most_at_once, mut trials) = (0, 0, 0, 0.0);
        loop {
            match if running.len() < workers { search.next(&allowance, &running) } else { Step::Wait } {
                Step::Trial(key) => {
                    let mut rng = luck(key, seed);
                    let seconds = Scatter::LogNormal(TRIAL_SPREAD).draw(TRIAL_SECONDS, &mut rng) as u64;
                    endings.insert((now + seconds, key), agents[key.candidate.0 as usize].1.trial(key.task, &mut rng));
                    running.insert(key);
                    (busy, trials, most_at_once) = (busy + seconds, trials + 1.0, most_at_once.max(running.len()));
                }
                Step::Propose(proposal) => {
                    let step = f64::from(helps) * self.delta / 2.0 * world.rng.sample::<f64, _>(StandardNormal);
                    let gain = (agents[proposal.parent.0 as usize].0 + step).clamp(-0.35, 0.55);
                    agents.push((gain, world.arm([(self.noise.objective, gain)], 0.0)));
                    search.proposed(&proposal, Built::Frozen { surfaces: vec!["prompt".into()] });
                    now += PROPOSAL_SECONDS;
                }
                Step::Decide(decision) => search.decided(&decision),
                Step::Fail(reason) => panic!("{reason}"),
                Step::Wait | Step::Stop => {
                    let Some(((end, key), values)) = endings.pop_first() else { break };
                    now = now.max(end);
                    running.remove(&key);
                    search.observed(key, &observation(&plan, values));
                }
            }
        }
        let winner = search.standings(&allowance).winner;
        let true_gain = winner.map_or(0.0, |winner| agents[winner.0 as usize].0);
        Ran { hours: now as f64 / 3600.0, busy_hours: busy as f64 / 3600.0, most_at_once, trials, winner, true_gain }
    }
}

/// A trial's luck depends on which trial it is, and not on when it runs.
fn luck(key: TrialKey, seed: u64) -> ChaCha8Rng {
    let mut hasher = DefaultHasher::new();
    (seed, key.candidate.0, key.task, key.purpose as u8, key.round, key.index).hash(&mut hasher);
    ChaCha8Rng::seed_from_u64(hasher.finish())
}

pub fn table(seeds: Range<u64>) -> String {
    let mut text = "| Run | Workers | Hours | Busy, mean | Busy, peak | Trials | Wasted | True gain | Same winner as 1 worker | False winners |\n\
        |---|---|---|---|---|---|---|---|---|---|\n"
        .to_owned();
    for shape in [USUAL, BROAD, FINE] {
        let runs = |workers, helps| seeds.clone().map(|seed| shape.run(workers, helps, seed)).collect::<Vec<_>>();
        let alone = runs(1, true);
        for workers in [4, 50, 500] {
            let (runs, useless) = (runs(workers, true), runs(workers, false));
            let (hours, trials) = (mean(&runs, |run| run.hours), mean(&runs, |run| run.trials));
            let same = runs.iter().zip(&alone).filter(|(run, alone)| run.winner == alone.winner).count();
            let _ = writeln!(
                text,
                "| {} | {workers} | {hours:.1} | {:.0} | {:.0} | {trials:.0} | {:.1}% | {:.3} | {same} of {} | {:.1}% |",
                shape.name,
                mean(&runs, |run| run.busy_hours) / hours,
                mean(&runs, |run| run.most_at_once as f64),
                100.0 * (1.0 - mean(&alone, |run| run.trials) / trials),
                mean(&runs, |run| run.true_gain),
                runs.len(),
                100.0 * mean(&useless, |run| f64::from(run.winner.is_some())),
            );
        }
    }
    text
}
