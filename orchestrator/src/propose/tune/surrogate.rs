//! A Gaussian process that guesses how good untried settings are (Rasmussen and Williams, algorithm 2.1).

use std::collections::BTreeMap;

use super::space::{Point, gap};
use crate::spec::Domain;

/// The variance of one trial about a candidate's mean, where 1 is the variance between candidates.
const TRIAL_NOISE: f64 = 0.25;
/// The gap in one setting at which two candidates' scores are only loosely related.
const LENGTH_SCALE: f64 = 0.3;

pub struct Observation<'a> {
    pub point: Point,
    pub train: &'a BTreeMap<String, f64>,
}

pub struct Surrogate<'a> {
    domains: &'a [Domain],
    points: Vec<&'a Point>,
    /// Rows of the Cholesky factor. Scored points come first, so its top rows are the factor for them alone.
    factor: Vec<Vec<f64>>,
    whitened_scores: Vec<f64>,
}

impl<'a> Surrogate<'a> {
    /// A candidate with no score yet moves no estimate, but its neighbourhood counts as explored.
    pub fn fit(domains: &'a [Domain], observations: &'a [Observation]) -> Self {
        let (scored, pending): (Vec<_>, Vec<_>) = observations.iter().partition(|seen| !seen.train.is_empty());
        let mut surrogate = Self { domains, points: Vec::new(), factor: Vec::new(), whitened_scores: Vec::new() };
        for seen in scored.iter().chain(&pending) {
            let mut row = surrogate.whitened_likeness(&seen.point);
            let noise = TRIAL_NOISE / seen.train.len().max(1) as f64;
            row.push((1.0 + noise - dot(&row, &row)).sqrt());
            surrogate.factor.push(row);
            surrogate.points.push(&seen.point);
        }
        surrogate.whitened_scores = surrogate.whitened(standard_scores(&scored));
        surrogate
    }

    /// The expected score, in standard deviations between candidates, and its uncertainty.
    pub fn predict(&self, point: &Point) -> (f64, f64) {
        let likeness = self.whitened_likeness(point);
        (dot(&likeness, &self.whitened_scores), (1.0 - dot(&likeness, &likeness)).max(0.0).sqrt())
    }

    fn whitened_likeness(&self, point: &Point) -> Vec<f64> {
        self.whitened(self.points.iter().map(|other| self.likeness(point, other)).collect())
    }

    /// Half of it credits each setting by itself, which a few trials can teach; half credits their combination.
    fn likeness(&self, a: &Point, b: &Point) -> f64 {
        let count = self.domains.len() as f64;
        let squares = self.domains.iter().zip(a).zip(b).map(|((d, a), b)| (gap(d, *a, *b) / LENGTH_SCALE).powi(2));
        let each = squares.clone().map(|square| (-square / 2.0).exp()).sum::<f64>() / count;
        let together = (-squares.sum::<f64>() / count).exp();
        (each + together) / 2.0
    }

    /// Forward substitution.
    fn whitened(&self, values: Vec<f64>) -> Vec<f64> {
        let mut solved = Vec::with_capacity(values.len() + 1);
        for (row, value) in self.factor.iter().zip(values) {
            solved.push((value - dot(row, &solved)) / row[solved.len()]);
        }
        solved
    }
}

/// Candidates ran different tasks, so each score is split into a task's ease and a candidate's merit, by turns.
/// The merits are returned with mean 0 and variance 1, or all 0 if nothing tells them apart.
fn standard_scores(scored: &[&Observation]) -> Vec<f64> {
    let mut merits = vec![0.0; scored.len()];
    for _ in 0..50 {
        let mut eases: BTreeMap<&str, (f64, f64)> = BTreeMap::new();
        for (seen, merit) in scored.iter().zip(&merits) {
            for (task, score) in seen.train {
                let (sum, count) = eases.entry(task).or_default();
                *sum += score - merit;
                *count += 1.0;
            }
        }
        let above_ease = |(task, score): (&String, &f64)| score - eases[task.as_str()].0 / eases[task.as_str()].1;
        for (seen, merit) in scored.iter().zip(&mut merits) {
            *merit = seen.train.iter().map(above_ease).sum::<f64>() / seen.train.len() as f64;
        }
    }
    let mean = merits.iter().sum::<f64>() / merits.len() as f64;
    let deviations: Vec<f64> = merits.iter().map(|merit| merit - mean).collect();
    let spread = (dot(&deviations, &deviations) / merits.len() as f64).sqrt().max(1e-6);
    deviations.iter().map(|deviation| deviation / spread).collect()
}

/// Over the length of the shorter.
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
