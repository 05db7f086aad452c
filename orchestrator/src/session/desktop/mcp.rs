//! The actions as MCP tools, at a port of the agent's own sandbox.

use std::sync::Arc;

use futures::FutureExt;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::Desktop;
use crate::sandbox::Blueprint;
use crate::sandbox::relay::{Route, Routes};
use crate::spec::{Action, McpTransport, TaskServer};

const URL_VARIABLE: &str = "TRUEUP_DESKTOP_URL";
const PORT: u16 = 13131;

impl Desktop {
    /// Gives a sandbox that has not started its one way to this desktop.
    pub fn offer(&self, blueprint: &mut Blueprint, routes: &mut Routes) {
        let desktop = self.clone();
        // With no sessions and no event streams, one POST is a whole call.
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        let service =
            StreamableHttpService::new(move || Ok(desktop.clone()), Arc::new(NeverSessionManager::default()), config);
        let route: Route = Arc::new(move |connection| {
            let service = TowerToHyperService::new(service.clone());
            hyper::server::conn::http1::Builder::new()
                .serve_connection(TokioIo::new(connection), service)
                .map(drop)
                .boxed()
        });
        routes.insert(PORT, route);
        blueprint.env.insert(URL_VARIABLE.into(), Self::server().url);
    }

    /// Where a sandbox that was offered a desktop finds it.
    pub fn server() -> TaskServer {
        TaskServer {
            name: "desktop".into(),
            transport: McpTransport::StreamableHttp,
            url: format!("http://127.0.0.1:{PORT}/mcp"),
            headers: Default::default(),
            command: String::new(),
            args: Vec::new(),
        }
    }

    /// What a model should know before its first action.
    pub fn introduction(&self) -> String {
        let [width, height] = self.size();
        format!("You work at a desktop, by mouse and keyboard alone. Its screenshots are {width} by {height} pixels.")
    }
}

impl ServerHandler for Desktop {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("trueup-desktop", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.introduction())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = Action::tools().into_iter().map(|tool| Tool::new(tool.name, tool.description, tool.schema));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let seen = self.call(&request.name, request.arguments.unwrap_or_default().into()).await;
        // The trial learns of this when it ends the desktop. The agent is not shown the app's output.
        let seen = seen.map_err(|_| ErrorData::internal_error("the desktop has stopped", None))?;
        let picture = seen.picture.map(|picture| ContentBlock::image(picture.base64, picture.media_type));
        let content = [ContentBlock::text(seen.text)].into_iter().chain(picture).collect();
        Ok(if seen.refused { CallToolResult::error(content) } else { CallToolResult::success(content) }.into())
    }
}
