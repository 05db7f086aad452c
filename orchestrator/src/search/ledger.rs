//! Every trial's result, filed by its place in the schedule and not by when it arrived.

use std::collections::BTreeMap;

use super::plan::{Observation, Plan};
use crate::journal::{Purpose, TrialKey};
use crate::spec::CandidateId;

#[derive(Clone, Debug)]
pub struct Row {
    pub task: usize,
    pub agent_failed: bool,
    /// In the order of [`Plan::metrics`].
    pub values: Vec<Option<f64>>,
}

impl Row {
    pub fn new(plan: &Plan, task: usize, observation: &Observation) -> Self {
        let value = |name| observation.metrics.get(name).copied().filter(|value: &f64| value.is_finite());
        let values = plan.metrics().map(|metric| value(&metric.name)).collect();
        Self { task, agent_failed: observation.agent_failed, values }
    }

    /// The agent finished, and yet the verifier gave no value.
    pub fn lacks(&self, metric: usize) -> bool {
        !self.agent_failed && self.values[metric].is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    tapes: BTreeMap<(CandidateId, Purpose), Vec<Option<Row>>>,
    counts: [u32; 5],
}

impl Ledger {
    /// Keeps the first result of a trial, and says whether this was it.
    pub fn record(&mut self, key: TrialKey, row: Row) -> bool {
        let (tape, index) = (self.tapes.entry((key.candidate, key.purpose)).or_default(), key.index as usize);
        if tape.len() <= index {
            tape.resize(index + 1, None);
        }
        let new = tape[index].is_none();
        if new {
            tape[index] = Some(row);
            self.counts[key.purpose as usize] += 1;
        }
        new
    }

    pub fn get(&self, candidate: CandidateId, purpose: Purpose, index: u32) -> Option<&Row> {
        self.tapes.get(&(candidate, purpose))?.get(index as usize)?.as_ref()
    }

    pub fn rows(&self, candidate: CandidateId, purpose: Purpose) -> impl Iterator<Item = &Row> + Clone {
        self.tapes.get(&(candidate, purpose)).into_iter().flatten().flatten()
    }

    pub fn depth(&self, candidate: CandidateId, purpose: Purpose) -> u32 {
        self.tapes.get(&(candidate, purpose)).map_or(0, |tape| tape.len() as u32)
    }

    pub fn count(&self, purpose: Purpose) -> u32 {
        self.counts[purpose as usize]
    }

    pub fn total(&self) -> u32 {
        self.counts.iter().sum()
    }
}
