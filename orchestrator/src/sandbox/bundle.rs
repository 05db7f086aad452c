//! Files on their way into a sandbox, as a tar archive.

use std::io::{self, Read, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use bytes::Bytes;
use tar::{Builder, EntryType, Header};
use tempfile::{SpooledData, SpooledTempFile};
use tokio::io::AsyncRead;
use walkdir::WalkDir;

use crate::spec::{is_litter, link_leaves, read_text, shipped_files};

/// A larger archive goes to a temporary file, so that a large agent or artifact costs no memory.
const MOST_BYTES_IN_MEMORY: usize = 4 << 20;
const READ_BYTES: usize = 1 << 20;

/// Files to put into a sandbox, by their absolute paths there.
pub struct Bundle {
    builder: Builder<SpooledTempFile>,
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
        Self { builder: Builder::new(SpooledTempFile::new(MOST_BYTES_IN_MEMORY)), modified }
    }

    fn header(&self, kind: EntryType, mode: u32, size: u64) -> Header {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_mtime(self.modified);
        header.set_uid(0);
        header.set_gid(0);
        header
    }

    pub fn file(&mut self, at: impl AsRef<Path>, mode: u32, content: &[u8]) -> io::Result<()> {
        self.builder.append_data(
            &mut self.header(EntryType::Regular, mode, content.len() as u64),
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
            let stays = !link_leaves(path, &within);
            anyhow::ensure!(stays, "{} is a link that leaves {}; copy the file in", path.display(), within.display());
            let target = placed(path);
            if entry.file_type().is_file() {
                self.copy_file(path, &target)?;
            } else if entry.file_type().is_dir() && entry.depth() > 0 {
                self.folder(target, 0o755)?;
            }
        }
        Ok(())
    }

    fn copy_file(&mut self, from: &Path, at: &Path) -> Result<()> {
        let file = fs_err::File::open(from)?;
        let metadata = file.metadata()?;
        let mode = if metadata.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 };
        let (mut header, mut content) =
            (self.header(EntryType::Regular, mode, metadata.len()), file.take(metadata.len()));
        self.builder.append_data(&mut header, relative(at), &mut content)?;
        anyhow::ensure!(content.limit() == 0, "{} shrank while it was being copied", from.display());
        Ok(())
    }

    /// As `copy`, without what a `.harborignore` lists. Each shell script at the top is made runnable, whichever editor
    /// saved it.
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

    fn rewound(self) -> io::Result<SpooledTempFile> {
        let mut archive = self.builder.into_inner()?;
        archive.rewind().map(|()| archive)
    }

    pub fn into_bytes(self) -> io::Result<Bytes> {
        let mut bytes = Vec::new();
        self.rewound()?.read_to_end(&mut bytes).map(|_| bytes.into())
    }

    pub fn into_reader(self) -> io::Result<Box<dyn AsyncRead + Send + Unpin>> {
        Ok(match self.rewound()?.into_inner() {
            SpooledData::InMemory(bytes) => Box::new(bytes),
            SpooledData::OnDisk(file) => {
                Box::new(tokio::io::BufReader::with_capacity(READ_BYTES, tokio::fs::File::from_std(file)))
            }
        })
    }
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}
