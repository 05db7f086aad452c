//! The copy of `trueup` that sandboxes get. The bundled tasks, which hold their own answers, are blanked out of it.

use std::fs::Permissions;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use crate::sandbox::cache;

const PAGE: usize = 4096;
const MARK: [u8; 24] = *b"trueup's bundled files\r\n";
const HEADER: usize = 2 * MARK.len() + 8;

/// Bytes in the program that `copy_blanked` leaves out. They start a page, in its file as in memory.
#[repr(C, align(4096))]
pub struct Withheld<T: ?Sized> {
    mark: [u8; MARK.len()],
    length: [u8; 8],
    mark_again: [u8; MARK.len()],
    bytes: T,
}

impl<const N: usize> Withheld<[u8; N]> {
    pub const fn new(bytes: [u8; N]) -> Self {
        Self { mark: MARK, length: (N as u64).to_le_bytes(), mark_again: MARK, bytes }
    }
}

impl Withheld<[u8]> {
    /// All zeros in a sandbox's copy.
    pub fn bytes(&self) -> &[u8] {
        // The compiler must neither drop the marks nor keep a second copy of the bytes.
        &std::hint::black_box(self).bytes
    }
}

pub fn copy_blanked(program: &Path, to: &Path) -> Result<()> {
    fs_err::copy(program, to)?;
    fs_err::set_permissions(to, Permissions::from_mode(0o755))?;
    let copy = fs_err::OpenOptions::new().read(true).write(true).open(to)?.into_file();
    let withheld_at = |offset: u64| {
        let mut header = [0; HEADER];
        copy.read_exact_at(&mut header, offset).ok()?;
        let length = header.strip_prefix(&MARK)?.strip_suffix(&MARK)?.try_into().ok()?;
        Some((offset + HEADER as u64, u64::from_le_bytes(length)))
    };
    let found = (0..copy.metadata()?.len()).step_by(PAGE).find_map(withheld_at);
    let (start, length) = found.with_context(|| format!("cannot find the bundled tasks in {}", program.display()))?;
    copy.write_all_at(&vec![0; length.try_into()?], start)?;
    Ok(copy.sync_all()?)
}

/// The blanked copy in the cache, made once for each build of the program.
pub(super) fn blanked(program: &Path) -> Result<PathBuf> {
    let place = hex::encode(&Sha256::digest(program.as_os_str().as_encoded_bytes())[..8]);
    let (dir, build) = (cache::dir().join("toolbox/programs").join(place), fs_err::metadata(program)?);
    let copy = dir.join(format!("trueup-{:x}-{:x}-{:x}", build.len(), build.mtime(), build.mtime_nsec()));
    if copy.exists() {
        return Ok(copy);
    }
    fs_err::create_dir_all(&dir)?;
    let lock = std::fs::File::open(&dir)?;
    lock.lock()?;
    if !copy.exists() {
        fs_err::read_dir(&dir)?.try_for_each(|earlier| fs_err::remove_file(earlier?.path()))?;
        copy_blanked(program, &dir.join("part"))?;
        fs_err::rename(dir.join("part"), &copy)?;
    }
    lock.unlock()?;
    Ok(copy)
}
