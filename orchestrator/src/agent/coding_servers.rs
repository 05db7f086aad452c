//! Tells a coding agent of a task's MCP servers, each in its own way.

use anyhow::{Context, Result};
use futures::TryStreamExt;
use serde_json::{Map, json};

use super::bridge::bridge_command;
use crate::sandbox::{Output, Pod, Process};
use crate::spec::{CodingAgent, McpTransport, TaskServer};

/// Joins its stdin and stdout to a port, with what any image has.
const TO_PORT: &str = "exec 3<>/dev/tcp/127.0.0.1/$0; cat <&3 & cat >&3; kill $!";

#[derive(Default)]
pub(super) struct Introduction {
    pub flags: Vec<String>,
    /// The text of the program's file of servers. A header, an address or an argument may hold a key, so none is a flag.
    pub config: Option<String>,
    /// To follow the prompt.
    pub words: String,
    /// They run until this is dropped.
    bridges: Vec<Process>,
}

impl Introduction {
    pub async fn new(agent: CodingAgent, servers: &[TaskServer], pod: &Pod) -> Result<Self> {
        let mut all = Self::default();
        let mut listed = Map::new();
        for server in servers {
            let TaskServer { transport, url, headers, command, args, .. } = server;
            let name = server.name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
            match agent {
                CodingAgent::Claude => {
                    all.flags.extend(["--allowedTools".into(), format!("mcp__{name}")]);
                    let entry = match transport {
                        McpTransport::Stdio => json!({"command": command, "args": args}),
                        McpTransport::Sse => json!({"type": "sse", "url": url, "headers": headers}),
                        McpTransport::StreamableHttp => json!({"type": "http", "url": url, "headers": headers}),
                    };
                    listed.insert(name, entry);
                }
                CodingAgent::Codex => {
                    let mut entry = match transport {
                        McpTransport::Stdio => json!({"command": command, "args": args}),
                        // Codex does not speak it.
                        McpTransport::Sse => {
                            json!({"command": "bash", "args": ["-c", TO_PORT, all.bridge(pod, server).await?]})
                        }
                        McpTransport::StreamableHttp => json!({"url": url, "http_headers": headers}),
                    };
                    // Otherwise it would start without a server that is slow.
                    (entry["required"], entry["startup_timeout_sec"]) = (true.into(), 120.into());
                    listed.insert(name, entry);
                }
                // It has only a shell.
                CodingAgent::MiniSweAgent => {
                    all.words += &format!("\n\nYou may use this MCP server: {}", json!(server))
                }
            }
        }
        if !listed.is_empty() {
            all.config = Some(match agent {
                CodingAgent::Codex => toml::to_string(&json!({"mcp_servers": listed}))?,
                _ => json!({"mcpServers": listed}).to_string(),
            });
        }
        Ok(all)
    }

    /// Gives the port that it listens on.
    async fn bridge(&mut self, pod: &Pod, server: &TaskServer) -> Result<String> {
        let bridge = self.bridges.push_mut(pod.spawn(&bridge_command(pod, server, true)?).await?);
        loop {
            if let Output::Stdout(port) = bridge.output.try_next().await?.context("the MCP bridge did not start")?
                && !port.is_empty()
            {
                return Ok(String::from_utf8_lossy(&port).trim().to_owned());
            }
        }
    }
}
