//! Serves the page on loopback, and reads the folder again as it grows.

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::Result;
use axum::body::Body;
use axum::extract::{self, Query, Request, State};
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tower_http::services::ServeFile;

use super::trial::media_type;
use super::{Snapshot, page};
use crate::experiment::is_running;
use crate::http::is_loopback;
use crate::spec::{Insight, Problem};

/// For everything but the page itself: even opened in a tab of its own, it can run and load nothing.
const INERT: &str =
    "default-src 'none'; media-src 'self'; img-src 'self'; sandbox allow-same-origin; frame-ancestors 'none'";
/// How many times as long as a reading took the next must wait, so that a long journal takes little from its run.
const REST: u32 = 9;

pub struct Viewer {
    listener: TcpListener,
    /// Other users of this machine, and agents that share its network, must not read held-out results.
    secret: String,
    shared: Arc<Shared>,
}

struct Shared {
    snapshot: Mutex<Arc<Snapshot>>,
    /// Held during a reading. Requests for trials and files do not wait for it.
    next_reading: Mutex<Instant>,
    insights: Vec<Insight>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Asked {
    /// A trial's folder, or a candidate's name.
    of: String,
    /// In that trial.
    path: PathBuf,
    number: usize,
}

impl Viewer {
    /// Port 0 takes any free one.
    pub async fn bind(snapshot: Snapshot, insights: Vec<Insight>, port: u16) -> Result<Self> {
        let refused =
            |error| Problem::new(format!("cannot listen on port {port}: {error}"), "give another --port, or none");
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(refused)?;
        let shared = Arc::new(Shared::new(snapshot, insights));
        Ok(Self { listener, secret: uuid::Uuid::new_v4().simple().to_string(), shared })
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/{}/", self.listener.local_addr()?, self.secret))
    }

    pub async fn serve(self) -> Result<()> {
        let policy = format!("{}; frame-ancestors 'none'", page::policy("'self'"));
        let page = ([(CONTENT_SECURITY_POLICY, policy)], Html(page::html("'self'", "")));
        let routes = Router::new()
            .route(&format!("/{}/", self.secret), get(page))
            .route(&format!("/{}/file", self.secret), get(file))
            .route(&format!("/{}/{{what}}", self.secret), get(data))
            .fallback((StatusCode::NOT_FOUND, "Open the whole address that `trueup view` printed."))
            .layer(from_fn(guard));
        Ok(axum::serve(self.listener, routes.with_state(self.shared)).await?)
    }
}

/// Another site could point its own name at 127.0.0.1. The port is free, as a tunnel may change it.
async fn guard(request: Request, next: Next) -> Response {
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok());
    let mut response = match host.is_some_and(|host| is_loopback(&format!("http://{host}"))) {
        true => next.run(request).await,
        false => (StatusCode::FORBIDDEN, "Open this page as 127.0.0.1 or localhost.").into_response(),
    };
    for (name, value) in [
        (CONTENT_SECURITY_POLICY, INERT),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

impl Shared {
    fn new(snapshot: Snapshot, insights: Vec<Insight>) -> Self {
        Self { snapshot: Mutex::new(Arc::new(snapshot)), next_reading: Mutex::new(Instant::now()), insights }
    }

    fn latest(&self) -> Arc<Snapshot> {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn refreshed(&self) -> Result<Arc<Snapshot>> {
        let mut next_reading = self.next_reading.lock().unwrap_or_else(PoisonError::into_inner);
        let (old, began) = (self.latest(), Instant::now());
        if began < *next_reading || old.is_current() {
            return Ok(old);
        }
        let new = Arc::new(Snapshot::read(&old.folder.0)?);
        *self.snapshot.lock().unwrap_or_else(PoisonError::into_inner) = new.clone();
        *next_reading = Instant::now() + began.elapsed() * REST;
        Ok(new)
    }

    fn answer(&self, what: &str, Asked { of, path, number }: &Asked) -> Result<Option<Response>> {
        let snapshot = if matches!(what, "state" | "overview") { self.refreshed()? } else { self.latest() };
        let found = |value: Option<serde_json::Value>| value.map(|value| Json(value).into_response());
        Ok(match what {
            "state" => found(Some(json!({"version": snapshot.version, "running": is_running(&snapshot.folder)}))),
            "overview" => found(Some(snapshot.overview(&self.insights))),
            "trials" => Some(([(CONTENT_TYPE, "application/json")], snapshot.trials(*number)?).into_response()),
            "tasks" => snapshot.tasks(*number).map(|tasks| Json(tasks).into_response()),
            "candidate" => found(of.parse().ok().and_then(|name| snapshot.candidate(name))),
            "trial" => found(snapshot.trial(of)),
            "steps" => snapshot.steps(of, path, *number).map(|page| Json(page).into_response()),
            "meshes" => found(snapshot.meshes(of)),
            "picture" => {
                let shape = snapshot.shapes().into_iter().find(|shape| shape.dir == of);
                let png = shape.and_then(|shape| shape.picture(&snapshot.folder.0));
                png.map(|png| {
                    ([(CONTENT_TYPE, "image/png"), (CACHE_CONTROL, "private, max-age=86400")], png).into_response()
                })
            }
            _ => None,
        })
    }
}

async fn data(
    State(shared): State<Arc<Shared>>,
    extract::Path(what): extract::Path<String>,
    Query(asked): Query<Asked>,
) -> Response {
    let answer = tokio::task::spawn_blocking(move || shared.answer(&what, &asked)).await;
    match answer.map_err(anyhow::Error::from).flatten() {
        Ok(found) => found.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response()),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, format!("{error:#}")).into_response(),
    }
}

/// A file of a trial. Whatever is not a plain picture or video goes as text, HTML and SVG included.
async fn file(State(shared): State<Arc<Shared>>, Query(asked): Query<Asked>, request: Request) -> Response {
    let Some(file) = shared.latest().file(&asked.of, &asked.path) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let kind = HeaderValue::from_static(media_type(&file).unwrap_or("text/plain; charset=utf-8"));
    let Ok(mut response) = ServeFile::new(file).try_call(request).await else {
        return StatusCode::NOT_FOUND.into_response();
    };
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response.map(Body::new)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_journal_that_grows_is_read_again_only_after_a_rest() {
        let journal = include_str!("../../tests/fixtures/format-1/out/journal.jsonl");
        let dir = tempfile::tempdir().unwrap();
        let write = |text: &str| std::fs::write(dir.path().join("journal.jsonl"), text).unwrap();
        write(journal.split_inclusive('\n').next().unwrap());
        let shared = Shared::new(Snapshot::read(dir.path()).unwrap(), Vec::new());
        write(journal);
        for (rest, has_trials) in [(Duration::from_secs(3600), false), (Duration::ZERO, true)] {
            *shared.next_reading.lock().unwrap() = Instant::now() + rest;
            assert_eq!(!shared.refreshed().unwrap().rows.is_empty(), has_trials);
        }
    }
}
