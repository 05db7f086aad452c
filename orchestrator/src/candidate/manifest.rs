//! The SHA-256 manifest of a folder.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::sandbox::Oddity;
use crate::spec::is_litter;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Manifest {
    /// By path from the folder, with `/` between the parts.
    pub files: BTreeMap<String, FileEntry>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct FileEntry {
    pub sha256: String,
    pub executable: bool,
}

pub fn sha256(content: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(content))
}

impl FileEntry {
    /// Hashes a file, and hands each piece of it to `also`.
    pub(super) fn read(path: &Path, mut also: impl FnMut(&[u8]) -> std::io::Result<()>) -> Result<Self> {
        let mut file = fs_err::File::open(path)?;
        let metadata = file.metadata()?;
        let mut buffer = vec![0; metadata.len().clamp(1, 1 << 18) as usize];
        let mut hasher = Sha256::new();
        while let length @ 1.. = file.read(&mut buffer)? {
            hasher.update(&buffer[..length]);
            also(&buffer[..length])?;
        }
        Ok(Self { sha256: hex::encode(hasher.finalize()), executable: metadata.permissions().mode() & 0o100 != 0 })
    }
}

impl Manifest {
    /// A candidate's tree. Whatever is not a plain file or folder is listed apart, and never opened.
    pub fn of_tree(dir: &Path) -> Result<(Self, Vec<Oddity>)> {
        let (mut files, mut oddities) = (Vec::new(), Vec::new());
        for entry in WalkDir::new(dir).min_depth(1) {
            let entry = entry?;
            let inner = entry.path().strip_prefix(dir)?.to_owned();
            match entry.file_type() {
                kind if kind.is_symlink() => oddities.push(Oddity::Symlink(inner)),
                kind if kind.is_file() && inner.to_str().is_some() => files.push(inner),
                kind if kind.is_dir() => {}
                _ => oddities.push(Oddity::Special(inner)),
            }
        }
        Ok((Self::of_files(dir, &files)?, oddities))
    }

    /// A user's folder as a sandbox gets it: links followed, and without what editors and Python leave there.
    pub fn of_folder(dir: &Path) -> Result<Self> {
        let wanted = |name: &str| !is_litter(name) && name != "__pycache__";
        let mut files = Vec::new();
        for entry in
            WalkDir::new(dir).follow_links(true).into_iter().filter_entry(|e| wanted(&e.file_name().to_string_lossy()))
        {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(entry.path().strip_prefix(dir)?.to_owned());
            }
        }
        Self::of_files(dir, &files)
    }

    /// The one in a `manifest.json`, unless that has been damaged.
    pub fn stored(file: &Path, digest: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(file).ok()?).ok().filter(|stored: &Self| stored.digest() == digest)
    }

    /// What a copy of the user's agent would hold.
    pub fn of_source(dir: &Path) -> Result<Self> {
        Self::of_files(dir, &super::source_files(dir)?.0)
    }

    pub fn of_files(dir: &Path, files: &[PathBuf]) -> Result<Self> {
        Self::collect(files, |file| FileEntry::read(&dir.join(file), |_| Ok(())))
    }

    pub(super) fn collect(files: &[PathBuf], entry: impl Fn(&Path) -> Result<FileEntry> + Sync) -> Result<Self> {
        let named = files.par_iter().map(|file| {
            let name = file.to_str().with_context(|| format!("the name {} is not UTF-8; rename it", file.display()))?;
            Ok((name.to_owned(), entry(file)?))
        });
        Ok(Self { files: named.collect::<Result<_>>()? })
    }

    /// One hash over every path, mode and content.
    pub fn digest(&self) -> String {
        let mut hasher = Sha256::new();
        for (path, entry) in &self.files {
            hasher.update(format!("{} {} {path}\0", entry.sha256, if entry.executable { "755" } else { "644" }));
        }
        hex::encode(hasher.finalize())
    }

    /// The paths at which the two differ, in order.
    pub fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let paths = self.files.keys().chain(other.files.keys().filter(|path| !self.files.contains_key(*path)));
        let mut differing: Vec<&str> =
            paths.filter(|path| self.files.get(*path) != other.files.get(*path)).map(String::as_str).collect();
        differing.sort_unstable();
        differing
    }
}
