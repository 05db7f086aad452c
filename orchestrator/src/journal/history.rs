//! The journal, folded.

use serde::Serialize;

use super::{Candidate, Decision, Diagnosis, Event, ModelCall, Outcome, Record, Setup, Spending, Stop, Trial};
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
        let mut usage = Usage::default();
        setup.insight.iter().for_each(|aim| usage.add(&aim.calls));
        Some(Self {
            started: record.at,
            elapsed: record.elapsed,
            budget: setup.config.budget,
            n_attempts: setup.config.outcome_evaluator_config.n_attempts.map(u32::from),
            setup: *setup,
            events: Vec::new(),
            counts: TrialCounts::default(),
            usage,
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
            Event::Spent(spending) => self.usage.add(&spending.calls),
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

    pub fn decisions(&self) -> impl DoubleEndedIterator<Item = &Decision> {
        self.events.iter().filter_map(|event| if let Event::Decided(decision) = event { Some(decision) } else { None })
    }

    pub fn candidate(&self, name: CandidateId) -> Option<&Candidate> {
        self.candidates().find(|candidate| candidate.proposal.candidate == name)
    }

    pub fn diagnoses(&self) -> impl Iterator<Item = &Diagnosis> {
        self.events.iter().filter_map(|event| if let Event::Diagnosed(found) = event { Some(found) } else { None })
    }

    pub fn spendings(&self) -> impl Iterator<Item = &Spending> {
        self.events.iter().filter_map(|event| if let Event::Spent(spending) = event { Some(spending) } else { None })
    }

    /// Every model call of the run.
    pub fn calls(&self) -> impl Iterator<Item = &ModelCall> {
        let authoring = self.setup.insight.iter().map(|aim| &aim.calls);
        let in_trials = self.trials().map(|trial| &trial.result.calls);
        authoring.chain(in_trials).chain(self.spendings().map(|spent| &spent.calls)).flatten()
    }

    /// Each candidate that was sent back, with the one that repairs it.
    pub fn repairs(&self) -> impl Iterator<Item = (CandidateId, CandidateId)> {
        self.events.iter().filter_map(|event| match event {
            Event::SentBack { failed, proposal } => Some((*failed, proposal.candidate)),
            _ => None,
        })
    }

    /// The failed candidates that led to this one, the latest first.
    pub fn failed_before(&self, name: CandidateId) -> impl Iterator<Item = CandidateId> {
        let earlier = |name: &CandidateId| self.repairs().find(|(_, repair)| repair == name).map(|(failed, _)| failed);
        std::iter::successors(earlier(&name), earlier)
    }

    /// The name of the candidate that is built next.
    pub fn next_candidate(&self) -> CandidateId {
        CandidateId(self.hashes().map(|(name, _)| name.0 + 1).max().unwrap_or_default())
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
