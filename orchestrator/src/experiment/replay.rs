//! The search's state as a fold over the journal.

use crate::journal::{Event, Folder, History, Outcome, Standings};
use crate::search::{Allowance, Built, Comparison, Finding, Observation, Plan, Search};
use crate::spec::Split;

/// Below this many trials, their mean cost and time say too little to plan by.
const TRIALS_TO_JUDGE_BY: u32 = 4;

pub(super) fn replay(history: &History) -> Search {
    let setup = &history.setup;
    let tasks = |split: Split| setup.tasks.get(&split).map_or(0, Vec::len);
    let plan = Plan::new(&setup.config, setup.deterministic, tasks, setup.seed);
    let mut search = if setup.compared { Search::comparing(plan) } else { Search::new(plan) };
    history.events.iter().for_each(|event| apply(&mut search, event));
    search
}

pub(super) fn apply(search: &mut Search, event: &Event) {
    match event {
        Event::Decided(decision) => search.decided(decision),
        Event::Proposed(candidate) => {
            let built = match candidate.dropped.clone() {
                Some(dropped) => Built::Dropped { verdict: dropped.verdict, reason: dropped.reason },
                None => Built::Frozen { surfaces: candidate.surfaces.clone() },
            };
            search.proposed(&candidate.proposal, built);
        }
        Event::TrialEnded(trial) if trial.result.outcome != Outcome::HarnessFailed => {
            let agent_failed = trial.result.outcome == Outcome::AgentFailed;
            search.observed(trial.key, &Observation { agent_failed, metrics: trial.result.rewards.clone() });
        }
        Event::Unmeasurable { candidate, reason } => search.unmeasurable(*candidate, reason),
        Event::SentBack { proposal, .. } => search.sent_back(*proposal),
        Event::Spent(_) | Event::Diagnosed(_) => {}
        Event::TrialEnded(_) | Event::Started(_) | Event::Resumed { .. } | Event::Stopped(_) => {}
    }
}

/// The budget in trials, with the caps on money and hours turned into trials at the rate seen so far.
pub(super) fn allowance(history: &History, elapsed: f64) -> Allowance {
    let (budget, done) = (history.budget, history.counts.scored + history.counts.agent_failed);
    let affordable = |cap: Option<f64>, used: f64| match cap? - used {
        left if left <= 0.0 => Some(0),
        left => (done >= TRIALS_TO_JUDGE_BY && used > 0.0).then(|| (left / used * f64::from(done)) as u32),
    };
    let by_cost = affordable(budget.max_cost_usd, history.usage.cost_usd.unwrap_or(f64::INFINITY));
    let by_time = affordable(budget.max_hours, elapsed / 3600.0);
    Allowance {
        max_trials: budget.max_trials,
        n_attempts: history.n_attempts,
        affordable_trials: by_cost.into_iter().chain(by_time).min(),
    }
}

/// As recorded when the run stopped, so that a later release reports the same; else as they are now.
pub fn standings(history: &History) -> Standings {
    let now = || replay(history).standings(&allowance(history, history.elapsed));
    history.stop().map_or_else(now, |stop| stop.standings.clone())
}

/// What a run of `compare` has found.
pub fn comparison(history: &History) -> Comparison {
    replay(history).comparison(&allowance(history, history.elapsed))
}

/// Unset for a run that is no comparison.
pub fn finding_of(history: &History) -> Option<Finding> {
    history.setup.compared.then(|| comparison(history).finding)
}

pub fn is_running(folder: &Folder) -> bool {
    std::fs::File::open(folder.lock()).is_ok_and(|file| file.try_lock_shared().is_err())
}
