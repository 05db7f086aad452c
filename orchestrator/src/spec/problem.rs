//! Something wrong with the user's input or machine: where, why, and what to do next.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

const MOST_NAMED: usize = 10;
/// To find the line of each costs another reading of the file.
pub(super) const MOST_UNKNOWN_KEYS: usize = 20;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Problem {
    pub severity: Severity,
    pub file: Option<PathBuf>,
    pub line: Option<usize>,
    pub cause: String,
    pub hint: String,
}

impl Problem {
    pub fn new(cause: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { severity: Severity::Error, file: None, line: None, cause: cause.into(), hint: hint.into() }
    }

    /// The error itself if it is a problem, else one with `hint`.
    pub fn from_error(error: anyhow::Error, hint: &str) -> Self {
        error.downcast().unwrap_or_else(|error| Self::new(format!("{error:#}"), hint))
    }

    pub fn in_file(self, file: impl AsRef<Path>) -> Self {
        Self { file: Some(file.as_ref().to_owned()), ..self }
    }

    pub fn on_line(self, line: impl Into<Option<usize>>) -> Self {
        Self { line: line.into(), ..self }
    }

    pub fn warning(self) -> Self {
        Self { severity: Severity::Warning, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Shows the place and the cause. The hint is left to whoever prints it.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: ", file.display())?,
            (Some(file), None) => write!(f, "{}: ", file.display())?,
            (None, _) => {}
        }
        f.write_str(&self.cause)
    }
}

impl std::error::Error for Problem {}

/// Readers add to this and carry on, so that the user sees every problem at once.
#[derive(Clone, Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn push(&mut self, problem: Problem) {
        if !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    /// The value, or `None` with the problem noted.
    pub fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    pub fn has_errors(&self) -> bool {
        self.0.iter().any(Problem::is_error)
    }

    /// The value, if reading it gave no error.
    pub fn or_value<T>(self, value: Option<T>) -> Result<T, Self> {
        value.filter(|_| !self.has_errors()).ok_or(self)
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let errors: Vec<_> = self.0.iter().filter(|problem| problem.is_error()).map(Problem::to_string).collect();
        f.write_str(&errors.join("; "))
    }
}

impl std::error::Error for Problems {}

/// The first few of a list, and how many more there are.
pub fn some_of(names: &[&str]) -> String {
    match names.split_at(names.len().min(MOST_NAMED)) {
        (named, []) => named.join(", "),
        (named, more) => format!("{} and {} more", named.join(", "), more.len()),
    }
}

/// The known word that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    let scored = known.into_iter().map(|name| (strsim::jaro_winkler(&word, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.85).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}
