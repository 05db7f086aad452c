//! result.json, and the verdict in one sentence.

use std::collections::BTreeMap;

use serde::Serialize;

use super::spending::{PerTrial, RoleUsage, per_trial, usage_by_role};
use super::tasks::VISIBLE;
use crate::journal::{
    Aim, Caveat, Diagnosis, FORMAT, Gain, History, Mean, Standings, Status, StopReason, TestResult, TrialCounts, Usage,
    Verdict,
};
use crate::spec::{CandidateId, Role, number, signed};

#[derive(Serialize)]
pub struct Summary<'a> {
    format: u32,
    pub status: Status,
    pub error: Option<&'a str>,
    pub winner: Option<CandidateId>,
    pub leader: Option<CandidateId>,
    search_stopped: Option<StopReason>,
    trials_to_settle: Option<u32>,
    caveats: &'a [Caveat],
    pub trials: TrialCounts,
    pub usage: Usage,
    usage_by_role: BTreeMap<Role, RoleUsage>,
    pub seconds: f64,
    insight: Option<&'a Aim>,
    root_causes: Vec<&'a Diagnosis>,
    pub candidates: Vec<CandidateSummary<'a>>,
    test: Option<&'a TestResult>,
}

#[derive(Serialize)]
pub struct CandidateSummary<'a> {
    pub name: CandidateId,
    pub parent: Option<CandidateId>,
    merged_with: Option<CandidateId>,
    /// The failed candidate that this one repairs.
    repairs: Option<CandidateId>,
    round: u32,
    sha256: &'a str,
    pub verdict: Verdict,
    pub reason: &'a str,
    description: &'a str,
    by_model: bool,
    surfaces: &'a [String],
    offences: &'a [String],
    pub validation: &'a BTreeMap<String, Mean>,
    per_validation_trial: Option<PerTrial>,
    gains: &'a [Gain],
}

impl<'a> Summary<'a> {
    /// A run that has not recorded its stop counts as interrupted.
    pub fn new(history: &'a History, standings: &'a Standings) -> Self {
        let hashes: BTreeMap<_, _> = history.hashes().collect();
        let built: BTreeMap<_, _> =
            history.candidates().map(|candidate| (candidate.proposal.candidate, candidate)).collect();
        let repaired: BTreeMap<_, _> = history.repairs().map(|(failed, repair)| (repair, failed)).collect();
        let mut per_trial = per_trial(history);
        let candidates = standings.candidates.iter().map(|standing| {
            let built = built.get(&standing.candidate);
            CandidateSummary {
                name: standing.candidate,
                parent: standing.parent,
                merged_with: standing.merged_with,
                repairs: repaired.get(&standing.candidate).copied(),
                round: standing.round,
                sha256: hashes.get(&standing.candidate).copied().unwrap_or_default(),
                verdict: standing.verdict,
                reason: &standing.reason,
                description: built.map_or("", |built| &built.description),
                by_model: built.is_some_and(|built| built.by_model),
                surfaces: built.map_or(&[], |built| &built.surfaces),
                offences: built.map_or(&[], |built| &built.offences),
                validation: &standing.validation,
                per_validation_trial: per_trial.remove(&standing.candidate),
                gains: &standing.gains,
            }
        });
        Self {
            format: FORMAT,
            status: history.stop().map_or(Status::Interrupted, |stop| stop.status),
            error: history.stop().and_then(|stop| stop.error.as_deref()),
            winner: standings.winner,
            leader: standings.leader,
            search_stopped: standings.search_stopped,
            trials_to_settle: standings.trials_to_settle,
            caveats: &history.setup.caveats,
            trials: history.counts,
            usage: history.usage,
            usage_by_role: usage_by_role(history),
            seconds: history.elapsed,
            insight: history.setup.insight.as_ref(),
            root_causes: history.diagnoses().collect(),
            candidates: candidates.collect(),
            test: standings.test.as_ref(),
        }
    }
}

/// The gain on the objective that the candidate leads by, which need not be the first.
fn leading_gain(gains: &[Gain]) -> Option<&Gain> {
    let mut objectives = gains.iter().filter(|gain| gain.margin.is_none());
    objectives.clone().find(|gain| gain.gain >= VISIBLE).or(objectives.next()).or(gains.first())
}

pub fn headline(history: &History, standings: &Standings) -> String {
    let standing = |name| standings.candidates.iter().find(|standing| Some(standing.candidate) == name);
    let figures = |name| {
        let gain = leading_gain(&standing(name)?.gains)?;
        let mean = |name| Some(number(standing(name)?.validation.get(&gain.metric)?.mean));
        let (own, baseline) = (mean(name)?, mean(Some(CandidateId::BASELINE))?);
        Some(format!(
            ": validation {} {own} against agent-0's {baseline}, a gain of {}",
            gain.metric,
            signed(gain.gain)
        ))
    };
    let mut line = match (standings.winner, standings.leader) {
        (Some(winner), _) => format!("Winner: {winner}, confirmed{}.", figures(Some(winner)).unwrap_or_default()),
        (None, Some(leader)) => {
            format!("No winner. Leader: {leader}, unconfirmed{}.", figures(Some(leader)).unwrap_or_default())
        }
        (None, None) if standings.finished => "No winner: nothing beat agent-0.".to_owned(),
        (None, None) => "No winner, and no leader yet.".to_owned(),
    };
    if let Some(trials) = standings.trials_to_settle.filter(|_| standings.winner.is_none()) {
        line += &format!(" About {trials} more trials would settle it.");
    }
    if history.setup.insight.is_some() && standings.leader.is_some() {
        line += " (a model wrote this metric)";
    }
    for caveat in &history.setup.caveats {
        line += match caveat {
            Caveat::RepeatabilityOnly => " (repeatability only)",
            Caveat::IsolationUnproven => " (isolation unproven)",
            Caveat::SharedVerifier | Caveat::TestReadBefore => "",
        };
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::Basis;

    #[test]
    fn the_headline_quotes_the_objective_that_gained() {
        let leading = |figures: [(f64, Option<f64>); 2]| {
            let gains = figures.map(|(gain, margin)| Gain {
                metric: String::new(),
                gain,
                interval: None,
                margin,
                basis: Basis::Race,
                n: 9,
            });
            leading_gain(&gains).unwrap().gain
        };
        assert_eq!(leading([(0.01, Some(0.05)), (0.3, None)]), 0.3);
        assert_eq!(leading([(0.0, None), (0.3, None)]), 0.3);
        assert_eq!(leading([(-0.1, None), (0.3, Some(0.05))]), -0.1);
    }
}
