//! The search: when a round opens, who its parents are, and when searching stops.

use std::collections::BTreeSet;

use super::estimate::{Costs, Noise, reserve};
use super::ledger::Row;
use super::plan::Allowance;
use super::schedule::Schedule;
use super::screen::Screen;
use super::state::Search;
use crate::journal::{Decision, Dropped, Proposal, Purpose, StopReason, TrialKey, Verdict};
use crate::spec::CandidateId;

impl Search {
    /// The next decision of the search, once every trial that it ordered has ended.
    pub(super) fn search_decision(&self, allowance: &Allowance) -> Option<Decision> {
        let screen = Screen::new(self, allowance);
        let round = self.round.number;
        if self.round.open {
            if self.skips_screen(allowance) {
                return Some(Decision::RoundClosed { round, survivors: self.pool(), drops: vec![], table: vec![] });
            }
            let mut depths = screen.next_depths();
            let ending =
                || matches!(self.reason_to_stop(&screen, allowance), Some(StopReason::MaxRounds | StopReason::Plateau));
            if depths.is_empty() && self.comparing && !self.plan.deterministic {
                // The screen only sized the metrics and chose the objective. The race decides.
                return Some(Decision::RoundClosed { round, survivors: self.pool(), drops: vec![], table: vec![] });
            }
            if depths.is_empty() && ending() {
                let gain = self.leading_gain(&screen).max(self.plan.selection.delta);
                depths = screen.second_looks(self.spare_trials(gain, &screen, allowance));
            }
            return Some(if depths.is_empty() { screen.close() } else { Decision::Screening { round, depths } });
        }
        match self.reason_to_stop(&screen, allowance) {
            Some(why) => Some(self.open_confirmation(why, &screen, allowance)),
            None => (self.trials_left(allowance) > 0).then(|| self.open_round(&screen, allowance)),
        }
    }

    /// The survivors and this round's newcomers and recalls, less those that have been dropped.
    pub(super) fn pool(&self) -> Vec<CandidateId> {
        let built = self.round.proposals.iter().filter(|new| self.lineage.proposal(new.candidate).is_some());
        let newcomers = built
            .map(|new| new.candidate)
            .chain(self.round.recalled.iter().copied())
            .filter(|new| !self.survivors.contains(new));
        self.survivors.iter().copied().chain(newcomers).filter(|member| !self.dropped.contains_key(member)).collect()
    }

    /// In a run of one round the race is the only validation, unless it needs the screen to choose among objectives
    /// or to learn the size of an unbounded metric.
    fn skips_screen(&self, allowance: &Allowance) -> bool {
        let (plan, left) = (&self.plan, self.trials_left(allowance));
        let costs = Costs::new(plan, allowance);
        let only_round = plan.max_rounds == 1
            || left
                < costs.first_screen
                    + costs.train
                    + costs.candidate
                    + reserve(plan, allowance, &Noise::default(), 1.0, left);
        let sized = self.ledger.count(Purpose::Train) > 0 || plan.metrics().all(|metric| metric.is_bounded());
        let unscreened = self.round.number == 1 && self.ledger.count(Purpose::Screen) == 0;
        unscreened && only_round && sized && !plan.deterministic && plan.objectives.len() == 1
    }

    fn reason_to_stop(&self, screen: &Screen, allowance: &Allowance) -> Option<StopReason> {
        let round = self.round.number;
        if self.comparing {
            return Some(StopReason::NoSearch);
        }
        let leader = screen.survivors.first().copied().unwrap_or(CandidateId::BASELINE);
        if screen.meets_targets(leader) {
            Some(StopReason::Target)
        } else if round >= self.plan.max_rounds {
            Some(StopReason::MaxRounds)
        } else if round == 0 {
            None
        } else if self.plan.min_rounds_before_stopping.is_some_and(|window| !screen.progressed_within(window.max(1))) {
            Some(StopReason::Plateau)
        } else {
            let unscreened = self.ledger.count(Purpose::Screen) == 0 && !self.survivors.is_empty();
            (unscreened || self.affordable_candidates(screen, allowance) == 0).then_some(StopReason::Budget)
        }
    }

    /// How many proposals the next round can have and still leave enough to confirm and test a winner.
    fn affordable_candidates(&self, screen: &Screen, allowance: &Allowance) -> u32 {
        let costs = Costs::new(&self.plan, allowance);
        let spare = self.spare_trials(self.leading_gain(screen), screen, allowance).saturating_sub(costs.train);
        (spare / costs.candidate).min(self.plan.max_candidates)
    }

    fn spare_trials(&self, gain: f64, screen: &Screen, allowance: &Allowance) -> u32 {
        let left = self.trials_left(allowance);
        left.saturating_sub(reserve(&self.plan, allowance, &screen.noise(), gain, left))
    }

    fn leading_gain(&self, screen: &Screen) -> f64 {
        screen.survivors.first().map_or(0.0, |&leader| screen.gain(leader, screen.best_objective(leader)))
    }

    fn open_round(&self, screen: &Screen, allowance: &Allowance) -> Decision {
        let round = self.round.number + 1;
        let count = if round == 1 { self.plan.max_candidates } else { self.affordable_candidates(screen, allowance) };
        let (costs, mut parents) = (Costs::new(&self.plan, allowance), screen.parents(count as usize));
        // Each further parent costs a run of the train sample, which must not come out of the reserve.
        let cost = BTreeSet::from_iter(&parents).len() as u32 * costs.train + count * costs.candidate;
        if let Some(&leader) =
            parents.first().filter(|_| cost > self.spare_trials(self.leading_gain(screen), screen, allowance))
        {
            parents.fill(leader);
        }
        let mut pairs: Vec<_> = parents.into_iter().map(|parent| (parent, None)).collect();
        if let (Some((a, b)), Some(last)) = (self.merge(), pairs.last_mut()) {
            *last = (a, Some(b));
        }
        let proposals: Vec<_> = (self.lineage.next_id().0..)
            .zip(pairs)
            .map(|(id, (parent, merge_with))| Proposal { candidate: CandidateId(id), parent, merge_with, round })
            .collect();
        let parents: BTreeSet<_> = proposals.iter().map(|proposal| proposal.parent).collect();
        Decision::RoundOpened {
            round,
            parents: Vec::from_iter(parents),
            train_sample: self.train_sample(round, costs.train as usize),
            proposals,
        }
    }

    /// The leader with the best-ranked survivor that changed something else.
    fn merge(&self) -> Option<(CandidateId, CandidateId)> {
        let (&leader, rest) = self.survivors.split_first()?;
        rest.iter().find(|&&other| self.lineage.can_merge(leader, other)).map(|&other| (leader, other))
    }

    /// Rounds take turns through one shuffled order, so that no train task comes twice before all came once.
    fn train_sample(&self, round: u32, size: usize) -> Vec<usize> {
        let tasks = self.plan.train_tasks;
        let mut schedule = Schedule::new(self.plan.seed, Purpose::Train, tasks);
        let order = schedule.extend_to(tasks);
        (0..size).map(|place| order[((round as usize - 1) * size + place) % tasks]).collect()
    }

    /// Train results are there to be read, not averaged, so a parent runs each task once.
    pub(super) fn order_train(&mut self) {
        for parent in self.round.parents.clone() {
            let known: BTreeSet<_> = self.train_rows(parent).map(|row| row.task).collect();
            let tasks: Vec<_> = self.round.train_sample.iter().copied().filter(|task| !known.contains(task)).collect();
            for (index, task) in (self.ledger.depth(parent, Purpose::Train)..).zip(tasks) {
                self.order(parent, Purpose::Train, index, task);
            }
        }
    }

    fn train_rows(&self, candidate: CandidateId) -> impl Iterator<Item = &Row> {
        self.ledger.rows(candidate, Purpose::Smoke).chain(self.ledger.rows(candidate, Purpose::Train))
    }

    /// One task of the sample for the whole round: one that the parents finished, and did worst on, since a change
    /// shows most there. A second attempt takes the next such task.
    pub(super) fn smoke_task(&self, attempt: usize) -> Option<usize> {
        let scale = self.scales()[0];
        let rows: Vec<_> = self.round.parents.iter().flat_map(|&parent| self.train_rows(parent)).collect();
        let rank = |task: usize| {
            let on_task = || rows.iter().filter(|row| row.task == task);
            (on_task().any(|row| row.agent_failed), on_task().map(|row| scale.score(row.values[0])).sum::<f64>())
        };
        let mut tasks: Vec<_> = self.round.train_sample.iter().map(|&task| (rank(task), task)).collect();
        tasks.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        tasks.get(attempt).or(tasks.first()).map(|&(_, task)| task)
    }

    /// A noisy agent may crash by chance, so it gets a second trial.
    pub(super) fn smoke_failed(&mut self, key: TrialKey) {
        let candidate = key.candidate;
        if self.dropped.contains_key(&candidate) {
            return;
        }
        let again = key.index == 0 && !self.plan.deterministic;
        if let Some(task) = self.smoke_task(1).filter(|_| again) {
            return self.order(candidate, Purpose::Smoke, 1, task);
        }
        let trials = if key.index == 0 { "its smoke trial" } else { "both of its smoke trials" };
        let reason = format!("The agent crashed or timed out in {trials} on train.");
        self.dropped.insert(candidate, Dropped { candidate, verdict: Verdict::Broken, reason });
    }
}
