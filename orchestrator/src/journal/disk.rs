//! How files get into an experiment folder safely.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use serde::Serialize;
use walkdir::WalkDir;

/// Above this, one flush of the whole disk is quicker than one for each file.
const MOST_FILES_SYNCED_SINGLY: usize = 200;

/// Puts a folder's content and its own name on the disk.
pub fn sync_tree(dir: &Path) -> Result<()> {
    let entries: Vec<_> = WalkDir::new(dir).into_iter().take(MOST_FILES_SYNCED_SINGLY + 1).collect::<Result<_, _>>()?;
    if entries.len() > MOST_FILES_SYNCED_SINGLY {
        #[cfg(target_os = "linux")]
        rustix::fs::syncfs(fs_err::File::open(dir)?).map_err(std::io::Error::from)?;
        #[cfg(not(target_os = "linux"))]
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

/// Copies the files of one of our own folders over another's.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    mirror(from, to, |file, target| {
        let _ = std::fs::remove_dir_all(target);
        fs_err::copy(file, target).map(drop)
    })
}

/// For a copy that is only read: links will do, where the disk has them. A folder that is not there gives nothing.
pub fn link_tree(from: &Path, to: &Path) -> Result<()> {
    let link =
        |file: &Path, target: &Path| std::fs::hard_link(file, target).or_else(|_| fs_err::copy(file, target).map(drop));
    if from.exists() { mirror(from, to, link) } else { Ok(()) }
}

fn mirror(from: &Path, to: &Path, place: impl Fn(&Path, &Path) -> std::io::Result<()>) -> Result<()> {
    for entry in WalkDir::new(from) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() { fs_err::create_dir_all(target)? } else { place(entry.path(), &target)? }
    }
    Ok(())
}
