//! A line for each thing that ends and, on a terminal, a bar with the time left.

use indicatif::{ProgressBar, ProgressStyle};

use super::terminal::{BARS, note};
use crate::experiment::Progress;
use crate::journal::{Decision, Dropped, Event, History, Outcome, TrialResult};
use crate::report::{duration, one_line};
use crate::spec::{CandidateId, number};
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
            "{count} {}: {} ({})",
            one_line(what),
            outcome_text(result),
            duration(result.agent_seconds + result.verifier_seconds)
        ));
    }
}

pub fn outcome_text(result: &TrialResult) -> String {
    let rewards: Vec<String> =
        result.rewards.iter().map(|(name, value)| format!("{name} {}", number(*value))).collect();
    let reason = result.reason.as_deref().unwrap_or_default();
    one_line(&match result.outcome {
        Outcome::Scored if rewards.is_empty() => "ran".to_owned(),
        Outcome::Scored => rewards.join(", "),
        Outcome::AgentFailed => rewards.into_iter().chain([reason.to_owned()]).collect::<Vec<_>>().join(", "),
        Outcome::HarnessFailed => format!("not scored: {reason}"),
    })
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
        match event {
            Event::TrialEnded(trial) => {
                let what = format!("{} {} on {}", trial.key.candidate, trial.key.purpose, history.task_name(trial));
                self.trial_line(&what, &trial.result);
            }
            // These quote agents and proposers, whose words must not start a line.
            _ => news(event).iter().for_each(|line| note(one_line(line))),
        }
    }
}

fn news(event: &Event) -> Vec<String> {
    let fate = |dropped: &Dropped| format!("{} is {}: {}", dropped.candidate, dropped.verdict, dropped.reason);
    match event {
        Event::Proposed(built) => vec![built.dropped.as_ref().map(fate).unwrap_or_else(|| {
            let first_line = built.description.lines().next().unwrap_or_default();
            format!("{}, from {}: {first_line}", built.proposal.candidate, built.proposal.parent)
        })],
        Event::Decided(Decision::RoundOpened { round, parents, .. }) => {
            vec![format!("Round {round}, from {}", listed(parents.iter().copied()))]
        }
        Event::Decided(Decision::RoundClosed { drops, .. }) => drops.iter().map(fate).collect(),
        Event::Decided(Decision::ConfirmationOpened { why, finalists, .. }) if !finalists.is_empty() => {
            let finalists = listed(finalists.iter().map(|finalist| finalist.candidate));
            vec![format!("The search is over: {why}. Confirming {finalists}")]
        }
        Event::Diagnosed(found) => {
            found.causes.iter().map(|cause| format!("Root cause in {}: {}", found.parent, cause.title)).collect()
        }
        Event::SentBack { failed, proposal } => {
            vec![format!("{failed} goes back for repair, as {}", proposal.candidate)]
        }
        Event::Unmeasurable { candidate, reason } => vec![format!("{candidate} is broken: {reason}")],
        _ => Vec::new(),
    }
}

fn listed(names: impl Iterator<Item = CandidateId>) -> String {
    names.map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}
