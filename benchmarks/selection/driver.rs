//! Runs the product's search against made-up agents, one trial at a time.

use std::collections::BTreeSet;

use trueup::journal::{Proposal, Standings, TrialKey};
use trueup::search::{Allowance, Built, Observation, Plan, Search, Step};
use trueup::spec::{Metric, Selection};

pub trait Agents {
    /// The surfaces that the new candidate has changed.
    fn build(&mut self, proposal: &Proposal) -> Vec<String>;
    /// In the order of the plan's metrics, or nothing after a crash.
    fn trial(&mut self, key: TrialKey) -> Option<Vec<f64>>;
}

/// One round with no train or test tasks: every trial belongs to the race.
pub fn one_decision(candidates: usize, tasks: usize, seed: u64) -> Plan {
    Plan {
        objectives: vec![Metric::maximize("reward")],
        floors: vec![Metric::maximize("floor")],
        selection: Selection::default(),
        deterministic: false,
        max_rounds: 1,
        min_rounds_before_stopping: None,
        max_candidates: candidates as u32,
        max_survivors: 3,
        train_batch: None,
        train_tasks: 0,
        validation_tasks: tasks,
        test_tasks: 0,
        seed,
    }
}

pub fn observation(plan: &Plan, values: Option<Vec<f64>>) -> Observation {
    let names = plan.metrics().map(|metric| metric.name.clone());
    Observation { agent_failed: values.is_none(), metrics: names.zip(values.unwrap_or_default()).collect() }
}

/// The final standings, and the trials that they took.
pub fn drive(plan: &Plan, max_trials: u32, agents: &mut impl Agents) -> (Standings, u32) {
    let (mut search, allowance, mut trials) = (Search::new(plan.clone()), Allowance::trials(max_trials), 0);
    loop {
        match search.next(&allowance, &BTreeSet::new()) {
            Step::Trial(key) => {
                trials += 1;
                search.observed(key, &observation(plan, agents.trial(key)));
            }
            Step::Propose(proposal) => search.proposed(&proposal, Built::Frozen { surfaces: agents.build(&proposal) }),
            Step::Decide(decision) => search.decided(&decision),
            Step::Stop => return (search.standings(&allowance), trials),
            step @ (Step::Wait | Step::Fail(_)) => panic!("the search gave {step:?}"),
        }
    }
}
