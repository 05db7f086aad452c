//! OpenAI's chat completions.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use base64::Engine;
use futures::future::ready;
use futures::{FutureExt, StreamExt, stream};
use serde::Deserialize;
use serde_json::{Value, json};

use super::desk::{Answer, Desk, progress};
use super::thread::{Attachment, Thread};
use crate::candidate::sha256;
use crate::model::refusal;
use crate::trace::Source;

/// Sampling settings are the agent's own, so a caller's are not read.
#[derive(Deserialize)]
pub struct Request {
    messages: Vec<Message>,
    stream: Option<bool>,
    #[serde(default)]
    stream_options: Value,
    n: Option<u32>,
    tools: Option<Vec<Value>>,
    user: Option<String>,
}

#[derive(Deserialize)]
struct Message {
    role: String,
    #[serde(default)]
    content: Value,
}

pub async fn models(State(desk): State<Arc<Desk>>) -> Json<Value> {
    Json(
        json!({"object": "list", "data": [{"id": desk.name(), "object": "model", "created": 0, "owned_by": "trueup"}]}),
    )
}

pub async fn complete(State(desk): State<Arc<Desk>>, request: Result<Json<Request>, JsonRejection>) -> Response {
    let request = match request {
        Ok(Json(request)) => request,
        Err(rejection) => return refusal(rejection.status(), &rejection.body_text()),
    };
    let thread = match request.thread(&desk.dir) {
        Ok(thread) => thread,
        Err(fault) => return refusal(StatusCode::BAD_REQUEST, &fault),
    };
    let id = format!("chatcmpl-{}", uuid::Uuid::new_v4().simple());
    let head = json!({"id": id, "created": jiff::Timestamp::now().as_second(), "model": desk.name()});
    if request.stream == Some(true) {
        return streamed(desk, thread, head, request.stream_options["include_usage"] == true);
    }
    match desk.answer(thread, None).await {
        Ok(answer) => {
            let choice =
                json!({"index": 0, "message": {"role": "assistant", "content": answer.text}, "finish_reason": "stop"});
            let rest = json!({"object": "chat.completion", "choices": [choice], "usage": usage(&answer), "trueup": {"dir": answer.dir}});
            Json(joined(&head, rest)).into_response()
        }
        Err(error) => refusal(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}")),
    }
}

/// The agent's steps go out as `reasoning_content` while it works, so that the content is the same as unstreamed.
fn streamed(desk: Arc<Desk>, thread: Thread, head: Value, with_usage: bool) -> Response {
    let delta = |delta: Value, finish: Option<&str>| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    let (listener, steps) = futures::channel::mpsc::unbounded();
    let working = async move { Arc::new(desk.answer(thread, Some(listener)).await) }.shared();
    // The steps end when the work does, so none can come after the answer.
    let steps = steps
        .filter_map(move |step| ready(progress(&step).map(|text| delta(json!({"reasoning_content": text}), None))));
    let steps = stream::select(steps, working.clone().into_stream().filter_map(|_| ready(None)));
    let ending = working.into_stream().flat_map(move |answer| {
        stream::iter(match &*answer {
            Ok(answer) => {
                let last = joined(&delta(json!({}), Some("stop")), json!({"trueup": {"dir": answer.dir}}));
                let usage = with_usage.then(|| json!({"choices": [], "usage": usage(answer)}));
                [delta(json!({"content": answer.text}), None), last].into_iter().chain(usage).collect()
            }
            Err(error) => vec![json!({"error": {"type": "server_error", "message": format!("trueup: {error:#}")}})],
        })
    });
    let head = joined(&head, json!({"object": "chat.completion.chunk"}));
    let chunks = stream::iter([delta(json!({"role": "assistant", "content": ""}), None)]).chain(steps).chain(ending);
    let lines = chunks.map(move |chunk| joined(&head, chunk).to_string()).chain(stream::iter(["[DONE]".to_owned()]));
    Sse::new(lines.map(|line| Ok::<_, Infallible>(Event::default().data(line))))
        .keep_alive(KeepAlive::new())
        .into_response()
}

fn joined(head: &Value, rest: Value) -> Value {
    [head.clone(), rest]
        .into_iter()
        .flat_map(|part| serde_json::from_value::<serde_json::Map<_, _>>(part).unwrap_or_default())
        .collect()
}

fn usage(answer: &Answer) -> Value {
    let (mut input, mut cached, mut output) = (0, 0, 0);
    for call in &answer.calls {
        (input, cached, output) = (input + call.input_tokens, cached + call.cached_tokens, output + call.output_tokens);
    }
    json!({"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output, "prompt_tokens_details": {"cached_tokens": cached}})
}

impl Request {
    fn thread(&self, dir: &Path) -> Result<Thread, String> {
        if self.n.is_some_and(|n| n != 1) || self.tools.as_ref().is_some_and(|tools| !tools.is_empty()) {
            return Err("the agent gives one answer and uses its own tools; leave out `n` and `tools`".into());
        }
        if self.messages.last().is_none_or(|last| last.role != "user") {
            return Err("the last of `messages` must be the user's".into());
        }
        let mut thread = Thread::new(self.user.as_deref().unwrap_or_default());
        for message in &self.messages {
            let source = match message.role.as_str() {
                "system" | "developer" => Source::System,
                "user" => Source::User,
                "assistant" => Source::Agent,
                other => return Err(format!("a message has the role `{other}`; send system, user and assistant ones")),
            };
            let (text, attachments) = message.read()?;
            thread.add(source, &text, attachments);
            if source == Source::Agent {
                thread.recall(dir);
            }
        }
        Ok(thread)
    }
}

impl Message {
    fn read(&self) -> Result<(String, Vec<Attachment>), String> {
        let (mut texts, mut attachments) = (Vec::from_iter(self.content.as_str()), Vec::new());
        for part in self.content.as_array().into_iter().flatten() {
            match part["type"].as_str().unwrap_or_default() {
                "text" => texts.extend(part["text"].as_str()),
                "file" => attachments.push(attachment(&part["file"]["file_data"], part["file"]["filename"].as_str())?),
                "image_url" => attachments.push(attachment(&part["image_url"]["url"], None)?),
                other => {
                    return Err(format!("a message has a part of the type `{other}`; send text, file or image_url"));
                }
            }
        }
        Ok((texts.join("\n"), attachments))
    }
}

/// The server fetches nothing for a caller, so the data must be in the request.
fn attachment(data: &Value, name: Option<&str>) -> Result<Attachment, String> {
    let data = data.as_str().unwrap_or_default();
    let (kind, encoded) = data.split_once(";base64,").unwrap_or(("", data));
    let content = base64::engine::general_purpose::STANDARD.decode(encoded).ok().filter(|_| !data.is_empty());
    let content = content.ok_or("send a file or a picture as base64, or as a data: URL")?;
    let ending = kind.rsplit('/').next().filter(|ending| !ending.is_empty()).unwrap_or("bin");
    let name = name.map_or_else(|| format!("attached-{}.{ending}", &sha256(&content)[..8]), str::to_owned);
    match Path::new(&name).file_name().is_some_and(|plain| *plain == *name) && !name.contains(char::is_control) {
        true => Ok(Attachment { name, content }),
        false => Err("`filename` must be a plain name, with no folder".into()),
    }
}
