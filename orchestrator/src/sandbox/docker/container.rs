//! One container, removed when dropped.

use std::collections::BTreeMap;
use std::io;
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bollard::Docker;
use bollard::container::LogOutput;
use bollard::exec::StartExecResults;
use bollard::models::{ContainerCreateBody, ContainerState, ExecConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, RemoveContainerOptions};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::io::AsyncWrite;
use tokio::task::AbortHandle;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use super::images::is_missing;
use crate::sandbox::{Exec, Output, Process, Wrecked};

/// The first process reaps orphans, and ends when its stdin closes: a killed `trueup` leaves nothing running.
pub const KEEP_ALIVE: &str = "trap '' HUP INT TERM QUIT; while read -r _; do :; done";

/// The engine closes a command's stream only once the command has ended. This allows for one that is slow to say so.
const END_LIMIT: Duration = Duration::from_secs(5);
const REMOVAL_TRIES: usize = 10;

/// The first process's stdin, and a task that ends with the connection that carries it.
type Tether = (Pin<Box<dyn AsyncWrite + Send>>, AbortOnDropHandle<()>);

pub struct Container {
    pub name: String,
    docker: Docker,
    /// Unset where Compose removes it.
    removals: Option<TaskTracker>,
    tether: Mutex<Option<Tether>>,
    /// Killed at its process limit, and not started again.
    is_halted: AtomicBool,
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
            is_halted: AtomicBool::new(false),
            depends_on: None,
        };
        // A task of its own: if the caller gives up, the removal still comes after the creation.
        let creating = removals
            .spawn(async move { container.docker.create_container(Some(options), body).await.map(|_| container) });
        creating.await?.context("Docker cannot create a container")
    }

    pub fn of_service(docker: &Docker, name: String) -> Self {
        Self {
            name,
            docker: docker.clone(),
            removals: None,
            tether: Mutex::default(),
            is_halted: AtomicBool::new(false),
            depends_on: None,
        }
    }

    pub async fn start(&self) -> Result<()> {
        let options = AttachContainerOptions { stdin: true, stream: true, ..Default::default() };
        let attached = self.docker.attach_container(&self.name, Some(options)).await?;
        let connected = AbortOnDropHandle::new(tokio::spawn(attached.output.try_for_each(async |_| Ok(())).map(drop)));
        *self.tether() = Some((attached.input, connected));
        self.docker
            .start_container(&self.name, None)
            .await
            .context("Docker cannot start a container (it needs bash)")?;
        Ok(())
    }

    fn tether(&self) -> std::sync::MutexGuard<'_, Option<Tether>> {
        self.tether.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// Kills every process but the first. At the process limit that cannot start, and this is `false`.
    pub async fn kill_others(&self) -> Result<bool> {
        if self.is_halted.load(Ordering::Relaxed) {
            return Ok(true);
        }
        let kill = Exec::bash("kill -9 -1 2>/dev/null; true").user(Some("0"));
        Ok(self.exec(&kill).await?.finish(Duration::from_secs(20)).await?.ending.failure().is_none())
    }

    /// Files outlive a container's processes. A Compose service stays down: its command may by now be the agent's code.
    pub async fn restart(&self) -> Result<()> {
        self.docker.kill_container(&self.name, None).await?;
        self.is_halted.store(self.removals.is_none(), Ordering::Relaxed);
        if self.removals.is_some() { self.start().await } else { Ok(()) }
    }

    pub async fn exec(&self, exec: &Exec) -> Result<Process> {
        anyhow::ensure!(
            !self.is_halted.load(Ordering::Relaxed),
            Wrecked("the container was stopped at its process limit".into())
        );
        let config = ExecConfig {
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            cmd: Some(exec.argv.clone()),
            env: variables(&exec.env),
            user: exec.user.clone(),
            ..Default::default()
        };
        let id = match self.docker.create_exec(&self.name, config).await {
            Ok(created) => created.id,
            Err(_) if state_of(&self.docker, &self.name).await?.oom_killed == Some(true) => {
                return Err(Wrecked("the container ran out of memory, and stopped".into()).into());
            }
            Err(error) => return Err(error.into()),
        };
        let connected = self.tether().as_ref().map(|(_, connected)| connected.abort_handle());
        let StartExecResults::Attached { output, input } = self.docker.start_exec(&id, None).await? else {
            anyhow::bail!("Docker detached from a command");
        };
        let output = output.map_ok(|chunk| match chunk {
            LogOutput::StdErr { message } => Output::Stderr(message),
            other => Output::Stdout(other.into_bytes()),
        });
        let exit = futures::stream::once(exit_status(self.docker.clone(), self.name.clone(), id, connected));
        Ok(Process {
            stdin: input,
            output: output.map_err(io::Error::other).chain(exit.map_err(io::Error::other)).boxed(),
        })
    }
}

async fn state_of(docker: &Docker, container: &str) -> Result<ContainerState> {
    Ok(docker.inspect_container(container, None).await?.state.unwrap_or_default())
}

/// A container that was stopped from outside, or whose connection was cut, kills its commands or loses their output.
/// That is no result of theirs.
async fn exit_status(
    docker: Docker,
    container: String,
    exec: String,
    connected: Option<AbortHandle>,
) -> Result<Output> {
    let closed = Instant::now();
    let status = loop {
        let asked = closed.elapsed();
        let state = docker.inspect_exec(&exec).await?;
        match state.exit_code {
            Some(status) if state.running != Some(true) => break status as i32,
            _ if asked > END_LIMIT => anyhow::bail!("the connection to a running command was lost"),
            _ => tokio::time::sleep(Duration::from_millis(10)).await,
        }
    };
    let is_cut = || connected.as_ref().is_some_and(AbortHandle::is_finished);
    if status == 137 || is_cut() {
        tokio::time::sleep(Duration::from_millis(200)).await;
        let state = state_of(&docker, &container).await?;
        let is_sound = state.running == Some(true) && !is_cut();
        anyhow::ensure!(is_sound || state.oom_killed == Some(true), "the container was stopped, or its connection cut");
    }
    Ok(Output::Exit(status))
}

impl Drop for Container {
    fn drop(&mut self) {
        let (docker, name, depends_on) = (self.docker.clone(), self.name.clone(), self.depends_on.take());
        if let (Some(removals), Ok(runtime)) = (&self.removals, tokio::runtime::Handle::try_current()) {
            // If the engine stays out of reach, the next start sweeps it.
            let removal = async move {
                for _ in 0..REMOVAL_TRIES {
                    if remove(&docker, &name).await.err().is_none_or(|error| is_missing(&error)) {
                        break;
                    }
                    tokio::time::sleep(Duration::from_secs(1)).await;
                }
                drop(depends_on);
            };
            removals.spawn_on(removal, &runtime);
        }
    }
}
