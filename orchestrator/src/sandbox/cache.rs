//! The user's cache folder, and the file locks that `trueup` processes respect in it.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// `TRUEUP_CACHE`, else the platform's cache folder.
pub fn dir() -> PathBuf {
    let usual = || dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("trueup");
    let dir = std::env::var_os("TRUEUP_CACHE").filter(|dir| !dir.is_empty()).map_or_else(usual, PathBuf::from);
    std::path::absolute(&dir).unwrap_or(dir)
}

/// Held until dropped, or until the process dies.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    pub fn try_take(path: &Path) -> io::Result<Option<Self>> {
        path.parent().map(fs_err::create_dir_all).transpose()?;
        let file = fs_err::OpenOptions::new().append(true).create(true).open(path)?.into_file();
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits for the first of `paths` to come free.
    pub async fn take_any(paths: &[PathBuf]) -> io::Result<Self> {
        loop {
            for path in paths {
                if let Some(lock) = Self::try_take(path)? {
                    return Ok(lock);
                }
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

impl Drop for Lock {
    // Closing is not enough: a child between fork and exec shares the open file.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
