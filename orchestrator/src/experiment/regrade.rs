//! Grades stored trials again. Their own folders, the journal and the verdict stay as they are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use walkdir::WalkDir;

use crate::journal::{Outcome, TrialResult, copy_tree};
use crate::spec::{Problem, Problems, Task, closest};
use crate::trial::{Bench, Record, TaskId};

pub struct Stored {
    pub dir: PathBuf,
    pub task: Arc<Task>,
    pub result: TrialResult,
}

#[derive(Serialize)]
pub struct Regraded {
    /// From the folder that was regraded.
    pub trial: PathBuf,
    pub task: String,
    pub before: BTreeMap<String, f64>,
    pub after: BTreeMap<String, f64>,
    /// Why the verifier now gives no rewards.
    pub error: Option<String>,
    /// The new verifier's logs are here.
    pub dir: PathBuf,
}

/// The graded trials of an experiment or of an `eval`. `tasks` stand in for those with the same name.
pub fn stored_trials(dir: &Path, tasks: Option<&[Arc<Task>]>, problems: &mut Problems) -> Vec<Stored> {
    let (top, depth) = if dir.join("results").is_dir() { (dir.join("results"), 2) } else { (dir.to_owned(), 1) };
    let mut known: BTreeMap<PathBuf, Option<Arc<Task>>> = BTreeMap::new();
    let mut stored = Vec::new();
    for trial in WalkDir::new(top).min_depth(depth).max_depth(depth).sort_by_file_name().into_iter().flatten() {
        let Some(Record { task_id: TaskId { path }, trueup: result }) = Record::read(trial.path()) else { continue };
        let task = known.entry(path).or_insert_with_key(|path| find_task(path, tasks, problems));
        let Some(task) = task.clone().filter(|_| result.outcome != Outcome::HarnessFailed) else { continue };
        problems.keep(check_regradable(trial.path(), &task));
        stored.push(Stored { dir: trial.into_path(), task, result });
    }
    if stored.is_empty() && !problems.has_errors() {
        problems.push(Problem::new("holds no graded trials", "give the folder of a `run` or an `eval`").in_file(dir));
    }
    stored
}

fn find_task(path: &Path, tasks: Option<&[Arc<Task>]>, problems: &mut Problems) -> Option<Arc<Task>> {
    let Some(tasks) = tasks else {
        let moved = Problem::new("is no longer there", "say where the tasks are now with --tasks").in_file(path);
        return problems
            .keep(path.is_dir().then_some(()).ok_or(moved))
            .and_then(|()| Task::read(path, problems))
            .map(Arc::new);
    };
    // Two splits may each have a task of that name, so the longer shared ending decides.
    let shared_ending =
        |task: &&Arc<Task>| task.dir.iter().rev().zip(path.iter().rev()).take_while(|(a, b)| a == b).count();
    let found = tasks.iter().max_by_key(shared_ending).filter(|task| shared_ending(task) > 0).cloned();
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let hint = closest(&name, tasks.iter().map(|task| task.name.as_str()))
        .map_or("add it".into(), |meant| format!("is it `{meant}`?"));
    problems.keep(found.ok_or_else(|| Problem::new(format!("--tasks has no task {name}"), hint)))
}

fn check_regradable(trial: &Path, task: &Task) -> Result<(), Problem> {
    if !task.steps.is_empty() {
        let cause = "has steps, and each step's grade decided whether the next one ran";
        return Err(Problem::new(cause, "run the trials again").in_file(&task.dir));
    }
    if task.separate_verifier.is_none() || !trial.join("acted.json").exists() {
        let cause = "was graded in the agent's own sandbox, which is gone";
        return Err(Problem::new(cause, "only a task with a separate verifier can be regraded").in_file(&task.dir));
    }
    let manifest = std::fs::read_to_string(trial.join("artifacts/manifest.json"));
    let manifest =
        manifest.map_err(|_| Problem::new("has lost its artifacts", "run the trials again").in_file(trial))?;
    let saved: Vec<serde_json::Value> = serde_json::from_str(&manifest).unwrap_or_default();
    let is_saved = |wanted: &str| {
        let sources = saved.iter().filter_map(|item| item["source"].as_str()).map(Path::new);
        sources
            .into_iter()
            .any(|source| Path::new(wanted).starts_with(source) || source.ends_with(wanted.trim_start_matches("./")))
    };
    match task.artifacts.iter().find(|artifact| !is_saved(&artifact.source)) {
        Some(artifact) => {
            let cause = format!("now asks for the artifact {}, which the trials did not save", artifact.source);
            Err(Problem::new(cause, "run the trials again").in_file(task.dir.join("task.toml")))
        }
        None => Ok(()),
    }
}

/// Grades a copy of the trial, made under `output`.
pub async fn regrade(bench: &Bench, stored: &Stored, top: &Path, output: &Path) -> Result<Regraded> {
    let trial = stored.dir.strip_prefix(top)?.to_owned();
    let dir = output.join(trial.strip_prefix("results").unwrap_or(&trial));
    copy_tree(&stored.dir, &dir)?;
    fs_err::remove_file(dir.join("result.json"))?;
    let (after, error) = match bench.verify(&stored.task, &dir, None).await? {
        Ok(rewards) => (rewards, None),
        // As in the run: a verifier need not cope with what a failed agent left.
        Err(_) if stored.result.outcome == Outcome::AgentFailed => (BTreeMap::new(), None),
        Err(fault) => (BTreeMap::new(), Some(fault)),
    };
    Ok(Regraded { trial, task: stored.task.name.clone(), before: stored.result.rewards.clone(), after, error, dir })
}
