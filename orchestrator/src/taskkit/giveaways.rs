//! Finds a solution, or a line of the rubric, in what the agent is given.

use trueup_verifier::rubric::{Check, Measure, Rubric};

use crate::candidate::Manifest;
use crate::spec::{Problem, Problems, Task, read_text};

pub fn check_giveaways(task: &Task, rubric: Option<&Rubric>, problems: &mut Problems) {
    let files = Manifest::of_folder(&task.dir).unwrap_or_default().files;
    // An input that the tests hold too is only an input. A script that they hold is the grader.
    let is_secret = |path: &str| {
        let is_script = [".py", ".sh", "rubric.toml"].iter().any(|end| path.ends_with(end));
        path.starts_with("solution/")
            || path.starts_with("examples/alternative_")
            || (path.starts_with("tests/") && is_script)
    };
    let mut given = vec![("instruction.md", task.instruction.clone())];
    for (path, file) in files.iter().filter(|(path, _)| path.starts_with("environment/")) {
        let at = task.dir.join(path);
        let original = files.iter().find(|(other, same)| is_secret(other) && same.sha256 == file.sha256);
        if let Some((original, _)) = original.filter(|_| at.metadata().is_ok_and(|file| file.len() > 0)) {
            problems.push(
                Problem::new(format!("gives the agent a copy of {original}"), "take it out of environment/")
                    .in_file(&at),
            );
        }
        let is_prose = [".md", ".txt"].iter().any(|end| path.to_lowercase().ends_with(end));
        given.extend(is_prose.then(|| Some((path.as_str(), read_text(&at).ok()?))).flatten());
    }

    let checks: Vec<_> = rubric
        .iter()
        .flat_map(|rubric| &rubric.rows)
        .flat_map(|row| row.checks.iter().map(move |check| (row, check)))
        .collect();
    for (path, text) in given {
        for (index, line) in text.lines().enumerate() {
            let mut leak = |cause: String, hint: &str| {
                problems.push(Problem::new(cause, hint).in_file(task.dir.join(path)).on_line(index + 1))
            };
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
