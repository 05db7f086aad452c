//! A running sandbox on a cluster.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio_util::io::SyncIoBridge;

use super::command;
use super::job::{Health, Job, SHORT_LIMIT};
use super::manifest::{HELPER, LOADING_DOCK, MAIN, SIDECAR};
use crate::sandbox::{Bundle, Ending, Exec, Mount, Output, Place, Process, Sandbox};

const PACK: &str = include_str!("shell/pack.sh");
const TRANSFER_LIMIT: Duration = Duration::from_secs(3600);
const PIPE_BYTES: usize = 256 << 10;

pub struct KubernetesSandbox {
    pub job: Arc<Job>,
    pub workdir: String,
    /// The image's own.
    pub user: String,
    /// Sent with each command: anyone who may read the Job could read a secret in it.
    pub env: BTreeMap<String, String>,
    pub has_sidecar: bool,
}

impl KubernetesSandbox {
    /// Copies the host's folders into the volumes, links and modes as they are.
    pub async fn load(&self, mounts: &[Mount]) -> Result<()> {
        if mounts.is_empty() {
            return Ok(());
        }
        let ((writer, tar), mounts) = (tokio::io::duplex(PIPE_BYTES), mounts.to_vec());
        let writer = io::BufWriter::with_capacity(PIPE_BYTES, SyncIoBridge::new(writer));
        let packing = tokio::task::spawn_blocking(move || {
            let mut builder = tar::Builder::new(writer);
            builder.follow_symlinks(false);
            builder.sparse(false);
            for (number, Mount { host, .. }) in mounts.iter().enumerate() {
                let added = builder.append_dir_all(number.to_string(), fs_err::canonicalize(host)?);
                added.with_context(|| format!("cannot copy {} to the cluster", host.display()))?;
            }
            anyhow::Ok(builder.into_inner()?.flush()?)
        });
        self.unpack(HELPER, LOADING_DOCK, tar).await?;
        packing.await?
    }

    async fn unpack(&self, container: &'static str, at: &str, mut tar: impl AsyncRead + Send + Unpin) -> Result<()> {
        let exec = Exec::new(["tar", "-xpof", "-"]);
        let Process { mut stdin, output } = command::spawn(&self.job, container, at, &exec).await?;
        let sending = async {
            // If this fails, the reason is in the output.
            let _ = (tokio::io::copy(&mut tar, &mut stdin).await, stdin.shutdown().await);
            std::future::pending().await
        };
        let finished = tokio::select! {
            finished = Process { stdin: Box::pin(tokio::io::sink()), output }.finish(TRANSFER_LIMIT) => finished?,
            never = sending => never,
        };
        // The next command reports a container that passed a limit, as the fault of what ran there.
        let spent = container == MAIN && finished.ending == Ending::Exited(command::KILLED);
        if spent && self.job.health(MAIN).await? == Health::OverLimit {
            return Ok(());
        }
        finished.check("unpacking").map(drop)
    }
}

#[async_trait]
impl Sandbox for KubernetesSandbox {
    fn workdir(&self) -> &str {
        &self.workdir
    }

    async fn spawn(&self, exec: &Exec) -> Result<Process> {
        if exec.place == Place::Main {
            let own =
                Exec { env: self.env.clone(), user: exec.user.clone().or(Some(self.user.clone())), ..exec.clone() };
            return command::spawn(&self.job, MAIN, &self.workdir, &own.env(exec.env.clone())).await;
        }
        anyhow::ensure!(self.has_sidecar, "this sandbox has no sidecar");
        // A FreeCAD that runs out of memory ends its whole container, and must not take the relay along.
        match exec.argv.iter().take(3).eq(["trueup", "inside", "relay"]) {
            true => command::spawn(&self.job, HELPER, "/", exec).await,
            false => command::spawn(&self.job, SIDECAR, &self.workdir, exec).await,
        }
    }

    async fn put(&self, files: Bundle) -> Result<()> {
        self.unpack(MAIN, "/", files.into_reader()?).await
    }

    async fn get(&self, path: &str) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        let output =
            command::spawn(&self.job, MAIN, "/", &Exec::new(["bash", "-pc", PACK, "trueup", path])).await?.output;
        let mut began = false;
        Ok(output
            .try_filter_map(move |output| {
                std::future::ready(match output {
                    Output::Stdout(bytes) => {
                        began = true;
                        Ok(Some(bytes))
                    }
                    Output::Exit(128..) if began => Err(io::Error::other("tar was killed while it was sending files")),
                    // What tar could not read, or a container that passed a limit, is the doing of what ran there.
                    Output::Stderr(_) | Output::Exit(_) => Ok(None),
                })
            })
            .boxed())
    }

    async fn kill_processes(&self) -> Result<()> {
        let killing = async { self.job.exec(MAIN, "kill -9 -1 2> /dev/null; true").await?.finish(SHORT_LIMIT).await };
        match killing.await.and_then(|finished| finished.check("killing")) {
            Err(error) if self.job.health(MAIN).await? == Health::Sound => Err(error),
            _ => Ok(()),
        }
    }
}
