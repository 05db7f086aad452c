//! A trial's result.json: Harbor's fields, and ours under `trueup`. Its presence means that the trial is over.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Assignment;
use super::steps::STEPS_FILE;
use crate::journal::{Outcome, TrialResult, sync_tree, write_json};
use crate::spec::Role;

/// The parts that trueup reads back.
#[derive(Deserialize)]
pub struct Record {
    pub task_id: TaskId,
    pub trueup: TrialResult,
}

#[derive(Deserialize)]
pub struct TaskId {
    pub path: PathBuf,
}

impl Record {
    pub fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join("result.json")).ok()?).ok()
    }
}

pub(super) fn exception_type(outcome: Outcome) -> &'static str {
    if outcome == Outcome::AgentFailed { "AgentFailed" } else { "HarnessFailed" }
}

pub(super) fn exception(kind: &str, reason: &str) -> Value {
    let now = jiff::Timestamp::now();
    json!({"exception_type": kind, "exception_message": reason, "exception_traceback": "", "occurred_at": now})
}

pub fn write(assignment: &Assignment, dir: &Path, started: jiff::Timestamp, result: &TrialResult) -> Result<()> {
    let (task, finished) = (&assignment.task, jiff::Timestamp::now());
    let exception = result.reason.as_ref().map(|reason| exception(exception_type(result.outcome), reason));
    let steps = std::fs::read(dir.join(STEPS_FILE)).ok().and_then(|text| serde_json::from_slice::<Value>(&text).ok());
    let calls: Vec<_> = result.calls.iter().filter(|call| call.role == Role::Agent).collect();
    let model = calls.first().map(|call| json!({"name": call.model, "provider": "trueup"}));
    let usage = json!({
        "n_input_tokens": calls.iter().map(|call| call.input_tokens).sum::<u64>(),
        "n_cache_tokens": calls.iter().map(|call| call.cached_tokens).sum::<u64>(),
        "n_output_tokens": calls.iter().map(|call| call.output_tokens).sum::<u64>(),
        "cost_usd": calls.iter().map(|call| call.cost_usd).sum::<Option<f64>>(),
    });
    let record = json!({
        "id": uuid::Uuid::new_v4().to_string(),
        "task_name": task.package,
        "trial_name": dir.file_name().map(|name| name.to_string_lossy()),
        "trial_uri": url::Url::from_file_path(dir).map(String::from).unwrap_or_default(),
        "task_id": {"path": task.dir},
        "task_checksum": "",
        "config": {"task": {"path": task.dir}, "agent": {"name": assignment.agent.name()}},
        "agent_info": {"name": assignment.agent.name(), "version": assignment.agent.version(), "model_info": model},
        "agent_result": (!calls.is_empty()).then_some(usage),
        "verifier_result": (!result.rewards.is_empty()).then(|| json!({"rewards": result.rewards})),
        "verifier_environment_mode": if task.separate_verifier.is_some() { "separate" } else { "shared" },
        "exception_info": exception,
        "step_results": steps,
        "started_at": started,
        "finished_at": finished,
        "trueup_seed": assignment.seed,
        "trueup": result,
    });
    fs_err::create_dir_all(dir)?;
    sync_tree(dir)?;
    write_json(&dir.join("result.json"), &record)
}
