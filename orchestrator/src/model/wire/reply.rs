//! What a model answered, in one shape.

use serde_json::Value;

use super::format::{list, text};
use super::{Tokens, Wire};
use crate::trace::ToolCall;

#[derive(Debug, Default)]
pub struct Reply {
    pub text: String,
    pub reasoning: String,
    pub calls: Vec<ToolCall>,
    pub tokens: Option<Tokens>,
}

impl Reply {
    pub fn read(wire: Wire, body: &Value) -> Self {
        let mut reply = Self { tokens: Tokens::read(wire, &body["usage"]), ..Self::default() };
        let call = |id: &Value, name: &Value, arguments: &Value| ToolCall::new(text(id), text(name), arguments.clone());
        let texts = |parts: &Value| list(parts).iter().map(|part| text(&part["text"])).collect::<String>();
        if wire == Wire::Chat {
            let message = &body["choices"][0]["message"];
            reply.text = text(&message["content"]).to_owned() + &texts(&message["content"]);
            reply.reasoning = message["reasoning_content"].as_str().unwrap_or(text(&message["reasoning"])).to_owned();
            let calls = list(&message["tool_calls"]).iter();
            reply.calls = calls.map(|c| call(&c["id"], &c["function"]["name"], &c["function"]["arguments"])).collect();
            return reply;
        }
        for item in list(&body["output"]).iter().chain(list(&body["content"])) {
            match text(&item["type"]) {
                "text" => reply.text += text(&item["text"]),
                "thinking" => reply.reasoning += text(&item["thinking"]),
                "tool_use" => reply.calls.push(call(&item["id"], &item["name"], &item["input"])),
                "message" => reply.text += &texts(&item["content"]),
                "reasoning" => reply.reasoning += &(texts(&item["summary"]) + &texts(&item["content"])),
                "function_call" => reply.calls.push(call(&item["call_id"], &item["name"], &item["arguments"])),
                "custom_tool_call" => reply.calls.push(call(&item["call_id"], &item["name"], &item["input"])),
                "computer_call" if item["actions"].is_array() => {
                    let actions = serde_json::json!({"actions": item["actions"]});
                    reply.calls.push(call(&item["call_id"], &item["type"], &actions))
                }
                _ if item["call_id"].is_string() => {
                    reply.calls.push(call(&item["call_id"], &item["type"], &item["action"]))
                }
                _ => {}
            }
        }
        reply
    }

    /// The length of all that the model wrote.
    pub fn bytes(&self) -> usize {
        let arguments = self.calls.iter().flat_map(|call| call.arguments.values());
        self.text.len() + self.reasoning.len() + arguments.map(|value| value.to_string().len()).sum::<usize>()
    }
}
