//! Turns a metric's values into scores, for which higher is better and a bounded range is 0 to 1.

use crate::spec::{Direction, Metric, MetricKind};

/// The loss on a floor that noise may hide, unless the user sets a margin.
pub const NOISY_MARGIN: f64 = 0.08;
/// The loss on a floor that is allowed even when it is plain to see, unless the user sets a margin.
pub const PLAIN_MARGIN: f64 = 0.01;
/// Scores closer than this are equal: the rest is rounding, which a verifier may do in single precision.
pub const ROUNDING: f64 = 1e-6;

/// Refuses a value that the metric's settings rule out, since every guarantee rests on them.
pub fn check_range(metric: &Metric, value: f64) -> Result<(), String> {
    let (name, [low, high]) = (&metric.name, metric.bounds());
    let slack = if metric.is_bounded() { ROUNDING * (high - low) } else { 0.0 };
    if !value.is_finite() {
        Err(format!("the metric `{name}` is {value}; the verifier must write a finite number"))
    } else if value < low - slack || value > high + slack {
        Err(format!(
            "the metric `{name}` is {value}, outside its range of {low} to {high}; set `range: [LOWEST, HIGHEST]` on it \
             in objective_function or regression_metrics, with .inf for no limit"
        ))
    } else if metric.kind == Some(MetricKind::PassFail) && (value - low).min(high - value) > slack {
        Err(format!(
            "the metric `{name}` is {value}, but `kind: pass_fail` allows only {low} and {high}; remove `kind`"
        ))
    } else {
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Scale {
    origin: f64,
    /// Negative for a minimised metric.
    step: f64,
    /// The score of a trial that gave no value.
    pub worst: f64,
    pub bounded: bool,
    pub pass_fail: bool,
}

impl Scale {
    /// `seen` are the baseline's values from the search. Their size stands in for a range that has no end.
    pub fn new(metric: &Metric, seen: &[f64]) -> Self {
        let [low, high] = metric.bounds();
        let (sign, worst_end) = if metric.direction == Direction::Maximize { (1.0, low) } else { (-1.0, high) };
        if metric.is_bounded() {
            let only_ends = !seen.is_empty() && seen.iter().all(|&value| value == low || value == high);
            let pass_fail = metric.kind.map_or(only_ends, |kind| kind == MetricKind::PassFail);
            return Self { origin: worst_end, step: sign * (high - low), worst: 0.0, bounded: true, pass_fail };
        }
        let size = seen.iter().map(|value| value.abs()).sum::<f64>() / seen.len().max(1) as f64;
        let step = sign * if size > 0.0 { size } else { 1.0 };
        let worst_seen = seen.iter().map(|value| value / step).reduce(f64::min).unwrap_or(0.0);
        let worst = if worst_end.is_finite() { worst_end / step } else { worst_seen - 1.0 };
        Self { origin: 0.0, step, worst, bounded: false, pass_fail: false }
    }

    pub fn score(&self, value: Option<f64>) -> f64 {
        let score = value.map_or(self.worst, |value| (value - self.origin) / self.step);
        if self.bounded { score.clamp(0.0, 1.0) } else { score }
    }

    pub fn value(&self, score: f64) -> f64 {
        self.origin + score * self.step
    }

    /// A difference of scores in the metric's units.
    pub fn units(&self, gain: f64) -> f64 {
        gain * self.step.abs()
    }

    /// The loss, as a score, that this metric may show when it acts as a floor.
    pub fn margin(&self, metric: &Metric, deterministic: bool) -> f64 {
        let default = if deterministic { PLAIN_MARGIN } else { NOISY_MARGIN };
        metric.margin.map_or(default, |margin| margin / self.step.abs())
    }

    pub fn interval_in_units(&self, interval: [f64; 2]) -> Option<[f64; 2]> {
        let ends = interval.map(|end| self.units(if self.bounded { end.clamp(-1.0, 1.0) } else { end }));
        ends.iter().all(|end| end.is_finite()).then_some(ends)
    }
}
