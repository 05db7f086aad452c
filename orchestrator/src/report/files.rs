//! Reads files of an experiment folder, which may be someone else's and holds what agents wrote.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::spec::read_text_up_to;

const MOST_JSON_MIB: u64 = 4;

/// The plain file or folder at `path` from `root`. `None` if a link or `..` leads out of `root`.
pub fn inside(root: &Path, path: impl AsRef<Path>) -> Option<PathBuf> {
    let found = root.join(path).canonicalize().ok()?;
    (found.starts_with(root.canonicalize().ok()?) && (found.is_file() || found.is_dir())).then_some(found)
}

pub fn read_json<T: DeserializeOwned>(root: &Path, path: impl AsRef<Path>) -> Option<T> {
    serde_json::from_str(&read_text_up_to(&inside(root, path)?, MOST_JSON_MIB).ok()?).ok()
}

/// As much of a file as a page can bear.
#[derive(Default, Serialize)]
pub struct Excerpt {
    pub text: String,
    /// In bytes.
    pub left_out: u64,
}

impl Excerpt {
    pub fn head(file: &Path, most: u64) -> Option<Self> {
        Self::read(file, most, false)
    }

    pub fn tail(file: &Path, most: u64) -> Option<Self> {
        Self::read(file, most, true)
    }

    pub fn of(mut text: String, most: u64) -> Self {
        let kept = text.floor_char_boundary(most as usize);
        let left_out = (text.len() - kept) as u64;
        text.truncate(kept);
        Self { text, left_out }
    }

    fn read(file: &Path, most: u64, from_end: bool) -> Option<Self> {
        let (mut file, mut bytes) = (std::fs::File::open(file).ok()?, Vec::new());
        let left_out = file.metadata().ok()?.len().saturating_sub(most);
        file.seek(SeekFrom::Start(if from_end { left_out } else { 0 })).ok()?;
        file.take(most).read_to_end(&mut bytes).ok()?;
        Some(Self { text: String::from_utf8_lossy(&bytes).replace("\r\n", "\n"), left_out })
    }
}
