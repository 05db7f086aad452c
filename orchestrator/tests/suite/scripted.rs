//! A model server on loopback that answers by a script, in all three formats, streamed or not.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Uri};
use axum::response::Response;
use futures::StreamExt;
use serde_json::{Value, json};

/// The provider's key in tests. It must never be seen anywhere else.
pub const KEY: &str = "sk-marker-7f3a9c51e2d84b60";
pub const KEY_VARIABLE: &str = "SCRIPTED_KEY";

#[derive(Clone, Debug)]
pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<(String, Value)>,
    /// Blocks of a message or items of a response, sent as they are.
    pub items: Vec<Value>,
    /// Input with the cached ones, cached, and output. 100, 40 and 10 unless set.
    pub tokens: Option<[u64; 3]>,
    /// An HTTP error, whose message is `text`.
    pub status: Option<u16>,
    pub headers: Vec<(&'static str, String)>,
    /// Before the answer, or after the first event of a stream.
    pub pause: Duration,
    /// A stream ends after this many events. A whole answer breaks off after its first byte.
    pub breaks_after: Option<usize>,
    /// Sent as it is: the whole answer, or a stream's only event.
    pub body: Option<Value>,
}

pub struct Scripted {
    /// Ends in `/v1`.
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
    _stop: tokio::sync::oneshot::Sender<()>,
}

/// All the text in a message's content, whatever its format.
fn text_of(content: &Value) -> String {
    let inner = |part: &Value| part.get("text").or(part.get("content")).map(text_of);
    let parts = || content.as_array().into_iter().flatten().filter_map(inner).collect::<Vec<_>>().join("\n");
    content.as_str().map_or_else(parts, str::to_owned)
}

impl Request {
    fn items(&self) -> impl Iterator<Item = &Value> {
        [&self.body["messages"], &self.body["input"]].into_iter().filter_map(Value::as_array).flatten()
    }

    fn said_by(&self, roles: &[&str]) -> Vec<String> {
        self.items()
            .filter(|item| roles.iter().any(|role| item["role"] == *role))
            .map(|item| text_of(&item["content"]))
            .collect()
    }

    pub fn system(&self) -> String {
        text_of(&self.body["system"])
            + &text_of(&self.body["instructions"])
            + &self.said_by(&["system", "developer"]).join("\n")
    }

    /// All that the user said.
    pub fn user(&self) -> String {
        self.body["input"].as_str().map_or_else(|| self.said_by(&["user"]).join("\n"), str::to_owned)
    }

    /// The results of the tool calls so far. Their number tells a script how far it has come.
    pub fn results(&self) -> Vec<String> {
        let of = |item: &Value| match (item["role"].as_str(), item.get("output")) {
            (Some("tool"), _) => vec![text_of(&item["content"])],
            (_, Some(output)) => vec![text_of(output)],
            _ => {
                let blocks =
                    item["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "tool_result");
                blocks.map(|block| text_of(&block["content"])).collect()
            }
        };
        self.items().flat_map(of).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str()).collect()
    }

    /// Runs a command with the shell tool of the built-in agent or of any of the three CLIs.
    pub fn shell(&self, command: &str) -> Reply {
        let known = [("execute", "command"), ("exec_command", "cmd"), ("Bash", "command"), ("bash", "command")];
        let (tool, key) = known.into_iter().find(|(tool, _)| self.tools().contains(tool)).expect("a shell tool");
        Reply::call(tool, json!({key: command}))
    }

    /// Ends the work of any of those agents.
    pub fn finish(&self, text: &str) -> Reply {
        let is_mini = self.tools() == ["bash"];
        let end = if is_mini { self.shell("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT") } else { Reply::default() };
        Reply { text: text.into(), ..end }
    }
}

impl Reply {
    pub fn text(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Self::default() }
    }

    pub fn call(tool: &str, arguments: Value) -> Self {
        Self { calls: vec![(tool.into(), arguments)], ..Self::default() }
    }

    /// An error that asks for no pause before the next try.
    pub fn error(status: u16, message: &str) -> Self {
        Self { status: Some(status), headers: vec![("retry-after", "0".into())], ..Self::text(message) }
    }

    /// The whole answer, and the same as events.
    fn in_format(&self, path: &str, number: usize) -> (Value, Vec<Value>) {
        let [input, cached, output] = self.tokens.unwrap_or([100, 40, 10]);
        let calls =
            self.calls.iter().enumerate().map(|(i, (name, arguments))| (format!("call_{number}_{i}"), name, arguments));
        let (id, text) = (format!("reply_{number}"), Some(&self.text).filter(|text| !text.is_empty()));
        if path.ends_with("/messages") {
            let blocks = text.map(|text| json!({"type": "text", "text": text})).into_iter();
            let blocks = blocks.chain(
                calls.map(|(id, name, input)| json!({"type": "tool_use", "id": id, "name": name, "input": input})),
            );
            let usage =
                json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": output});
            let stop = if self.calls.is_empty() { "end_turn" } else { "tool_use" };
            let whole = json!({"id": id, "type": "message", "role": "assistant", "model": "scripted", "content": blocks.chain(self.items.clone()).collect::<Vec<_>>(), "stop_reason": stop, "usage": usage});
            let events = message_events(&whole);
            (whole, events)
        } else if path.ends_with("/responses") {
            let message = |text| json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed", "content": [{"type": "output_text", "text": text, "annotations": []}]});
            let call = |(id, name, arguments): (String, _, &Value)| json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": name, "arguments": arguments.to_string(), "status": "completed"});
            let items: Vec<_> =
                text.map(message).into_iter().chain(calls.map(call)).chain(self.items.clone()).collect();
            let usage = json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output, "output_tokens_details": {"reasoning_tokens": 0}, "total_tokens": input + output});
            let whole = json!({"id": id, "object": "response", "created_at": 0, "status": "completed", "model": "scripted", "output": items, "usage": usage});
            let mut events = vec![json!({"type": "response.created", "response": {"id": id}})];
            events.extend(items.iter().enumerate().map(
                |(index, item)| json!({"type": "response.output_item.done", "output_index": index, "item": item}),
            ));
            events.push(json!({"type": "response.completed", "response": whole}));
            (whole, events)
        } else {
            let call = |(id, name, arguments)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": raw(arguments)}});
            let mut message = json!({"role": "assistant", "content": text});
            if !self.calls.is_empty() {
                message["tool_calls"] = calls.map(call).collect();
            }
            let usage = json!({"prompt_tokens": input, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": output, "total_tokens": input + output});
            let finish = if self.calls.is_empty() { "stop" } else { "tool_calls" };
            let whole = json!({"id": id, "object": "chat.completion", "created": 0, "model": "scripted", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage});
            let events = chat_events(&whole);
            (whole, events)
        }
    }
}

/// A string is sent as it is, so that a script can send arguments that are not JSON.
fn raw(arguments: &Value) -> String {
    arguments.as_str().map_or_else(|| arguments.to_string(), str::to_owned)
}

/// Text arrives in pieces, as it does from a real model.
fn halves(text: &str) -> [&str; 2] {
    text.split_at(text.floor_char_boundary(text.len() / 2)).into()
}

fn message_events(whole: &Value) -> Vec<Value> {
    let mut start = whole.clone();
    (start["content"], start["stop_reason"]) = (json!([]), Value::Null);
    start["usage"]["output_tokens"] = 1.into();
    let mut events = vec![json!({"type": "message_start", "message": start})];
    for (index, block) in whole["content"].as_array().unwrap().iter().enumerate() {
        let mut empty = block.clone();
        let (kind, key, all) = match block["text"].as_str() {
            Some(_) => ("text_delta", "text", text_of(&std::mem::replace(&mut empty["text"], json!("")))),
            None => ("input_json_delta", "partial_json", std::mem::replace(&mut empty["input"], json!({})).to_string()),
        };
        events.push(json!({"type": "content_block_start", "index": index, "content_block": empty}));
        events
            .extend(halves(&all).map(
                |half| json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, key: half}}),
            ));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let usage = json!({"output_tokens": whole["usage"]["output_tokens"]});
    events.push(json!({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage}));
    events.push(json!({"type": "message_stop"}));
    events
}

fn chat_events(whole: &Value) -> Vec<Value> {
    let choice = &whole["choices"][0];
    let mut deltas = vec![json!({"role": "assistant"})];
    deltas.extend(halves(&text_of(&choice["message"]["content"])).map(|half| json!({"content": half})));
    for (index, call) in choice["message"]["tool_calls"].as_array().into_iter().flatten().enumerate() {
        let function = json!({"name": call["function"]["name"], "arguments": ""});
        deltas.push(
            json!({"tool_calls": [{"index": index, "id": call["id"], "type": "function", "function": function}]}),
        );
        let arguments = halves(call["function"]["arguments"].as_str().unwrap());
        deltas.extend(arguments.map(|half| json!({"tool_calls": [{"index": index, "function": {"arguments": half}}]})));
    }
    let chunk = |choices: Value| json!({"id": whole["id"], "object": "chat.completion.chunk", "created": 0, "model": "scripted", "choices": choices});
    let mut events: Vec<_> = deltas.into_iter().map(|delta| chunk(json!([{"index": 0, "delta": delta}]))).collect();
    events.push(chunk(json!([{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}])));
    events.push_mut(chunk(json!([])))["usage"] = whole["usage"].clone();
    events
}

async fn respond(request: &Request, reply: Reply, number: usize) -> Response {
    let response =
        reply.headers.iter().fold(Response::builder(), |response, (name, value)| response.header(*name, value));
    let (mut whole, mut events) = reply.in_format(&request.path, number);
    if let Some(body) = &reply.body {
        (whole, events) = (body.clone(), vec![body.clone()]);
    }
    if reply.status.is_some() || request.body["stream"] != true {
        tokio::time::sleep(reply.pause).await;
        if reply.status.is_some() && reply.body.is_none() {
            whole = json!({"error": {"type": "scripted", "message": reply.text}});
        }
        let response = response.status(reply.status.unwrap_or(200)).header("content-type", "application/json");
        if reply.breaks_after.is_some() {
            let broken = futures::stream::iter([Ok("{"), Err(std::io::Error::other("cut"))]).then(async |piece| {
                // The pause lets what came before go out.
                tokio::time::sleep(Duration::from_millis(50)).await;
                piece
            });
            return response.body(Body::from_stream(broken)).unwrap();
        }
        return response.body(whole.to_string().into()).unwrap();
    }
    let is_chat = request.path.ends_with("/completions");
    if is_chat && request.body["stream_options"]["include_usage"] != true {
        events.pop();
    }
    let frame = |event: &Value| {
        event["type"].as_str().map(|name| format!("event: {name}\n")).unwrap_or_default()
            + &format!("data: {event}\n\n")
    };
    let frames = events.iter().map(frame).chain(is_chat.then(|| "data: [DONE]\n\n".into()));
    let frames: Vec<_> = frames.take(reply.breaks_after.unwrap_or(usize::MAX)).enumerate().collect();
    let stream = futures::stream::iter(frames).then(move |(index, frame)| async move {
        if index == 1 {
            tokio::time::sleep(reply.pause).await;
        }
        Ok::<_, std::io::Error>(frame)
    });
    response.header("content-type", "text/event-stream").body(Body::from_stream(stream)).unwrap()
}

impl Scripted {
    /// Serves until dropped, on a thread of its own.
    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (url, requests) =
            (format!("http://{}/v1", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
        let (script, seen, (_stop, stopped)) = (Arc::new(script), requests.clone(), tokio::sync::oneshot::channel());
        let handler = async move |uri: Uri, headers: HeaderMap, body: Bytes| {
            let request =
                Request { path: uri.path().into(), headers, body: serde_json::from_slice(&body).unwrap_or_default() };
            let number = {
                let mut seen = seen.lock().unwrap();
                seen.push(request.clone());
                seen.len()
            };
            respond(&request, script(&request), number).await
        };
        let app = axum::Router::new().fallback(handler).layer(axum::extract::DefaultBodyLimit::disable());
        std::thread::spawn(move || {
            tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
                tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).into_future());
                let _ = stopped.await;
            });
        });
        Self { url, requests, _stop }
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// An entry for a profile's `models`. A call with the usual tokens costs $0.001.
    pub fn model(&self, provider: &str) -> String {
        let prices = "{input: 10, cached_input: 5, output: 20}";
        format!(
            "{{provider: {provider}, model: scripted, base_url: '{}', api_key_env: {KEY_VARIABLE}, prices: {prices}}}",
            self.url
        )
    }

    /// Makes it the default model of the lab's profile, with the key in a .env.
    pub fn serve(&self, lab: &crate::support::Lab, provider: &str) {
        lab.write(
            "optimizer.yaml",
            &format!("models:\n  default: {}\n{}", self.model(provider), lab.read("optimizer.yaml")),
        );
        lab.write(".env", &format!("{KEY_VARIABLE}={KEY}\n"));
    }
}
