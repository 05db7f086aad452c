//! The agent as one MCP tool, `ask`.

use std::sync::Arc;

use anyhow::Result;
use futures::StreamExt;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::desk::{Desk, progress};
use super::thread::Thread;
use crate::trace::Source;

const NAME: &str = "ask";

#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// What the agent is to do.
    message: String,
    /// From an earlier answer, to go on with its conversation and files.
    conversation: Option<String>,
}

#[derive(Clone)]
pub(super) struct AskTool(pub Arc<Desk>);

/// Serves until the client closes the input.
pub async fn over_stdio(desk: Arc<Desk>) -> Result<()> {
    AskTool(desk).serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

impl ServerHandler for AskTool {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(self.0.name(), env!("CARGO_PKG_VERSION")))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let description =
            format!("Hands work to the agent {}, and gives its answer. {}", self.0.name(), self.0.description);
        let schema = schemars::schema_for!(Ask).as_object().cloned().unwrap_or_default();
        Ok(ListToolsResult::with_all_items(vec![Tool::new(NAME, description.trim_end().to_owned(), schema)]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != NAME {
            return Err(ErrorData::invalid_params(format!("the only tool is `{NAME}`"), None));
        }
        let answered = context.ct.run_until_cancelled(self.ask(request, &context)).await;
        let failed = |error: anyhow::Error| CallToolResult::error(vec![ContentBlock::text(format!("{error:#}"))]);
        Ok(answered.unwrap_or_else(|| Err(anyhow::anyhow!("the call was cancelled"))).unwrap_or_else(failed).into())
    }
}

impl AskTool {
    async fn ask(
        &self,
        request: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Result<CallToolResult> {
        let ask: Ask = serde_json::from_value(request.arguments.unwrap_or_default().into())?;
        let mut thread = match ask.conversation.filter(|id| !id.is_empty()) {
            Some(id) => {
                Thread::find(&self.0.dir, &id).ok_or_else(|| anyhow::anyhow!("there is no such conversation"))?
            }
            None => Thread::new(&uuid::Uuid::new_v4().to_string()),
        };
        thread.add(Source::User, &ask.message, Vec::new());
        let (listener, steps) = futures::channel::mpsc::unbounded();
        // Clients that time a call out start their clocks again at each of these.
        let telling = steps.enumerate().for_each(|(count, step)| {
            let (peer, told) = (context.peer.clone(), context.meta.get_progress_token().zip(progress(&step)));
            async move {
                if let Some((token, text)) = told {
                    let _ = peer
                        .notify_progress(ProgressNotificationParam::new(token, count as f64).with_message(text))
                        .await;
                }
            }
        });
        let (answer, ()) = tokio::join!(self.0.answer(thread, Some(listener)), telling);
        let answer = answer?;
        Ok(CallToolResult::structured(
            json!({"answer": answer.text, "conversation": answer.conversation, "dir": answer.dir}),
        ))
    }
}
