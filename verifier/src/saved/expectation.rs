//! What a check asks of the value that it finds.

use std::fmt;

use serde_json::Value;

use super::words;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Expectation {
    Present,
    Absent,
    Equals(Value),
    Near { value: f64, tolerance: f64 },
    InRange(Range),
    Contains(String),
    Members(Range),
}

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Range {
    pub(super) min: f64,
    pub(super) max: f64,
}

impl Range {
    pub(super) fn contains(self, number: f64) -> bool {
        (self.min..=self.max).contains(&number)
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.min.is_finite(), self.max.is_finite()) {
            (true, true) if self.min == self.max => write!(f, "{}", self.min),
            (true, true) => write!(f, "from {} to {}", self.min, self.max),
            (true, false) => write!(f, "at least {}", self.min),
            (false, _) => write!(f, "at most {}", self.max),
        }
    }
}

impl Expectation {
    pub(super) fn is_met_by(&self, found: &Value) -> bool {
        match self {
            Self::Present => true,
            Self::Absent => false,
            Self::Equals(value) => equal(found, value),
            // In binary, 0.4 - 0.3 is just over 0.1. A value on the line must pass as it reads.
            Self::Near { value, tolerance } => decimal(found).is_some_and(|number| {
                (number - value).abs() <= tolerance + 4.0 * f64::EPSILON * value.abs().max(*tolerance)
            }),
            Self::InRange(range) => decimal(found).is_some_and(|number| range.contains(number)),
            Self::Contains(part) => {
                let texts = found.as_array().map_or(std::slice::from_ref(found), Vec::as_slice);
                texts.iter().filter_map(Value::as_str).any(|text| text.contains(part))
            }
            Self::Members(range) => member_count(found).is_some_and(|count| range.contains(count as f64)),
        }
    }

    /// What was found, in the terms of what is asked.
    pub(super) fn observe(&self, found: &Value) -> String {
        match (self, member_count(found)) {
            (Self::Members(_), Some(1)) => "has 1 member".to_owned(),
            (Self::Members(_), Some(count)) => format!("has {count} members"),
            _ => format!("is {}", words::shown(found)),
        }
    }
}

/// Follows "it must".
impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Present => write!(f, "exist"),
            Self::Absent => write!(f, "not exist"),
            Self::Equals(value) => write!(f, "be {}", words::shown(value)),
            Self::Near { value, tolerance } => write!(f, "be {value} ± {tolerance}"),
            Self::InRange(range) => write!(f, "be {range}"),
            Self::Contains(part) => write!(f, "contain {part:?}"),
            Self::Members(range) => write!(f, "have {range}"),
        }
    }
}

/// JSON equality, in which 4 and 4.0 are one number.
fn equal(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| equal(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| equal(a, b)))
        }
        _ => a == b,
    }
}

/// A number, or text that is one, as every XML attribute is text.
fn decimal(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

fn member_count(value: &Value) -> Option<usize> {
    value.as_array().map(Vec::len).or_else(|| value.as_object().map(serde_json::Map::len))
}
