//! Copies an agent's folder, without secrets, history or caches.

use std::collections::BTreeSet;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::{DirEntry, WalkDir};

use super::{FileEntry, Manifest};
use crate::spec::{Problem, is_litter};

const CACHES: [&str; 10] = [
    ".git",
    ".mypy_cache",
    ".nemo-optimizer",
    ".pytest_cache",
    ".ruff_cache",
    ".runtime-cache",
    ".trueup",
    ".uv",
    ".venv",
    "__pycache__",
];

pub(super) fn is_bytecode(name: &str) -> bool {
    name == "__pycache__" || [".pyc", ".pyo"].iter().any(|extension| name.to_lowercase().ends_with(extension))
}

pub(super) fn is_never_copied(name: &str) -> bool {
    let sample = ["example", "sample", "template"].iter().any(|end| name.ends_with(end));
    let secret = name == ".env" || name == ".envrc" || (name.starts_with(".env.") && !sample);
    secret || CACHES.contains(&name) || is_bytecode(name) || is_litter(name)
}

fn is_copied(entry: &DirEntry) -> bool {
    let holds = |name| entry.file_type().is_dir() && entry.path().join(name).exists();
    // An experiment folder holds validation results, and a virtual environment works only where it was made.
    let output = (holds("journal.jsonl") && holds("agents")) || holds("pyvenv.cfg");
    entry.depth() == 0 || !(is_never_copied(&entry.file_name().to_string_lossy()) || output)
}

/// The files and folders that a copy of `source` holds. A link counts as its target, which must be inside.
pub fn source_files(source: &Path) -> Result<(Vec<PathBuf>, Vec<PathBuf>), Problem> {
    let refuse = |path: &Path, cause: String| Problem::new(cause, "put a plain file there, or remove it").in_file(path);
    let root = source.canonicalize().ok().filter(|root| root.is_dir());
    let root = root.ok_or_else(|| Problem::new("is not a folder", "check `agent_source`").in_file(source))?;
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for entry in WalkDir::new(&root).follow_links(true).into_iter().filter_entry(is_copied) {
        let entry = match entry {
            Err(error)
                if error
                    .path()
                    .and_then(Path::file_name)
                    .is_some_and(|name| is_never_copied(&name.to_string_lossy())) =>
            {
                continue;
            }
            entry => {
                entry.map_err(|error| refuse(error.path().unwrap_or(&root), format!("cannot be copied: {error}")))?
            }
        };
        let path = entry.path();
        let copied = |target: &Path| target.iter().all(|name| !is_never_copied(&name.to_string_lossy()));
        if entry.path_is_symlink()
            && !path.canonicalize().is_ok_and(|target| target.strip_prefix(&root).is_ok_and(copied))
        {
            return Err(refuse(path, "is a link to something outside the agent".into()));
        }
        let inner = path.strip_prefix(&root).unwrap_or(path).to_owned();
        match entry.file_type() {
            kind if kind.is_dir() => folders.push(inner),
            kind if kind.is_file() => files.push(inner),
            _ => return Err(refuse(path, "is neither a file nor a folder".into())),
        }
    }
    Ok((files, folders))
}

pub fn copy_source(source: &Path, to: &Path) -> Result<Manifest> {
    let (files, folders) = source_files(source)?;
    folders.iter().try_for_each(|folder| fs_err::create_dir_all(to.join(folder)))?;
    copy_files(source, &files, to)
}

/// Hashes while it copies, so the manifest is of the copy even if the source is changing.
pub fn copy_files(source: &Path, files: &[PathBuf], to: &Path) -> Result<Manifest> {
    let folders: BTreeSet<&Path> = files.iter().filter_map(|file| file.parent()).chain([Path::new("")]).collect();
    folders.iter().try_for_each(|folder| fs_err::create_dir_all(to.join(folder)))?;
    Manifest::collect(files, |file| {
        let mut copy = fs_err::File::create(to.join(file))?;
        let entry = FileEntry::read(&source.join(file), |piece| copy.write_all(piece))?;
        copy.set_permissions(std::fs::Permissions::from_mode(if entry.executable { 0o755 } else { 0o644 }))?;
        Ok(entry)
    })
}

/// Gives `dir` the baseline's empty folders and no others, since a manifest covers only files.
pub fn match_folders(baseline: &Path, dir: &Path) -> Result<()> {
    let folders = |root: &Path| -> Result<Vec<PathBuf>> {
        let entries =
            WalkDir::new(root).min_depth(1).contents_first(true).into_iter().collect::<Result<Vec<_>, _>>()?;
        let folders = entries.iter().filter(|entry| entry.file_type().is_dir());
        folders.map(|entry| Ok(entry.path().strip_prefix(root)?.to_owned())).collect()
    };
    // Removal fails on a folder that holds something, and creation where a file took the folder's place.
    folders(dir)?.iter().for_each(|folder| drop(std::fs::remove_dir(dir.join(folder))));
    folders(baseline)?.iter().for_each(|folder| drop(std::fs::create_dir_all(dir.join(folder))));
    Ok(())
}
