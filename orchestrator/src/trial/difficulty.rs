//! How hard a task is, judged by a coding agent's trials on it.

use std::fmt;

use serde::Serialize;

use crate::journal::{Outcome, TrialResult};
use crate::spec::Task;

const TOO_EASY_ABOVE: f64 = 0.6;
const IDEAL_BELOW: f64 = 0.2;

#[derive(Serialize)]
pub struct Difficulty {
    pub task: String,
    /// The mean reward, as a share of the task's `max_score`.
    pub score: f64,
    pub trials: usize,
    pub verdict: Verdict,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    TooEasy,
    Fair,
    Ideal,
}

impl Difficulty {
    /// By `reward`, or by the only metric. `None` if no trial gave it: a task that cannot be run is not a hard one.
    pub fn of<'a>(task: &Task, results: impl Iterator<Item = &'a TrialResult>) -> Option<Self> {
        let reward = |result: &TrialResult| {
            let only = result.rewards.values().next().filter(|_| result.rewards.len() == 1);
            result.rewards.get("reward").or(only).copied()
        };
        let rewards: Vec<_> = results.filter(|result| result.outcome != Outcome::HarnessFailed).map(reward).collect();
        let stated = task
            .metadata
            .get("max_score")
            .and_then(|most| most.as_float().or(most.as_integer().map(|most| most as f64)));
        let most = stated.filter(|most| *most > 0.0).unwrap_or(1.0);
        let score = rewards.iter().flatten().copied().reduce(|sum, reward| sum + reward)? / most / rewards.len() as f64;
        // Rounding must not move a mean of exactly 60% or 20% across its line.
        let verdict = match (score * 1e9).round() / 1e9 {
            score if score > TOO_EASY_ABOVE => Verdict::TooEasy,
            score if score < IDEAL_BELOW => Verdict::Ideal,
            _ => Verdict::Fair,
        };
        Some(Self { task: task.name.clone(), score, trials: rewards.len(), verdict })
    }
}

impl fmt::Display for Difficulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = match self.verdict {
            Verdict::TooEasy => "too easy (over 60%)",
            Verdict::Fair => "fair, but under 20% is ideal",
            Verdict::Ideal => "ideal (under 20%)",
        };
        let trials = if self.trials == 1 { "1 trial".to_owned() } else { format!("{} trials", self.trials) };
        write!(f, "Difficulty of {}: {:.0}% of full marks in {trials}: {verdict}", self.task, self.score * 100.0)
    }
}
