//! What the gateway changes in a request, and what it learns from one.

use serde_json::{Map, Value, json};

use super::Wire;
use super::format::{list, text};
use crate::trace::{Image, Source};

/// Names the model, and takes out what would get round it. Says whether the caller gets usage that it did not ask for.
pub fn pin(wire: Wire, request: &mut Map<String, Value>, model: &str) -> bool {
    request.insert("model".into(), model.into());
    super::hosted::withhold(request);
    let asked = request.get("stream_options").is_some_and(|options| options["include_usage"] == true);
    let must_ask = wire == Wire::Chat && request.get("stream") == Some(&Value::Bool(true)) && !asked;
    if must_ask {
        request.insert("stream_options".into(), json!({"include_usage": true}));
    }
    must_ask
}

#[derive(Debug, Default, Hash)]
pub struct Said {
    pub text: String,
    pub images: Vec<Image>,
}

/// One part of the conversation that a request replays.
#[derive(Debug)]
pub enum Heard {
    Message(Source, Said),
    Result { call_id: String, said: Said, is_error: bool },
}

/// The formats differ in where things stand, not in what they are called, so one reader serves all three.
pub fn hear(request: &Value) -> Vec<Heard> {
    let mut heard = Vec::new();
    for (key, source) in [("system", Source::System), ("instructions", Source::System)] {
        heard.extend(request.get(key).map(|content| Heard::Message(source, said(content))));
    }
    if request["input"].is_string() {
        heard.push(Heard::Message(Source::User, said(&request["input"])));
    }
    let result = |id: &Value, content: &Value, is_error| Heard::Result {
        call_id: text(id).into(),
        said: said(content),
        is_error,
    };
    for item in list(&request["messages"]).iter().chain(list(&request["input"])) {
        let content = &item["content"];
        match text(&item["role"]) {
            "system" | "developer" => heard.push(Heard::Message(Source::System, said(content))),
            "tool" => heard.push(result(&item["tool_call_id"], content, false)),
            "user" => {
                let results = list(content).iter().filter(|block| block["type"] == "tool_result");
                heard.extend(
                    results.map(|block| result(&block["tool_use_id"], &block["content"], block["is_error"] == true)),
                );
                heard.push(Heard::Message(Source::User, said(content)));
            }
            _ if text(&item["type"]).ends_with("_output") => {
                heard.push(result(&item["call_id"], &item["output"], false))
            }
            _ => heard.push(Heard::Message(Source::Agent, Said::default())),
        }
    }
    heard
}

fn said(content: &Value) -> Said {
    let texts = list(content).iter().filter_map(|part| part["text"].as_str());
    let text = content.as_str().into_iter().chain(texts).collect::<Vec<_>>().join("\n");
    // The output of a computer call is one picture, in no list.
    Said { text, images: list(content).iter().chain([content]).filter_map(image).collect() }
}

fn image(part: &Value) -> Option<Image> {
    let (media_type, base64) = match part["image_url"].as_str().or(part["image_url"]["url"].as_str()) {
        Some(url) => url.strip_prefix("data:")?.split_once(";base64,")?,
        None => (part["source"]["media_type"].as_str()?, part["source"]["data"].as_str()?),
    };
    Some(Image { media_type: media_type.into(), base64: base64.into() })
}
