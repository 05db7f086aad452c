//! What the gateway changes in a request, and what it learns from one.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::Wire;
use super::format::{list, text};
use crate::trace::{Content, Image, Source, Trajectory};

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

/// It borrows from the request, most of which has been heard before and is not kept again.
#[derive(Debug, Default, Hash)]
pub struct Said<'a> {
    text: Cow<'a, str>,
    /// Each as its media type and its base64.
    images: Vec<(&'a str, &'a str)>,
}

impl Said<'_> {
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.images.is_empty()
    }

    pub fn content(&self, trajectory: &mut Trajectory) -> Content {
        let image =
            |&(media_type, base64): &(&str, &str)| Image { media_type: media_type.into(), base64: base64.into() };
        trajectory.content(&self.text, &self.images.iter().map(image).collect::<Vec<_>>())
    }
}

/// One part of the conversation that a request replays.
#[derive(Debug)]
pub enum Heard<'a> {
    Message(Source, Said<'a>),
    Result { call_id: &'a str, said: Said<'a>, is_error: bool },
}

/// The formats differ in where things stand, not in what they are called, so one reader serves all three.
pub fn hear<'a>(request: &'a Value) -> Vec<Heard<'a>> {
    let mut heard = Vec::new();
    for key in ["system", "instructions"] {
        heard.extend(request.get(key).map(|content| Heard::Message(Source::System, said(content))));
    }
    if request["input"].is_string() {
        heard.push(Heard::Message(Source::User, said(&request["input"])));
    }
    let result = |id: &'a Value, content: &'a Value, is_error| Heard::Result {
        call_id: text(id),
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

fn said(content: &Value) -> Said<'_> {
    let texts = list(content).iter().filter_map(|part| part["text"].as_str());
    let text = match content.as_str().into_iter().chain(texts).collect::<Vec<_>>()[..] {
        [only] => only.into(),
        ref texts => texts.join("\n").into(),
    };
    // The output of a computer call is one picture, in no list.
    Said { text, images: list(content).iter().chain([content]).filter_map(image).collect() }
}

fn image(part: &Value) -> Option<(&str, &str)> {
    match part["image_url"].as_str().or(part["image_url"]["url"].as_str()) {
        Some(url) => url.strip_prefix("data:")?.split_once(";base64,"),
        None => part["source"]["media_type"].as_str().zip(part["source"]["data"].as_str()),
    }
}
