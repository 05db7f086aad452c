//! How long deciding takes, and folding a long run again.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use trueup::journal::{Decision, Proposal, TrialKey};
use trueup::search::{Allowance, Built, Observation, Plan, Search, Step};
use trueup::spec::Selection;

use crate::decision::{Cell, NULL};
use crate::driver::{Agents, observation};
use crate::evolving::{Evolving, STEPS};
use crate::runs::Runs;
use crate::world::HIGH;

enum Event {
    Decided(Decision),
    Proposed(Proposal, Built),
    Observed(TrialKey, Observation),
}

fn apply(search: &mut Search, event: &Event) {
    match event {
        Event::Decided(decision) => search.decided(decision),
        Event::Proposed(proposal, built) => search.proposed(proposal, built.clone()),
        Event::Observed(key, result) => search.observed(*key, result),
    }
}

pub fn speed() -> String {
    let race = Cell { noise: HIGH, candidates: 8, tasks: 7, seeds: 0..1 };
    let endless = Plan { selection: Selection { delta: 0.001, ..Selection::default() }, ..race.plan(0) };
    let search = Runs { noise: HIGH, proposals: STEPS, by_default: false, budget: 0, seeds: 0..1 }.plan(0);
    [
        time("race", &endless, 100_100, &mut race.agents(NULL, 0)),
        time("search", &search, 400, &mut Evolving::new(HIGH, STEPS, 0)),
        time("search", &search, 10_000, &mut Evolving::new(HIGH, STEPS, 0)),
    ]
    .concat()
}

fn time(name: &str, plan: &Plan, max_trials: u32, agents: &mut impl Agents) -> String {
    let (mut search, allowance) = (Search::new(plan.clone()), Allowance::trials(max_trials));
    let (mut events, mut deciding) = (Vec::new(), Duration::ZERO);
    loop {
        let began = Instant::now();
        let step = search.next(&allowance, &BTreeSet::new());
        deciding += began.elapsed();
        let event = match step {
            Step::Trial(key) => Event::Observed(key, observation(plan, agents.trial(key))),
            Step::Propose(proposal) => Event::Proposed(proposal, Built::Frozen { surfaces: agents.build(&proposal) }),
            Step::Decide(decision) => Event::Decided(decision),
            _ => break,
        };
        apply(&mut search, &event);
        events.push(event);
    }
    let (began, mut again) = (Instant::now(), Search::new(plan.clone()));
    events.iter().for_each(|event| apply(&mut again, event));
    let (standings, folding) = (again.standings(&allowance), began.elapsed());
    assert_eq!(standings, search.standings(&allowance));
    let trials = events.iter().filter(|event| matches!(event, Event::Observed(..))).count() as u32;
    format!(
        "A {name} of {trials} trials: {:.1?} a trial to decide, {folding:.1?} to fold again\n",
        (deciding + folding) / trials
    )
}
