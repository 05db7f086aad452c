//! Means and t intervals for samples whose size was not chosen by looking at them.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, StudentsT};

use super::ledger::Row;
use super::scale::Scale;

/// A running mean and spread.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub n: f64,
    pub mean: f64,
    /// The sum of squared distances from the mean.
    pub scatter: f64,
}

impl Moments {
    pub fn add(&mut self, x: f64) {
        let step = x - self.mean;
        self.n += 1.0;
        self.mean += step / self.n;
        self.scatter += step * (x - self.mean);
    }

    pub fn variance(&self) -> Option<f64> {
        (self.n > 1.0).then(|| self.scatter / (self.n - 1.0))
    }

    pub fn estimate(&self) -> Estimated {
        let se = self.variance().map_or(f64::INFINITY, |variance| (variance / self.n).sqrt());
        Estimated { mean: self.mean, se, freedom: self.n - 1.0 }
    }
}

impl FromIterator<f64> for Moments {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut moments = Self::default();
        values.into_iter().for_each(|x| moments.add(x));
        moments
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Estimated {
    pub mean: f64,
    pub se: f64,
    pub freedom: f64,
}

impl Estimated {
    pub fn exact(mean: f64) -> Self {
        Self { mean, se: 0.0, freedom: 1.0 }
    }

    /// Widened by what one more of these trials could do, so that a few equal results are not taken for no noise.
    pub fn hedged(self, trials: u32, scale: &Scale) -> Self {
        let surprise = if scale.pass_fail { 1.0 } else { self.mean };
        Self { se: self.se.hypot(surprise / f64::from(trials)), ..self }
    }

    pub fn interval_in_units(&self, alpha: f64, scale: &Scale) -> Option<[f64; 2]> {
        scale.interval_in_units(self.interval(alpha)).filter(|_| self.se.is_finite())
    }

    /// Each end fails with chance `alpha`.
    pub fn interval(&self, alpha: f64) -> [f64; 2] {
        let t = StudentsT::new(0.0, 1.0, self.freedom);
        let reach = t.map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - alpha) * self.se);
        [self.mean - reach, self.mean + reach]
    }

    /// A one-sided t test at `alpha`.
    pub fn shown_below(&self, limit: f64, alpha: f64) -> bool {
        let t = StudentsT::new(0.0, 1.0, self.freedom);
        self.mean < limit && t.is_ok_and(|t| self.se == 0.0 || t.cdf((self.mean - limit) / self.se) < alpha)
    }
}

/// One candidate's scores on one metric, task by task.
#[derive(Clone, Debug, Default)]
pub struct ByTask(pub BTreeMap<usize, Moments>);

impl ByTask {
    pub fn new<'a>(rows: impl Iterator<Item = &'a Row>, metric: usize, scale: &Scale) -> Self {
        let mut tasks = BTreeMap::<usize, Moments>::new();
        rows.for_each(|row| tasks.entry(row.task).or_default().add(scale.score(row.values[metric])));
        Self(tasks)
    }

    pub fn trials(&self) -> u32 {
        self.0.values().map(|task| task.n as u32).sum()
    }

    /// Every task counts alike, however often it ran.
    pub fn mean(&self) -> f64 {
        self.0.values().map(|task| task.mean).collect::<Moments>().mean
    }

    fn shared<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = (&'a Moments, &'a Moments)> {
        self.0.iter().filter_map(|(task, own)| Some((own, other.0.get(task)?)))
    }

    /// One difference of means for each task that both ran.
    pub fn differences(&self, other: &Self) -> Moments {
        self.shared(other).map(|(own, other)| own.mean - other.mean).collect()
    }

    /// The gain on the tasks that both ran. Without repeats on each, noise cannot be told from the differences between
    /// tasks, and the error includes both.
    pub fn gain_over(&self, other: &Self) -> Estimated {
        let differences = self.differences(other);
        let sides = || self.shared(other).flat_map(|(own, other)| [own, other]);
        if differences.n == 0.0 || sides().any(|side| side.n < 2.0) {
            return differences.estimate();
        }
        let freedom: f64 = sides().map(|side| side.n - 1.0).sum();
        let variance: f64 = sides().map(|side| side.scatter / (side.n - 1.0) / side.n).sum();
        // Half the degrees of freedom, as all of the noise may come from one of the two agents.
        Estimated { mean: differences.mean, se: variance.sqrt() / differences.n, freedom: freedom / 2.0 }
    }
}
