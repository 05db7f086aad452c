//! Puts a streamed answer back together as the body that an unstreamed call would have got.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::format::{list, text};
use super::{Reply, Wire, error_in};

pub struct Assembly {
    wire: Wire,
    message: Value,
    /// Tool calls, output items or content blocks, by their index.
    pieces: BTreeMap<u64, Value>,
    usage: Value,
    pub is_complete: bool,
    pub error: Option<Value>,
}

impl Assembly {
    pub fn new(wire: Wire) -> Self {
        Self { wire, message: json!({}), pieces: BTreeMap::new(), usage: json!({}), is_complete: false, error: None }
    }

    pub fn push(&mut self, event: &Value) {
        self.error = self.error.take().or_else(|| error_in(event));
        let usages = [&event["usage"], &event["message"]["usage"], &event["response"]["usage"]];
        for (key, count) in usages.into_iter().filter_map(Value::as_object).flatten().filter(|(_, n)| !n.is_null()) {
            self.usage[key] = count.clone();
        }
        match self.wire {
            Wire::Chat => list(&event["choices"]).iter().for_each(|choice| self.push_choice(choice)),
            Wire::Responses => self.push_response_event(event),
            Wire::Messages => self.push_message_event(event),
        }
    }

    fn push_choice(&mut self, choice: &Value) {
        if choice["index"].as_u64().unwrap_or_default() != 0 {
            return;
        }
        self.is_complete |= choice["finish_reason"].is_string();
        for key in ["content", "reasoning_content", "reasoning"] {
            append(&mut self.message, key, &choice["delta"][key]);
        }
        for delta in list(&choice["delta"]["tool_calls"]) {
            let index = delta["index"].as_u64().unwrap_or(self.pieces.len() as u64);
            let call = self.pieces.entry(index).or_insert_with(|| json!({"id": delta["id"], "function": {}}));
            for key in ["name", "arguments"] {
                append(&mut call["function"], key, &delta["function"][key]);
            }
        }
    }

    fn push_response_event(&mut self, event: &Value) {
        match text(&event["type"]) {
            "response.output_item.done" => drop(self.pieces.insert(self.pieces.len() as u64, event["item"].clone())),
            "response.completed" | "response.incomplete" => {
                self.is_complete = true;
                if self.pieces.is_empty() {
                    self.pieces = (0..).zip(list(&event["response"]["output"]).iter().cloned()).collect();
                }
            }
            _ => {}
        }
    }

    fn push_message_event(&mut self, event: &Value) {
        let index = event["index"].as_u64().unwrap_or_default();
        match (text(&event["type"]), self.pieces.get_mut(&index)) {
            ("content_block_start", _) => drop(self.pieces.insert(index, event["content_block"].clone())),
            ("content_block_delta", Some(block)) => {
                ["text", "thinking", "partial_json"].iter().for_each(|key| append(block, key, &event["delta"][key]));
            }
            ("message_stop", _) => self.is_complete = true,
            _ => {}
        }
    }

    pub fn reply(&self) -> Reply {
        let mut pieces: Vec<Value> = self.pieces.values().cloned().collect();
        let body = match self.wire {
            Wire::Chat => {
                let mut message = self.message.clone();
                message["tool_calls"] = pieces.into();
                json!({"choices": [{"message": message}], "usage": self.usage})
            }
            Wire::Responses => json!({"output": pieces, "usage": self.usage}),
            Wire::Messages => {
                for block in pieces.iter_mut().filter(|block| !text(&block["partial_json"]).is_empty()) {
                    block["input"] = block["partial_json"].take();
                }
                json!({"content": pieces, "usage": self.usage})
            }
        };
        Reply::read(self.wire, &body)
    }
}

fn append(object: &mut Value, key: &str, more: &Value) {
    let (Some(object), Some(more)) = (object.as_object_mut(), more.as_str()) else { return };
    match object.entry(key).or_insert(Value::Null) {
        Value::String(text) => text.push_str(more),
        other => *other = more.into(),
    }
}
