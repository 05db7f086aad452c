//! The disk that holds the engine's containers. What a command does while that is full is no result of its own.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::container::Container;
use super::disk::bytes_used;
use super::sandbox::DockerSandbox;
use crate::sandbox::Wrecked;
use crate::spec::Problem;

/// Above nothing, as a program that fails to write often deletes what it wrote before the next look.
const LEAST_BYTES: u64 = 128 << 20;
const LEAST_FILES: u64 = 1000;
const PERIOD: Duration = Duration::from_millis(100);
/// A sandbox that holds this much has filled the disk itself, and waiting for room would not help it.
const CULPRIT_BYTES: u64 = 1 << 30;

/// The engine's data folder. Unset for an engine on another machine, which does not say how much room it has.
#[derive(Clone)]
pub struct EngineDisk(pub Option<PathBuf>);

impl EngineDisk {
    pub fn check(&self) -> Result<(), Problem> {
        self.0.as_ref().filter(|_| self.is_full()).map_or(Ok(()), |folder| {
            let hint = "make room there; `trueup clean` and `docker system prune` may help";
            Err(Problem::new("the disk that holds Docker's containers is full", hint).in_file(folder))
        })
    }

    fn is_full(&self) -> bool {
        // Some file systems make inodes as they go, and count none.
        self.0.as_ref().and_then(|folder| rustix::fs::statvfs(folder).ok()).is_some_and(|disk| {
            disk.f_bavail.saturating_mul(disk.f_frsize) < LEAST_BYTES
                || (disk.f_files > 0 && disk.f_favail < LEAST_FILES)
        })
    }
}

pub struct RoomWatch {
    disk: EngineDisk,
    was_full: CancellationToken,
    _task: AbortOnDropHandle<()>,
}

impl DockerSandbox {
    /// Once the disk is full the sandbox's commands are stopped, so that no more is spent on them.
    pub(super) fn with_room_watch(self, disk: &EngineDisk) -> Self {
        let (main, was_full) = (Container::of_service(&self.docker, self.main.name.clone()), CancellationToken::new());
        let (watched, seen) = (disk.clone(), was_full.clone());
        let watching = async move {
            while !watched.is_full() {
                tokio::time::sleep(PERIOD).await;
            }
            seen.cancel();
            let _ = main.kill_others().await;
        };
        let _task = AbortOnDropHandle::new(tokio::spawn(watching));
        Self { room: Some(RoomWatch { disk: disk.clone(), was_full, _task }), ..self }
    }

    pub(super) async fn check_engine_disk(&self) -> Result<()> {
        if !self.room.as_ref().is_some_and(|room| room.was_full.is_cancelled() || room.disk.is_full()) {
            return Ok(());
        }
        let used = bytes_used(&self.docker, &self.main, self.volume().as_deref()).await;
        let filled =
            format!("the sandbox wrote {} MiB, and filled the disk that holds Docker's containers", used >> 20);
        anyhow::ensure!(used < CULPRIT_BYTES, Wrecked(filled));
        anyhow::bail!("the disk that holds Docker's containers filled up")
    }
}
