//! Makes an MCP server that speaks HTTP look like one that speaks stdio.
//! A task's server has an address that means something only in the sandbox, so the bridge runs in the sidecar.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use sse_stream::SseStream;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};

use crate::sandbox::{Exec, Pod};
use crate::spec::{McpTransport, TaskServer};

/// Holds the server as JSON. An argument would show its headers to every user of the machine.
const SERVER_VARIABLE: &str = "TRUEUP_MCP_SERVER";

/// The bridge to `server`. With `listen` it prints a port, and serves each connection to that.
pub(super) fn bridge_command(pod: &Pod, server: &TaskServer, listen: bool) -> Result<Exec> {
    let exec = Exec::new(["trueup", "inside", "mcp"].into_iter().chain(listen.then_some("--listen")));
    Ok(exec.env([(SERVER_VARIABLE, serde_json::to_string(server)?)]).env(pod.proxy_variables()).in_sidecar())
}

/// The sidecar's end. It ends with its stdin.
pub async fn serve_bridge(listen: bool) -> Result<()> {
    let server: TaskServer = serde_json::from_str(&std::env::var(SERVER_VARIABLE)?)?;
    let (mut stdin, mut stdout) = (tokio::io::stdin(), tokio::io::stdout());
    if !listen {
        return carry(&server, stdin, stdout).await;
    }
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    stdout.write_all(format!("{}\n", listener.local_addr()?.port()).as_bytes()).await?;
    stdout.flush().await?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let ((input, output), server) = (socket.into_split(), server.clone());
            tokio::spawn(async move { carry(&server, input, output).await });
        }
    });
    Ok(tokio::io::copy(&mut stdin, &mut tokio::io::sink()).await.map(drop)?)
}

async fn carry(
    server: &TaskServer,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
) -> Result<()> {
    if server.transport == McpTransport::Sse {
        return carry_sse(&server.url, &server.headers, input, output).await;
    }
    let (mut client, mut remote) =
        (AsyncRwTransport::new_server(input, output), streamable(&server.url, &server.headers)?);
    loop {
        tokio::select! {
            message = client.receive() => match message {
                Some(message) => remote.send(message).await?,
                None => return Ok(remote.close().await?),
            },
            message = remote.receive() => client.send(message.context("the server closed the connection")?).await?,
        }
    }
}

pub(super) fn streamable(
    url: &str,
    headers: &BTreeMap<String, String>,
) -> Result<StreamableHttpClientTransport<reqwest::Client>> {
    let headers = parsed(headers)?.iter().map(|(name, value)| (name.clone(), value.clone())).collect();
    // Reusing a connection whose last answer was not read to its end stalls for 40 ms.
    Ok(StreamableHttpClientTransport::with_client(
        crate::http::client()?.pool_max_idle_per_host(0).build()?,
        StreamableHttpClientTransportConfig::with_uri(url).custom_headers(headers),
    ))
}

/// The transport of MCP's first release: answers come on one event stream, whose first event says where to post.
pub(super) async fn carry_sse(
    url: &str,
    headers: &BTreeMap<String, String>,
    input: impl AsyncRead + Unpin,
    mut output: impl AsyncWrite + Unpin,
) -> Result<()> {
    let client = crate::http::client()?.default_headers(parsed(headers)?).build()?;
    let response = client.get(url).header(ACCEPT, "text/event-stream").send().await?.error_for_status()?;
    let base = response.url().clone();
    let mut events = SseStream::from_bytes_stream(response.bytes_stream()).boxed();
    let endpoint = loop {
        let event = events.try_next().await?.context("the server named no endpoint")?;
        if event.event.as_deref() == Some("endpoint") {
            break base.join(event.data.unwrap_or_default().trim())?;
        }
    };
    anyhow::ensure!(endpoint.origin() == base.origin(), "the server named an endpoint on another host, {endpoint}");
    let sending = async {
        let mut lines = BufReader::new(input).lines();
        while let Some(line) = lines.next_line().await? {
            client
                .post(endpoint.clone())
                .header(CONTENT_TYPE, "application/json")
                .body(line)
                .send()
                .await?
                .error_for_status()?;
        }
        Ok(())
    };
    let receiving = async {
        while let Some(event) = events.try_next().await? {
            if let Some(data) = event.data.filter(|_| event.event.as_deref().is_none_or(|kind| kind == "message")) {
                output.write_all((data.replace('\n', " ") + "\n").as_bytes()).await?;
                output.flush().await?;
            }
        }
        anyhow::bail!("the server closed the connection")
    };
    tokio::select! {
        ended = sending => ended,
        ended = receiving => ended,
    }
}

fn parsed(headers: &BTreeMap<String, String>) -> Result<HeaderMap> {
    headers.iter().map(|(name, value)| Ok((name.parse()?, value.parse()?))).collect()
}
