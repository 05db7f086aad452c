//! Where things are in an experiment folder.

use std::path::PathBuf;

use anyhow::Result;

use super::{History, Trial};
use crate::spec::{CandidateId, Problem};

#[derive(Clone, Debug)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    pub fn lock(&self) -> PathBuf {
        self.0.join(".lock")
    }

    pub fn report(&self) -> PathBuf {
        self.0.join("OPTIMIZATION.md")
    }

    pub fn result(&self) -> PathBuf {
        self.0.join("result.json")
    }

    pub fn agent(&self, candidate: CandidateId) -> PathBuf {
        self.0.join("agents").join(candidate.to_string())
    }

    /// A candidate's `manifest.json`, `change.diff` or `proposer.log`.
    pub fn audit_file(&self, candidate: CandidateId, name: &str) -> PathBuf {
        self.0.join("audit").join(candidate.to_string()).join(name)
    }

    /// `None` if the journal, which may be someone else's, names a place outside the experiment.
    pub fn trial(&self, trial: &Trial) -> Option<PathBuf> {
        let dir = self.0.join(&trial.dir).canonicalize().ok()?;
        dir.starts_with(self.0.canonicalize().ok()?.join("results")).then_some(dir)
    }

    /// Holds nothing that an event names, so it may be deleted whenever no run is going.
    pub fn scratch(&self) -> PathBuf {
        self.0.join(".scratch")
    }

    pub fn history(&self) -> Result<History> {
        let history = if self.journal().is_file() { super::read(&self.journal())? } else { None };
        let hint = "give the folder that `trueup run` wrote, the one with journal.jsonl";
        Ok(history.ok_or_else(|| Problem::new("is not an experiment folder", hint).in_file(&self.0))?)
    }
}
