//! A line for each thing that ends and, on a terminal, a bar with the time left.

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::{BARS, note};
use crate::experiment::Progress;
use crate::journal::{Decision, Event, History, Outcome, TrialResult};
use crate::report::duration;
use crate::spec::CandidateId;
use crate::trial::{Assignment, Attempt};

pub struct TrialBar(ProgressBar);

impl TrialBar {
    pub fn new(total: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} trials, {elapsed} so far, about {eta} left");
        let bar =
            BARS.add(ProgressBar::new(total as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar())));
        bar.enable_steady_tick(std::time::Duration::from_secs(1));
        Self(bar)
    }

    pub fn step(&self) {
        self.0.inc(1);
    }

    pub fn ended(&self, assignment: &Assignment, attempt: &Attempt) {
        self.step();
        self.trial_line(&format!("{} on {}", assignment.agent.name(), assignment.task.name), &attempt.result);
    }

    fn trial_line(&self, what: &str, result: &TrialResult) {
        let count = format!("[{}/{}]", self.0.position(), self.0.length().unwrap_or(0));
        note(format!(
            "{count} {what}: {} ({})",
            outcome_text(result),
            duration(result.agent_seconds + result.verifier_seconds)
        ));
    }
}

pub fn outcome_text(result: &TrialResult) -> String {
    let rewards: Vec<String> = result.rewards.iter().map(|(name, value)| format!("{name} {value:.3}")).collect();
    let reason = result.reason.as_deref().unwrap_or_default();
    match result.outcome {
        Outcome::Scored if rewards.is_empty() => "ran".to_owned(),
        Outcome::Scored => rewards.join(", "),
        Outcome::AgentFailed => rewards.into_iter().chain([reason.to_owned()]).collect::<Vec<_>>().join(", "),
        Outcome::HarnessFailed => format!("not scored: {reason}"),
    }
}

impl Drop for TrialBar {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

impl Progress for TrialBar {
    fn recorded(&mut self, history: &History, event: &Event, expected_trials: u32) {
        let done = history.counts.scored + history.counts.agent_failed;
        self.0.set_length(expected_trials.max(done).into());
        let resumed = self.0.position() == 0 && done > 1;
        self.0.set_position(done.into());
        if resumed {
            self.0.reset_eta();
        }
        let names = |names: &mut dyn Iterator<Item = CandidateId>| {
            names.map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
        };
        match event {
            Event::TrialEnded(trial) => {
                let what = format!("{} {} on {}", trial.key.candidate, trial.key.purpose, history.task_name(trial));
                self.trial_line(&what, &trial.result);
            }
            Event::Proposed(built) => note(match &built.dropped {
                Some(dropped) => format!("{} is {}: {}", dropped.candidate, dropped.verdict, dropped.reason),
                None => {
                    let first_line = built.description.lines().next().unwrap_or_default();
                    format!("{}, from {}: {first_line}", built.proposal.candidate, built.proposal.parent)
                }
            }),
            Event::Decided(Decision::RoundOpened { round, parents, .. }) => {
                note(format!("Round {round}, from {}", names(&mut parents.iter().copied())));
            }
            Event::Decided(Decision::RoundClosed { drops, .. }) => {
                drops.iter().for_each(|dropped| {
                    note(format!("{} is {}: {}", dropped.candidate, dropped.verdict, dropped.reason))
                });
            }
            Event::Decided(Decision::ConfirmationOpened { why, finalists, .. }) if !finalists.is_empty() => {
                note(format!(
                    "The search is over: {why}. Confirming {}",
                    names(&mut finalists.iter().map(|f| f.candidate))
                ));
            }
            Event::Diagnosed(found) => {
                found.causes.iter().for_each(|cause| note(format!("Root cause in {}: {}", found.parent, cause.title)));
            }
            Event::SentBack { failed, proposal } => {
                note(format!("{failed} goes back for repair, as {}", proposal.candidate))
            }
            Event::Unmeasurable { candidate, reason } => note(format!("{candidate} is broken: {reason}")),
            _ => {}
        }
    }
}
