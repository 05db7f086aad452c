//! A command running in a sandbox, and its output kept within bounds.

use std::collections::VecDeque;
use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio_util::io::StreamReader;

const HEAD_BYTES: usize = 2 << 20;
const TAIL_BYTES: usize = 256 << 10;

/// The sandbox is unfit for use, through what ran in it or was put there, and not through the machine.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Wrecked(pub String);

pub struct Process {
    pub stdin: Pin<Box<dyn AsyncWrite + Send>>,
    /// Ends with `Exit` once the command itself ends, whatever it left running.
    pub output: BoxStream<'static, io::Result<Output>>,
}

#[derive(Debug)]
pub enum Output {
    Stdout(Bytes),
    Stderr(Bytes),
    /// 128 plus the signal, for a command that was killed.
    Exit(i32),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ending {
    Exited(i32),
    TimedOut(Duration),
}

impl Ending {
    /// What went wrong, to follow the name of what ran.
    pub fn failure(self) -> Option<String> {
        match self {
            Self::Exited(0) => None,
            Self::Exited(137) => Some("was killed, most likely for its use of memory, disk or processes".to_owned()),
            Self::Exited(status) => Some(format!("exited with status {status}")),
            Self::TimedOut(limit) => Some(format!("timed out after {} s", limit.as_secs_f64())),
        }
    }
}

#[derive(Debug)]
pub struct Finished {
    pub ending: Ending,
    pub stdout: Transcript,
    /// Both streams, in the order of their arrival.
    pub log: Transcript,
}

impl Finished {
    /// An error that quotes the end of the output, unless the command succeeded.
    pub fn check(self, what: &str) -> Result<Self> {
        match self.ending.failure() {
            Some(failure) => anyhow::bail!("{what} {failure}: {}", self.log.last_lines(5)),
            None => Ok(self),
        }
    }
}

/// The start and the end of an output of any length.
#[derive(Clone, Debug, Default)]
pub struct Transcript {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    skipped: usize,
}

impl Transcript {
    pub fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(HEAD_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(TAIL_BYTES);
        self.tail.drain(..excess);
        self.skipped += excess;
    }

    pub fn text(&self) -> String {
        let gap = if self.skipped > 0 { format!("\n[{} bytes left out]\n", self.skipped) } else { String::new() };
        let (first, second) = self.tail.as_slices();
        String::from_utf8_lossy(&[&self.head, gap.as_bytes(), first, second].concat()).into_owned()
    }

    /// To follow the name of what printed it.
    pub fn oddities(&self) -> Vec<String> {
        let flood = format!("printed more than {} MiB, of which the start and the end were kept", HEAD_BYTES >> 20);
        // A letter that the limit cut in two has no length of error.
        let is_binary =
            self.head.contains(&0) || str::from_utf8(&self.head).is_err_and(|error| error.error_len().is_some());
        let found = [(self.skipped > 0, flood), (is_binary, "printed bytes that are not text".to_owned())];
        found.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }

    /// The last lines that are not blank, as one short line.
    pub fn last_lines(&self, count: usize) -> String {
        let text = self.text();
        let lines = text.lines().rev().map(str::trim).filter(|line| !line.is_empty()).take(count);
        let mut lines: Vec<String> = lines.map(|line| line.chars().take(300).collect()).collect();
        lines.reverse();
        if lines.is_empty() { "no output".to_owned() } else { lines.join(" | ") }
    }
}

impl Process {
    /// Runs to the end with no input. After a time-out the command is still running.
    pub async fn finish(mut self, limit: Duration) -> Result<Finished> {
        // It fails only if the command has ended already.
        let _ = self.stdin.shutdown().await;
        drop(self.stdin);
        let (mut stdout, mut log) = (Transcript::default(), Transcript::default());
        let read = async {
            loop {
                match self.output.try_next().await?.context("the sandbox stopped under a running command")? {
                    Output::Stdout(bytes) => {
                        stdout.push(&bytes);
                        log.push(&bytes);
                    }
                    Output::Stderr(bytes) => log.push(&bytes),
                    Output::Exit(status) => return anyhow::Ok(Ending::Exited(status)),
                }
            }
        };
        let ending = tokio::time::timeout(limit, read).await.unwrap_or(Ok(Ending::TimedOut(limit)))?;
        Ok(Finished { ending, stdout, log })
    }

    /// Stdin and stdout as one connection, and what the command has written to stderr so far.
    pub fn into_connection(
        self,
    ) -> (impl AsyncRead + AsyncWrite + Send + Unpin, impl Fn() -> Transcript + Send + Sync) {
        let stderr = Arc::new(Mutex::new(Transcript::default()));
        let sink = stderr.clone();
        let stdout = self.output.try_filter_map(move |output| {
            std::future::ready(Ok(match output {
                Output::Stdout(bytes) => Some(bytes),
                Output::Stderr(bytes) => {
                    sink.lock().unwrap_or_else(PoisonError::into_inner).push(&bytes);
                    None
                }
                Output::Exit(_) => None,
            }))
        });
        let connection = tokio::io::join(StreamReader::new(stdout.boxed()), self.stdin);
        (connection, move || stderr.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }
}
