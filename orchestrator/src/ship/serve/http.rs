//! The port: its routes, and who may use them.

use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{Next, from_fn};
use axum::response::Response;
use axum::routing::{get, post};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use subtle::ConstantTimeEq;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::mcp::AskTool;
use super::{Desk, chat};
use crate::http::is_loopback;
use crate::model::refusal;

const MAX_REQUEST_BYTES: usize = 64 << 20;

/// Serves until `stop`, and then until the turns under way have been answered.
pub async fn over_http(
    desk: Arc<Desk>,
    listener: TcpListener,
    token: Option<String>,
    stop: CancellationToken,
) -> Result<()> {
    // The guard below checks the host, for both endpoints alike.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts().with_legacy_session_mode(false);
    let tool = AskTool(desk.clone());
    let mcp = StreamableHttpService::new(move || Ok(tool.clone()), Arc::new(LocalSessionManager::default()), config);
    let routes = Router::new()
        .route("/v1/models", get(chat::models))
        .route("/v1/chat/completions", post(chat::complete))
        .route_service("/mcp", mcp)
        .fallback(async || refusal(StatusCode::NOT_FOUND, "POST to /v1/chat/completions, or speak MCP at /mcp"))
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(from_fn(move |request, next| guard(token.clone(), request, next)))
        .with_state(desk);
    Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
}

async fn guard(token: Option<String>, request: Request, next: Next) -> Response {
    match objection(token, request.headers()) {
        Some((status, why)) => refusal(status, why),
        None => next.run(request).await,
    }
}

fn objection(token: Option<String>, headers: &HeaderMap) -> Option<(StatusCode, &'static str)> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    match token {
        Some(token) => {
            let offered = text(header::AUTHORIZATION).and_then(|value| value.split_once(' ')).unwrap_or_default().1;
            let fits = bool::from(offered.as_bytes().ct_eq(token.as_bytes()));
            (!fits).then_some((StatusCode::UNAUTHORIZED, "send the server's token as `Authorization: Bearer TOKEN`"))
        }
        // With no token, any web page that the user has open could otherwise spend their money.
        None => {
            let addresses = [
                Some(format!("http://{}", text(header::HOST).unwrap_or_default())),
                text(header::ORIGIN).map(str::to_owned),
            ];
            let is_local = addresses.iter().flatten().all(|address| is_loopback(address));
            (!is_local).then_some((StatusCode::FORBIDDEN, "with no token, only this machine's own programs may call"))
        }
    }
}
