//! One call on its way to the provider and back: retried, metered and recorded.

use std::convert::Infallible;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::StreamExt;
use hyper::StatusCode;
use hyper::header::{CONTENT_TYPE, HeaderMap};
use serde_json::{Map, Value};
use tokio::sync::oneshot;

use super::failure::{self, Setback};
use super::serve::{BYTES_A_TOKEN, refusal};
use super::ticket::Meter;
use super::wire::{self, Assembly, Reply, Tokens};
use super::{Fault, Provider, Wire};
use crate::journal::ModelCall;

/// The host's own client marks its calls with this header, to learn what each cost.
pub(super) const TAG_HEADER: &str = "x-trueup-call";
const PASSED_HEADERS: [&str; 4] = ["anthropic-beta", "anthropic-version", "openai-beta", "user-agent"];
const ANTHROPIC_VERSION: &str = "2023-06-01";
/// In bytes: more than `wire::pin` adds to a request.
const ROOM_FOR_PINS: usize = 256;

pub(super) struct Call {
    meter: Arc<Meter>,
    provider: Arc<Provider>,
    wire: Wire,
    headers: HeaderMap,
    request: Value,
    body: Bytes,
    /// The same for a request that the caller sends again, streamed or not.
    hash: u64,
    hides_usage: bool,
    /// Set while the provider may be working, and so charging.
    sent: Option<Instant>,
    /// When the stream's latest event came.
    heard: Option<Instant>,
    assembly: Assembly,
}

type Respond = oneshot::Sender<Response>;

impl Call {
    /// `length` is the request's as it came, in bytes.
    pub fn new(
        meter: Arc<Meter>,
        wire: Wire,
        headers: HeaderMap,
        mut request: Map<String, Value>,
        length: usize,
    ) -> Self {
        let provider = meter.provider_for(request.get("model").and_then(Value::as_str).unwrap_or_default()).clone();
        let hides_usage = wire::pin(wire, &mut request, &provider.spec.model);
        if headers.contains_key(TAG_HEADER) {
            meter.readings().signatures.restore(&mut request);
        }
        let request = Value::Object(request);
        let mut hasher = DefaultHasher::new();
        let turns = request.get("messages").unwrap_or(&request["input"]);
        turns.as_array().and_then(|turns| turns.last()).unwrap_or(turns).hash(&mut hasher);
        // Never the caller's own bytes: of a key that is given twice, the provider might read the other.
        let mut body = Vec::with_capacity(length + ROOM_FOR_PINS);
        let _ = serde_json::to_writer(&mut body, &request);
        let (body, hash) = (body.into(), hasher.finish());
        Self {
            meter,
            provider,
            wire,
            headers,
            request,
            body,
            hash,
            hides_usage,
            sent: None,
            heard: None,
            assembly: Assembly::new(wire),
        }
    }

    pub async fn run(mut self, mut respond: Respond) {
        let (meter, provider, asked) = (self.meter.clone(), self.provider.clone(), Instant::now());
        if let Some(fault) = meter.gateway.stop.get().cloned().or_else(|| meter.readings().fault.clone()) {
            return self.refuse(fault, &mut Some(respond));
        }
        let admitted = tokio::select! {
            biased;
            () = meter.closed.cancelled() => None,
            verdict = meter.gateway.purse.reserve(&provider.id) => Some(verdict),
            () = respond.closed() => None,
        };
        // Also if its turn never came: the wait may be why the agent ran out of time.
        meter.readings().delay += asked.elapsed();
        let mut respond = Some(respond);
        // Held until the call has been paid for, even one that is cut off.
        let _reserved = match admitted {
            Some(Ok(reserved)) => reserved,
            Some(Err(limit)) => return self.refuse(Fault::BudgetSpent(limit), &mut respond),
            None => return,
        };
        match meter.closed.run_until_cancelled(self.persist(&mut respond)).await {
            Some(Ok(())) => {}
            Some(Err(fault)) => self.refuse(fault, &mut respond),
            None => {
                let mut readings = meter.readings();
                let silent_since = self.sent.map(|sent| self.heard.map_or(sent, |heard| heard.max(sent)));
                readings.silent_since = readings.silent_since.into_iter().chain(silent_since).min();
                drop(readings);
                self.record(&self.assembly.reply(), false);
            }
        }
    }

    fn refuse(&self, fault: Fault, respond: &mut Option<Respond>) {
        let status = match fault {
            Fault::Outage(_) => StatusCode::BAD_GATEWAY,
            Fault::BudgetSpent(_) => StatusCode::PAYMENT_REQUIRED,
            Fault::Rejected(_) => StatusCode::FORBIDDEN,
        };
        let response = refusal(status, &fault.to_string());
        self.meter.halt(fault);
        send(respond, response);
    }

    /// Tries until the provider answers, the caller has gone, or the retries are used up.
    async fn persist(&mut self, respond: &mut Option<Respond>) -> Result<(), Fault> {
        for retry in 0.. {
            let began = Instant::now();
            let Some(setback) = self.try_once(respond).await? else { break };
            let cause = self.provider.scrub(setback.cause.clone());
            self.sent = None;
            self.meter.readings().unanswered.insert(self.hash, cause.clone());
            // Once part of a stream has gone out, only the caller can ask again.
            let Some(waiting) = respond else { break };
            let pause = setback.pause(retry, self.provider.has_answered.load(Ordering::Relaxed));
            let pause = pause.ok_or_else(|| Fault::Outage(format!("{cause}, after {} tries", retry + 1)))?;
            let has_gone = tokio::time::timeout(pause, waiting.closed()).await.is_ok();
            self.meter.readings().delay += began.elapsed();
            if has_gone {
                break;
            }
        }
        Ok(())
    }

    async fn try_once(&mut self, respond: &mut Option<Respond>) -> Result<Option<Setback>, Fault> {
        self.sent = Some(Instant::now());
        let response = match self.post().await {
            Ok(response) => response,
            Err(error) => return Ok(Some(Setback::unreachable(&self.provider, error))),
        };
        let (mut status, headers) = (response.status(), response.headers().clone());
        let is_stream = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        if status.is_success() && is_stream {
            return self.relay_stream(response, respond).await;
        }
        let text = match response.text().await {
            Ok(text) => self.provider.scrub(text),
            Err(error) => {
                if status.is_success() {
                    self.record_lost(&Reply::default());
                }
                return Ok(Some(Setback::unreachable(&self.provider, error)));
            }
        };
        let body: Value = serde_json::from_str(&text).unwrap_or_default();
        let is_answer = status.is_success() && body.is_object();
        let error = wire::error_in(&body).or_else(|| (!is_answer).then(|| text.as_str().into()));
        let (reply, is_own) = (Reply::read(self.wire, &body), self.tag().is_some());
        if let Some(error) = &error {
            if let Some(setback) = failure::judge(&self.provider, status, &headers, error)? {
                if reply.tokens.is_some() {
                    self.record_lost(&reply);
                }
                return Ok(Some(setback));
            }
            // genai would take it for an empty answer.
            if is_own && status.is_success() {
                status = StatusCode::BAD_REQUEST;
            }
        } else {
            self.record(&reply, true);
            if is_own {
                self.meter.readings().signatures.keep(&body);
            }
        }
        self.sent = None;
        self.meter.readings().unanswered.remove(&self.hash);
        send(respond, (status, [(CONTENT_TYPE, "application/json")], text).into_response());
        Ok(None)
    }

    async fn post(&self) -> reqwest::Result<reqwest::Response> {
        let mut headers = HeaderMap::new();
        if self.wire == Wire::Messages {
            headers.insert("anthropic-version", hyper::header::HeaderValue::from_static(ANTHROPIC_VERSION));
        }
        for name in PASSED_HEADERS {
            self.headers.get(name).map(|value| headers.insert(name, value.clone()));
        }
        let post = self.meter.gateway.client().await?.post(self.provider.url(self.wire.path())).headers(headers);
        let post = match (&self.provider.key, self.wire, self.provider.wire) {
            (None, ..) => post,
            (Some(key), Wire::Messages, Wire::Messages) => post.header("x-api-key", key),
            (Some(key), Wire::Messages, _) => post.header("x-api-key", key).bearer_auth(key),
            (Some(key), ..) => post.bearer_auth(key),
        };
        post.header(CONTENT_TYPE, "application/json").body(self.body.clone()).send().await
    }

    /// Passes events on as they come, and reads to the end even if nobody listens.
    async fn relay_stream(
        &mut self,
        response: reqwest::Response,
        respond: &mut Option<Respond>,
    ) -> Result<Option<Setback>, Fault> {
        let mut events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream());
        let (out, body) = futures::channel::mpsc::unbounded::<Result<Bytes, Infallible>>();
        let mut body = Some(body);
        self.assembly = Assembly::new(self.wire);
        let mut is_done = false;
        while let Some(Ok(mut event)) = events.next().await {
            self.heard = Some(Instant::now());
            event.data = event.data.map(|data| self.provider.scrub(data));
            let data = event.data.as_deref().unwrap_or_default();
            let parsed: Value = serde_json::from_str(data).unwrap_or_default();
            self.assembly.push(&parsed);
            is_done |= data == "[DONE]";
            self.assembly.is_complete |= is_done;
            if body.is_some() && !matches!(self.judge_stream(), None | Some(Ok(None))) {
                break;
            }
            if let Some(body) = body.take() {
                send(respond, ([(CONTENT_TYPE, "text/event-stream")], Body::from_stream(body)).into_response());
            }
            // A caller may send its next request on seeing the last event, so the books are done first.
            if data == "[DONE]" || (self.assembly.is_complete && self.wire != Wire::Chat) {
                self.record(&self.assembly.reply(), self.assembly.error.is_none());
            }
            if !(self.hides_usage && parsed["usage"].is_object() && parsed["choices"][0].is_null()) {
                let _ = out.unbounded_send(Ok(event.into()));
            }
        }
        let broke_off = || Ok((!self.assembly.is_complete).then(|| Setback::new("its answer broke off".into())));
        let (setback, reply) = (self.judge_stream().unwrap_or_else(broke_off), self.assembly.reply());
        if body.is_none() || reply.tokens.is_some() {
            self.record(&reply, self.assembly.is_complete && self.assembly.error.is_none());
        }
        // An error that is the caller's own answers the request too.
        if matches!(setback, Ok(None)) {
            self.meter.readings().unanswered.remove(&self.hash);
        }
        // The answer is whole, and a caller that insists on the last word must not fail for the lack of it.
        if self.wire == Wire::Chat && self.assembly.is_complete && self.assembly.error.is_none() && !is_done {
            let _ = out.unbounded_send(Ok(Bytes::from_static(b"data: [DONE]\n\n")));
        }
        setback
    }

    /// Set on a call of the host's own client.
    fn tag(&self) -> Option<&str> {
        self.headers.get(TAG_HEADER)?.to_str().ok().filter(|_| self.meter.address.initialized())
    }

    /// `None` until the stream has had an error.
    fn judge_stream(&self) -> Option<Result<Option<Setback>, Fault>> {
        Some(failure::judge(&self.provider, StatusCode::OK, &HeaderMap::new(), self.assembly.error.as_ref()?))
    }

    /// Charges an answer that the provider bills and the caller never gets.
    fn record_lost(&mut self, reply: &Reply) {
        self.record(reply, false);
        self.meter.readings().tagged.remove(self.tag().unwrap_or_default());
    }

    /// Charges the call, once. What the provider did not count is estimated from the lengths.
    fn record(&mut self, reply: &Reply, is_whole: bool) {
        let Some(sent) = self.sent.take() else { return };
        let guess = |bytes: usize| bytes.div_ceil(BYTES_A_TOKEN) as u64;
        let mut tokens = reply.tokens.unwrap_or(Tokens { input: guess(self.body.len()), ..Tokens::default() });
        let estimated = reply.tokens.is_none() || !is_whole;
        if estimated {
            tokens.output = tokens.output.max(guess(reply.bytes()));
        }
        let call = ModelCall {
            role: self.meter.role,
            model: self.provider.spec.model.clone(),
            input_tokens: tokens.input,
            cached_tokens: tokens.cache_read,
            output_tokens: tokens.output,
            cost_usd: self.provider.cost(tokens),
            seconds: sent.elapsed().as_secs_f64(),
            estimated,
        };
        self.meter.gateway.purse.pay(&self.provider.id, call.cost_usd.unwrap_or(f64::INFINITY));
        let mut readings = self.meter.readings();
        if is_whole {
            self.provider.has_answered.store(true, Ordering::Relaxed);
            readings.unanswered.remove(&self.hash);
        }
        match self.tag() {
            Some(tag) => drop(readings.tagged.insert(tag.to_owned(), call.clone())),
            None => readings.transcript.add(&self.request, is_whole.then_some(reply), &call),
        }
        readings.add(call);
    }
}

fn send(respond: &mut Option<Respond>, response: Response) {
    respond.take().map(|respond| respond.send(response));
}
