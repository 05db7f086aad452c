//! A check as a task's author writes it. Mistakes are caught here, so that they never count against an agent.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use super::bytes::stays_within;
use super::check::{FileCheck, Question};
use super::expectation::{Expectation, Range};
use super::fcstd::ObjectFilter;
use super::pointer::Pointer;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Declaration {
    kind: Kind,
    file: PathBuf,
    object: Option<ObjectFilter>,
    pointer: Option<Pointer>,
    value: Option<Value>,
    tolerance: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    FilePresent,
    FileAbsent,
    ObjectCount,
    ValuePresent,
    ValueAbsent,
    ValueEquals,
    ValueInRange,
    TextContains,
    MemberCount,
}

impl TryFrom<Declaration> for FileCheck {
    type Error = String;

    fn try_from(mut declared: Declaration) -> Result<Self, String> {
        if !stays_within(&declared.file) {
            return Err(format!("`file` is {:?}; give a path within the working folder, without ..", declared.file));
        }
        let question = declared.take_question()?;
        let leftovers = [
            ("object", declared.object.is_some()),
            ("pointer", declared.pointer.is_some()),
            ("value", declared.value.is_some()),
            ("tolerance", declared.tolerance.is_some()),
            ("min", declared.min.is_some()),
            ("max", declared.max.is_some()),
        ];
        match leftovers.iter().find(|(_, is_left)| *is_left) {
            Some((key, _)) => Err(format!("`{key}` has no effect in this check; remove it or change `kind`")),
            None => Ok(Self { file: declared.file, question }),
        }
    }
}

impl Declaration {
    /// Takes the keys that the kind uses, and leaves the rest.
    fn take_question(&mut self) -> Result<Question, String> {
        let expectation = match self.kind {
            Kind::FilePresent => return Ok(Question::FilePresent),
            Kind::FileAbsent => return Ok(Question::FileAbsent),
            Kind::ObjectCount => {
                return Ok(Question::ObjectCount(
                    self.object.take().ok_or("this check needs `object`")?,
                    self.take_count()?,
                ));
            }
            Kind::ValuePresent => Expectation::Present,
            Kind::ValueAbsent => Expectation::Absent,
            Kind::ValueEquals => match (self.value.take().ok_or("this check needs `value`")?, self.tolerance.take()) {
                (Value::Null, _) => return Err("`value` must be finite".to_owned()),
                (value, None) => Expectation::Equals(value),
                (value, Some(tolerance)) if tolerance.is_finite() && tolerance >= 0.0 => Expectation::Near {
                    value: value.as_f64().ok_or("with a `tolerance`, `value` must be a number")?,
                    tolerance,
                },
                _ => return Err("`tolerance` must be zero or more".to_owned()),
            },
            Kind::ValueInRange => Expectation::InRange(self.take_range()?),
            Kind::TextContains => match self.value.take() {
                Some(Value::String(part)) if !part.is_empty() => Expectation::Contains(part),
                _ => return Err("this check needs text as its `value`".to_owned()),
            },
            Kind::MemberCount => Expectation::Members(self.take_count()?),
        };
        let pointer = self.pointer.take().ok_or("this check needs `pointer`")?;
        Ok(Question::Value { object: self.object.take(), pointer, expectation })
    }

    fn take_count(&mut self) -> Result<Range, String> {
        match self.value.take() {
            Some(value) => {
                let count = value.as_u64().ok_or("`value` must be a whole number, zero or more")? as f64;
                Ok(Range { min: count, max: count })
            }
            None => self.take_range().map_err(|why| format!("{why}, or an exact `value`")),
        }
    }

    fn take_range(&mut self) -> Result<Range, String> {
        let range =
            Range { min: self.min.take().unwrap_or(f64::NEG_INFINITY), max: self.max.take().unwrap_or(f64::INFINITY) };
        match range.min <= range.max && (range.min.is_finite() || range.max.is_finite()) {
            true => Ok(range),
            false => Err("this check needs `min`, `max`, or both with `min` no greater than `max`".to_owned()),
        }
    }
}
