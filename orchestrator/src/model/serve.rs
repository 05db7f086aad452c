//! The gateway's HTTP side: checks the token, and hands each call on.

use std::convert::Infallible;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{FutureExt, TryStreamExt};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value, json};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::oneshot;

use super::Wire;
use super::forward::Call;
use super::ticket::Meter;

const MAX_REQUEST_BYTES: usize = 64 << 20;
/// A rough rule, for when no provider has counted.
pub(super) const BYTES_A_TOKEN: usize = 4;

pub(super) async fn connection(meter: Arc<Meter>, connection: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
    let service = service_fn(|request| answer(meter.clone(), request).map(Ok::<_, Infallible>));
    let served = hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(connection), service);
    meter.closed.run_until_cancelled(served).await;
}

/// An error that the clients of all three formats can read.
pub fn refusal(status: StatusCode, message: &str) -> Response {
    let body = json!({"type": "error", "error": {"type": "gateway_error", "message": format!("trueup: {message}")}});
    (status, [("x-should-retry", "false")], Json(body)).into_response()
}

/// One that is too large is still read to its end. Else the connection resets, and the caller may never see the refusal.
async fn read(body: Incoming) -> Option<Vec<u8>> {
    let (mut pieces, mut whole) = (Body::new(body).into_data_stream(), Some(Vec::new()));
    while let Some(piece) = pieces.try_next().await.ok()? {
        whole.take_if(|whole| whole.len() + piece.len() > MAX_REQUEST_BYTES);
        if let Some(whole) = &mut whole {
            whole.extend_from_slice(&piece);
        }
    }
    whole
}

async fn answer(meter: Arc<Meter>, request: Request<Incoming>) -> Response {
    let (head, body) = request.into_parts();
    let offered = ["authorization", "x-api-key"].into_iter().filter_map(|name| head.headers.get(name)?.to_str().ok());
    let is_known = offered.filter_map(|value| value.rsplit(' ').next()).any(|token| token == meter.token);
    if !is_known || meter.under_way.is_closed() {
        return refusal(StatusCode::UNAUTHORIZED, "send the token in OPENAI_API_KEY or ANTHROPIC_API_KEY");
    }
    let path = head.uri.path().trim_matches('/').trim_start_matches("v1/");
    if head.method == Method::GET && path == "models" {
        let entry =
            |id: &String| json!({"id": id, "object": "model", "type": "model", "created": 0, "owned_by": "trueup"});
        let models: Vec<_> = [&meter.own].into_iter().chain(&meter.others).map(|p| entry(&p.spec.model)).collect();
        return Json(json!({"object": "list", "data": models, "has_more": false})).into_response();
    }
    let Some(bytes) = read(body).await else {
        return refusal(StatusCode::PAYLOAD_TOO_LARGE, "the request is over 64 MiB, or was cut short");
    };
    if path == "messages/count_tokens" {
        return Json(json!({"input_tokens": bytes.len() / BYTES_A_TOKEN})).into_response();
    }
    let Some(wire) = Wire::at(path).filter(|_| head.method == Method::POST) else {
        return refusal(StatusCode::NOT_FOUND, "POST to /v1/chat/completions, /v1/responses or /v1/messages");
    };
    let Ok(request) = serde_json::from_slice::<Map<String, Value>>(&bytes) else {
        return refusal(StatusCode::BAD_REQUEST, "the request is not a JSON object");
    };
    // A task of its own: a caller that hangs up is still charged.
    let (respond, response) = oneshot::channel();
    meter.under_way.spawn(Call::new(meter.clone(), wire, head.headers, request, bytes.len()).run(respond));
    response.await.unwrap_or_else(|_| refusal(StatusCode::SERVICE_UNAVAILABLE, "the trial is over"))
}
