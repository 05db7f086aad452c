//! Gemini signs its tool calls, and refuses a conversation that comes back without the signatures. genai drops them.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::format::{list, text};

const KEY: &str = "extra_content";

/// By each call's id and tool.
#[derive(Default)]
pub struct Signatures(HashMap<(String, String), Value>);

fn name(call: &Value) -> (String, String) {
    (text(&call["id"]).into(), text(&call["function"]["name"]).into())
}

impl Signatures {
    pub fn keep(&mut self, answer: &Value) {
        let calls = list(&answer["choices"][0]["message"]["tool_calls"]).iter();
        self.0.extend(calls.filter_map(|call| Some((name(call), call.get(KEY)?.clone()))));
    }

    pub fn restore(&self, request: &mut Map<String, Value>) {
        let messages = request.get_mut("messages").and_then(Value::as_array_mut).into_iter().flatten();
        for call in messages.filter_map(|message| message.get_mut("tool_calls")?.as_array_mut()).flatten() {
            if let (Some(signature), Some(call)) = (self.0.get(&name(call)), call.as_object_mut()) {
                call.insert(KEY.into(), signature.clone());
            }
        }
    }
}
