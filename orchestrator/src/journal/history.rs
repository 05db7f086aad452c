//! The journal, folded.

use serde::Serialize;

use super::{Candidate, Decision, Event, ModelCall, Outcome, Record, Setup, Stop, Trial};
use crate::spec::{Budget, CandidateId};

pub struct History {
    pub setup: Setup,
    pub started: jiff::Timestamp,
    pub elapsed: f64,
    /// As the latest resume set them.
    pub budget: Budget,
    pub n_attempts: Option<u32>,
    /// Every event after the start, in order.
    pub events: Vec<Event>,
    pub counts: TrialCounts,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct TrialCounts {
    pub total: u32,
    pub scored: u32,
    pub agent_failed: u32,
    pub harness_failed: u32,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Usage {
    pub tokens: u64,
    /// Unset once a call had no known price.
    pub cost_usd: Option<f64>,
}

impl Default for Usage {
    fn default() -> Self {
        Self { tokens: 0, cost_usd: Some(0.0) }
    }
}

impl Usage {
    pub fn add(&mut self, calls: &[ModelCall]) {
        for call in calls {
            self.tokens += call.input_tokens + call.output_tokens;
            self.cost_usd = self.cost_usd.zip(call.cost_usd).map(|(so_far, cost)| so_far + cost);
        }
    }
}

impl TrialCounts {
    pub fn add(&mut self, outcome: Outcome) {
        self.total += 1;
        *match outcome {
            Outcome::Scored => &mut self.scored,
            Outcome::AgentFailed => &mut self.agent_failed,
            Outcome::HarnessFailed => &mut self.harness_failed,
        } += 1;
    }
}

impl History {
    pub fn begin(record: Record) -> Option<Self> {
        let Event::Started(setup) = record.event else { return None };
        Some(Self {
            started: record.at,
            elapsed: record.elapsed,
            budget: setup.config.budget,
            n_attempts: setup.config.outcome_evaluator_config.n_attempts.map(u32::from),
            setup: *setup,
            events: Vec::new(),
            counts: TrialCounts::default(),
            usage: Usage::default(),
        })
    }

    pub fn add(&mut self, record: Record) {
        self.elapsed = record.elapsed;
        match &record.event {
            Event::Resumed { budget, n_attempts } => (self.budget, self.n_attempts) = (*budget, *n_attempts),
            Event::TrialEnded(trial) => {
                self.counts.add(trial.result.outcome);
                self.usage.add(&trial.result.calls);
            }
            _ => {}
        }
        self.events.push(record.event);
    }

    pub fn trials(&self) -> impl DoubleEndedIterator<Item = &Trial> {
        self.events.iter().filter_map(|event| if let Event::TrialEnded(trial) = event { Some(trial) } else { None })
    }

    /// Every candidate but the baseline.
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        self.events
            .iter()
            .filter_map(|event| if let Event::Proposed(candidate) = event { Some(&**candidate) } else { None })
    }

    pub fn decisions(&self) -> impl Iterator<Item = &Decision> {
        self.events.iter().filter_map(|event| if let Event::Decided(decision) = event { Some(decision) } else { None })
    }

    /// Each candidate's hash, the baseline's first.
    pub fn hashes(&self) -> impl Iterator<Item = (CandidateId, &str)> {
        let others = self.candidates().map(|candidate| (candidate.proposal.candidate, candidate.sha256.as_str()));
        std::iter::once((CandidateId::BASELINE, self.setup.baseline_sha256.as_str())).chain(others)
    }

    pub fn task_name(&self, trial: &Trial) -> &str {
        self.setup.tasks.get(&trial.key.split).and_then(|names| names.get(trial.key.task)).map_or("", String::as_str)
    }

    /// How the run stopped, unless it is still going or was killed.
    pub fn stop(&self) -> Option<&Stop> {
        if let Some(Event::Stopped(stop)) = self.events.last() { Some(stop) } else { None }
    }
}

impl std::fmt::Display for TrialCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { total, scored, agent_failed, harness_failed } = self;
        write!(
            f,
            "{total} trials: {scored} scored, {agent_failed} failed by the agent, {harness_failed} by the harness"
        )
    }
}
