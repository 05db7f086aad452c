//! Each candidate's mean on each task.

use std::collections::BTreeMap;

use serde::Serialize;

use super::TrialRow;
use crate::journal::{Mean, Outcome, Standings};
use crate::spec::{CandidateId, Direction, Metric, Split};

const MOST_COLUMNS: usize = 7;
const MOST_ROWS: usize = 30;
/// The least difference that three decimals show.
pub(super) const VISIBLE: f64 = 0.0005;

#[derive(Serialize)]
pub struct TaskScores<'a> {
    pub split: Option<Split>,
    pub task: &'a str,
    /// By candidate.
    pub means: BTreeMap<&'a str, f64>,
}

/// A trial's value. One that the agent failed and that has none counts as the worst, where the range has that end.
pub(super) fn value_of(row: &TrialRow, metric: &Metric) -> Option<f64> {
    let worst = metric.bounds()[usize::from(metric.direction == Direction::Minimize)];
    let fallback = Some(worst).filter(|worst| row.outcome == Outcome::AgentFailed && worst.is_finite());
    row.rewards.get(&metric.name).copied().or(fallback)
}

/// Over every trial that has a value, if any has.
pub fn mean_of(rows: &[TrialRow], metric: &Metric) -> Option<Mean> {
    let values: Vec<_> = rows.iter().filter_map(|row| value_of(row, metric)).collect();
    let n = values.len() as u32;
    (n > 0).then(|| Mean { mean: values.iter().sum::<f64>() / f64::from(n), n })
}

/// What to multiply a value by so that more is better.
pub(super) fn sign(metric: &Metric) -> f64 {
    if metric.direction == Direction::Maximize { 1.0 } else { -1.0 }
}

impl<'a> TaskScores<'a> {
    pub fn of(rows: &'a [TrialRow], metric: &Metric) -> Vec<Self> {
        let mut sums = BTreeMap::<_, BTreeMap<&str, (f64, f64)>>::new();
        for (row, value) in rows.iter().filter_map(|row| Some((row, value_of(row, metric)?))) {
            let (sum, count) = sums.entry((row.split, &row.task[..])).or_default().entry(&row.candidate).or_default();
            (*sum, *count) = (*sum + value, *count + 1.0);
        }
        let tasks = sums.into_iter().map(|((split, task), sums)| Self {
            split,
            task,
            means: sums.into_iter().map(|(name, (sum, count))| (name, sum / count)).collect(),
        });
        tasks.collect()
    }
}

/// The part of the validation scores that fits a page: the best candidates, on the tasks that moved most.
#[derive(Serialize)]
pub(super) struct TaskTable<'a> {
    /// agent-0 is first.
    candidates: Vec<String>,
    rows: Vec<(&'a str, Vec<Option<Cell>>)>,
    tasks: usize,
}

#[derive(Serialize)]
struct Cell {
    mean: f64,
    is_worse: bool,
    is_best: bool,
}

impl<'a> TaskTable<'a> {
    pub fn new(rows: &'a [TrialRow], metric: &Metric, standings: &Standings) -> Self {
        let measured = standings.candidates.iter().filter(|standing| !standing.gains.is_empty());
        let names = [CandidateId::BASELINE].into_iter().chain(measured.map(|standing| standing.candidate));
        let candidates: Vec<_> = names.take(MOST_COLUMNS).map(|name| name.to_string()).collect();
        let score =
            |task: &TaskScores, column: usize| Some(task.means.get(&candidates.get(column)?[..])? * sign(metric));
        let gain = |task: &TaskScores| score(task, 1).zip(score(task, 0)).map(|(own, baseline)| own - baseline);

        let mut scores = TaskScores::of(rows, metric);
        scores.retain(|task| task.split == Some(Split::Validation));
        let tasks = scores.len();
        scores.sort_by(|a, b| gain(a).unwrap_or(0.0).total_cmp(&gain(b).unwrap_or(0.0)));
        if tasks > MOST_ROWS {
            scores.drain(MOST_ROWS / 2..tasks - MOST_ROWS / 2);
        }
        let cells = |task: &TaskScores| {
            let all = || (0..candidates.len()).filter_map(|column| score(task, column));
            let (worst, best) = (all().fold(f64::INFINITY, f64::min), all().fold(f64::NEG_INFINITY, f64::max));
            let cell = |own: f64| Cell {
                mean: own * sign(metric),
                is_worse: score(task, 0).is_some_and(|baseline| own < baseline - VISIBLE),
                is_best: own > best - VISIBLE && own > worst + VISIBLE,
            };
            (0..candidates.len()).map(|column| score(task, column).map(cell)).collect()
        };
        let rows = scores.iter().map(|task| (task.task, cells(task))).collect();
        Self { candidates, rows, tasks }
    }
}
