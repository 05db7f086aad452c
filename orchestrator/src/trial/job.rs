//! A folder of trials as a Harbor job, which `harbor view` opens.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::TaskId;
use crate::journal::{Outcome, TrialResult, write_json};

/// A key of both files, by which they are known as ours.
const MARK: &str = "trueup_job";

/// The parts of a trial's result.json that a job sums up.
#[derive(Deserialize)]
struct Listed {
    task_id: TaskId,
    agent_info: AgentInfo,
    started_at: Timestamp,
    finished_at: Timestamp,
    agent_result: Option<BTreeMap<String, Option<f64>>>,
    trueup: TrialResult,
}

#[derive(Deserialize)]
struct AgentInfo {
    name: String,
    model_info: Option<BTreeMap<String, String>>,
}

#[derive(Default)]
struct Eval {
    graded: usize,
    /// By metric, then by value.
    rewards: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    sums: BTreeMap<String, (f64, f64)>,
    errors: BTreeMap<&'static str, Vec<String>>,
}

#[derive(Default)]
struct Job {
    trials: usize,
    retries: usize,
    span: Option<(Timestamp, Timestamp)>,
    tasks: BTreeSet<PathBuf>,
    /// Unset where a trial's is unknown.
    usage: BTreeMap<String, Option<f64>>,
    /// By agent and model.
    evals: BTreeMap<(String, Option<String>), Eval>,
}

/// Writes config.json and result.json for the trials in `dir`. Files of those names that are not ours stay as they are.
pub fn write_job(dir: &Path) -> Result<()> {
    let [config_file, result_file] = ["config.json", "result.json"].map(|name| dir.join(name));
    let is_foreign = |file: &PathBuf| std::fs::read_to_string(file).map_or(file.exists(), |text| !text.contains(MARK));
    let mut job = Job::default();
    for trial in dir.read_dir().into_iter().flatten().flatten() {
        let Ok(text) = std::fs::read(trial.path().join("result.json")) else { continue };
        let name = trial.file_name().to_string_lossy().into_owned();
        let retried = dir.join(next_try(&name)).join("result.json").exists();
        serde_json::from_slice(&text).into_iter().for_each(|listed| job.add(&name, listed, retried));
    }
    let Some((started, finished)) = job.span.filter(|_| !is_foreign(&config_file) && !is_foreign(&result_file)) else {
        return Ok(());
    };
    let agents = job.evals.keys().map(|(agent, model)| json!({"name": agent, "model_name": model}));
    let config = json!({
        MARK: 1,
        "job_name": dir.file_name().map(|name| name.to_string_lossy()),
        "agents": agents.collect::<Vec<_>>(),
        "tasks": job.tasks.iter().map(|path| json!({"path": path})).collect::<Vec<_>>(),
    });
    // Harbor's own jobs have local times with no zone, and the viewer sorts all jobs together.
    let [started, finished] = [started, finished].map(|time| time.to_zoned(jiff::tz::TimeZone::system()).datetime());
    let result = json!({
        MARK: 1,
        "id": uuid::Uuid::new_v4().to_string(),
        "started_at": started,
        "updated_at": finished,
        "finished_at": finished,
        "n_total_trials": job.trials,
        "stats": job.stats(),
    });
    write_json(&config_file, &config)?;
    write_json(&result_file, &result)
}

fn next_try(name: &str) -> String {
    let numbered = name.rsplit_once("-try").and_then(|(stem, number)| Some((stem, number.parse::<u32>().ok()?)));
    let (stem, number) = numbered.unwrap_or((name, 1));
    format!("{stem}-try{}", number.saturating_add(1))
}

impl Job {
    fn add(&mut self, name: &str, trial: Listed, retried: bool) {
        let (started, finished) = self.span.unwrap_or((trial.started_at, trial.finished_at));
        self.span = Some((started.min(trial.started_at), finished.max(trial.finished_at)));
        self.tasks.insert(trial.task_id.path);
        for (key, value) in trial.agent_result.into_iter().flatten() {
            let sum = self.usage.entry(key).or_insert(Some(0.0));
            *sum = sum.zip(value).map(|(sum, value)| sum + value);
        }
        if retried {
            self.retries += 1;
            return;
        }
        self.trials += 1;
        let model = trial.agent_info.model_info.and_then(|mut model| model.remove("name"));
        let eval = self.evals.entry((trial.agent_info.name, model)).or_default();
        let TrialResult { outcome, rewards, .. } = trial.trueup;
        if outcome != Outcome::Scored {
            eval.errors.entry(super::record::exception_type(outcome)).or_default().push(name.to_owned());
        }
        eval.graded += usize::from(!rewards.is_empty());
        for (metric, value) in rewards {
            eval.rewards.entry(metric.clone()).or_default().entry(value.to_string()).or_default().push(name.to_owned());
            let (sum, count) = eval.sums.entry(metric).or_default();
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
    }

    /// A mean is over the trials that have the metric: one that the harness failed is never a zero.
    fn stats(&self) -> Value {
        let errors = |eval: &Eval| eval.errors.values().map(Vec::len).sum::<usize>();
        let evals = self.evals.iter().map(|((agent, model), eval)| {
            let name = |metric: &'_ String| if eval.sums.len() == 1 { "mean".to_owned() } else { metric.clone() };
            let means: BTreeMap<_, _> =
                eval.sums.iter().map(|(metric, (sum, count))| (name(metric), sum / count)).collect();
            let stats = json!({
                "n_trials": eval.graded,
                "n_errors": errors(eval),
                "metrics": Vec::from_iter((!means.is_empty()).then_some(means)),
                "reward_stats": eval.rewards,
                "exception_stats": eval.errors,
            });
            (format!("{agent}__{}adhoc", model.as_ref().map(|model| format!("{model}__")).unwrap_or_default()), stats)
        });
        let mut stats = json!({
            "n_completed_trials": self.trials,
            "n_errored_trials": self.evals.values().map(errors).sum::<usize>(),
            "n_retries": self.retries,
            "evals": evals.collect::<BTreeMap<_, _>>(),
        });
        self.usage.iter().for_each(|(key, sum)| stats[key] = json!(sum));
        stats
    }
}
