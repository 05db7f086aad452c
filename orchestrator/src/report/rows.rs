//! One flat row a trial, from a run's journal or from an `eval` folder.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::read_json;
use crate::journal::{History, Outcome, Purpose, TrialResult};
use crate::spec::{Role, Split};
use crate::trial::TaskId;

#[derive(Clone, Serialize)]
pub struct TrialRow {
    /// From the experiment folder.
    pub dir: String,
    pub candidate: String,
    pub task: String,
    /// An `eval` has no split, purpose or round.
    pub split: Option<Split>,
    pub purpose: Option<Purpose>,
    pub round: Option<u32>,
    pub outcome: Outcome,
    pub reason: Option<String>,
    /// What the agent did amiss without failing by it.
    pub remarks: Option<String>,
    pub agent_seconds: f64,
    pub verifier_seconds: f64,
    /// On a desktop.
    pub actions: Option<u32>,
    /// These five count the agent's calls, and not a judge's.
    pub model_calls: usize,
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
    pub rewards: BTreeMap<String, f64>,
}

/// The parts of a trial's result.json that a row needs.
#[derive(Deserialize)]
struct Stored {
    task_id: TaskId,
    agent_info: Named,
    finished_at: jiff::Timestamp,
    trueup: TrialResult,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

impl TrialRow {
    fn new(dir: &Path, candidate: String, task: String, result: &TrialResult) -> Self {
        let calls = || result.calls.iter().filter(|call| call.role == Role::Agent);
        Self {
            dir: dir.to_string_lossy().into_owned(),
            candidate,
            task,
            split: None,
            purpose: None,
            round: None,
            outcome: result.outcome,
            reason: result.reason.clone(),
            remarks: (!result.remarks.is_empty()).then(|| result.remarks.join("; ")),
            agent_seconds: result.agent_seconds,
            verifier_seconds: result.verifier_seconds,
            actions: result.actions,
            model_calls: calls().count(),
            input_tokens: calls().map(|call| call.input_tokens).sum(),
            cached_tokens: calls().map(|call| call.cached_tokens).sum(),
            output_tokens: calls().map(|call| call.output_tokens).sum(),
            cost_usd: calls().try_fold(0.0, |sum, call| Some(sum + call.cost_usd?)),
            rewards: result.rewards.clone(),
        }
    }

    /// In the order in which they ended.
    pub fn of_run(history: &History) -> Vec<Self> {
        let rows = history.trials().map(|trial| Self {
            split: Some(trial.key.split),
            purpose: Some(trial.key.purpose),
            round: Some(trial.key.round),
            ..Self::new(&trial.dir, trial.key.candidate.to_string(), history.task_name(trial).to_owned(), &trial.result)
        });
        rows.collect()
    }

    /// In the order in which they ended.
    pub fn of_eval(root: &Path) -> Vec<Self> {
        let read = |entry: std::fs::DirEntry| {
            let name = entry.file_name();
            let stored: Stored = read_json(root, Path::new(&name).join("result.json"))?;
            let task = stored.task_id.path.file_name()?.to_string_lossy().into_owned();
            Some((stored.finished_at, Self::new(Path::new(&name), stored.agent_info.name, task, &stored.trueup)))
        };
        let mut rows: Vec<_> = root.read_dir().into_iter().flatten().flatten().filter_map(read).collect();
        rows.sort_by(|a, b| (a.0, &a.1.dir).cmp(&(b.0, &b.1.dir)));
        rows.into_iter().map(|(_, row)| row).collect()
    }
}
