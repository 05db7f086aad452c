//! Holds a container to its share of the disk. The engine can do that itself only on some file systems.

use std::time::{Duration, Instant};

use anyhow::Result;
use bollard::Docker;
use bollard::query_parameters::InspectContainerOptions;

use super::container::Container;
use super::sandbox::DockerSandbox;
use crate::sandbox::Exec;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const USUAL_PAUSE: Duration = Duration::from_secs(10);
/// Counting many files is slow, and may take only a tenth of the time.
const REST_FACTOR: u32 = 10;

impl DockerSandbox {
    /// Each watch ends with its container.
    pub(super) fn watch_disk(&self, limit_mb: u64) {
        // With a sidecar the working directory is a volume, which the engine leaves out of the container's size.
        let volume = (self.sidecar.is_some() && self.workdir != "/").then(|| self.workdir.clone());
        let sidecar = self.sidecar.as_ref().map(|sidecar| (sidecar.name.clone(), None));
        for (name, volume) in [(self.main.name.clone(), volume)].into_iter().chain(sidecar) {
            tokio::spawn(watch(self.docker.clone(), name, volume, limit_mb.saturating_mul(1 << 20)));
        }
    }
}

async fn watch(docker: Docker, name: String, volume: Option<String>, mut limit: u64) -> Result<()> {
    let (container, began, mut pause) = (Container::of_service(&docker, name), Instant::now(), SHORTEST_PAUSE);
    loop {
        tokio::time::sleep(pause).await;
        let asked = Instant::now();
        let found = docker.inspect_container(&container.name, Some(InspectContainerOptions { size: true })).await?;
        let mut used = u64::try_from(found.size_rw.unwrap_or(0)).unwrap_or(0);
        if let Some(volume) = &volume {
            used += bytes_in(&container, volume).await.unwrap_or(0);
        }
        pause = (began.elapsed() / 4).clamp(SHORTEST_PAUSE, USUAL_PAUSE).max(asked.elapsed() * REST_FACTOR);
        if used > limit {
            container.kill_others().await?;
            // The files stay, and tests that run here afterwards must be able to write a little.
            limit = used + limit / 4;
        }
    }
}

async fn bytes_in(container: &Container, folder: &str) -> Option<u64> {
    let counting = container.exec(&Exec::new(["du", "-sxk", folder]).user(Some("0"))).await.ok()?;
    let counted = counting.finish(Duration::from_secs(600)).await.ok()?.stdout.text();
    counted.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}
