//! Files on their way into and out of a sandbox, as tar archives.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use bytes::Bytes;
use globset::GlobSet;
use tar::{Builder, EntryType, Header};
use walkdir::WalkDir;

use crate::spec::{is_litter, read_text, shipped_files};

const MAX_ENTRIES: usize = 200_000;

/// Files to put into a sandbox, by their absolute paths there.
pub struct Bundle {
    builder: Builder<Vec<u8>>,
    modified: u64,
}

impl Default for Bundle {
    fn default() -> Self {
        Self::dated(jiff::Timestamp::now().as_second().unsigned_abs())
    }
}

impl Bundle {
    /// With a fixed date, equal files give equal bytes.
    pub fn dated(modified: u64) -> Self {
        Self { builder: Builder::new(Vec::new()), modified }
    }

    fn header(&self, kind: EntryType, mode: u32, size: usize) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size as u64);
        header.set_mtime(self.modified);
        header.set_uid(0);
        header.set_gid(0);
        header
    }

    pub fn file(&mut self, at: impl AsRef<Path>, mode: u32, content: &[u8]) -> io::Result<()> {
        self.builder.append_data(
            &mut self.header(EntryType::Regular, mode, content.len()),
            relative(at.as_ref()),
            content,
        )
    }

    pub fn folder(&mut self, at: impl AsRef<Path>, mode: u32) -> io::Result<()> {
        self.builder.append_data(&mut self.header(EntryType::Directory, mode, 0), relative(at.as_ref()), io::empty())
    }

    pub fn link(&mut self, at: impl AsRef<Path>, target: &Path) -> io::Result<()> {
        self.builder.append_link(&mut self.header(EntryType::Symlink, 0o777, 0), relative(at.as_ref()), target)
    }

    /// A host file, or what a host folder holds. Links are followed as long as they stay below `within`.
    pub fn copy(&mut self, from: &Path, at: impl AsRef<Path>, within: &Path) -> Result<()> {
        self.copy_except(from, at, within, |_| false)
    }

    /// As `copy`, without the paths in the sandbox that `skip` picks.
    pub fn copy_except(
        &mut self,
        from: &Path,
        at: impl AsRef<Path>,
        within: &Path,
        skip: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        let within = fs_err::canonicalize(within)?;
        let walk = WalkDir::new(from).follow_links(true).sort_by_file_name().into_iter();
        let placed = |path: &Path| -> PathBuf {
            at.as_ref().components().chain(path.strip_prefix(from).unwrap_or(path).components()).collect()
        };
        for entry in
            walk.filter_entry(|entry| !is_litter(&entry.file_name().to_string_lossy()) && !skip(&placed(entry.path())))
        {
            let entry = entry?;
            let path = entry.path();
            let stays = !entry.path_is_symlink() || fs_err::canonicalize(path)?.starts_with(&within);
            anyhow::ensure!(stays, "{} is a link that leaves {}; copy the file in", path.display(), within.display());
            let target = placed(path);
            if entry.file_type().is_file() {
                let executable = entry.metadata()?.permissions().mode() & 0o100 != 0;
                self.file(target, if executable { 0o755 } else { 0o644 }, &fs_err::read(path)?)?;
            } else if entry.file_type().is_dir() && entry.depth() > 0 {
                self.folder(target, 0o755)?;
            }
        }
        Ok(())
    }

    /// As `copy`, without what a `.harborignore` lists, and with each shell script at the top made runnable, whichever editor saved it.
    pub fn copy_with_scripts(&mut self, from: &Path, at: &str, within: &Path) -> Result<()> {
        self.folder(at, 0o755)?;
        let shipped = shipped_files(from);
        let is_ignored =
            |target: &Path| target.strip_prefix(at).is_ok_and(|inner| !shipped.contains(&from.join(inner)));
        self.copy_except(from, at, within, is_ignored)?;
        for entry in fs_err::read_dir(from)? {
            let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
            let script = path.extension().is_some_and(|end| end.eq_ignore_ascii_case("sh"))
                && !is_litter(&name.to_string_lossy());
            if let Some(text) = (script && shipped.contains(&path)).then(|| read_text(&path).ok()).flatten() {
                self.file(Path::new(at).join(name), 0o755, text.as_bytes())?;
            }
        }
        Ok(())
    }

    pub fn finish(self) -> io::Result<Bytes> {
        Ok(self.builder.into_inner()?.into())
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

/// Something that the copy on the host does not keep.
#[derive(Clone, Debug, PartialEq)]
pub enum Oddity {
    Symlink(PathBuf),
    Special(PathBuf),
    /// A file's mode, when it was neither 644 nor 755.
    Mode(PathBuf, u32),
}

#[derive(Debug, Default)]
pub struct Fetched {
    pub found: bool,
    /// The limit was passed, and nothing was kept.
    pub too_large: bool,
    pub oddities: Vec<Oddity>,
    /// Each symbolic link that was left out, with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

/// Writes the archive's one file or folder to `to`: plain files and folders only, with plain modes.
pub(super) fn unpack(tar: impl Read, to: &Path, max_bytes: u64, exclude: &GlobSet) -> Result<Fetched> {
    let mut fetched = Fetched::default();
    let mut bytes = 0u64;
    let mut archive = tar::Archive::new(tar);
    for (count, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let inner = below_top(&entry.path()?)?;
        if inner
            .ancestors()
            .any(|part| exclude.is_match(part) || part.file_name().is_some_and(|name| exclude.is_match(name)))
        {
            continue;
        }
        let target: PathBuf = to.components().chain(inner.components()).collect();
        let kind = entry.header().entry_type();
        let linked = entry.link_name()?.filter(|_| kind.is_hard_link()).map(|name| below_top(&name)).transpose()?;
        let linked = linked.map(|name| to.join(name)).filter(|original| original.is_file());
        bytes =
            bytes.saturating_add(linked.as_ref().map_or(Ok(entry.size()), |file| file.metadata().map(|m| m.len()))?);
        // The host's own limit on a path's length would otherwise look like a fault of ours.
        if bytes > max_bytes || count >= MAX_ENTRIES || inner.as_os_str().len() > 2048 {
            let _ = fs_err::remove_dir_all(to).or_else(|_| fs_err::remove_file(to));
            return Ok(Fetched { found: true, too_large: true, ..Fetched::default() });
        }
        target.parent().map(fs_err::create_dir_all).transpose()?;
        match (kind, linked) {
            (EntryType::Directory, _) => fs_err::create_dir_all(&target)?,
            (_, Some(original)) => drop(fs_err::copy(original, &target)?),
            (EntryType::Regular | EntryType::GNUSparse, _) => {
                let mut file = fs_err::File::create(&target)?;
                io::copy(&mut entry, &mut file)?;
                let given = entry.header().mode()? & 0o7777;
                let mode = if given & 0o100 == 0 { 0o644 } else { 0o755 };
                fetched.oddities.extend((given != mode).then_some(Oddity::Mode(inner, given)));
                file.set_permissions(std::fs::Permissions::from_mode(mode))?;
            }
            (EntryType::Symlink, _) => {
                fetched.links.push((inner.clone(), entry.link_name()?.unwrap_or_default().into_owned()));
                fetched.oddities.push(Oddity::Symlink(inner));
            }
            _ => fetched.oddities.push(Oddity::Special(inner)),
        }
    }
    // A transfer that broke off shows only at the end of the stream.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    fetched.found = to.exists();
    Ok(fetched)
}

fn below_top(path: &Path) -> Result<PathBuf> {
    let plain = |part| if let Component::Normal(name) = part { Some(name) } else { None };
    let inner: Option<PathBuf> = path.components().skip(1).map(plain).collect();
    inner.with_context(|| format!("the sandbox sent the path {}", path.display()))
}
