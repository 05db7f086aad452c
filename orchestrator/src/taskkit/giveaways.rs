//! Finds a solution, or a line of the rubric, in what the agent is given.

use std::collections::HashMap;

use trueup_verifier::rubric::{Check, Measure, Rubric};

use crate::candidate::Manifest;
use crate::spec::{FileRole, Problem, Problems, Task, read_text};

pub fn check_giveaways(task: &Task, rubric: Option<&Rubric>, problems: &mut Problems) {
    let manifest = Manifest::of_folder(&task.dir).map_err(|error| {
        Problem::new(format!("cannot be read: {error:#}"), "repair or remove that file").in_file(&task.dir)
    });
    let files = problems.keep(manifest).unwrap_or_default().files;
    let secrets: HashMap<&String, &String> =
        files.iter().rev().filter(|(path, _)| is_secret(path)).map(|(path, file)| (&file.sha256, path)).collect();
    let mut given: Vec<_> =
        task.parts().map(|part| (part.own_dir.join("instruction.md"), part.instruction.clone())).collect();
    for (path, file) in files.iter().filter(|(path, _)| FileRole::of(path) == FileRole::Input) {
        let at = task.dir.join(path);
        if let Some(original) = secrets.get(&file.sha256).filter(|_| at.metadata().is_ok_and(|file| file.len() > 0)) {
            let cause = format!("gives the agent a copy of {original}");
            problems.push(Problem::new(cause, "take it out of the inputs").in_file(&at));
        }
        if [".md", ".txt"].iter().any(|end| path.to_lowercase().ends_with(end)) {
            given.extend(read_text(&at).ok().map(|text| (at, text)));
        }
    }

    let checks: Vec<_> = rubric
        .iter()
        .flat_map(|rubric| &rubric.rows)
        .flat_map(|row| row.checks.iter().map(move |check| (row, check)))
        .collect();
    for (path, text) in given {
        for (index, line) in text.lines().enumerate() {
            let mut leak =
                |cause: String, hint: &str| problems.push(Problem::new(cause, hint).in_file(&path).on_line(index + 1));
            if let Some(place) = ["/tests/", "/solution/", "/logs/verifier"]
                .into_iter()
                .find(|place| line.contains(&format!(" {place}")) || line.contains(&format!("`{place}")))
            {
                leak(format!("points the agent at {place}"), "leave the grader out of it");
            }
            for (row, check) in &checks {
                if let Some(threshold) = threshold_in(line, check) {
                    let hint =
                        "state what the part must do, not where the grader draws its lines: an optimizer aims at those";
                    leak(format!("gives away {threshold} of the row `{}`", row.name), hint);
                }
            }
        }
    }
}

/// An input that the tests hold too is only an input. A script that they hold is the grader.
fn is_secret(path: &str) -> bool {
    match FileRole::of(path) {
        FileRole::Solution => true,
        FileRole::Example => path.starts_with("examples/alternative_"),
        FileRole::Tests => [".py", ".sh", "rubric.toml"].iter().any(|end| path.ends_with(end)),
        FileRole::Input | FileRole::Other => false,
    }
}

/// A target or a required limit belongs in the instruction. The lines that exist only for grading do not.
fn threshold_in(line: &str, check: &Check) -> Option<String> {
    let words: Vec<&str> = line.split(|letter: char| !(letter.is_ascii_digit() || ".%".contains(letter))).collect();
    let says = |value: f64| {
        words.iter().map(|word| word.trim_end_matches('.')).any(|word| match word.strip_suffix('%') {
            Some(percent) => percent.parse().is_ok_and(|percent: f64| (percent / 100.0 - value).abs() < 1e-9),
            None => word.parse() == Ok(value),
        })
    };
    let about = |topics: &[&str]| topics.iter().any(|topic| line.to_lowercase().contains(topic));
    match (&check.measure, &check.ramp) {
        (Measure::Model { max_faces: Some(most), .. }, _) if says(*most as f64) && about(&["faces"]) => {
            Some(format!("the face limit, {most},"))
        }
        (_, Some(ramp)) if line.contains(ramp.note.trim()) && ramp.note.len() > 20 => Some("the note".to_owned()),
        (Measure::Iou {} | Measure::MissingPiece {} | Measure::SurplusPiece {}, Some(ramp))
            if about(&["iou", "overlap", "volume", "match"]) =>
        {
            [ramp.pass, ramp.fail]
                .into_iter()
                .find(|line| line.fract() != 0.0 && says(*line))
                .map(|line| format!("the line {line}"))
        }
        (_, Some(ramp)) if says(ramp.fail) && about(&["score", "points", "credit", "marks", "grade"]) => {
            Some(format!("the fail line, {},", ramp.fail))
        }
        _ => None,
    }
}
