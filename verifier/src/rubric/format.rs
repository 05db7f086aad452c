//! tests/rubric.toml.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::error::read_toml;
use super::{Check, Error, JudgeQuestion, Measure, PARAMETRIC};
use crate::capture::Format;
use crate::saved::stays_within;

/// Paths are relative to the work folder.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Rubric {
    pub deliverable: PathBuf,
    /// The input mesh that the deliverable should reproduce.
    pub mesh: Option<PathBuf>,
    /// The input model that the deliverable is an edit of.
    pub before: Option<PathBuf>,
    #[serde(default)]
    pub parametric: ParametricRules,
    /// By row name. `TaskSettings` has them wherever they were written.
    #[serde(default)]
    weights: BTreeMap<String, f64>,
    max_score: Option<f64>,
    #[serde(rename = "row")]
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(default, deny_unknown_fields)]
pub struct ParametricRules {
    pub enabled: bool,
    /// Labels of vendor parts, which need not be editable.
    pub exclude: Vec<String>,
}

impl Default for ParametricRules {
    fn default() -> Self {
        Self { enabled: true, exclude: Vec::new() }
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    guard: bool,
    #[serde(rename = "check")]
    pub checks: Vec<Check>,
    pub judge: Option<JudgeQuestion>,
}

impl Row {
    /// Whether doing nothing would satisfy it. Such a row earns no more than the best of the other rows.
    pub fn is_guard(&self) -> bool {
        self.guard || self.checks.iter().any(|check| matches!(check.measure, Measure::Unchanged { .. }))
    }
}

impl Rubric {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let rubric: Self = read_toml(path)?;
        rubric.validate().map_err(|why| Error::file(path, why))?;
        Ok(rubric)
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.rows.iter().flat_map(|row| &row.checks)
    }

    /// Only a FreeCAD document has a history to judge.
    pub fn judges_editability(&self) -> bool {
        self.parametric.enabled && Format::of(&self.deliverable) == Some(Format::FreeCad)
    }

    pub fn needs_freecad(&self) -> bool {
        self.judges_editability() || self.mesh.is_some() || self.checks().any(|check| check.measure.needs_freecad())
    }

    pub(super) fn needs_probes(&self) -> bool {
        let reads_probes =
            |check: &Check| matches!(check.measure, Measure::Model { check, .. } if check.needs_probes());
        self.judges_editability() || self.checks().any(reads_probes)
    }

    fn validate(&self) -> Result<(), String> {
        for path in [&self.deliverable].into_iter().chain(&self.mesh).chain(&self.before) {
            // This is also what keeps a row from comparing with the reference solution.
            if path.file_name().is_none() || !path.components().all(|part| matches!(part, Component::Normal(_))) {
                return Err(format!("`{}` must be a plain relative path within the work folder", path.display()));
            }
        }
        if self.mesh.iter().chain(&self.before).any(|input| *input == self.deliverable) {
            return Err("the deliverable would overwrite an input; give it another name".into());
        }
        if self.mesh.is_some() && Format::of(&self.deliverable).is_none() {
            return Err("`mesh` needs a deliverable that is an FCStd or STEP file".into());
        }
        if self.rows.iter().all(Row::is_guard) {
            return Err("add a row that is no guard: a guard earns credit only beside a requested change".into());
        }
        for (index, row) in self.rows.iter().enumerate() {
            if row.name == PARAMETRIC || self.rows[..index].iter().any(|earlier| earlier.name == row.name) {
                return Err(format!("the row name `{}` is taken; choose another", row.name));
            }
            self.validate_row(row).map_err(|why| format!("row `{}`: {why}", row.name))?;
        }
        Ok(())
    }

    fn validate_row(&self, row: &Row) -> Result<(), String> {
        if row.checks.is_empty() {
            return Err("it has no check; add a [[row.check]]".into());
        }
        if let Some(file) = row.judge.iter().flat_map(|judge| &judge.files).find(|file| !stays_within(file)) {
            return Err(format!("the judge cannot read `{}`; give a path within the work folder", file.display()));
        }
        for Check { name, measure, .. } in &row.checks {
            if measure.needs_mesh() && self.mesh.is_none() {
                return Err(format!("`{name}` needs the top-level key `mesh`"));
            }
            if matches!(measure, Measure::Unchanged { .. }) && self.before.is_none() {
                return Err(format!("`{name}` needs the top-level key `before`"));
            }
            if measure.needs_freecad() && Format::of(&self.deliverable).is_none() {
                return Err(format!("`{name}` needs a deliverable that is an FCStd or STEP file"));
            }
        }
        Ok(())
    }
}
