//! The sandbox's end of the relay.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

/// Where to listen, if not on the loopback alone.
pub const ADDRESS_VARIABLE: &str = "TRUEUP_RELAY_ADDRESS";
/// Below the multiplexer's own limit of 512, past which it closes the whole link.
const MAX_CONNECTIONS: usize = 200;
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

type Accepted = (u16, Option<(TcpStream, OwnedSemaphorePermit)>);

/// Listens on each port until the host closes stdin.
pub async fn serve(ports: &[u16]) -> Result<()> {
    let (sender, mut accepted) = mpsc::unbounded_channel::<Accepted>();
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let address = std::env::var(ADDRESS_VARIABLE).map_or(Ok(Ipv4Addr::LOCALHOST), |address| address.parse())?;
    for &port in ports {
        let listener = TcpListener::bind((address, port)).await.with_context(|| format!("port {port}"))?;
        let (sender, room) = (sender.clone(), room.clone());
        tokio::spawn(async move {
            loop {
                match (listener.accept().await, room.clone().acquire_owned().await) {
                    (Ok((socket, _)), Ok(permit)) => drop(sender.send((port, Some((socket, permit))))),
                    // The machine may be short of files or memory for a moment. The connection waits in the backlog.
                    _ => tokio::time::sleep(ACCEPT_PAUSE).await,
                }
            }
        });
    }
    let pipe = tokio::io::join(tokio::io::stdin(), tokio::io::stdout());
    let mut link = yamux::Connection::new(pipe.compat(), yamux::Config::default(), yamux::Mode::Client);
    let mut waiting: VecDeque<Accepted> = VecDeque::from([(0, None)]);
    poll_fn(|context| {
        while let Poll::Ready(Some(connection)) = accepted.poll_recv(context) {
            waiting.push_back(connection);
        }
        while let Some(next) = waiting.pop_front() {
            let Poll::Ready(stream) = link.poll_new_outbound(context)? else {
                waiting.push_front(next);
                break;
            };
            tokio::spawn(carry(stream, next));
        }
        // Polling for streams that never come is what moves the bytes.
        link.poll_next_inbound(context).map(|_| Ok(()))
    })
    .await
}

async fn carry(stream: yamux::Stream, (port, socket): Accepted) -> std::io::Result<()> {
    let mut stream = stream.compat();
    stream.write_u16(port).await?;
    if let Some((mut socket, _permit)) = socket {
        socket.set_nodelay(true)?;
        tokio::io::copy_bidirectional(&mut socket, &mut stream).await?;
    }
    stream.shutdown().await
}
