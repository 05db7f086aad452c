//! Weights and the like, from task.toml and from the top of rubric.toml.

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

/// Harbor puts only the tests folder in a sandbox, so a task that is to run there has its weights in the rubric.
#[derive(Default, Deserialize)]
#[serde(default)]
struct RubricFile {
    max_score: Option<f64>,
    weights: BTreeMap<String, f64>,
}

#[derive(Default, Deserialize)]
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
    /// Of a task as it lies in its own folder.
    pub fn read(task_toml: &Path) -> Result<Self, Error> {
        Self::with_rubric(task_toml, &task_toml.with_file_name("tests/rubric.toml"))
    }

    /// `task_toml` need not exist if the rubric has the weights.
    pub(super) fn with_rubric(task_toml: &Path, rubric_toml: &Path) -> Result<Self, Error> {
        let rubric: RubricFile = if rubric_toml.exists() { read_toml(rubric_toml)? } else { RubricFile::default() };
        let in_rubric = !rubric.weights.is_empty();
        let TaskFile { max_score, entrypoint, metadata } =
            if task_toml.exists() { read_toml(task_toml)? } else { TaskFile::default() };
        if in_rubric && !metadata.weights.is_empty() {
            return Err(Error::file(task_toml, "remove [metadata.weights]: rubric.toml has [weights]"));
        }
        // Otherwise the score would depend on whether task.toml was at hand.
        let (stated, own) = (metadata.max_score.or(max_score), rubric.max_score.or(in_rubric.then_some(1.0)));
        if stated.zip(own).is_some_and(|(stated, own)| stated != own) {
            return Err(Error::file(rubric_toml, "give it the same max_score as task.toml"));
        }
        let (file, weights) = if in_rubric { (rubric_toml, rubric.weights) } else { (task_toml, metadata.weights) };
        let entrypoint = metadata.entrypoint.or(entrypoint);
        let settings = Self {
            max_score: own.or(stated).unwrap_or(1.0),
            entrypoint: entrypoint.map(|path| path.strip_prefix("tests").unwrap_or(&path).to_owned()),
            weights,
            examples: metadata.examples,
        };
        let is_positive = |number: f64| number.is_finite() && number > 0.0;
        if !is_positive(settings.max_score) {
            return Err(Error::file(file, "max_score must be a number above 0"));
        }
        if let Some((row, _)) = settings.weights.iter().find(|(_, weight)| !is_positive(**weight)) {
            return Err(Error::file(file, format!("the weight of `{row}` must be a number above 0")));
        }
        if settings.weights.is_empty() {
            return Err(Error::file(
                rubric_toml,
                "add [weights], with a weight for each row, or [metadata.weights] to task.toml",
            ));
        }
        Ok(settings)
    }

    /// Each row without a weight, and each weight without a row.
    pub fn mismatches(&self, rubric: &Rubric) -> Vec<String> {
        let unweighted = rubric.rows.iter().filter(|row| !self.weights.contains_key(&row.name));
        let unused = self.weights.keys().filter(|name| rubric.rows.iter().all(|row| row.name != **name));
        unweighted
            .map(|row| format!("the row `{}` has no weight", row.name))
            .chain(unused.map(|name| format!("there is a weight for `{name}`, which is no row of rubric.toml")))
            .collect()
    }
}
