//! Anthropic's computer toolset, and the single tool that came before it.

use anyhow::Result;
use serde_json::{Value, json};

use super::Computer;
use super::functions::REMOVED;
use super::native::{Turn, append, items, items_mut};
use super::settings::ToolKind;
use crate::agent::builtin::turns::Member;
use crate::session::desktop::Seen;
use crate::spec::Action;

const USUAL_MAX_TOKENS: u32 = 8192;
/// The API's own wording, which its models know.
const SKIPPED: &str = "Not executed: an earlier computer action in this turn failed.";

/// The first request, and the beta that it needs.
pub fn request(computer: &Computer<'_>, member: &Member, prompt: &str) -> (Value, Option<&'static str>) {
    let ([width, height], options) = (computer.desktop.size(), &member.chat.options);
    let (tool, beta) = match computer.settings.tool {
        ToolKind::Single => (
            json!({"type": "computer_20251124", "name": "computer", "display_width_px": width, "display_height_px": height, "enable_zoom": true}),
            Some("computer-use-2025-11-24"),
        ),
        _ => (json!({"type": "computer_toolset_20260801"}), None),
    };
    let mut request = json!({
        "max_tokens": options.max_tokens.unwrap_or(USUAL_MAX_TOKENS),
        "system": member.system,
        "tools": [tool],
        "cache_control": {"type": "ephemeral"},
        "messages": [{"role": "user", "content": prompt}],
    });
    if !options.stop_sequences.is_empty() {
        request["stop_sequences"] = json!(options.stop_sequences);
    }
    if let Some(effort) = options.reasoning_effort.as_ref().and_then(|effort| effort.as_keyword()) {
        request["output_config"] = json!({"effort": effort});
    }
    (request, beta)
}

/// Does what the answer asks, in order and up to the first failure, and adds both to the request.
pub async fn respond(computer: &Computer<'_>, request: &mut Value, answer: &Value) -> Result<Turn> {
    let (mut results, mut all_seen) = (Vec::new(), Vec::<Seen>::new());
    for call in items(&answer["content"]).iter().filter(|block| block["type"] == "tool_use") {
        // A model of the single tool expects a screenshot after each action. One of the toolset asks for it.
        let is_single = call["name"] == "computer";
        let name = if is_single { &call["input"]["action"] } else { &call["name"] };
        let seen = match action(name.as_str().unwrap_or_default(), &call["input"]) {
            _ if all_seen.iter().any(|seen| seen.refused) => {
                Seen { text: SKIPPED.into(), picture: None, refused: true }
            }
            _ if is_cut_short(answer, call) => Seen::refusal("this call met the limit of tokens, so it was not run"),
            Ok(action) => computer.desktop.act(action, is_single).await?,
            Err(why) => Seen::refusal(why),
        };
        let picture = seen.picture.iter().map(|picture| {
            json!({"type": "image", "source": {"type": "base64", "media_type": picture.media_type, "data": picture.base64}})
        });
        let content: Vec<_> = [json!({"type": "text", "text": seen.text})].into_iter().chain(picture).collect();
        let mut result =
            json!({"type": "tool_result", "tool_use_id": call["id"], "content": content, "is_error": seen.refused});
        if let Some(toolset) = call["toolset_name"].as_str() {
            result["toolset_name"] = toolset.into();
        }
        results.push(result);
        all_seen.push(seen);
    }
    let said =
        [json!({"role": "assistant", "content": answer["content"]}), json!({"role": "user", "content": results})];
    append(&mut request["messages"], said);
    fn inner(value: &mut Value) -> &mut [Value] {
        value.get_mut("content").map(items_mut).unwrap_or_default()
    }
    let parts = items_mut(&mut request["messages"]).iter_mut().flat_map(inner).flat_map(inner);
    for picture in computer.settings.outdated(parts.filter(|part| part["type"] == "image").collect()) {
        *picture = json!({"type": "text", "text": REMOVED});
    }
    Ok(Turn::Did(all_seen))
}

/// Anthropic makes whole JSON of the arguments that came before the cut.
fn is_cut_short(answer: &Value, call: &Value) -> bool {
    answer["stop_reason"] == "max_tokens" && items(&answer["content"]).last() == Some(call)
}

fn action(name: &str, input: &Value) -> Result<Action, String> {
    let (at, text) = (&input["coordinate"], &input["text"]);
    let click = |button: &str, count: u32| ("click", json!({"at": at, "button": button, "count": count, "hold": text}));
    let (name, arguments) = match name {
        "screenshot" => ("screenshot", json!({})),
        "zoom" => ("zoom", json!({"region": input["region"]})),
        "left_click" => click("left", 1),
        "right_click" => click("right", 1),
        "middle_click" => click("middle", 1),
        "double_click" => click("left", 2),
        "triple_click" => click("left", 3),
        "left_click_drag" => ("drag", json!({"path": [input["start_coordinate"], at], "hold": text})),
        "mouse_move" => ("move", json!({"at": at})),
        "left_mouse_down" | "left_mouse_up" => ("mouse_button", json!({"down": name == "left_mouse_down"})),
        "cursor_position" => ("pointer", json!({})),
        "scroll" => (
            "scroll",
            json!({"at": at, "direction": input["scroll_direction"], "amount": input["scroll_amount"], "hold": text}),
        ),
        "type" => ("type", json!({"text": text})),
        "key" | "hold_key" => ("key", json!({"keys": text, "repeat": input["repeat"], "seconds": input["duration"]})),
        "wait" => ("wait", json!({"seconds": input["duration"]})),
        _ => return Err(format!("the computer has no action `{name}`")),
    };
    Action::named(name, arguments)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_call_that_met_the_limit_of_tokens_is_cut_short() {
        let calls = [1, 2].map(|id| json!({"type": "tool_use", "id": id, "name": "left_click", "input": {}}));
        for (reason, expected) in [("max_tokens", [false, true]), ("tool_use", [false, false])] {
            let answer = json!({"stop_reason": reason, "content": calls});
            assert_eq!(calls.each_ref().map(|call| is_cut_short(&answer, call)), expected);
        }
    }
}
