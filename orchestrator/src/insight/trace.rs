//! One run of the agent: what it did, and how that was graded.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::spec::{Citation, Direction, Metric, Problem, Task, read_text};
use crate::trace::{Source, Step, TRAJECTORY_FILE, ToolResult, Trajectory, read};

/// A score below this share of its range is low, unless the metric has a target.
const LOW_SHARE: f64 = 0.75;
const MOST_CITED_STEPS: usize = 5;
const ERROR_OPENINGS: [&str; 4] = ["error", "failed", "exception", "fatal"];

#[derive(Clone, Default)]
pub struct Trace {
    pub id: String,
    pub trajectory: Trajectory,
    pub rewards: BTreeMap<String, f64>,
    /// How the agent crashed or timed out.
    pub failure: Option<String>,
    /// The trial's folder, where there is one.
    pub dir: Option<PathBuf>,
    /// The profile's train task that it ran, where that is known.
    pub task: Option<Arc<Task>>,
}

/// How well a trace did, from 0 to 1.
#[derive(Clone, Copy)]
pub(super) struct Grade {
    pub share: f64,
    pub is_low: bool,
}

impl Trace {
    /// The trace in a trial's folder, named as the folder is.
    pub fn of_trial(dir: &Path, rewards: BTreeMap<String, f64>, failure: Option<String>) -> Result<Self, Problem> {
        let trajectory = read(&dir.join("agent").join(TRAJECTORY_FILE))?.swap_remove(0);
        let id = dir.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { id, trajectory, rewards, failure, dir: Some(dir.to_owned()), task: None })
    }

    pub fn is_called(&self, name: &str) -> bool {
        let Trajectory { session_id, trajectory_id, .. } = &self.trajectory;
        self.id == name || [session_id, trajectory_id].iter().any(|id| id.as_deref() == Some(name))
    }

    /// Numbered from 1. The steps of subagents follow the agent's own.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (u64, &Step)> {
        self.trajectory.all_steps().into_iter().enumerate().map(|(index, step)| (index as u64 + 1, step))
    }

    /// Those of `steps` that exist. `None` if none does.
    pub fn cite(&self, steps: impl IntoIterator<Item = u64>) -> Option<Citation> {
        let count = self.trajectory.all_steps().len() as u64;
        let mut steps: Vec<u64> = steps.into_iter().filter(|step| (1..=count).contains(step)).collect();
        steps.sort_unstable();
        steps.dedup();
        steps.truncate(MOST_CITED_STEPS);
        (!steps.is_empty()).then(|| Citation { trace_id: self.id.clone(), steps, spans: Vec::new() })
    }

    pub(super) fn cite_ending(&self) -> Option<Citation> {
        self.cite([self.trajectory.steps.len() as u64])
    }

    /// What the agent was asked.
    pub(super) fn request(&self) -> String {
        let asked = self.trajectory.steps.iter().filter(|step| step.source == Source::User);
        asked.map(|step| step.message.text()).collect::<Vec<_>>().join("\n")
    }

    /// What the verifier said of the work.
    pub(super) fn feedback(&self) -> Option<String> {
        let logs = self.dir.as_ref()?.join("verifier");
        let texts = ["report.md", "test-stdout.txt"].map(|name| read_text(&logs.join(name)).unwrap_or_default());
        texts.into_iter().find(|text| !text.trim().is_empty())
    }

    /// By the first of `metrics` that has a range and a value here.
    pub(super) fn grade(&self, metrics: &[Metric]) -> Option<Grade> {
        let mut bounded = metrics.iter().filter(|metric| metric.is_bounded());
        let (metric, value) = bounded.find_map(|metric| Some((metric, *self.rewards.get(&metric.name)?)))?;
        let [low, high] = metric.bounds();
        let share = |value: f64| match metric.direction {
            Direction::Maximize => (value - low) / (high - low),
            Direction::Minimize => (high - value) / (high - low),
        };
        Some(Grade { share: share(value), is_low: share(value) < metric.target.map_or(LOW_SHARE, share) })
    }
}

/// Most tools report a failure only in their text.
pub(super) fn has_failed(result: &ToolResult) -> bool {
    let text = result.content.text();
    let opening = text.trim_start().chars().take(20).collect::<String>().to_lowercase();
    let first_word = opening.split(|letter: char| !letter.is_alphabetic()).next().unwrap_or_default();
    result.is_error() || ERROR_OPENINGS.contains(&first_word) || text.contains("Traceback (most recent call last)")
}
