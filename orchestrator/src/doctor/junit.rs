//! The checks as JUnit XML and as Markdown, for a CI server.

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::Examination;
use crate::report::{plain, templates};
use crate::spec::Problem;

#[derive(Serialize)]
struct Case {
    name: &'static str,
    failed: bool,
    message: String,
    text: String,
}

pub fn markdown(examination: &Examination) -> Result<String> {
    let here = std::env::current_dir()?;
    let row = |problem: &Problem| {
        let file = problem.file.as_deref().map(|file| file.strip_prefix(&here).unwrap_or(file).to_owned());
        (problem.severity, Problem { file, ..problem.clone() }.to_string(), problem.hint.clone())
    };
    let values = context!(problems => Serde(examination.problems().map(row).collect::<Vec<_>>()));
    Ok(templates()?.render_named_str("summary.md", include_str!("summary.md"), values)?)
}

/// One test case for each check. With `strict`, a warning fails its case.
pub fn junit(examination: &Examination, strict: bool) -> Result<String> {
    let cases: Vec<Case> = examination
        .checks
        .iter()
        .map(|check| {
            let failing = check.problems.iter().find(|problem| strict || problem.is_error());
            let lines = check.problems.iter().map(|problem| format!("{problem}\n  hint: {}\n", problem.hint));
            let message = plain(&failing.map(ToString::to_string).unwrap_or_default());
            Case { name: check.name, failed: failing.is_some(), message, text: plain(&lines.collect::<String>()) }
        })
        .collect();
    let failures = cases.iter().filter(|case| case.failed).count();
    Ok(templates()?.render_named_str(
        "junit.xml",
        include_str!("junit.xml"),
        context!(cases => Serde(cases), failures),
    )?)
}
