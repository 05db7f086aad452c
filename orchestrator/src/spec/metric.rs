//! What an experiment improves, what it protects, and what it may spend.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

/// Metrics that the harness measures itself, where the config names them.
pub const METERED: [&str; 3] = ["tokens", "cost_usd", "seconds"];

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    #[default]
    Maximize,
    Minimize,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum MetricKind {
    Continuous,
    PassFail,
}

/// One item of `objective_function` or `regression_metrics`.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    pub name: String,
    pub direction: Direction,
    /// The search stops once every objective with a target has reached it.
    pub target: Option<f64>,
    /// The loss against `agent-0` that a floor allows, in the metric's own units.
    pub margin: Option<f64>,
    /// An absolute value that the mean may not be worse than.
    pub floor: Option<f64>,
    /// Lowest and highest possible value; either may be infinite. Unset means 0 to 1, or 0 and up for a metered one.
    #[serde(default, deserialize_with = "open_ended")]
    pub range: Option<[f64; 2]>,
    /// Unset means that the train results decide.
    pub kind: Option<MetricKind>,
}

/// JSON has no infinity, so the journal holds an open end as null.
fn open_ended<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<[f64; 2]>, D::Error> {
    let range = Option::<[Option<f64>; 2]>::deserialize(deserializer)?;
    Ok(range.map(|[low, high]| [low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY)]))
}

impl Metric {
    pub fn maximize(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            direction: Direction::Maximize,
            target: None,
            margin: None,
            floor: None,
            range: None,
            kind: None,
        }
    }

    pub fn bounds(&self) -> [f64; 2] {
        self.range.unwrap_or([0.0, if METERED.contains(&self.name.as_str()) { f64::INFINITY } else { 1.0 }])
    }

    pub fn is_bounded(&self) -> bool {
        self.bounds().iter().all(|end| end.is_finite())
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// The chance, over a whole run, of confirming a candidate that is no better.
    pub alpha: f64,
    /// The gain worth finding, as a share of the objective's range.
    pub delta: f64,
}

impl Default for Selection {
    fn default() -> Self {
        Self { alpha: 0.05, delta: 0.10 }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Budget {
    pub max_trials: u32,
    pub max_cost_usd: Option<f64>,
    pub max_hours: Option<f64>,
}

impl Default for Budget {
    fn default() -> Self {
        Self { max_trials: 400, max_cost_usd: None, max_hours: None }
    }
}
