//! Trials on the disk that the journal does not know: after a kill, or after it was cut back or restored from a copy.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

use crate::journal::{Candidate, Event, Folder, History, Purpose, Trial, TrialKey, TrialResult};
use crate::spec::Split;
use crate::trial::calls_paid_for;

/// Trials that were under way when an earlier start ended, and that the search then did without. They were paid for.
pub(super) fn left_over(folder: &Folder, history: &History) -> Vec<Event> {
    if !history.events.iter().any(|event| matches!(event, Event::Resumed { .. })) {
        return Vec::new();
    }
    let known: HashSet<&Path> = history.trials().map(|trial| trial.dir.as_path()).collect();
    let event = |entry: walkdir::DirEntry| {
        let dir = entry.path().strip_prefix(&folder.0).ok().filter(|dir| !known.contains(dir))?;
        let calls = calls_paid_for(entry.path());
        let was_paid_for = !calls.is_empty() || entry.path().join("agent").exists();
        let reason = Some("it was under way when the run stopped, and was not needed when it resumed".to_owned());
        let result = TrialResult { reason, calls, ..TrialResult::default() };
        let key = key_of(dir.to_str()?, history).filter(|_| was_paid_for)?;
        Some(Event::TrialEnded(Trial { key, dir: dir.to_owned(), result }))
    };
    let trials = WalkDir::new(folder.0.join("results")).min_depth(2).max_depth(2).sort_by_file_name();
    trials.into_iter().flatten().filter_map(event).collect()
}

/// From `results/CANDIDATE-SPLIT/TASK__PURPOSE-ROUND-INDEX`, which `-tryN` may follow.
fn key_of(dir: &str, history: &History) -> Option<TrialKey> {
    let (group, name) = dir.strip_prefix("results/")?.split_once('/')?;
    let (task, place) = name.rsplit_once("__")?;
    let [purpose, round, index, ..] = place.split('-').collect::<Vec<_>>()[..] else { return None };
    let purpose: Purpose = serde_json::from_value(purpose.into()).ok()?;
    Some(TrialKey {
        candidate: group.rsplit_once('-')?.0.parse().ok()?,
        split: purpose.split(),
        task: history.setup.tasks.get(&purpose.split())?.iter().position(|known| known == task)?,
        purpose,
        round: round.parse().ok()?,
        index: index.parse().ok()?,
    })
}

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
