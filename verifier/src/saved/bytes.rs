//! Gets bytes from files and archives that an agent made, within fixed limits.
//!
//! Errors here and in the neighbouring modules are the words of a failed check, and follow the file's name.

use std::fs::File;
use std::io::{Cursor, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

use zip::ZipArchive;

const MAX_FILE: usize = 64 << 20;
/// For whatever is unpacked or parsed.
pub(super) const MAX_CONTENT: usize = 16 << 20;
const MAX_ENTRIES: usize = 50_000;

/// Whether the path, links aside, names something below the folder that it is joined to.
pub(crate) fn stays_within(file: &Path) -> bool {
    file.file_name().is_some() && file.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// The file's real path, or `None` if nothing has that name.
pub(crate) fn locate(root: &Path, file: &Path) -> Result<Option<PathBuf>, String> {
    let path = root.join(file);
    if path
        .symlink_metadata()
        .is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
    {
        return Ok(None);
    }
    match (path.canonicalize(), root.canonicalize()) {
        (Ok(path), Ok(root)) if !path.starts_with(&root) => {
            Err("it is a link to a place outside the working folder; save the file itself there".to_owned())
        }
        (Ok(path), Ok(_)) if path.is_file() => Ok(Some(path)),
        (Ok(_), Ok(_)) => Err("it is not a regular file; save a file under that name".to_owned()),
        (Err(error), _) | (_, Err(error)) => Err(format!("it cannot be reached ({error}); save the file itself there")),
    }
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    at_most(MAX_FILE, File::open(path).map_err(unreadable)?)
}

pub(super) fn gunzip(bytes: &[u8]) -> Result<Vec<u8>, String> {
    at_most(MAX_CONTENT, flate2::read::MultiGzDecoder::new(bytes))
}

/// Counts what really comes out, since an archive's stated sizes can lie.
fn at_most(limit: usize, source: impl Read) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() > limit { Err(too_large(limit)) } else { Ok(bytes) }
}

pub(super) fn text(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() > MAX_CONTENT {
        return Err(too_large(MAX_CONTENT));
    }
    let text = str::from_utf8(bytes).map_err(|error| format!("it is not UTF-8 text ({error}); save it as UTF-8"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
}

fn too_large(limit: usize) -> String {
    format!("it holds more than {} MiB, the most that a check reads; save a smaller file", limit >> 20)
}

fn unreadable(error: impl std::fmt::Display) -> String {
    format!("it cannot be read ({error}); save it again")
}

pub(super) struct Archive<'a>(ZipArchive<Cursor<&'a [u8]>>);

impl<'a> Archive<'a> {
    pub(super) fn open(bytes: &'a [u8]) -> Result<Self, String> {
        let archive = ZipArchive::new(Cursor::new(bytes))
            .map_err(|error| format!("it is not a complete zip archive ({error}); save it again"))?;
        if archive.len() > MAX_ENTRIES {
            return Err(format!(
                "it has more than {MAX_ENTRIES} entries, the most that a check reads; save a smaller file"
            ));
        }
        Ok(Self(archive))
    }

    pub(super) fn names(&self) -> Result<Vec<String>, String> {
        self.0.file_names().map(|name| name.map(String::from).map_err(unreadable)).collect()
    }

    pub(super) fn unpack(&mut self, name: &str) -> Result<Vec<u8>, String> {
        let entry = self.0.by_name(name).map_err(unreadable);
        entry
            .and_then(|entry| at_most(MAX_CONTENT, entry))
            .map_err(|why| format!("{}: {why}", super::words::quoted(name)))
    }
}
