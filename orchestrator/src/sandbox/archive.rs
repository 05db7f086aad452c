//! Files on their way out of a sandbox, as a tar archive.

use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use globset::GlobSet;
use tar::EntryType;

const MAX_ENTRIES: usize = 200_000;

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
