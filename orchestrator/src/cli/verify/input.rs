//! Tells a bad input, which exits with 2, from a failure of the grader.

use std::fmt::Display;
use std::path::Path;

use trueup_verifier::capture;

use crate::spec::Problem;

/// A fault of `input`, or of a file within it, is the user's to mend.
pub fn blame_input(input: &Path, error: capture::Error) -> anyhow::Error {
    match error {
        capture::Error::File { path, why } if path.starts_with(input) => bad_file(&path, why).into(),
        other => other.into(),
    }
}

/// The verifier's messages end in the next step, after a semicolon.
pub fn bad_file(file: &Path, error: impl Display) -> Problem {
    let message = error.to_string();
    let (cause, hint) = message.rsplit_once("; ").unwrap_or((&message, "check the path and the file"));
    Problem::new(cause, hint).in_file(file)
}
