//! The confirming race: finalists against `agent-0`, pair by pair, the most promising first.
//!
//! The race is one sequential process that reads the ledger in its own order and waits for the result that it wants
//! next. So its outcome cannot depend on how many trials ran at once or which ended first.

use super::lane::{Exit, Lane, WARM_UP};
use super::ledger::{Ledger, Row};
use super::sample::Moments;
use super::scale::Scale;
use super::schedule::Schedule;
use super::state::Search;
use crate::journal::{Finalist, Purpose, RaceLimits};
use crate::spec::CandidateId;

/// No finalist is given up before one sweep, or this many tasks of a longer one: its gain may lie in a single task.
const PATIENCE: u32 = 30;
/// Trials may start before the race wants them: by half as many pairs as their finalist has had, within these bounds.
/// So a short race wastes few, and a long one fills a cluster.
const LEAST_LOOKAHEAD: u32 = 32;
const LOOKAHEAD: u32 = 256;

#[derive(Clone, Debug)]
pub struct Race {
    pub lanes: Vec<Lane>,
    pub limits: RaceLimits,
    pub scales: Vec<Scale>,
    pub schedule: Schedule,
    patience: u32,
    /// For each task and metric, the baseline's scores in the screen and in the race so far.
    usual: Vec<Vec<Moments>>,
}

impl Race {
    pub fn new(search: &Search, finalists: &[Finalist], limits: RaceLimits) -> Self {
        let (plan, ledger, scales) = (&search.plan, &search.ledger, search.scales());
        let lanes = finalists.iter().map(|finalist| Lane::new(search, &scales, finalist)).collect();
        let schedule = Schedule::new(plan.seed, Purpose::Confirm, plan.validation_tasks);
        let usual = vec![vec![Moments::default(); scales.len()]; plan.validation_tasks];
        let patience = (plan.validation_tasks as u32).clamp(WARM_UP, PATIENCE);
        let mut race = Self { lanes, limits, scales, schedule, patience, usual };
        ledger.rows(CandidateId::BASELINE, Purpose::Screen).for_each(|row| race.note_baseline(row));
        race
    }

    fn note_baseline(&mut self, row: &Row) {
        for (metric, (usual, scale)) in self.usual[row.task].iter_mut().zip(&self.scales).enumerate() {
            let before = usual.mean;
            usual.add(scale.score(row.values[metric]));
            self.lanes.iter_mut().for_each(|lane| lane.usual_moved(metric, row.task, usual.mean - before));
        }
        self.lanes.iter_mut().for_each(|lane| lane.baseline_trials += 1.0);
    }

    /// Applies results for as long as the one that is wanted next is there.
    pub fn advance(&mut self, ledger: &Ledger) {
        while let Some(wanted) = self.wanted() {
            let lane = &self.lanes[wanted];
            let row = |candidate| ledger.get(candidate, Purpose::Confirm, lane.pairs);
            let (Some(own), Some(baseline)) = (row(lane.candidate), row(CandidateId::BASELINE)) else { break };
            if lane.pairs == self.baseline_pairs() {
                self.note_baseline(baseline);
            }
            self.lanes[wanted].add(own, baseline, &self.usual[own.task], &self.scales, self.patience);
        }
        self.schedule.extend_to((self.baseline_pairs() + LOOKAHEAD) as usize);
    }

    pub fn withdraw(&mut self, candidate: CandidateId) {
        self.lanes.iter_mut().filter(|lane| lane.candidate == candidate).for_each(|l| l.exit = Some(Exit::Withdrawn));
    }

    pub fn lane(&self, candidate: CandidateId) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.candidate == candidate)
    }

    pub fn winner(&self) -> Option<CandidateId> {
        self.lanes.iter().find(|lane| lane.exit == Some(Exit::Confirmed)).map(|lane| lane.candidate)
    }

    pub fn is_settled(&self) -> bool {
        self.winner().is_some() || self.lanes.iter().all(|lane| lane.exit.is_some())
    }

    /// Every finalist that is left has used its attempts.
    pub fn is_out_of_attempts(&self) -> bool {
        !self.is_settled() && self.best(|lane| self.lanes[lane].pairs).is_none()
    }

    /// The trials that have been applied.
    pub fn trials(&self) -> u32 {
        self.lanes.iter().map(|lane| lane.pairs).sum::<u32>() + self.baseline_pairs()
    }

    pub fn baseline_pairs(&self) -> u32 {
        self.lanes.iter().map(|lane| lane.pairs).max().unwrap_or(0)
    }

    /// The pairs that the race is likely to want, as (finalist, index). The first is certain.
    pub fn forecast(&self) -> impl Iterator<Item = (CandidateId, u32)> {
        let mut depths: Vec<u32> = self.lanes.iter().map(|lane| lane.pairs).collect();
        let (mut trials, mut shared) = (self.trials(), self.baseline_pairs());
        let pairs = std::iter::from_fn(move || {
            let lane = self.best(|lane| depths[lane])?;
            let index = depths[lane];
            trials += 1 + u32::from(index == shared);
            depths[lane] += 1;
            shared = shared.max(depths[lane]);
            let Lane { candidate, pairs, .. } = self.lanes[lane];
            (trials <= self.limits.trials && index < pairs + (pairs / 2).max(LEAST_LOOKAHEAD))
                .then_some((candidate, index))
        });
        pairs.take(LOOKAHEAD as usize)
    }

    fn wanted(&self) -> Option<usize> {
        let lane = self.best(|lane| self.lanes[lane].pairs)?;
        let cost = 1 + u32::from(self.lanes[lane].pairs == self.baseline_pairs());
        (self.trials() + cost <= self.limits.trials).then_some(lane)
    }

    fn best(&self, depth: impl Fn(usize) -> u32) -> Option<usize> {
        if self.winner().is_some() {
            return None;
        }
        let open =
            |&lane: &usize| self.lanes[lane].exit.is_none() && self.limits.pairs.is_none_or(|cap| depth(lane) < cap);
        let priority = |lane: usize| self.lanes[lane].priority(depth(lane));
        (0..self.lanes.len()).filter(open).min_by(|&a, &b| priority(b).total_cmp(&priority(a)))
    }
}
