//! Finished trials as `eval` leaves them: the JSON that it prints, or its folder.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::journal::Outcome;
use crate::search::{Observation, check_range};
use crate::spec::{Metric, Problem, read_text};
use crate::trial::Record;

const HINT: &str = "give what `trueup eval --json` printed, or the folder that it wrote with -o";

#[derive(Deserialize)]
struct Printed {
    trials: Vec<Stored>,
}

#[derive(Deserialize)]
struct Stored {
    task: String,
    outcome: Outcome,
    #[serde(default)]
    rewards: std::collections::BTreeMap<String, f64>,
}

/// A file, or a folder with trials in it, as against an agent's folder.
pub fn is_stored(path: &Path) -> bool {
    path.is_file() || records(path).iter().any(|file| parse::<Record>(file).is_ok())
}

/// Each trial that the harness did not fail, with its task's name.
pub fn read_stored<'a>(
    path: &Path,
    metrics: impl Iterator<Item = &'a Metric>,
) -> Result<Vec<(String, Observation)>, Problem> {
    let from_record = |file: &PathBuf| {
        let Record { task_id, trueup } = parse(file)?;
        let task = task_id.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Stored { task, outcome: trueup.outcome, rewards: trueup.rewards })
    };
    let mut trials = match path.is_file() {
        true => parse::<Printed>(path)?.trials,
        false => records(path).iter().map(from_record).collect::<Result<_, Problem>>()?,
    };
    trials.retain(|trial| trial.outcome != Outcome::HarnessFailed);
    if trials.is_empty() {
        return Err(Problem::new("holds no graded trial", HINT).in_file(path));
    }
    for metric in metrics {
        let mut values = trials.iter().filter_map(|trial| trial.rewards.get(&metric.name));
        let checked = values.try_for_each(|value| check_range(metric, *value));
        checked
            .map_err(|cause| Problem::new(cause, "give a profile that describes it with --profile").in_file(path))?;
    }
    let observe = |Stored { task, outcome, rewards }| {
        (task, Observation { agent_failed: outcome == Outcome::AgentFailed, metrics: rewards })
    };
    Ok(trials.into_iter().map(observe).collect())
}

fn records(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let mut files: Vec<_> =
        entries.map(|entry| entry.path().join("result.json")).filter(|file| file.is_file()).collect();
    files.sort();
    files
}

fn parse<T: serde::de::DeserializeOwned>(file: &Path) -> Result<T, Problem> {
    let unreadable = |error| Problem::new(format!("is not a stored result: {error}"), HINT).in_file(file);
    serde_json::from_str(&read_text(file)?).map_err(unreadable)
}
