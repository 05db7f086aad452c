//! Picks the trials whose models are worth a look.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;

use super::Pair;
use super::meshes::REFERENCES;
use super::paint::paint;
use crate::candidate::sha256;
use crate::journal::Outcome;
use crate::report::markdown::FIGURES;
use crate::report::tasks::{sign, value_of};
use crate::report::text::clipped;
use crate::report::{TrialRow, inside};
use crate::spec::{CandidateId, Metric, Split, number};

/// A score above this share of its range has passed, unless the metric has a target.
const PASS_SHARE: f64 = 0.75;
const MOST_PASSED: usize = 3;

#[derive(Serialize)]
pub struct Shape<'a> {
    pub label: &'static str,
    pub caption: String,
    /// The trial's.
    pub dir: &'a str,
    /// A finished trial never changes, so a picture of this name need not be drawn again.
    pub file: String,
    #[serde(skip)]
    pair: Pair,
}

impl<'a> Shape<'a> {
    fn of(root: &Path, label: &'static str, row: &'a TrialRow) -> Option<Self> {
        let scores =
            row.rewards.iter().take(5).map(|(name, value)| format!("{} {}", clipped(name, 40), number(*value)));
        let split = row.split.filter(|split| !row.task.contains(&split.to_string()));
        let split = split.map_or(String::new(), |split| format!(" ({split})"));
        Some(Self {
            label,
            caption: format!(
                "{} on {}{split}, with {}",
                row.candidate,
                row.task,
                scores.collect::<Vec<_>>().join(", ")
            ),
            dir: &row.dir,
            file: format!("shape-{}.png", &sha256(&row.dir)[..12]),
            pair: Pair::of(root, &row.dir)?,
        })
    }

    /// A PNG, unless a mesh is unreadable or too large. It is drawn only if the report's figures lack it.
    pub fn picture(&self, root: &Path) -> Option<Vec<u8>> {
        let drawn = inside(root, Path::new(FIGURES).join(&self.file)).and_then(|file| std::fs::read(file).ok());
        drawn.or_else(|| paint(&self.pair.read()?))
    }
}

/// Of the candidate's trials: the best, the worst and some that passed; and agent-0 on the task of the best.
pub fn gallery<'a>(
    root: &Path,
    rows: &'a [TrialRow],
    metric: &Metric,
    candidate: Option<CandidateId>,
) -> Vec<Shape<'a>> {
    if !root.join(REFERENCES).is_dir() {
        return Vec::new();
    }
    let score = |row: &TrialRow| value_of(row, metric).map(|value| value * sign(metric));
    let worst_first = |name: CandidateId| {
        let name = name.to_string();
        let own = rows.iter().filter(|row| row.candidate == name || row.split.is_none());
        let mut own: Vec<_> = own.filter_map(|row| Some((score(row)?, row))).collect();
        // Train trials show only where there are no others.
        if own.iter().any(|(_, row)| row.split != Some(Split::Train)) {
            own.retain(|(_, row)| row.split != Some(Split::Train));
        }
        own.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.dir.cmp(&b.1.dir)));
        own
    };
    let own = worst_first(candidate.unwrap_or(CandidateId::BASELINE));
    let (mut shapes, mut shown) = (Vec::new(), BTreeSet::new());
    let likeness = |row: &'a TrialRow| (&row.candidate, row.split, &row.task, score(row).map(number));
    let mut show = |label, choices: &mut dyn Iterator<Item = &'a TrialRow>| {
        let mut fresh = choices.filter(|row| !shown.contains(&likeness(row)));
        let (shape, row) = fresh.find_map(|row| Some((Shape::of(root, label, row)?, row)))?;
        shown.insert(likeness(row));
        shapes.push(shape);
        Some(row)
    };

    let worst = show("The worst", &mut own.iter().map(|(_, row)| *row));
    let best = show("The best", &mut own.iter().rev().map(|(_, row)| *row));
    let [low, high] = metric.bounds().map(|end| end * sign(metric));
    let usual = low.min(high) + PASS_SHARE * (high - low).abs();
    let line = metric.target.map_or(usual, |target| target * sign(metric));
    let has_passed =
        |(score, row): &&(f64, &TrialRow)| row.outcome == Outcome::Scored && (!line.is_finite() || *score >= line);
    let mut passed: Vec<_> = own.iter().filter(has_passed).map(|(_, row)| *row).collect();
    // A pass with the least overlap is the likeliest to be gamed.
    let overlap = |row: &TrialRow| row.rewards.get("eval_iou").copied().unwrap_or(1.0);
    passed.sort_by(|a, b| overlap(a).total_cmp(&overlap(b)));
    for part in 0..MOST_PASSED {
        show("Passed", &mut passed[passed.len() * part / MOST_PASSED..].iter().copied());
    }
    if candidate.is_some() {
        let before: BTreeMap<_, _> =
            worst_first(CandidateId::BASELINE).into_iter().map(|(_, row)| ((row.split, &row.task), row)).collect();
        show("Before", &mut best.or(worst).and_then(|row| before.get(&(row.split, &row.task)).copied()).into_iter());
    }
    shapes
        .sort_by_key(|shape| ["The best", "Before", "The worst"].iter().position(|it| *it == shape.label).unwrap_or(3));
    shapes
}
