//! Tells a container whose `trueup` process is alive from an orphan.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use crate::sandbox::cache::{self, Lock};
use crate::sandbox::machine_name;

pub const OWNER_LABEL: &str = "trueup.owner";
const MACHINE_LABEL: &str = "trueup.machine";

/// A lock that this process holds for as long as it lives. Its path is on each of its containers.
pub struct Owner {
    path: PathBuf,
    _lock: Option<Lock>,
}

impl Owner {
    pub fn new() -> io::Result<Self> {
        let path = cache::dir().join("owners").join(uuid::Uuid::new_v4().simple().to_string());
        // It gets its name only once it is held, or a sweep could take it for a dead process's.
        let lock = Lock::try_take(&path.with_extension("new"))?;
        fs_err::rename(path.with_extension("new"), &path)?;
        Ok(Self { _lock: lock, path })
    }

    pub fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(OWNER_LABEL.into(), self.path.display().to_string()), (MACHINE_LABEL.into(), machine_name())])
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

/// A container of another machine or user that shares the engine is never an orphan: its lock cannot be tested.
pub fn is_orphan(labels: &HashMap<String, String>) -> bool {
    let here = labels.get(MACHINE_LABEL) == Some(&machine_name());
    labels.get(OWNER_LABEL).is_some_and(|lock| here && is_dead(Path::new(lock)))
}

/// Only those in the cache: a label is anyone's to write, and may name any file.
pub fn remove_dead_locks() {
    let locks = cache::dir().join("owners").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    locks.filter(|lock| lock.extension().is_none() && is_dead(lock)).for_each(|lock| _ = std::fs::remove_file(lock));
}

fn is_dead(lock: &Path) -> bool {
    match std::fs::File::open(lock) {
        Ok(file) => file.try_lock_shared().is_ok(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_a_label_names_is_never_removed() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let labels = [(OWNER_LABEL.into(), file.path().display().to_string()), (MACHINE_LABEL.into(), machine_name())];
        assert!(is_orphan(&labels.into()));
        assert!(file.path().exists());
    }
}
