//! Corrects a request of the host's own client where genai would send what the provider refuses, or what was not meant.

use base64::Engine;
use genai::chat::{BinarySource, CacheControl, ChatOptions, ChatRequest, ContentPart, ReasoningEffort, ToolConfig};
use image::ImageFormat;
use serde_json::json;

use super::{Provider, Wire};

/// Anthropic's limit, which is the lowest, counts the base64.
const MAX_PICTURE_BYTES: usize = 5 << 20;
const NO_PICTURE: &str = "[A picture is left out. A model takes PNG, JPEG, GIF and WebP, up to 3.75 MiB.]";

/// Gives the name by which genai is to know the model.
pub(super) fn adapt(provider: &Provider, request: &mut ChatRequest, options: &mut ChatOptions) -> String {
    request.messages.iter_mut().flat_map(|message| message.content.iter_mut()).for_each(check_picture);
    // A tool loop sends everything again at each turn.
    let repeats = request.tools.is_some();
    match provider.wire {
        Wire::Messages => {
            // Anthropic caches only what is marked.
            if let Some(last) = request.messages.last_mut().filter(|_| repeats) {
                last.options = Some(CacheControl::Ephemeral.into());
            }
            // genai takes a tool of this name for Anthropic's own.
            for tool in request.tools.iter_mut().flatten().filter(|tool| tool.name.as_str() == "web_search") {
                let description = tool.description.clone().unwrap_or_default();
                let own = json!({"type": "custom", "description": description, "input_schema": tool.schema});
                tool.config = Some(ToolConfig::Custom(own));
            }
        }
        // Without this, genai turns the cache of newer OpenAI models off. It adds nothing to the request.
        Wire::Chat => options.cache_control = repeats.then_some(CacheControl::Ephemeral5m),
        // This format has neither.
        Wire::Responses => (options.seed, options.stop_sequences) = (None, Vec::new()),
    }
    // genai shortens some names, so the gateway is given the model's key in the profile.
    options.extra_body.get_or_insert_with(|| json!({}))["model"] = provider.id.as_str().into();
    // It would also read the end of `mistral-medium` or `qwen-max` as an effort of reasoning.
    let model = &provider.spec.model;
    if ReasoningEffort::from_model_name(model).0.is_some() { format!("{model}-") } else { model.clone() }
}

/// One picture that is not what its label says has the whole conversation refused.
fn check_picture(part: &mut ContentPart) {
    let ContentPart::Binary(binary) = part else { return };
    let BinarySource::Base64(content) = &binary.source else { return };
    let start = base64::engine::general_purpose::STANDARD.decode(content.get(..24).unwrap_or_default());
    match image::guess_format(&start.unwrap_or_default()) {
        Ok(format @ (ImageFormat::Png | ImageFormat::Jpeg | ImageFormat::Gif | ImageFormat::WebP))
            if content.len() <= MAX_PICTURE_BYTES =>
        {
            binary.content_type = format.to_mime_type().to_owned();
        }
        _ if binary.content_type == "application/pdf" => {}
        _ => *part = NO_PICTURE.into(),
    }
}
