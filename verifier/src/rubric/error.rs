//! Failures of the grader. The agent's failures are scores, not errors.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

use crate::capture;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {why}", path.display())]
    File { path: PathBuf, why: String },
    #[error("the task's `{command}` {why}")]
    Command { command: String, why: String },
    #[error("the capture lacks what this rubric measures ({0}); grade again without --score-from")]
    NotCaptured(String),
    #[error("the judge {0}")]
    Judge(String),
    #[error(transparent)]
    Capture(#[from] capture::Error),
}

impl Error {
    pub(super) fn file(path: &Path, why: impl ToString) -> Self {
        Self::File { path: path.to_owned(), why: why.to_string() }
    }
}

pub(super) fn read_toml<T: DeserializeOwned>(path: &Path) -> Result<T, Error> {
    if fs::metadata(path).is_ok_and(|file| file.len() > 16 << 20) {
        return Err(Error::file(path, "it is larger than 16 MiB; move the bulk of it to a file of its own"));
    }
    let text = fs::read_to_string(path).map_err(|error| Error::file(path, error))?;
    toml::from_str(&text).map_err(|error| Error::file(path, error.to_string().trim_end()))
}
