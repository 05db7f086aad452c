//! What the driver tells the search, and what it is told back.

use std::collections::BTreeMap;

use crate::journal::{Decision, Proposal, TrialKey, Verdict};
use crate::spec::{Metric, Selection, Split};

/// What stays the same for a whole run.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    pub objectives: Vec<Metric>,
    pub floors: Vec<Metric>,
    pub selection: Selection,
    pub deterministic: bool,
    pub max_rounds: u32,
    /// The search stops after this many rounds with no new leader. `None` never does.
    pub min_rounds_before_stopping: Option<u32>,
    pub max_candidates: u32,
    pub max_survivors: u32,
    pub train_batch: Option<usize>,
    pub train_tasks: usize,
    pub validation_tasks: usize,
    pub test_tasks: usize,
    pub seed: u64,
}

impl Plan {
    /// Objectives, then floors. The search knows a metric by its place here.
    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.objectives.iter().chain(&self.floors)
    }

    pub(super) fn tasks(&self, split: Split) -> usize {
        match split {
            Split::Train => self.train_tasks,
            Split::Validation => self.validation_tasks,
            Split::Test => self.test_tasks,
        }
    }
}

/// What may change when a run is resumed.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub struct Allowance {
    pub max_trials: u32,
    pub n_attempts: Option<u32>,
    /// Trials beyond the finished ones that the remaining cost and hours would pay for. `Some(0)` means spent.
    pub affordable_trials: Option<u32>,
}

impl Allowance {
    pub fn trials(max_trials: u32) -> Self {
        Self { max_trials, n_attempts: None, affordable_trials: None }
    }

    /// The most trials that one candidate may run on so many tasks in one phase.
    pub(super) fn per_candidate(&self, tasks: usize) -> Option<u32> {
        self.n_attempts.map(|attempts| attempts.saturating_mul(tasks as u32))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Built {
    /// `surfaces` are the files, or `file#key`, that differ from `agent-0`'s.
    Frozen {
        surfaces: Vec<String>,
    },
    Dropped {
        verdict: Verdict,
        reason: String,
    },
}

/// A trial's raw values. With `agent_failed`, a missing metric counts as the worst value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Observation {
    pub agent_failed: bool,
    pub metrics: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Trial(TrialKey),
    Propose(Proposal),
    /// Journal this, then hand it to [`Search::decided`](super::Search::decided).
    Decide(Decision),
    /// Ask again when a running trial has ended.
    Wait,
    /// Finished or out of budget, with nothing running. The standings say which.
    Stop,
    Fail(String),
}
