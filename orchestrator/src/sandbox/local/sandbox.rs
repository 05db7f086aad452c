//! The host's side of a running local sandbox.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bytes::{Bytes, BytesMut};
use futures::channel::mpsc;
use futures::stream::BoxStream;
use futures::{SinkExt, StreamExt, TryStreamExt};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::protocol::{self, Request};
use crate::sandbox::{Bundle, Exec, Output, Place, Process, Sandbox, Wrecked};

const REQUEST_LIMIT: Duration = Duration::from_secs(600);

/// Closing `control` ends the sandbox, so it cannot outlive this process.
pub struct LocalSandbox {
    control: UnixStream,
    workdir: String,
    toolbox_env: BTreeMap<String, String>,
    task_env: BTreeMap<String, String>,
}

impl LocalSandbox {
    pub fn new(
        control: UnixStream,
        workdir: String,
        toolbox_env: BTreeMap<String, String>,
        task_env: BTreeMap<String, String>,
    ) -> Self {
        Self { control, workdir, toolbox_env, task_env }
    }

    async fn ask(&self, request: &Request) -> Result<Process> {
        let (reply, their_reply) = UnixStream::pair()?;
        let ((their_stdin, stdin), (stdout, their_stdout), (stderr, their_stderr)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        let theirs = [their_reply.as_fd(), their_stdin.as_fd(), their_stdout.as_fd(), their_stderr.as_fd()];
        protocol::send(&self.control, theirs).context("the sandbox has stopped")?;
        reply.set_nonblocking(true)?;
        let mut reply = tokio::net::UnixStream::from_std(reply)?;
        reply.write_all(&serde_json::to_vec(request)?).await?;
        reply.shutdown().await?;
        let pipes = [pipe::Receiver::from_owned_fd(stdout.into())?, pipe::Receiver::from_owned_fd(stderr.into())?];
        let (sender, output) = mpsc::channel(4);
        tokio::spawn(pump(reply, pipes, sender));
        Ok(Process { stdin: Box::pin(pipe::Sender::from_owned_fd(stdin.into())?), output: output.map(Ok).boxed() })
    }
}

/// Passes output on until the command exits, which is sooner than the pipes close if it left a process behind.
async fn pump(
    mut reply: tokio::net::UnixStream,
    pipes: [pipe::Receiver; 2],
    mut sender: mpsc::Sender<Output>,
) -> Result<()> {
    let [mut stdout, mut stderr] = pipes;
    let (mut stdout_open, mut stderr_open) = (true, true);
    let (mut out, mut err) = (BytesMut::new(), BytesMut::new());
    let mut exit = std::pin::pin!(reply.read_i32());
    let status = loop {
        out.reserve(64 << 10);
        err.reserve(8 << 10);
        let output = tokio::select! {
            status = &mut exit => break status?,
            read = stdout.read_buf(&mut out), if stdout_open => {
                stdout_open = read? > 0;
                Output::Stdout(out.split().freeze())
            }
            read = stderr.read_buf(&mut err), if stderr_open => {
                stderr_open = read? > 0;
                Output::Stderr(err.split().freeze())
            }
        };
        sender.send(output).await?;
    };
    for (pipe, wrap) in [(&mut stdout, Output::Stdout as fn(Bytes) -> Output), (&mut stderr, Output::Stderr)] {
        let mut unread = vec![0; rustix::io::ioctl_fionread(&*pipe)? as usize];
        pipe.read_exact(&mut unread).await?;
        sender.send(wrap(unread.into())).await?;
    }
    sender.send(Output::Exit(status)).await?;
    drop(sender);
    // A server that the command left running must not die of a closed pipe.
    let (mut sink, mut other_sink) = (tokio::io::sink(), tokio::io::sink());
    tokio::try_join!(tokio::io::copy(&mut stdout, &mut sink), tokio::io::copy(&mut stderr, &mut other_sink))?;
    Ok(())
}

#[async_trait]
impl Sandbox for LocalSandbox {
    fn workdir(&self) -> &str {
        &self.workdir
    }

    async fn spawn(&self, exec: &Exec) -> Result<Process> {
        let sidecar = exec.place == Place::Sidecar;
        let env = self.toolbox_env.iter().chain(self.task_env.iter().filter(|_| !sidecar)).chain(&exec.env);
        let env = env.map(|(name, value)| (name.clone(), value.clone())).collect();
        self.ask(&Request::Spawn { argv: exec.argv.clone(), env, workdir: self.workdir.clone(), sidecar }).await
    }

    async fn put(&self, files: Bundle) -> Result<()> {
        let mut tar = files.into_reader()?;
        let mut process = self.ask(&Request::Unpack).await?;
        // If this fails, the reason is in the process's output.
        let _ = tokio::io::copy(&mut tar, &mut process.stdin).await;
        process
            .finish(REQUEST_LIMIT)
            .await?
            .check("unpacking")
            .map(drop)
            .map_err(|error| Wrecked(error.to_string()).into())
    }

    async fn get(&self, path: &str) -> Result<BoxStream<'static, io::Result<Bytes>>> {
        let output = self.ask(&Request::Pack(path.to_owned())).await?.output;
        Ok(futures::stream::try_unfold(output, |mut output| async move {
            match output.try_next().await? {
                Some(Output::Stdout(bytes)) => Ok(Some((bytes, output))),
                Some(Output::Stderr(said)) if said.is_empty() => Ok(Some((said, output))),
                Some(Output::Stderr(said)) => Err(io::Error::other(String::from_utf8_lossy(&said))),
                Some(Output::Exit(0)) => Ok(None),
                _ => Err(io::Error::other("the sandbox stopped while it was sending files")),
            }
        })
        .fuse()
        .boxed())
    }

    async fn kill_processes(&self) -> Result<()> {
        self.ask(&Request::KillMain).await?.finish(REQUEST_LIMIT).await?.check("killing").map(drop)
    }
}
