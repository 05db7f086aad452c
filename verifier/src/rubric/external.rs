//! Programs that a task brings: a command as one check, or an entrypoint as the whole grader.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, absolute};
use std::process::{Command, Output, Stdio};

use serde::Deserialize;

use super::reading::Reading;
use super::{CheckResult, Error, Folders, Report, RowResult, TaskSettings};
use crate::capture::Measured;
use crate::model::Parametric;
use crate::words::last_line;

/// Stands for the tests folder in a command's arguments.
const TESTS: &str = "{tests}";

fn run(words: &[impl AsRef<OsStr>], folders: &Folders) -> std::io::Result<Output> {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).current_dir(&folders.work).env("TRUEUP_TESTS", absolute(&folders.tests)?);
    command.stdin(Stdio::null()).output()
}

/// The last lines of standard output and of standard error.
fn last_lines(output: &Output) -> [String; 2] {
    [&output.stdout, &output.stderr].map(|bytes| last_line(bytes).unwrap_or_default())
}

/// Exit status 0 passes and 1 fails. Anything else means that the command itself is broken.
pub(super) fn run_check(words: &[String], gives_number: bool, folders: &Folders) -> Result<Measured<Reading>, Error> {
    let command = words.join(" ");
    let broken = |why: String| Error::Command { command: command.clone(), why };
    let tests = absolute(&folders.tests).map_err(|error| Error::file(&folders.tests, error))?;
    let words: Vec<_> = words.iter().map(|word| word.replace(TESTS, &tests.to_string_lossy())).collect();
    let output = run(&words, folders).map_err(|error| broken(format!("did not start: {error}")))?;
    let [said, complained] = last_lines(&output);
    match output.status.code() {
        Some(0) if gives_number => match said.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(Ok(Reading::number(value, format!("printed by `{command}`")))),
            _ => Err(broken(format!("must print a number as its last line, and printed `{said}`"))),
        },
        Some(0) => Ok(Ok(Reading::passed(format!("`{command}` passed. {said}")))),
        Some(1) => Ok(Err(format!("`{command}` failed: {}", if said.is_empty() { complained } else { said }))),
        _ => Err(broken(format!("ended with {}: {complained}", output.status))),
    }
}

/// The last line that an entrypoint prints.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Graded {
    rows: BTreeMap<String, f64>,
    #[serde(default)]
    details: BTreeMap<String, String>,
    parametric: Option<f64>,
    eval_iou: Option<f64>,
}

pub(super) fn run_entrypoint(script: &Path, settings: &TaskSettings, folders: &Folders) -> Result<Report, Error> {
    let broken = |why: String| Error::Command { command: script.display().to_string(), why };
    let path = absolute(folders.tests.join(script)).map_err(|error| Error::file(script, error))?;
    // Files lose their executable bit on the way to the verifier.
    let interpreter = if script.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("py")) {
        "python3"
    } else {
        "bash"
    };
    let output = run(&[Path::new(interpreter), &path], folders).map_err(|e| broken(format!("did not start: {e}")))?;
    let [said, complained] = last_lines(&output);
    if !output.status.success() {
        return Err(broken(format!("ended with {}: {complained}", output.status)));
    }
    let mut graded: Graded = serde_json::from_str(&said)
        .map_err(|error| broken(format!("must print {{\"rows\": {{NAME: SCORE}}}} as its last line ({error})")))?;
    if !graded.rows.keys().eq(settings.weights.keys()) {
        return Err(broken(format!(
            "must score exactly the rows of [metadata.weights]: {:?}",
            settings.weights.keys()
        )));
    }
    let scores = graded.rows.values().chain(&graded.parametric).chain(&graded.eval_iou);
    if let Some(score) = scores.copied().find(|score| !(0.0..=1.0).contains(score)) {
        return Err(broken(format!("gave the score {score}; scores run from 0 to 1")));
    }
    let rows = graded.rows.into_iter().map(|(name, score)| {
        let detail = graded.details.remove(&name).unwrap_or_default();
        let check = CheckResult { measure: "entrypoint".into(), value: None, ramp: None, score, detail };
        RowResult::new(name, String::new(), false, vec![check])
    });
    let parametric = graded.parametric.map(|value| Parametric { value, ..Parametric::default() });
    Ok(Report { eval_iou: graded.eval_iou, ..Report::total(rows.collect(), settings, parametric) })
}
