//! The `docker` program, for what the engine's API leaves to it: building, and Compose.

use std::ffi::OsStr;
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::sandbox::Transcript;

/// What `docker` needs to find its engine, its plug-ins and their credentials. A Compose file could read any other.
const KEPT: [&str; 6] = ["PATH", "HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK", "TMPDIR"];

/// Its own process group keeps a Ctrl-C at the terminal from reaching it.
pub fn command(program: &str, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let is_kept = |name: &OsStr| {
        name.to_str().is_some_and(|name| {
            KEPT.contains(&name) || ["DOCKER_", "BUILDX_", "BUILDKIT_"].iter().any(|start| name.starts_with(start))
        })
    };
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(std::env::vars_os().filter(|(name, _)| is_kept(name)));
    command.stdin(Stdio::null()).process_group(0);
    command
}

/// What it printed. An error quotes the end of what it said.
pub async fn docker(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
    finish(&mut command("docker", arguments)).await
}

/// With the user's whole environment, where helpers for cloud registries find their keys. No Dockerfile can read it.
pub async fn docker_as_user(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Vec<u8>> {
    finish(command("docker", arguments).envs(std::env::vars_os())).await
}

async fn finish(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.kill_on_drop(true).output().await.context("cannot run `docker`")?;
    let mut said = Transcript::default();
    [&output.stdout, &output.stderr].into_iter().for_each(|bytes| said.push(bytes));
    anyhow::ensure!(output.status.success(), said.last_lines(8));
    Ok(output.stdout)
}
