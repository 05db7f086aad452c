//! A folder that must not change, checked each time that it is used.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use walkdir::WalkDir;

use super::Manifest;
use crate::spec::{Problem, is_litter};

#[derive(Debug)]
pub struct Frozen {
    pub dir: PathBuf,
    pub sha256: String,
    is_candidate: bool,
    /// Of the files' sizes and change times at the last full check. No program can set a change time back.
    stamp: AtomicU64,
}

impl Frozen {
    pub fn candidate(dir: PathBuf, sha256: String) -> Self {
        Self { dir, sha256, is_candidate: true, stamp: AtomicU64::new(0) }
    }

    /// One of the user's folders, such as a task, as it is now.
    pub fn folder(dir: PathBuf) -> Result<Self> {
        Ok(Self { sha256: Manifest::of_folder(&dir)?.digest(), dir, is_candidate: false, stamp: AtomicU64::new(0) })
    }

    pub fn check(&self) -> Result<(), Problem> {
        let stamp = self.stamp();
        if stamp == self.stamp.load(Ordering::Relaxed) {
            return Ok(());
        }
        let now = if self.is_candidate {
            Manifest::of_tree(&self.dir).map(|(mut manifest, oddities)| {
                if manifest.digest() != self.sha256 {
                    manifest.drop_litter();
                }
                oddities.is_empty().then(|| manifest.digest())
            })
        } else {
            Manifest::of_folder(&self.dir).map(|manifest| Some(manifest.digest()))
        };
        if now.ok().flatten().as_ref() != Some(&self.sha256) {
            let hint = "put it back as it was, or start a new experiment with another -o";
            return Err(Problem::new("has changed since the experiment hashed it", hint).in_file(&self.dir));
        }
        self.stamp.store(stamp, Ordering::Relaxed);
        Ok(())
    }

    fn stamp(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for entry in WalkDir::new(&self.dir).follow_links(!self.is_candidate).into_iter().flatten() {
            let state = entry.metadata().ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()));
            (entry.path(), state).hash(&mut hasher);
        }
        hasher.finish()
    }
}

impl Manifest {
    /// Looking at a frozen candidate in Finder or an editor is no change to it.
    pub fn drop_litter(&mut self) {
        self.files.retain(|path, _| !path.split('/').any(is_litter));
    }
}
