//! Tokens, cost and time, by role and for each candidate.

use std::collections::BTreeMap;

use serde::Serialize;

use super::text::duration;
use crate::journal::{History, ModelCall, Outcome, Trial, Usage};
use crate::spec::{CandidateId, Role, Split, dollars};

#[derive(Serialize)]
pub struct RoleUsage {
    calls: usize,
    input_tokens: u64,
    cached_tokens: u64,
    output_tokens: u64,
    /// Unset when a call had no known price.
    cost_usd: Option<f64>,
    seconds: f64,
}

#[derive(Serialize)]
pub struct PerTrial {
    pub tokens: f64,
    pub cost_usd: Option<f64>,
    /// The agent's own time.
    pub seconds: f64,
    /// On a desktop.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actions: Option<f64>,
}

impl std::fmt::Display for PerTrial {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut parts = vec![duration(self.seconds)];
        parts.extend(self.actions.map(|actions| format!("{actions:.0} actions")));
        if self.tokens > 0.0 {
            parts.push(format!("{:.0} tokens", self.tokens));
            parts.extend(self.cost_usd.map(|cost| dollars(Some(cost))));
        }
        f.write_str(&parts.join(", "))
    }
}

pub fn usage_by_role(history: &History) -> BTreeMap<Role, RoleUsage> {
    let mut groups = BTreeMap::<Role, Vec<&ModelCall>>::new();
    history.calls().for_each(|call| groups.entry(call.role).or_default().push(call));
    let total = |calls: &[&ModelCall]| RoleUsage {
        calls: calls.len(),
        input_tokens: calls.iter().map(|call| call.input_tokens).sum(),
        cached_tokens: calls.iter().map(|call| call.cached_tokens).sum(),
        output_tokens: calls.iter().map(|call| call.output_tokens).sum(),
        cost_usd: calls.iter().map(|call| call.cost_usd).sum(),
        seconds: calls.iter().map(|call| call.seconds).sum(),
    };
    groups.into_iter().map(|(role, calls)| (role, total(&calls))).collect()
}

/// Each candidate's mean over its validation trials.
pub fn per_trial(history: &History) -> BTreeMap<CandidateId, PerTrial> {
    let mut groups = BTreeMap::<CandidateId, Vec<&Trial>>::new();
    for trial in history.trials().filter(|trial| trial.key.split == Split::Validation) {
        groups.entry(trial.key.candidate).or_default().push(trial);
    }
    // When only grading is tried again, the agent's calls stand with the attempt that the harness failed.
    let mean = |attempts: &[&Trial]| {
        let trials = attempts.iter().filter(|trial| trial.result.outcome != Outcome::HarnessFailed).count() as f64;
        let mut usage = Usage::default();
        let calls = attempts.iter().flat_map(|trial| &trial.result.calls);
        calls.filter(|call| call.role == Role::Agent).for_each(|call| usage.add(std::slice::from_ref(call)));
        (trials > 0.0).then(|| PerTrial {
            tokens: usage.tokens as f64 / trials,
            cost_usd: usage.cost_usd.map(|cost| cost / trials),
            seconds: attempts.iter().map(|trial| trial.result.agent_seconds).sum::<f64>() / trials,
            actions: attempts
                .iter()
                .filter_map(|trial| trial.result.actions)
                .map(f64::from)
                .reduce(|a, b| a + b)
                .map(|sum| sum / trials),
        })
    };
    groups.into_iter().filter_map(|(name, attempts)| Some((name, mean(&attempts)?))).collect()
}
