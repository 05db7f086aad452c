//! Settings as positions from 0 to 1, so that the search treats all of them alike.

use serde_json::Value;

use super::file::{number, same};
use crate::spec::Domain;

/// A position for each setting. Equal settings have equal positions.
pub type Point = Vec<f64>;

/// Where a value lies; `None` if it is not one of the domain's.
pub fn position(domain: &Domain, value: &Value) -> Option<f64> {
    match domain {
        Domain::Choices(choices) => {
            let index = choices.iter().position(|choice| same(choice, value))?;
            Some((index as f64 + 0.5) / choices.len() as f64)
        }
        &Domain::Range { min, max, integer, log } => {
            let number = number(value).filter(|n| (min..=max).contains(n) && (!integer || n.fract() == 0.0))?;
            let [low, high] = scaled_ends(min, max, integer, log);
            Some((if log { number.ln() } else { number } - low) / (high - low))
        }
    }
}

/// The value nearest to a position.
pub fn value_at(domain: &Domain, position: f64) -> Value {
    match domain {
        Domain::Choices(choices) => {
            choices[((position * choices.len() as f64) as usize).min(choices.len() - 1)].clone()
        }
        &Domain::Range { min, max, integer, log } => {
            let [low, high] = scaled_ends(min, max, integer, log);
            let scaled = low + position * (high - low);
            let exact = if log { scaled.exp() } else { scaled };
            if integer {
                return (exact.round().clamp(min, max) as i64).into();
            }
            // People read these files, so digits that cannot matter are left out.
            let span = if log { exact * (high - low) } else { max - min };
            let per_unit = 10f64.powi(2 - span.log10().floor() as i32);
            ((exact * per_unit).round() / per_unit).clamp(min, max).into()
        }
    }
}

/// The position of the value nearest to `raw`.
pub fn settled(domain: &Domain, raw: f64) -> f64 {
    position(domain, &value_at(domain, raw.clamp(0.0, 1.0))).unwrap_or(raw)
}

/// From 0 for the same value to 1 for opposite ends. Any two choices are opposite.
pub fn gap(domain: &Domain, a: f64, b: f64) -> f64 {
    match domain {
        Domain::Choices(_) => f64::from(a != b),
        Domain::Range { .. } => (a - b).abs(),
    }
}

/// An integer owns the half unit on each side of it, so the ends are drawn as often as the rest.
fn scaled_ends(min: f64, max: f64, integer: bool, log: bool) -> [f64; 2] {
    let ends = if integer { [min - 0.5, max + 0.5] } else { [min, max] };
    if log { ends.map(f64::ln) } else { ends }
}
