//! Proves a task: what is right gets full marks, doing nothing gets none, and each defect loses its own row.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use trueup_verifier::rubric::{PARAMETRIC, Report};

use super::Grading;
use crate::agent::Agent;
use crate::journal::{Outcome, write_whole};
use crate::spec::{Task, WITNESS_FILE, Witness};
use crate::trial::{Assignment, Attempt};

/// Scores that differ by less are the same.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    FullMarks,
    Nothing,
    /// Nothing again, once the desktop has been reset.
    Undone,
    Loses(String),
}

/// One answer to a task, and the trial that makes and grades it.
pub struct Case {
    pub name: String,
    pub expected: Expected,
    pub trial: Assignment,
}

#[derive(Debug, Serialize)]
pub struct Graded {
    pub name: String,
    pub expected: Expected,
    /// By row, with the parametric reading as one more. Empty if it could not be graded.
    pub scores: BTreeMap<String, f64>,
    /// As a share of full marks.
    pub total: Option<f64>,
    pub dir: PathBuf,
}

#[derive(Debug, Serialize)]
pub struct Matrix {
    pub task: String,
    pub rows: Vec<String>,
    pub examples: Vec<Graded>,
    pub breaches: Vec<String>,
}

/// The reference, the untouched inputs, and each example. Their trials go under `dir`.
pub fn cases(task: &Arc<Task>, dir: &Path) -> Result<Vec<Case>> {
    let Grading { settings, rubric } = Grading::read(task)?;
    let untouched = match rubric.and_then(|rubric| Some([rubric.before?, rubric.deliverable])) {
        Some(paths) if !Witness::exists(task) => {
            let [before, deliverable] = paths.map(|path| path.display().to_string());
            let script = dir.join("hand-in-before/solve.sh");
            write_whole(&script, shlex::try_join(["install", "-D", "-m", "644", &before, &deliverable])?)?;
            Agent::Oracle { example: script.parent().map(Path::to_owned) }
        }
        _ => Agent::Nop,
    };
    let examples = settings.into_iter().flat_map(|settings| settings.examples).map(|(name, example)| {
        let agent = Agent::Oracle { example: Some(task.dir.join("examples").join(&name)) };
        (name, example.breaks.map_or(Expected::FullMarks, Expected::Loses), agent)
    });
    let own = [
        ("reference".into(), Expected::FullMarks, Agent::Oracle { example: None }),
        ("before".into(), Expected::Nothing, untouched),
    ];
    let reset = Witness::exists(task).then(|| playing("[reference, reset]", &dir.join("then-reset"))).transpose()?;
    let reset = reset.map(|agent| ("reset".into(), Expected::Undone, agent));
    let case = |(name, expected, agent): (String, Expected, Agent)| Case {
        trial: one_trial(task, agent, dir.join(&name)),
        name,
        expected,
    };
    Ok(own.into_iter().chain(reset).chain(examples).map(case).collect())
}

/// A trial that only starts the task's desktop and looks at it.
pub fn smoke_trial(task: &Arc<Task>, dir: &Path) -> Result<Assignment> {
    let agent = playing("[screenshot]", &dir.join("look"))?;
    Ok(Assignment { verify: false, ..one_trial(task, agent, dir.join("smoke")) })
}

pub fn one_trial(task: &Arc<Task>, agent: Agent, dir: PathBuf) -> Assignment {
    Assignment { task: task.clone(), agent, seed: 0, dir, attempts_before: 0, verify: true }
}

fn playing(steps: &str, dir: &Path) -> Result<Agent> {
    write_whole(&dir.join(WITNESS_FILE), format!("steps: {steps}\n"))?;
    Ok(Agent::Oracle { example: Some(dir.to_owned()) })
}

/// Takes each case of one task with its last attempt.
pub fn judge(task: &Task, attempts: &[(&Case, &Attempt)]) -> Matrix {
    let mut matrix = Matrix { task: task.name.clone(), rows: Vec::new(), examples: Vec::new(), breaches: Vec::new() };
    for (case, Attempt { dir, result }) in attempts {
        let (mut scores, mut total) = (Vec::new(), None);
        match Report::read(&dir.join("verifier/report.json")) {
            // An example that crashes loses rows for the wrong reason.
            _ if result.outcome != Outcome::Scored => {
                matrix.breaches.push(format!("{}: {}", case.name, result.reason.as_deref().unwrap_or_default()));
            }
            Ok(report) => {
                scores.extend(report.rows.into_iter().map(|row| (row.name, row.score)));
                scores.extend(report.parametric.map(|parametric| (PARAMETRIC.to_owned(), parametric.value)));
                total = Some(report.reward / report.max_score);
            }
            Err(_) => {
                total = result.rewards.get("reward").or(result.rewards.values().next()).copied();
                scores.extend(total.map(|total| ("reward".to_owned(), total)));
            }
        }
        for (row, _) in &scores {
            if !matrix.rows.contains(row) {
                matrix.rows.push(row.clone());
            }
        }
        let (name, expected) = (case.name.clone(), case.expected.clone());
        matrix.examples.push(Graded { name, expected, scores: scores.into_iter().collect(), total, dir: dir.clone() });
    }
    let has_rubric = Grading::read(task).is_ok_and(|grading| grading.settings.is_some());
    matrix.breaches.extend(breaches(&matrix.rows, &matrix.examples, has_rubric));
    matrix
}

fn breaches(rows: &[String], examples: &[Graded], has_rubric: bool) -> Vec<String> {
    let mut breaches = Vec::new();
    for Graded { name, expected, scores, .. } in examples {
        for (row, score) in scores {
            let (full, is_reading) = (*score > 1.0 - ROUNDING, row == PARAMETRIC);
            let breach = match expected {
                Expected::FullMarks if !full => "should get full marks",
                // The reading multiplies the rows, and an untouched model is as editable as it was.
                Expected::Nothing | Expected::Undone if *score > ROUNDING && !is_reading => "should get nothing",
                Expected::Loses(own) if own == row && full => "should lose marks",
                Expected::Loses(own) if own != row && !full && !is_reading => "should lose only its own row",
                _ => continue,
            };
            breaches.push(format!("{name} {breach}, but gets {score:.3} on `{row}`"));
        }
        if let Expected::Loses(own) = expected
            && !scores.is_empty()
            && !scores.contains_key(own)
        {
            breaches.push(format!("{name} breaks `{own}`, which is not graded"));
        }
    }
    for row in rows.iter().filter(|row| has_rubric && *row != PARAMETRIC) {
        if examples.iter().all(|example| example.expected != Expected::Loses(row.clone())) {
            breaches.push(format!("no example fails the row `{row}`, so nothing shows that it can fail"));
        }
    }
    // Alternative solutions tie with the reference, and a reset with doing nothing, as they should.
    let distinct: Vec<_> = examples
        .iter()
        .enumerate()
        .filter(|(index, example)| *index == 0 || !matches!(example.expected, Expected::FullMarks | Expected::Undone))
        .collect();
    for (place, (_, one)) in distinct.iter().enumerate() {
        for (_, other) in &distinct[place + 1..] {
            if let Some((total, _)) = one.total.zip(other.total).filter(|(a, b)| (a - b).abs() < ROUNDING) {
                breaches.push(format!("{} and {} tie at {total:.3}", one.name, other.name));
            }
        }
    }
    breaches
}
