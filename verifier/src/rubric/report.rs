//! report.json, and the arithmetic from checks to the final score.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::judge::JUDGE;
use super::{Error, Ramp, TaskSettings};
use crate::model::Parametric;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Report {
    /// The final score: `weighted` times the parametric reading.
    pub reward: f64,
    pub max_score: f64,
    pub weighted: f64,
    /// `None` when the task does not judge editability.
    pub parametric: Option<Parametric>,
    pub eval_iou: Option<f64>,
    /// Why the deliverable could not be measured.
    pub failure: Option<String>,
    pub rows: Vec<RowResult>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct RowResult {
    pub name: String,
    pub description: String,
    /// From 0 to 1: its lowest check, and for a guard at most the best of the other rows.
    pub score: f64,
    /// Its share of `max_score`.
    pub weight: f64,
    pub guard: bool,
    pub checks: Vec<CheckResult>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct CheckResult {
    pub measure: String,
    /// `None` for a pass/fail check, and when there was nothing to measure.
    pub value: Option<f64>,
    pub ramp: Option<Ramp>,
    pub score: f64,
    pub detail: String,
}

impl RowResult {
    pub(super) fn new(name: String, description: String, guard: bool, checks: Vec<CheckResult>) -> Self {
        let score = checks.iter().map(|check| check.score).fold(1.0, f64::min);
        Self { name, description, score, weight: 0.0, guard, checks }
    }

    /// Its score without the judge's, which may lower no other row.
    fn measured(&self) -> f64 {
        self.checks.iter().filter(|check| check.measure != JUDGE).map(|check| check.score).fold(1.0, f64::min)
    }
}

impl Report {
    pub(super) fn total(mut rows: Vec<RowResult>, settings: &TaskSettings, parametric: Option<Parametric>) -> Self {
        let progress = rows.iter().filter(|row| !row.guard).map(RowResult::measured).fold(0.0, f64::max);
        let weight_of = |row: &RowResult| settings.weights.get(&row.name).copied().unwrap_or(0.0);
        let all: f64 = rows.iter().map(weight_of).sum();
        for row in &mut rows {
            row.score = row.score.min(progress);
            row.weight = weight_of(row) / all * settings.max_score;
        }
        // Divided last, so that full marks on every row are exactly `max_score`.
        let weighted = rows.iter().map(|row| weight_of(row) * row.score).sum::<f64>() / all * settings.max_score;
        let reward = weighted * parametric.as_ref().map_or(1.0, |parametric| parametric.value);
        Self { reward, max_score: settings.max_score, weighted, parametric, eval_iou: None, failure: None, rows }
    }

    /// Reads a report.json.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let bytes = fs::read(path).map_err(|error| Error::file(path, error))?;
        serde_json::from_slice(&bytes).map_err(|error| Error::file(path, error))
    }

    /// The content of reward.json.
    pub fn rewards(&self) -> serde_json::Value {
        let parametric = self.parametric.as_ref().map(|parametric| parametric.value);
        let metrics = [("reward", Some(self.reward)), ("parametric", parametric), ("eval_iou", self.eval_iou)];
        metrics.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}
