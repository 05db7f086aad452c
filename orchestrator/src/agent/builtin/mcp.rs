//! MCP servers: over stdio in the sandbox, or over HTTP at an address that the user gave.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use genai::chat::Tool;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents};
use rmcp::service::RunningService;
use rmcp::{RoleClient, ServiceError, ServiceExt};
use serde_json::json;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream};

use super::tools::{self, Outcome, Shell};
use super::turns::TASK_TOOL;
use crate::agent::bridge::{bridge_command, carry_sse, streamable};
use crate::sandbox::{Exec, Transcript};
use crate::spec::agent::McpServer;
use crate::spec::{McpTransport, TaskServer};
use crate::trace::{Image, ToolCall};

const START_SERVER: &str = include_str!("start_server.sh");
const START_LIMIT: Duration = Duration::from_secs(120);
const PROBE_LIMIT: Duration = Duration::from_secs(10);
/// What OpenAI allows in a tool's name.
const MAX_NAME_LETTERS: usize = 64;

type Client = RunningService<RoleClient, ()>;
type Started = (Vec<rmcp::model::Tool>, Client);
type Stderr = Box<dyn Fn() -> Transcript + Send + Sync>;

#[derive(Default)]
pub struct Servers {
    clients: Vec<Client>,
    logs: Vec<(String, Stderr)>,
    tools: Vec<Offered>,
}

struct Offered {
    tool: Tool,
    client: usize,
    /// Its name at its server.
    name: String,
    /// The id of its server, if that is outside the sandbox.
    remote: Option<String>,
    is_awaited: AtomicBool,
}

/// A server over HTTP is not the agent's to break, so this is a failure of the harness.
#[derive(Debug, thiserror::Error)]
#[error("the MCP server `{0}` does not answer")]
struct Unreachable(String);

/// The servers that are not the agent's to start: its own over HTTP, and the task's.
#[derive(Default)]
pub struct Joined {
    remote: BTreeMap<String, Started>,
    of_task: Vec<(String, Started)>,
}

impl Servers {
    /// One that does not start is not the agent's fault. Once a task's has, the agent shares its sandbox and may break it.
    pub async fn join(
        &mut self,
        servers: &BTreeMap<String, McpServer>,
        of_task: &[TaskServer],
        shell: &Shell<'_>,
    ) -> Result<Joined> {
        let mut joined = Joined::default();
        for (id, server) in servers.iter().filter(|(_, server)| !server.is_stdio()) {
            joined.remote.insert(id.clone(), listed(connect(server)).await.context(Unreachable(id.clone()))?);
        }
        for server in of_task {
            let exec = match server.transport {
                McpTransport::Stdio => Exec::new([&server.command].into_iter().chain(&server.args)).user(shell.user),
                _ => bridge_command(shell.pod, server, false)?,
            };
            let started = self.launch(&server.name, shell, &exec).await?;
            joined
                .of_task
                .push((server.name.clone(), started.map_err(|failure| anyhow::anyhow!("the task {failure}"))?));
        }
        Ok(joined)
    }

    /// The inner error is the agent's: a server of its own that does not start.
    pub async fn start(
        &mut self,
        servers: &BTreeMap<String, McpServer>,
        mut joined: Joined,
        shell: &Shell<'_>,
    ) -> Result<Result<(), String>> {
        for (id, server) in servers {
            let started = if let Some(started) = joined.remote.remove(id) {
                started
            } else {
                let start = ["bash", "-c", START_SERVER, "trueup", &server.url];
                let exec =
                    shell.exec(start.into_iter().chain(server.args.iter().map(String::as_str))).env(server.env.clone());
                match self.launch(id, shell, &exec).await? {
                    Ok(started) => started,
                    Err(failure) => return Ok(Err(failure)),
                }
            };
            self.add(id, started, |tool| server.offers(tool), !server.is_stdio());
        }
        joined.of_task.into_iter().for_each(|(id, started)| self.add(&id, started, |_| true, false));
        Ok(Ok(()))
    }

    /// Fails if the agent's time ran out in a call to a server over HTTP that now answers no one.
    /// If it does answer, the agent asked it for something slow.
    pub async fn check_awaited(&self, servers: &BTreeMap<String, McpServer>) -> Result<()> {
        let awaited = self.tools.iter().filter(|offered| offered.is_awaited.load(Ordering::Relaxed));
        for (id, server) in awaited.filter_map(|offered| servers.get_key_value(offered.remote.as_ref()?)) {
            let answer = async { tokio::time::timeout(PROBE_LIMIT, connect(server)).await? };
            answer.await.context(Unreachable(id.clone()))?;
        }
        Ok(())
    }

    async fn launch(&mut self, id: &str, shell: &Shell<'_>, exec: &Exec) -> Result<Result<Started, String>> {
        let (connection, stderr) = shell.pod.spawn(exec).await?.into_connection();
        let started = listed(async { Ok(().serve(tokio::io::split(drained(connection))).await?) }).await;
        let said = stderr().last_lines(3);
        self.logs.push((id.to_owned(), Box::new(stderr)));
        Ok(started.map_err(|error| format!("could not start the MCP server `{id}`: {said} ({error})")))
    }

    fn add(&mut self, id: &str, (tools, client): Started, offers: impl Fn(&str) -> bool, is_remote: bool) {
        for tool in tools.into_iter().filter(|tool| offers(&tool.name)) {
            let shown = Tool::new(self.free_name(id, &tool.name));
            // OpenAI refuses an object with no `properties`, which MCP allows.
            let mut schema = (*tool.input_schema).clone();
            schema.entry("properties").or_insert_with(|| json!({}));
            self.tools.push(Offered {
                tool: shown.with_schema(schema.into()).with_description(tool.description.unwrap_or_default()),
                client: self.clients.len(),
                name: tool.name.into_owned(),
                remote: is_remote.then(|| id.to_owned()),
                is_awaited: AtomicBool::new(false),
            });
        }
        self.clients.push(client);
    }

    /// A tool keeps its own name, unless another has it.
    fn free_name(&self, server: &str, name: &str) -> String {
        let is_free = |name: &String| {
            self.tools.iter().all(|offered| offered.tool.name.as_str() != name)
                && tools::names().chain([TASK_TOOL]).all(|other| other != name)
        };
        // Long names can be the same once they are cut, and a provider refuses two tools of one name.
        let numbered = (2..).map(|number| format!("n{number}_{name}"));
        let names = [name.to_owned(), format!("{server}_{name}")].into_iter().chain(numbered);
        names.map(|name| plain_name(&name)).find(is_free).unwrap_or_default()
    }

    pub fn definitions(&self) -> impl Iterator<Item = Tool> {
        self.tools.iter().map(|offered| offered.tool.clone())
    }

    /// What each stdio server wrote to stderr.
    pub fn log(&self) -> String {
        self.logs.iter().map(|(id, stderr)| format!("== {id}\n{}\n", stderr().text())).collect()
    }

    /// `None` if the tool is no server's.
    pub async fn call(&self, call: &ToolCall) -> Option<Result<Outcome>> {
        let offered = self.tools.iter().find(|offered| offered.tool.name.as_str() == call.function_name)?;
        let request = CallToolRequestParams::new(offered.name.clone()).with_arguments(call.arguments.clone());
        offered.is_awaited.store(true, Ordering::Relaxed);
        let result = self.clients[offered.client].call_tool(request).await;
        offered.is_awaited.store(false, Ordering::Relaxed);
        Some(match (result, &offered.remote) {
            (Ok(result), _) => Ok(outcome(result)),
            (Err(error), Some(id)) if !matches!(error, ServiceError::McpError(_)) => {
                Err(anyhow::Error::from(error).context(Unreachable(id.clone())))
            }
            (Err(error), _) => Ok(Outcome::error(error.to_string())),
        })
    }
}

/// MCP allows dots and 128 letters in a tool's name, and models do not.
pub(super) fn plain_name(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).take(MAX_NAME_LETTERS).collect()
}

/// Reads a server's output to its end even when a write to it fails, so that one that dies at once is still heard.
fn drained(server: impl AsyncRead + AsyncWrite + Send + 'static) -> DuplexStream {
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    let ((mut output, mut input), (mut asked, mut answered)) = (tokio::io::split(server), tokio::io::split(theirs));
    tokio::spawn(async move {
        let feeding = async {
            let _ = tokio::io::copy(&mut asked, &mut input).await;
            let _ = input.shutdown().await;
            std::future::pending::<()>().await;
        };
        tokio::select! {
            _ = tokio::io::copy(&mut output, &mut answered) => {}
            () = feeding => {}
        }
    });
    ours
}

async fn listed(connecting: impl Future<Output = Result<Client>>) -> Result<Started> {
    let listing = async {
        let client = connecting.await?;
        // A server may have only prompts or resources.
        let has_tools = client.peer_info().is_none_or(|info| info.capabilities.tools.is_some());
        Ok((
            client.list_all_tools().await.or_else(|error| if has_tools { Err(error) } else { Ok(Vec::new()) })?,
            client,
        ))
    };
    tokio::time::timeout(START_LIMIT, listing).await?
}

async fn connect(server: &McpServer) -> Result<Client> {
    let (url, headers) = (server.url.clone(), server.custom_headers.clone());
    if server.transport != "sse" {
        return Ok(().serve(streamable(&url, &headers)?).await?);
    }
    let (ours, theirs) = tokio::io::duplex(1 << 16);
    let (input, output) = tokio::io::split(theirs);
    let carrying = tokio::spawn(async move { carry_sse(&url, &headers, input, output).await });
    match ().serve(tokio::io::split(ours)).await {
        Ok(client) => Ok(client),
        Err(error) => Err(carrying.await?.err().unwrap_or(error.into())),
    }
}

fn outcome(result: CallToolResult) -> Outcome {
    let (mut texts, mut images) = (Vec::new(), Vec::new());
    for block in result.content {
        match block {
            ContentBlock::Text(text) => texts.push(text.text),
            ContentBlock::Image(image) => images.push(Image { media_type: image.mime_type, base64: image.data }),
            ContentBlock::Audio(_) => texts.push("[audio]".into()),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => texts.push(format!("{uri}:\n{text}")),
                ResourceContents::BlobResourceContents { mime_type: Some(kind), blob, .. }
                    if kind.starts_with("image/") =>
                {
                    images.push(Image { media_type: kind, base64: blob });
                }
                ResourceContents::BlobResourceContents { uri, .. } => texts.push(format!("[the binary file {uri}]")),
                other => texts.push(json!(other).to_string()),
            },
            other => texts.push(json!(other).to_string()),
        }
    }
    if texts.is_empty() {
        texts.push(result.structured_content.map_or_else(|| "(no text)".into(), |value| value.to_string()));
    }
    Outcome { text: texts.join("\n"), images, is_error: result.is_error == Some(true) }
}
