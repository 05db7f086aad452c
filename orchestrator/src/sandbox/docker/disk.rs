//! Holds a container to its share of the disk. The engine can do that itself only on some file systems.

use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::query_parameters::InspectContainerOptions;
use tokio_util::task::AbortOnDropHandle;

use super::container::Container;
use super::sandbox::DockerSandbox;
use crate::sandbox::Exec;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const USUAL_PAUSE: Duration = Duration::from_secs(10);
/// Counting many files is slow, and may take only a tenth of the time.
const REST_FACTOR: u32 = 10;

impl DockerSandbox {
    /// With a sidecar the working directory is a volume, which the engine leaves out of the container's size.
    pub(super) fn volume(&self) -> Option<String> {
        (self.sidecar.is_some() && self.workdir != "/").then(|| self.workdir.clone())
    }

    pub(super) fn with_disk_limit(self, limit_mb: u64) -> Self {
        let sidecar = self.sidecar.as_ref().map(|sidecar| (sidecar.name.clone(), None));
        let watches = [(self.main.name.clone(), self.volume())].into_iter().chain(sidecar).map(|(name, volume)| {
            AbortOnDropHandle::new(tokio::spawn(watch(
                self.docker.clone(),
                name,
                volume,
                limit_mb.saturating_mul(1 << 20),
            )))
        });
        Self { _disk_watches: watches.collect(), ..self }
    }
}

/// A request that fails, as when a file goes while it is counted, is made again in the next round.
async fn watch(docker: Docker, name: String, volume: Option<String>, mut limit: u64) {
    let (container, began, mut pause) = (Container::of_service(&docker, name), Instant::now(), SHORTEST_PAUSE);
    loop {
        tokio::time::sleep(pause).await;
        let asked = Instant::now();
        let used = bytes_used(&docker, &container, volume.as_deref()).await;
        pause = (began.elapsed() / 4).clamp(SHORTEST_PAUSE, USUAL_PAUSE).max(asked.elapsed() * REST_FACTOR);
        if used > limit && container.kill_others().await.is_ok() {
            // The files stay, and tests that run here afterwards must be able to write a little.
            limit = used + limit / 4;
        }
    }
}

pub(super) async fn bytes_used(docker: &Docker, container: &Container, volume: Option<&str>) -> u64 {
    let found = docker.inspect_container(&container.name, Some(InspectContainerOptions { size: true })).await;
    let own = found.ok().and_then(|found| u64::try_from(found.size_rw?).ok()).unwrap_or(0);
    own.saturating_add(async { bytes_in(container, volume?).await }.await.unwrap_or(0))
}

async fn bytes_in(container: &Container, folder: &str) -> Option<u64> {
    let counting = container.exec(&Exec::new(["du", "-sxk", folder]).user(Some("0"))).await.ok()?;
    let counted = counting.finish(Duration::from_secs(600)).await.ok()?.stdout.text();
    counted.split_whitespace().next()?.parse::<u64>().ok()?.checked_mul(1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failed_measurement_does_not_end_the_watch() {
        let (tell, mut asked) = tokio::sync::mpsc::unbounded_channel();
        let engine = axum::Router::new().fallback(move || {
            tell.send(()).unwrap();
            async { axum::http::StatusCode::INTERNAL_SERVER_ERROR }
        });
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, engine).into_future());
        let docker = Docker::connect_with_http(&address, 60, bollard::API_DEFAULT_VERSION).unwrap();
        tokio::select! {
            () = watch(docker, "main".into(), None, 1) => panic!("the watch ended"),
            _ = async { (asked.recv().await, asked.recv().await) } => {}
        }
    }
}
