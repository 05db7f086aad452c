//! Where things are in an experiment folder, and how they get there safely.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

use super::{History, Trial};
use crate::spec::{CandidateId, Problem};

/// Above this, one flush of the whole disk is quicker than one for each file.
const MOST_FILES_SYNCED_SINGLY: usize = 200;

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

/// Puts a folder's content and its own name on the disk.
pub fn sync_tree(dir: &Path) -> Result<()> {
    let entries: Vec<_> = WalkDir::new(dir).into_iter().take(MOST_FILES_SYNCED_SINGLY + 1).collect::<Result<_, _>>()?;
    if entries.len() > MOST_FILES_SYNCED_SINGLY {
        rustix::fs::sync();
        return Ok(());
    }
    let mut paths = entries.iter().map(walkdir::DirEntry::path).chain(dir.ancestors().skip(1).take(2));
    Ok(paths.try_for_each(|path| fs_err::File::open(path)?.sync_all())?)
}

/// Replaces a file in one step, so that a reader or a kill never finds half of it.
pub fn write_whole(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    let write = || {
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        std::fs::create_dir_all(dir)?;
        let mut file = tempfile::Builder::new().permissions(std::fs::Permissions::from_mode(0o644)).tempfile_in(dir)?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_data()?;
        anyhow::Ok(file.persist(path).map(drop)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_whole(path, serde_json::to_string_pretty(value)? + "\n")
}

/// An empty folder at `dir`, whatever was there.
pub fn fresh_dir(dir: &Path) -> Result<()> {
    if dir.exists() {
        fs_err::remove_dir_all(dir)?;
    }
    Ok(fs_err::create_dir_all(dir)?)
}
