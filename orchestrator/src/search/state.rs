//! The search's state, as a fold over decisions, proposals and results, and the step that follows from it.

use std::collections::{BTreeMap, BTreeSet};

use super::estimate::panel_size;
use super::ledger::{Ledger, Row};
use super::lineage::Lineage;
use super::plan::{Allowance, Built, Observation, Plan, Step};
use super::race::Race;
use super::scale::Scale;
use super::schedule::Schedule;
use crate::journal::{Decision, Dropped, Finalist, Proposal, Purpose, StopReason, TrialKey, Verdict};
use crate::spec::{CandidateId, Split};

#[derive(Clone, Debug)]
pub struct Search {
    pub(super) plan: Plan,
    /// `agent-1` was given, and nothing is proposed.
    pub(super) comparing: bool,
    pub(super) ledger: Ledger,
    pub(super) lineage: Lineage,
    pub(super) round: Round,
    /// In rank order.
    pub(super) survivors: Vec<CandidateId>,
    pub(super) dropped: BTreeMap<CandidateId, Dropped>,
    pub(super) confirmation: Option<Confirmation>,
    /// Trials that a decision has ordered and that have no result, by their place in the order.
    queue: BTreeMap<u64, TrialKey>,
    places: BTreeMap<TrialKey, u64>,
    /// The validation tasks that screens use, shuffled.
    panel: Vec<usize>,
    failure: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Round {
    pub number: u32,
    pub open: bool,
    pub parents: Vec<CandidateId>,
    pub train_sample: Vec<usize>,
    pub proposals: Vec<Proposal>,
    /// Dropped in an earlier round, and screened again in this one.
    pub recalled: Vec<CandidateId>,
}

#[derive(Clone, Debug)]
pub(super) struct Confirmation {
    pub why: StopReason,
    pub finalists: Vec<Finalist>,
    /// A deterministic agent needs none.
    pub race: Option<Race>,
    pub closed: bool,
    pub winner: Option<CandidateId>,
    pub test_pairs: Option<u32>,
}

impl Search {
    pub fn new(plan: Plan) -> Self {
        Self {
            comparing: false,
            ledger: Ledger::default(),
            lineage: Lineage::default(),
            round: Round::default(),
            survivors: Vec::new(),
            dropped: BTreeMap::new(),
            confirmation: None,
            queue: BTreeMap::new(),
            places: BTreeMap::new(),
            panel: Schedule::new(plan.seed, Purpose::Screen, plan.validation_tasks)
                .extend_to(panel_size(&plan))
                .to_vec(),
            failure: None,
            plan,
        }
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn decided(&mut self, decision: &Decision) {
        match decision {
            Decision::RoundOpened { round, parents, train_sample, proposals } => {
                let (parents, train_sample, proposals) = (parents.clone(), train_sample.clone(), proposals.clone());
                self.round =
                    Round { number: *round, open: true, parents, train_sample, proposals, recalled: Vec::new() };
                self.order_train();
            }
            Decision::Screening { depths, .. } => {
                for depth in depths {
                    self.round.recalled.extend(self.dropped.remove(&depth.candidate).map(|dropped| dropped.candidate));
                    for index in self.ledger.depth(depth.candidate, Purpose::Screen)..depth.trials {
                        self.order(depth.candidate, Purpose::Screen, index, self.screen_task(depth.candidate, index));
                    }
                }
            }
            Decision::RoundClosed { survivors, drops, .. } => {
                self.round.open = false;
                self.survivors.clone_from(survivors);
                self.dropped.extend(drops.iter().map(|drop| (drop.candidate, drop.clone())));
            }
            Decision::ConfirmationOpened { why, finalists, limits } => {
                let race = (!self.plan.deterministic).then(|| Race::new(self, finalists, *limits));
                let (why, finalists) = (*why, finalists.clone());
                // Candidates were dropped on the strength of the declaration too, so it is checked with no finalist.
                let second_sweep = race.is_none() && (!finalists.is_empty() || self.ledger.count(Purpose::Screen) > 0);
                if second_sweep {
                    let rival = finalists.first().map(|finalist| finalist.candidate);
                    self.order_pairs(rival, Purpose::Confirm, self.plan.validation_tasks as u32);
                }
                let closed = finalists.is_empty() && !second_sweep;
                self.confirmation = Some(Confirmation { why, finalists, race, closed, winner: None, test_pairs: None });
                self.update_race(|_| ());
            }
            Decision::LimitsChanged { limits } => self.update_race(|race| race.limits = *limits),
            Decision::ConfirmationClosed { winner } => {
                if let Some(confirmation) = &mut self.confirmation {
                    (confirmation.closed, confirmation.winner) = (true, *winner);
                }
            }
            Decision::TestOpened { pairs } => {
                if let Some(Confirmation { winner: Some(winner), test_pairs, .. }) = &mut self.confirmation {
                    *test_pairs = Some(*pairs);
                    let winner = *winner;
                    self.order_pairs(Some(winner), Purpose::Test, *pairs);
                }
            }
        }
    }

    pub fn proposed(&mut self, proposal: &Proposal, built: Built) {
        let candidate = proposal.candidate;
        match built {
            Built::Frozen { surfaces } => {
                self.lineage.add(*proposal, surfaces);
                if let Some(task) = self.smoke_task(0) {
                    self.order(candidate, Purpose::Smoke, 0, task);
                }
            }
            Built::Dropped { verdict, reason } => {
                self.lineage.add(*proposal, Vec::new());
                self.dropped.insert(candidate, Dropped { candidate, verdict, reason });
            }
        }
    }

    /// One more proposal for the open round, in place of one that failed.
    pub fn sent_back(&mut self, proposal: Proposal) {
        self.round.proposals.push(proposal);
    }

    pub fn observed(&mut self, key: TrialKey, observation: &Observation) {
        let row = Row::new(&self.plan, key.task, observation);
        if key.candidate == CandidateId::BASELINE && key.split == Split::Validation && self.failure.is_none() {
            let lacking = self.plan.metrics().enumerate().find(|&(metric, _)| row.lacks(metric));
            self.failure =
                lacking.map(|(_, metric)| missing_metric(&metric.name, key.split, observation.metrics.keys()));
        }
        if !self.ledger.record(key, row) {
            return;
        }
        if let Some(place) = self.places.remove(&key) {
            self.queue.remove(&place);
        }
        match key.purpose {
            Purpose::Smoke if observation.agent_failed => self.smoke_failed(key),
            Purpose::Confirm => self.update_race(|_| ()),
            _ => (),
        }
    }

    /// The harness could not grade this candidate. It leaves as broken, and can never win.
    pub fn unmeasurable(&mut self, candidate: CandidateId, reason: impl Into<String>) {
        if candidate == CandidateId::BASELINE {
            self.failure = Some(format!("{candidate} could not be measured: {}", reason.into()));
            return;
        }
        self.dropped.insert(candidate, Dropped { candidate, verdict: Verdict::Broken, reason: reason.into() });
        self.survivors.retain(|&survivor| survivor != candidate);
        let mut pointless = false;
        if let Some(confirmation) = &mut self.confirmation {
            pointless = confirmation.winner.take_if(|winner| *winner == candidate).is_some()
                || confirmation.finalists.iter().all(|finalist| finalist.candidate == candidate);
        }
        self.queue.retain(|_, key| !pointless && key.candidate != candidate);
        self.update_race(|race| race.withdraw(candidate));
    }

    /// What to do now, given that `running` have started and not ended.
    pub fn next(&self, allowance: &Allowance, running: &BTreeSet<TrialKey>) -> Step {
        let idle = if running.is_empty() { Step::Stop } else { Step::Wait };
        if let Some(failure) = &self.failure {
            return Step::Fail(failure.clone());
        }
        // Proposals come before their siblings' smoke trials, so that what a proposer sees never depends on timing.
        if let Some(proposal) = self.unbuilt().filter(|_| self.queue.values().all(|key| key.purpose != Purpose::Train))
        {
            return match self.objective_missing_on_train() {
                Some(failure) => Step::Fail(failure),
                None if self.can_start(allowance, running) => Step::Propose(proposal),
                None => idle,
            };
        }
        if let Some(first) = self.queue.values().next() {
            // Second smoke trials wait for all first ones, or a budget that ends here would go to whichever failed first.
            let due = |key: &&TrialKey| key.purpose != Purpose::Smoke || key.index == first.index;
            let key = self.queue.values().find(|key| !running.contains(key)).filter(due);
            return key.filter(|_| self.can_start(allowance, running)).map_or(idle, |key| Step::Trial(*key));
        }
        match &self.confirmation {
            Some(confirmation) => self.confirm(confirmation, allowance, running).unwrap_or(idle),
            None if !running.is_empty() => Step::Wait,
            None => self.search_decision(allowance).map_or(idle, Step::Decide),
        }
    }

    pub(super) fn can_start(&self, allowance: &Allowance, running: &BTreeSet<TrialKey>) -> bool {
        let running = running.len() as u32;
        self.ledger.total() + running < allowance.max_trials && allowance.affordable_trials.is_none_or(|n| running < n)
    }

    pub(super) fn has_queued_trials(&self) -> bool {
        !self.queue.is_empty()
    }

    pub(super) fn race(&self) -> Option<&Race> {
        self.confirmation.as_ref()?.race.as_ref()
    }

    /// One for each metric. They rest only on trials from before the race.
    pub(super) fn scales(&self) -> Vec<Scale> {
        let rows = || [Purpose::Train, Purpose::Screen].map(|purpose| self.ledger.rows(CandidateId::BASELINE, purpose));
        let seen =
            |metric: usize| rows().into_iter().flatten().filter_map(|row| row.values[metric]).collect::<Vec<_>>();
        self.plan.metrics().enumerate().map(|(index, metric)| Scale::new(metric, &seen(index))).collect()
    }

    pub(super) fn key(&self, candidate: CandidateId, purpose: Purpose, index: u32, task: usize) -> TrialKey {
        TrialKey { candidate, split: purpose.split(), task, purpose, round: self.round.number, index }
    }

    pub(super) fn order(&mut self, candidate: CandidateId, purpose: Purpose, index: u32, task: usize) {
        let key = self.key(candidate, purpose, index, task);
        // Smoke trials are placed by name, since a second one is ordered whenever the first happens to fail.
        let place = match purpose {
            Purpose::Smoke => u64::from(index) << 32 | u64::from(candidate.0),
            _ => self.queue.last_key_value().map_or(0, |(last, _)| last + 1),
        };
        self.queue.insert(place, key);
        self.places.insert(key, place);
    }

    /// Siblings share their first tasks, and each round starts further on, so that no task decides every glance.
    fn screen_task(&self, candidate: CandidateId, index: u32) -> usize {
        let start = self.lineage.proposal(candidate).map_or(0, |proposal| 3 * proposal.round.saturating_sub(1));
        self.panel[(start + index) as usize % self.panel.len()]
    }

    fn order_pairs(&mut self, rival: Option<CandidateId>, purpose: Purpose, pairs: u32) {
        let mut schedule = Schedule::new(self.plan.seed, purpose, self.plan.tasks(purpose.split()));
        for (index, &task) in (0..).zip(schedule.extend_to(pairs as usize)) {
            self.order(CandidateId::BASELINE, purpose, index, task);
            rival.into_iter().for_each(|rival| self.order(rival, purpose, index, task));
        }
    }

    fn update_race(&mut self, change: impl FnOnce(&mut Race)) {
        if let Some(Confirmation { race: Some(race), closed, .. }) = &mut self.confirmation {
            change(race);
            if !*closed {
                race.advance(&self.ledger);
            }
        }
    }

    fn unbuilt(&self) -> Option<Proposal> {
        self.round.proposals.iter().find(|proposal| self.lineage.proposal(proposal.candidate).is_none()).copied()
    }

    /// Catches a misspelt objective before anything is proposed.
    fn objective_missing_on_train(&self) -> Option<String> {
        let scored = self.ledger.rows(CandidateId::BASELINE, Purpose::Train).filter(|row| !row.agent_failed);
        scored.clone().next()?;
        let mut objectives = self.plan.objectives.iter().enumerate();
        let (_, missing) = objectives.find(|&(metric, _)| scored.clone().all(|row| row.lacks(metric)))?;
        Some(missing_metric(&missing.name, Split::Train, [].iter()))
    }
}

fn missing_metric<'a>(name: &str, split: Split, given: impl Iterator<Item = &'a String>) -> String {
    let given = given.map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let instead = if given.is_empty() { given } else { format!(" (it gave {given})") };
    format!(
        "the verifier of a {split} task gave no `{name}` for agent-0{instead}, so nothing can be compared with it; \
         correct the name in objective_function or regression_metrics, or have every verifier write it"
    )
}
