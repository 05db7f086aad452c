//! One container, removed when dropped.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ExecConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions};
use futures::{StreamExt, TryStreamExt};
use tokio::io::AsyncWrite;
use tokio_util::task::TaskTracker;

use crate::sandbox::{Exec, Output, Process};

/// The first process reaps orphans, and ends when its stdin closes: a killed `trueup` leaves nothing running.
pub const KEEP_ALIVE: &str = "trap '' HUP INT TERM QUIT; while read -r _; do :; done";

pub struct Container {
    pub name: String,
    docker: Docker,
    /// Unset where Compose removes it.
    removals: Option<TaskTracker>,
    tether: Mutex<Option<Pin<Box<dyn AsyncWrite + Send>>>>,
    /// Removed after this one, which uses its network and volumes.
    pub depends_on: Option<std::sync::Arc<Container>>,
}

pub fn variables(env: &BTreeMap<String, String>) -> Option<Vec<String>> {
    Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect())
}

pub async fn remove(docker: &Docker, name: &str) -> Result<(), bollard::errors::Error> {
    docker.remove_container(name, Some(RemoveContainerOptions { force: true, v: true, link: false })).await
}

impl Container {
    pub async fn create(docker: &Docker, removals: &TaskTracker, body: ContainerCreateBody) -> Result<Self> {
        let name = format!("trueup-{}", uuid::Uuid::new_v4().simple());
        let options = CreateContainerOptions { name: Some(name.clone()), ..Default::default() };
        let body = ContainerCreateBody {
            cmd: Some(["bash", "-c", KEEP_ALIVE].map(str::to_owned).into()),
            open_stdin: Some(true),
            stdin_once: Some(true),
            ..body
        };
        let container = Self {
            name,
            docker: docker.clone(),
            removals: Some(removals.clone()),
            tether: Mutex::default(),
            depends_on: None,
        };
        // A task of its own: if the caller gives up, the removal still comes after the creation.
        let creating = removals
            .spawn(async move { container.docker.create_container(Some(options), body).await.map(|_| container) });
        creating.await?.context("Docker cannot create a container")
    }

    pub fn of_service(docker: &Docker, name: String) -> Self {
        Self { name, docker: docker.clone(), removals: None, tether: Mutex::default(), depends_on: None }
    }

    pub async fn start(&self) -> Result<()> {
        let options = AttachContainerOptions { stdin: true, stream: true, ..Default::default() };
        let attached = self.docker.attach_container(&self.name, Some(options)).await?;
        *self.tether.lock().unwrap_or_else(std::sync::PoisonError::into_inner) = Some(attached.input);
        self.docker
            .start_container(&self.name, None)
            .await
            .context("Docker cannot start a container (it needs bash)")?;
        Ok(())
    }

    pub async fn exec(&self, exec: &Exec) -> Result<Process> {
        let config = ExecConfig {
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            cmd: Some(exec.argv.clone()),
            env: variables(&exec.env),
            user: exec.user.clone(),
            ..Default::default()
        };
        let id = self.docker.create_exec(&self.name, config).await?.id;
        let StartExecResults::Attached { output, input } = self.docker.start_exec(&id, None).await? else {
            anyhow::bail!("Docker detached from a command");
        };
        let output = output.map_ok(|chunk| match chunk {
            LogOutput::StdErr { message } => Output::Stderr(message),
            other => Output::Stdout(other.into_bytes()),
        });
        let exit = futures::stream::once(exit_status(self.docker.clone(), self.name.clone(), id));
        Ok(Process {
            stdin: input,
            output: output.map_err(io::Error::other).chain(exit.map_err(io::Error::other)).boxed(),
        })
    }
}

async fn exit_status(docker: Docker, container: String, exec: String) -> Result<Output> {
    let status = loop {
        let state = docker.inspect_exec(&exec).await?;
        match state.exit_code {
            Some(status) if state.running != Some(true) => break status as i32,
            _ => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    };
    // A container that was stopped from outside kills its commands, and that is no result of theirs.
    if status == 137 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let state = docker.inspect_container(&container, None).await?.state.unwrap_or_default();
        anyhow::ensure!(state.running == Some(true) || state.oom_killed == Some(true), "the container was stopped");
    }
    Ok(Output::Exit(status))
}

impl Drop for Container {
    fn drop(&mut self) {
        let (docker, name, depends_on) = (self.docker.clone(), self.name.clone(), self.depends_on.take());
        if let (Some(removals), Ok(runtime)) = (&self.removals, tokio::runtime::Handle::try_current()) {
            // If the engine is out of reach, the next start sweeps it.
            let removal = async move {
                let _ = remove(&docker, &name).await;
                drop(depends_on);
            };
            removals.spawn_on(removal, &runtime);
        }
    }
}
