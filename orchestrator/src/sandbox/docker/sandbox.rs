//! A running Docker sandbox: the task's container, and perhaps a sidecar.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::Docker;
use bollard::query_parameters::{DownloadFromContainerOptions, UploadToContainerOptions};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio_util::io::ReaderStream;
use tokio_util::task::AbortOnDropHandle;

use super::container::Container;
use super::images::is_missing;
use super::room::RoomWatch;
use super::services::Services;
use crate::sandbox::{Bundle, Exec, Place, Process, Sandbox};

/// Two seconds after a command ends the engine closes its output, and a server that it left running would die of the
/// next line that it printed. So the output goes through pipes that are read for as long as anything holds them.
const DRAINED: &str = r#"drain() { command -p cat || command -p cat > /dev/null; }
exec 2> >(drain >&2) > >(drain); "$@"; exit"#;

pub struct DockerSandbox {
    pub docker: Docker,
    pub main: Arc<Container>,
    pub sidecar: Option<Container>,
    pub workdir: String,
    pub services: Option<Services>,
    /// Whether `main` is another service's container, which need not have bash.
    pub is_service: bool,
    pub room: Option<RoomWatch>,
    pub _disk_watches: Vec<AbortOnDropHandle<()>>,
}

impl DockerSandbox {
    pub fn new(docker: &Docker, main: Arc<Container>, sidecar: Option<Container>, workdir: String) -> Self {
        let docker = docker.clone();
        Self {
            docker,
            main,
            sidecar,
            workdir,
            services: None,
            is_service: false,
            room: None,
            _disk_watches: Vec::new(),
        }
    }
}

#[async_trait]
impl Sandbox for DockerSandbox {
    fn workdir(&self) -> &str {
        &self.workdir
    }

    async fn spawn(&self, exec: &Exec) -> Result<Process> {
        match exec.place {
            Place::Main if self.is_service => self.main.exec(exec).await,
            Place::Main => {
                let argv = ["bash", "-c", DRAINED, "bash"].map(str::to_owned).into_iter().chain(exec.argv.clone());
                self.main.exec(&Exec { argv: argv.collect(), ..exec.clone() }).await
            }
            Place::Sidecar => self.sidecar.as_ref().context("this sandbox has no sidecar")?.exec(exec).await,
        }
    }

    async fn put(&self, files: Bundle) -> Result<()> {
        let tar = ReaderStream::with_capacity(files.into_reader()?, 1 << 16);
        let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
        Ok(self.docker.upload_to_container(&self.main.name, Some(options), bollard::body_try_stream(tar)).await?)
    }

    async fn get(&self, path: &str) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        let options = DownloadFromContainerOptions { path: path.to_owned() };
        let mut tar = self.docker.download_from_container(&self.main.name, Some(options)).boxed();
        match tar.try_next().await {
            Ok(first) => Ok(futures::stream::iter(first).map(Ok).chain(tar.map_err(io::Error::other)).boxed()),
            // The engine gives the same status for a missing container, which is not a missing file.
            Err(error) if is_missing(&error) || error.to_string().contains("not a directory") => {
                self.docker.inspect_container(&self.main.name, None).await?;
                Ok(futures::stream::empty().boxed())
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn check_room(&self) -> Result<()> {
        self.check_engine_disk().await
    }

    fn has_lost_proxy(&self) -> bool {
        self.services.as_ref().and_then(|services| services.gate.as_ref()).is_some_and(|gate| !gate.is_open())
    }

    async fn service(&self, name: &str) -> Result<Box<dyn Sandbox>> {
        let project = &self.services.as_ref().context("this sandbox has no services")?.project;
        let main = Arc::new(Container::of_service(&self.docker, project.container(name)));
        Ok(Box::new(Self { is_service: true, ..Self::new(&self.docker, main, None, "/".into()) }))
    }

    async fn kill_processes(&self) -> Result<()> {
        if self.main.kill_others().await? { Ok(()) } else { self.main.restart().await }
    }
}
