//! A folder of `run` or `eval`, as it stood at one moment.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::experiment::standings;
use crate::journal::{Folder, History, Standings};
use crate::report::{TrialRow, featured, inside};
use crate::spec::{CandidateId, Metric, Problem};

pub struct Snapshot {
    pub folder: Folder,
    /// Unset for an `eval`.
    pub run: Option<(History, Standings)>,
    pub rows: Vec<TrialRow>,
    pub(super) version: u64,
    places: HashMap<String, usize>,
}

impl Snapshot {
    pub fn read(dir: &Path) -> Result<Self> {
        let folder = Folder(dir.to_owned());
        let version = version_of(&folder);
        let history = folder.journal().is_file().then(|| folder.history()).transpose()?;
        let rows = history.as_ref().map_or_else(|| TrialRow::of_eval(dir), TrialRow::of_run);
        if history.is_none() && rows.is_empty() {
            let hint = "give the folder that `trueup run` or `trueup eval` wrote";
            return Err(Problem::new("is not an experiment folder, and holds no trial", hint).in_file(dir).into());
        }
        let places = rows.iter().enumerate().map(|(place, row)| (row.dir.clone(), place)).collect();
        let standings = history.as_ref().map(standings);
        Ok(Self { folder, run: history.zip(standings), rows, version, places })
    }

    pub(super) fn is_current(&self) -> bool {
        self.version == version_of(&self.folder)
    }

    pub(super) fn row(&self, dir: &str) -> Option<&TrialRow> {
        self.rows.get(*self.places.get(dir)?)
    }

    /// The folder of a finished trial. No other folder's files are ever served.
    pub(super) fn trial_dir(&self, dir: &str) -> Option<PathBuf> {
        inside(&self.folder.0, &self.row(dir)?.dir)
    }

    pub(super) fn featured(&self) -> Option<CandidateId> {
        self.run.as_ref().and_then(|(history, standings)| featured(history, standings))
    }

    /// Objectives, then floors. An `eval` has those of its first graded trial.
    pub(super) fn metrics(&self) -> Vec<Metric> {
        if let Some((history, _)) = &self.run {
            return history.setup.config.metrics().cloned().collect();
        }
        let graded = self.rows.iter().find(|row| !row.rewards.is_empty());
        let mut names: Vec<_> = graded.into_iter().flat_map(|row| row.rewards.keys()).collect();
        names.sort_by_key(|name| *name != "reward");
        names.into_iter().take(6).map(|name| Metric::maximize(name)).collect()
    }
}

/// Grows whenever there is more to show.
fn version_of(folder: &Folder) -> u64 {
    let trials =
        || folder.0.read_dir().into_iter().flatten().flatten().filter(|it| it.path().join("result.json").is_file());
    folder.journal().metadata().map_or_else(|_| trials().count() as u64, |journal| journal.len())
}
