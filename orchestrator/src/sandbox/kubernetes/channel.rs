//! An exec or attach, as the API server's WebSocket carries it: each frame opens with the number of its stream.
//!
//! kube's own reader waits for a write before it reads again, which can stall a relay that is busy both ways.

use std::io;
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Sink, SinkExt, Stream, StreamExt, TryStreamExt};
use kube::Client;
use kube::core::Status;
use tokio::io::{AsyncReadExt, DuplexStream};
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::{Error, Message};
use tokio_util::sync::CancellationToken;

use super::cluster::answer;
use crate::sandbox::{Output, Process};

const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;
const FRAME_BYTES: usize = 64 << 10;
/// Load balancers close a connection that is silent for a minute.
pub const HEARTBEAT: Duration = Duration::from_secs(20);

pub type Sender = mpsc::Sender<io::Result<Output>>;
pub type Outputs = BoxStream<'static, io::Result<Output>>;

pub fn outputs() -> (Sender, Outputs) {
    let (sender, mut receiver) = mpsc::channel(4);
    (sender, futures::stream::poll_fn(move |context| receiver.poll_recv(context)).boxed())
}

/// The connection closes when the output is dropped, or `ended` is cancelled.
pub async fn open(client: &Client, request: hyper::Request<Vec<u8>>, ended: CancellationToken) -> Result<Process> {
    let connection = answer(client.connect(request)).await?;
    anyhow::ensure!(
        connection.supports_stream_close(),
        "the cluster cannot close a command's input; that takes Kubernetes 1.30 or later"
    );
    let (sink, frames) = connection.into_stream().split();
    let ((stdin, input), (sender, output)) = (tokio::io::duplex(FRAME_BYTES), outputs());
    tokio::spawn(async move {
        let feeding = async {
            // A command that has ended takes no input, and its status is still to be read.
            let _ = feed(input, sink).await;
            std::future::pending().await
        };
        let received = tokio::select! {
            received = receive(frames, &sender) => received,
            () = feeding => return,
            () = sender.closed() => return,
            () = ended.cancelled() => Err(anyhow::anyhow!("the pod has ended")),
        };
        let _ = sender.send(received.map(Output::Exit).map_err(io::Error::other)).await;
    });
    Ok(Process { stdin: Box::pin(stdin), output })
}

async fn feed(mut input: DuplexStream, mut sink: impl Sink<Message, Error = Error> + Unpin) -> Result<()> {
    let (mut frame, mut open) = (vec![STDIN; 1 + FRAME_BYTES], true);
    loop {
        let message = tokio::select! {
            read = input.read(&mut frame[1..]), if open => {
                let length = read?;
                open = length > 0;
                Message::binary(if open { frame[..=length].to_vec() } else { vec![CLOSE, STDIN] })
            }
            () = tokio::time::sleep(HEARTBEAT) => Message::Ping(Bytes::new()),
        };
        sink.send(message).await?;
    }
}

/// Passes output on, and gives the exit status.
async fn receive(mut frames: impl Stream<Item = Result<Message, Error>> + Unpin, sender: &Sender) -> Result<i32> {
    loop {
        let message = frames.try_next().await?.context("the API server closed the connection")?;
        let Message::Binary(frame) = message else { continue };
        let output = match frame[..] {
            [STDOUT, _, ..] => Output::Stdout(frame.slice(1..)),
            [STDERR, _, ..] => Output::Stderr(frame.slice(1..)),
            [STATUS, _, ..] => return exit_status(&serde_json::from_slice(&frame[1..])?),
            _ => continue,
        };
        sender.send(Ok(output)).await?;
    }
}

fn exit_status(status: &Status) -> Result<i32> {
    let mut causes = status.details.iter().flat_map(|details| &details.causes);
    match causes.find(|cause| cause.reason == "ExitCode") {
        Some(cause) => Ok(cause.message.parse()?),
        None if status.is_success() => Ok(0),
        None => anyhow::bail!("{}", status.message),
    }
}
