//! What earlier runs of a profile showed, kept in the user's cache. It informs forecasts and caveats, never a verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::candidate::sha256;
use crate::journal::{History, Purpose, write_json};
use crate::sandbox::cache;
use crate::search::Noise;
use crate::spec::{Profile, Split};

#[derive(Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Experience {
    /// By metric: the variance of a pair's difference in scores.
    pair_variances: BTreeMap<String, f64>,
    /// By the clock, so with trials side by side and proposals in between.
    pub seconds_per_trial: Option<f64>,
    pub usd_per_trial: Option<f64>,
    /// The hash of each test task that a run has read.
    tested: BTreeSet<String>,
}

impl Experience {
    pub fn of(profile: &Profile) -> Self {
        std::fs::read(file(profile)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Adds what a run has seen so far.
    pub fn note(profile: &Profile, history: &History, noise: &Noise) -> Result<()> {
        let mut experience = Self::of(profile);
        let names = profile.config.metrics().map(|metric| metric.name.clone());
        experience.pair_variances.extend(names.zip(noise.pair_variances.iter().copied()));
        if history.counts.total > 0 {
            let trials = f64::from(history.counts.total);
            experience.seconds_per_trial = Some(history.elapsed / trials);
            experience.usd_per_trial = history.usage.cost_usd.filter(|&usd| usd > 0.0).map(|usd| usd / trials);
        }
        if history.trials().any(|trial| trial.key.purpose == Purpose::Test) {
            experience.tested.extend(test_hashes(&history.setup.inputs).cloned());
        }
        write_json(&file(profile), &experience)
    }

    pub fn noise(&self, profile: &Profile) -> Noise {
        let variances = profile.config.metrics().map(|metric| self.pair_variances.get(&metric.name).copied());
        Noise { pair_variances: variances.collect::<Option<_>>().unwrap_or_default() }
    }

    /// Whether an earlier run has read any test task among these hashed inputs.
    pub fn has_tested(&self, inputs: &BTreeMap<String, String>) -> bool {
        test_hashes(inputs).any(|hash| self.tested.contains(hash))
    }
}

/// What a task is called among a run's hashed inputs.
pub fn task_input(split: Split, name: &str) -> String {
    format!("the {split} task {name}")
}

fn test_hashes(inputs: &BTreeMap<String, String>) -> impl Iterator<Item = &String> {
    inputs.iter().filter(|(name, _)| name.starts_with(&task_input(Split::Test, ""))).map(|(_, hash)| hash)
}

fn file(profile: &Profile) -> PathBuf {
    let path = profile.yaml.path.canonicalize().unwrap_or_else(|_| profile.yaml.path.clone());
    cache::dir().join("experience").join(format!("{}.json", &sha256(path.as_os_str().as_encoded_bytes())[..24]))
}
