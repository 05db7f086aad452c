//! One check of a row: a measure, and the lines that turn its value into a score.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Measure;
use crate::capture::Query;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "toml::Table")]
pub struct Check {
    /// The measure's name, as the rubric spells it.
    pub name: String,
    pub measure: Measure,
    /// `None` for a pass/fail check.
    pub ramp: Option<Ramp>,
    /// Named dimensions to set before measuring, which shows whether the model holds up when edited.
    pub with: BTreeMap<String, f64>,
}

/// Full marks at `pass` and beyond, none at `fail` and beyond, and a straight line between.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Ramp {
    /// With a target, the lines apply to the distance from it.
    pub target: Option<f64>,
    pub pass: f64,
    pub fail: f64,
    /// Where the lines come from.
    pub note: String,
}

impl Ramp {
    pub fn score(&self, value: f64) -> f64 {
        let judged = self.target.map_or(value, |target| (value - target).abs());
        let score = (judged - self.fail) / (self.pass - self.fail);
        // Rounded, so that a value on a line is not pushed off it by the last digits of a measurement.
        if score > 0.0 { (score.min(1.0) * 1e6).round() / 1e6 } else { 0.0 }
    }

    fn take_from(table: &mut toml::Table) -> Result<Option<Self>, String> {
        let target: Option<f64> = take(table, "target")?;
        let note: Option<String> = take(table, "note")?;
        let (pass, fail): (f64, f64) = match (take(table, "pass")?, take(table, "fail")?) {
            (None, None) if target.is_none() => return Ok(None),
            (Some(pass), Some(fail)) => (pass, fail),
            _ => return Err("a ramp needs both `pass` and `fail`".into()),
        };
        if pass == fail || ![pass, fail, target.unwrap_or(0.0)].iter().all(|number| number.is_finite()) {
            return Err("`pass` and `fail` must be two different numbers".into());
        }
        if target.is_some() && !(0.0 <= pass && pass < fail) {
            return Err("with a `target`, `pass` and `fail` are distances from it, and `pass` is the smaller".into());
        }
        let note = note.filter(|note| !note.trim().is_empty()).ok_or("add a `note` on where the lines come from")?;
        Ok(Some(Self { target, pass, fail, note }))
    }
}

impl Check {
    /// What FreeCAD must be asked for this check, beyond what every capture holds.
    pub(super) fn query(&self) -> Option<Query> {
        self.measure.question().map(|question| Query { question, with: self.with.clone() })
    }
}

impl TryFrom<toml::Table> for Check {
    type Error = String;

    fn try_from(mut table: toml::Table) -> Result<Self, String> {
        let name = table.get("measure").and_then(toml::Value::as_str).ok_or("a check needs a `measure`")?.to_owned();
        let ramp = Ramp::take_from(&mut table)?;
        // An infinite end leaves a range open, and file checks test their own numbers.
        let unusable = table.iter().find(|(key, value)| name != "file" && holds_unusable(value, *key == "diameter"));
        if let Some((key, _)) = unusable {
            return Err(format!("`{key}` must hold finite numbers"));
        }
        let with = take(&mut table, "with")?.unwrap_or_default();
        let measure: Measure = table.try_into().map_err(|error: toml::de::Error| error.message().to_owned())?;
        measure.validate()?;
        let check = Self { name, measure, ramp, with };
        match (check.measure.is_numeric(), &check.ramp, &check.name) {
            (Some(true), None, name) => Err(format!("`{name}` gives a number, so it needs `pass`, `fail` and `note`")),
            (Some(false), Some(_), name) => Err(format!("`{name}` passes or fails, so it takes no `pass` or `fail`")),
            (_, _, name) if !check.with.is_empty() && check.query().is_none() => {
                Err(format!("`{name}` measures no geometry, so it takes no `with`"))
            }
            _ => Ok(check),
        }
    }
}

/// JSON, in which FreeCAD is asked, has no infinity; and nothing is above or below `nan`.
fn holds_unusable(value: &toml::Value, may_be_infinite: bool) -> bool {
    match value {
        toml::Value::Float(number) => number.is_nan() || (number.is_infinite() && !may_be_infinite),
        toml::Value::Array(members) => members.iter().any(|member| holds_unusable(member, may_be_infinite)),
        toml::Value::Table(members) => members.values().any(|member| holds_unusable(member, may_be_infinite)),
        _ => false,
    }
}

fn take<T: DeserializeOwned>(table: &mut toml::Table, key: &str) -> Result<Option<T>, String> {
    let value = table.remove(key).map(toml::Value::try_into).transpose();
    value.map_err(|error| format!("`{key}`: {}", error.message()))
}
