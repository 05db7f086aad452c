//! The keys of task.toml that grading reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::read_toml;
use super::{Error, Rubric};

/// What an example `breaks` when it keeps every row and loses only editability. No row may have this name.
pub const PARAMETRIC: &str = "parametric";

#[derive(Clone, Debug, PartialEq)]
pub struct TaskSettings {
    pub max_score: f64,
    /// The task's own grader, relative to the tests folder. It replaces rubric.toml.
    pub entrypoint: Option<PathBuf>,
    /// By row name.
    pub weights: BTreeMap<String, f64>,
    /// By folder name, such as `adversarial_thin_wall`.
    pub examples: BTreeMap<String, Example>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Example {
    pub description: String,
    /// The one row that an adversarial example loses, or [`PARAMETRIC`]. An alternative solution has none.
    pub breaks: Option<String>,
}

#[derive(Deserialize)]
struct TaskFile {
    max_score: Option<f64>,
    entrypoint: Option<PathBuf>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    max_score: Option<f64>,
    entrypoint: Option<PathBuf>,
    weights: BTreeMap<String, f64>,
    examples: BTreeMap<String, Example>,
}

impl TaskSettings {
    pub fn read(task_toml: &Path) -> Result<Self, Error> {
        let TaskFile { max_score, entrypoint, metadata } = read_toml(task_toml)?;
        let entrypoint = metadata.entrypoint.or(entrypoint);
        let settings = Self {
            max_score: metadata.max_score.or(max_score).unwrap_or(1.0),
            entrypoint: entrypoint.map(|path| path.strip_prefix("tests").unwrap_or(&path).to_owned()),
            weights: metadata.weights,
            examples: metadata.examples,
        };
        let is_positive = |number: f64| number.is_finite() && number > 0.0;
        if !is_positive(settings.max_score) {
            return Err(Error::file(task_toml, "max_score must be a number above 0"));
        }
        if let Some((row, _)) = settings.weights.iter().find(|(_, weight)| !is_positive(**weight)) {
            return Err(Error::file(task_toml, format!("the weight of `{row}` must be a number above 0")));
        }
        if settings.weights.is_empty() {
            return Err(Error::file(task_toml, "add [metadata.weights], with a weight for each row"));
        }
        Ok(settings)
    }

    /// Each row without a weight, and each weight without a row.
    pub fn mismatches(&self, rubric: &Rubric) -> Vec<String> {
        let unweighted = rubric.rows.iter().filter(|row| !self.weights.contains_key(&row.name));
        let unused = self.weights.keys().filter(|name| rubric.rows.iter().all(|row| row.name != **name));
        unweighted
            .map(|row| format!("the row `{}` has no weight in [metadata.weights]", row.name))
            .chain(unused.map(|name| format!("[metadata.weights] names `{name}`, which is no row of rubric.toml")))
            .collect()
    }
}
