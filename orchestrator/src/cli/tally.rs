//! What `eval` prints at its end. Of each trial it keeps only a line, so that a long run stays small.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::insights::usage_line;
use super::progress::outcome_text;
use super::terminal::{say, say_json};
use crate::journal::{TrialCounts, TrialResult, Usage};
use crate::report::one_line;
use crate::spec::{Task, number};
use crate::trial::{Attempt, Difficulty};

pub struct Tally<'a> {
    pub counts: TrialCounts,
    tasks: &'a [Arc<Task>],
    json: bool,
    usage: Usage,
    /// By place in the schedule, which goes through the tasks again and again.
    lines: BTreeMap<usize, Box<str>>,
    /// Each metric's sum, and how many trials gave it.
    sums: BTreeMap<String, (f64, u32)>,
    /// Each task's results, where its difficulty is to be rated.
    rated: Option<Vec<Vec<TrialResult>>>,
}

#[derive(Serialize)]
struct Document {
    trials: Vec<Box<RawValue>>,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    difficulty: Option<Vec<Difficulty>>,
}

impl<'a> Tally<'a> {
    pub fn new(tasks: &'a [Arc<Task>], json: bool, rates_difficulty: bool) -> Self {
        let (counts, usage, lines, sums) = Default::default();
        Self { counts, tasks, json, usage, lines, sums, rated: rates_difficulty.then(|| vec![Vec::new(); tasks.len()]) }
    }

    pub fn add(&mut self, place: usize, mut attempts: Vec<Attempt>) {
        attempts.iter().for_each(|attempt| self.usage.add(&attempt.result.calls));
        let Some(Attempt { dir, result }) = attempts.pop() else { return };
        let index = place % self.tasks.len();
        let (task, TrialResult { outcome, rewards, reason, .. }) = (&self.tasks[index].name, &result);
        self.counts.add(*outcome);
        let line = if self.json {
            json!({"task": task, "outcome": outcome, "rewards": rewards, "reason": reason, "dir": dir}).to_string()
        } else {
            one_line(&format!("{task}: {}", outcome_text(&result)))
        };
        self.lines.insert(place, line.into());
        for (name, value) in rewards {
            let (sum, count) = self.sums.entry(name.clone()).or_default();
            (*sum, *count) = (*sum + value, *count + 1);
        }
        if let Some(rated) = &mut self.rated {
            rated[index].push(result);
        }
    }

    pub fn print(self) -> Result<()> {
        let rate = |(task, results): (&Arc<Task>, Vec<TrialResult>)| Difficulty::of(task, results.iter());
        let difficulty: Option<Vec<_>> =
            self.rated.map(|rated| self.tasks.iter().zip(rated).filter_map(rate).collect());
        if self.json {
            let trials = self.lines.into_values().map(|line| RawValue::from_string(line.into()));
            return say_json(&Document { trials: trials.collect::<Result<_, _>>()?, usage: self.usage, difficulty });
        }
        self.lines.into_values().for_each(say);
        for (name, (sum, count)) in self.sums {
            say(format!(
                "Mean {name}: {}, over {count} of {} trials",
                number(sum / f64::from(count)),
                self.counts.total
            ));
        }
        difficulty.iter().flatten().for_each(|difficulty| say(difficulty.to_string()));
        if self.usage.tokens > 0 {
            say(usage_line(self.usage));
        }
        Ok(())
    }
}
