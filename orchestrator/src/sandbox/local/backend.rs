//! Starts bubblewrap.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use async_trait::async_trait;
use tokio::process::Command;
use tokio_util::task::TaskTracker;

use super::sandbox::LocalSandbox;
use crate::sandbox::toolbox::{DEFAULT_WORKDIR, Host, Layout, Pack, skeleton};
use crate::sandbox::{Backend, Blueprint, Sandbox};
use crate::spec::{Environment, Image, Network, Problem, SandboxKind};

pub struct LocalBackend {
    host: Host,
    /// Only then does a task that names another image run in the toolbox instead.
    asked_by_name: bool,
    bwrap: OnceLock<PathBuf>,
    running: TaskTracker,
}

impl LocalBackend {
    pub fn new(host: Host, asked_by_name: bool) -> Self {
        let running = TaskTracker::new();
        running.close();
        Self { host, asked_by_name, bwrap: OnceLock::new(), running }
    }

    fn command(&self, blueprint: &Blueprint, layout: &Layout, workdir: &str) -> Result<Command> {
        if self.bwrap.get().is_none() {
            let _ = self.bwrap.set(Pack::Bubblewrap.require()?.join("bin/bwrap"));
        }
        let mut command = Command::new(self.bwrap.get().context("bubblewrap was not found")?);
        let size = (blueprint.limits.memory_mb.min(blueprint.limits.disk_mb) << 20).to_string();
        command
            .args(["--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0", "--cap-drop", "ALL"])
            .args(["--as-pid-1", "--new-session", "--hostname", "sandbox"])
            .args(["--size", &size, "--tmpfs", "/", "--proc", "/proc", "--dev", "/dev"])
            .args(["--size", &size, "--tmpfs", "/dev/shm", "--remount-ro", "/dev", "--dir", workdir]);
        for (path, target) in Layout::links() {
            command.arg("--symlink").arg(target).arg(path);
        }
        for mount in layout.mounts.iter().chain(&blueprint.mounts) {
            command.arg("--ro-bind").arg(&mount.host).arg(&mount.at);
        }
        for mask in &layout.masks {
            command.arg("--tmpfs").arg(mask).arg("--remount-ro").arg(mask);
        }
        // The program comes in as an open file, in place of stdout, so that it need not be mounted.
        command.args(["--chdir", "/", "/proc/self/fd/1", "inside", "init"]);
        command.args([blueprint.limits.memory_mb.to_string(), blueprint.limits.processes.to_string()]);
        command.stdout(fs_err::File::open(&self.host.program)?.into_file());
        // Its own process group keeps a Ctrl-C at the terminal from reaching it.
        command.env_clear().stderr(Stdio::piped()).process_group(0);
        Ok(command)
    }
}

#[async_trait]
impl Backend for LocalBackend {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Local
    }

    fn has_own_network(&self) -> bool {
        false
    }

    fn assembles_toolbox(&self) -> bool {
        true
    }

    fn packs(&self) -> Vec<Pack> {
        vec![Pack::Bubblewrap]
    }

    fn unenforced(&self, environment: &Environment) -> Vec<String> {
        let other_image = !matches!(environment.image, Image::Toolbox { .. });
        let notes = [
            (other_image && self.asked_by_name, "runs every task in the toolbox, not in the task's own image"),
            (environment.cpus.is_some(), "does not enforce `cpus`"),
            (environment.network == Network::Public, "gives the public network through an HTTP proxy only"),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }

    async fn check_image(&self, image: &Image) -> Result<(), Problem> {
        if self.asked_by_name || matches!(image, Image::Toolbox { .. }) {
            return Ok(());
        }
        let hint = "start Docker, or set `sandbox: local` to run the task in the toolbox instead";
        Err(Problem::new("the task has an image of its own, and no Docker engine answers", hint))
    }

    async fn prepare(&self, image: &Image) -> Result<String> {
        self.check_image(image).await?;
        Layout::identity(*image == Image::Toolbox { freecad: true })
    }

    async fn start(&self, blueprint: &Blueprint) -> Result<Box<dyn Sandbox>> {
        self.check_image(&blueprint.image).await?;
        let freecad =
            [Some(&blueprint.image), blueprint.sidecar.as_ref()].contains(&Some(&Image::Toolbox { freecad: true }));
        let layout = Layout::new(&self.host, freecad, blueprint.with_trueup)?;
        let workdir = blueprint.workdir.clone().unwrap_or_else(|| DEFAULT_WORKDIR.to_owned());
        let (control, inner) = UnixStream::pair()?;
        let child = self.command(blueprint, &layout, &workdir)?.stdin(OwnedFd::from(inner)).spawn()?;
        let ended = self.running.spawn(child.wait_with_output());
        let sandbox = LocalSandbox::new(control, workdir, layout.env, blueprint.env.clone());
        if let Err(error) = sandbox.put(skeleton(false)?).await {
            drop(sandbox);
            let said = String::from_utf8_lossy(&ended.await??.stderr).trim().to_owned();
            let cause = format!(
                "bubblewrap cannot start a sandbox: {}",
                if said.is_empty() { error.to_string() } else { said }
            );
            let hint = "it needs user namespaces, and does not run inside Docker; on Ubuntu, `apt install bubblewrap`; or use `sandbox: docker`";
            return Err(Problem::new(cause, hint).into());
        }
        Ok(Box::new(sandbox))
    }

    async fn sweep(&self) -> Result<usize> {
        Ok(0)
    }

    async fn settle(&self) {
        self.running.wait().await;
    }
}
