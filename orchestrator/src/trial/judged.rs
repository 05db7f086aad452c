//! Keeps a task's judge opinions from one trial to the next, so that the same work always gets the same score.

use std::path::{Path, PathBuf};

use anyhow::Result;
use trueup_verifier::rubric::JUDGED_FOLDER;

use crate::candidate::sha256;
use crate::journal::copy_tree;
use crate::sandbox::{Bundle, cache};
use crate::spec::Task;

const IN_SANDBOX: &str = "/judged";

/// `None` where the agent shares the verifier's sandbox, and could plant an opinion.
fn kept_for(task: &Task) -> Option<PathBuf> {
    let name = sha256(task.dir.as_os_str().as_encoded_bytes());
    (task.requires_llm && task.separate_verifier.is_some()).then(|| cache::dir().join("judged").join(name))
}

/// Adds the earlier opinions to `files`, and gives the variable that names them.
pub fn deliver(task: &Task, files: &mut Bundle) -> Result<Option<(String, String)>> {
    let Some(kept) = kept_for(task).filter(|kept| kept.is_dir()) else { return Ok(None) };
    files.copy(&kept, IN_SANDBOX, &kept)?;
    Ok(Some(("TRUEUP_JUDGED".to_owned(), IN_SANDBOX.to_owned())))
}

/// A cache that cannot be written costs a few calls, not the trial.
pub fn keep(task: &Task, logs: &Path) {
    let _ = kept_for(task).map(|kept| copy_tree(&logs.join(JUDGED_FOLDER), &kept));
}
