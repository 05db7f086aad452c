//! Where providers put an error, which may come with a status of success.

use serde_json::{Value, json};

/// The ways in which OpenRouter and DeepSeek end an answer that they could not finish.
const BROKEN_ENDS: [&str; 2] = ["error", "insufficient_system_resource"];

/// In a whole body, or in one event of a stream. Gemini wraps its body in a list.
pub fn error_in(body: &Value) -> Option<Value> {
    let body = body.get(0).unwrap_or(body);
    let choice = &body["choices"][0];
    let places = [&body["error"], &body["response"]["error"], &choice["error"]];
    let error = places.into_iter().find(|error| !error.is_null());
    let end = choice["finish_reason"].as_str().filter(|end| BROKEN_ENDS.contains(end));
    let broken = || end.map(|end| json!({"message": format!("its answer ended with `{end}`")}));
    error.or((body["type"] == "error").then_some(body)).cloned().or_else(broken)
}
