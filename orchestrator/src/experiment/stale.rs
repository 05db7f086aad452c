//! Trials on the disk that the journal does not know, as after it was cut back or restored from a copy.

use anyhow::Result;

use crate::journal::{Candidate, Folder};
use crate::spec::Split;

/// Moves away the stored trials of another candidate that had this one's name. They would pass for its own.
pub(super) fn set_aside(folder: &Folder, candidate: &Candidate) -> Result<()> {
    let is_own = |trial: &std::fs::DirEntry| {
        [("result.json", "agent_info"), ("agent/trajectory.json", "agent")].iter().any(|(file, key)| {
            let stored = std::fs::read(trial.path().join(file)).unwrap_or_default();
            serde_json::from_slice::<serde_json::Value>(&stored)
                .is_ok_and(|json| json[key]["version"] == candidate.sha256)
        })
    };
    for split in [Split::Train, Split::Validation, Split::Test] {
        let name = format!("{}-{split}", candidate.proposal.candidate);
        let trials = folder.0.join("results").join(&name).read_dir().into_iter().flatten().flatten();
        let aside = folder.0.join("set-aside").join(format!("{name}-{}", uuid::Uuid::new_v4().simple()));
        for trial in trials.filter(|trial| !is_own(trial)) {
            fs_err::create_dir_all(&aside)?;
            fs_err::rename(trial.path(), aside.join(trial.file_name()))?;
        }
    }
    Ok(())
}
