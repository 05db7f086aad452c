//! OpenAI's computer tool, in the Responses format.

use anyhow::Result;
use serde_json::{Value, json};

use super::Computer;
use super::native::{Turn, append, items, items_mut};
use crate::agent::builtin::turns::Member;
use crate::session::desktop::Seen;
use crate::spec::Action;

/// A call's output must be a picture, so an old one gives way to a single grey pixel.
const BLANK: &str = "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNoAAAAggCBd81ytgAAAABJRU5ErkJggg==";
/// The tool gives a scroll as a distance.
const PIXELS_A_NOTCH: f64 = 100.0;

pub fn request(member: &Member, prompt: &str) -> Value {
    let input = [json!({"role": "user", "content": prompt})];
    let mut request = json!({"instructions": member.system, "tools": [{"type": "computer"}], "input": input});
    if let Some(most) = member.chat.options.max_tokens {
        request["max_output_tokens"] = most.into();
    }
    if let Some(effort) = member.chat.options.reasoning_effort.as_ref().and_then(|effort| effort.as_keyword()) {
        request["reasoning"] = json!({"effort": effort});
    }
    request
}

/// Does each call's actions, in order and up to the first failure, and adds the answer and a screenshot to the request.
pub async fn respond(computer: &Computer<'_>, request: &mut Value, answer: &Value) -> Result<Turn> {
    let (mut outputs, mut all_seen) = (Vec::new(), Vec::<Seen>::new());
    for call in items(&answer["output"]).iter().filter(|item| item["type"] == "computer_call") {
        // Only a person may acknowledge one, and a trial has none.
        if let Some(check) = items(&call["pending_safety_checks"]).first() {
            return Ok(Turn::Failed(format!("stopped at a safety check of its provider's: {}", check["message"])));
        }
        let mut seen = Seen::default();
        let batch = call["actions"].as_array().map_or(std::slice::from_ref(&call["action"]), Vec::as_slice);
        for action in batch.iter().flat_map(actions) {
            seen = match action {
                Ok(action) => computer.desktop.act(action, false).await?,
                Err(why) => Seen::refusal(why),
            };
            if seen.refused {
                break;
            }
        }
        if seen.picture.is_none() {
            seen.picture = computer.desktop.look().await?.picture;
        }
        let url = seen.picture.as_ref().map(|picture| format!("data:{};base64,{}", picture.media_type, picture.base64));
        let output = json!({"type": "computer_screenshot", "image_url": url});
        outputs.push(json!({"type": "computer_call_output", "call_id": call["call_id"], "output": output}));
        all_seen.push(seen);
    }
    // An output has no room for words.
    let refusals = all_seen.iter().filter(|seen| seen.refused);
    let told =
        refusals.map(|seen| json!({"role": "user", "content": format!("{}. No later action was done.", seen.text)}));
    append(&mut request["input"], items(&answer["output"]).iter().cloned().chain(outputs).chain(told));
    let urls = items_mut(&mut request["input"]).iter_mut().filter_map(|item| item.pointer_mut("/output/image_url"));
    for url in computer.settings.outdated(urls.filter(|url| **url != BLANK).collect()) {
        *url = BLANK.into();
    }
    Ok(Turn::Did(all_seen))
}

/// A scroll that goes both ways is two.
fn actions(given: &Value) -> Vec<Result<Action, String>> {
    let point = |point: &Value| json!([point["x"], point["y"]]);
    let keys = items(&given["keys"]).iter().filter_map(Value::as_str).map(|key| if key == " " { "space" } else { key });
    let (at, keys) = (point(given), keys.collect::<Vec<_>>().join("+"));
    let (name, arguments) = match given["type"].as_str().unwrap_or_default() {
        "click" => ("click", json!({"at": at, "button": given["button"], "hold": keys})),
        "double_click" => ("click", json!({"at": at, "count": 2, "hold": keys})),
        "drag" => ("drag", json!({"path": items(&given["path"]).iter().map(point).collect::<Value>(), "hold": keys})),
        "move" => ("move", json!({"at": at, "hold": keys})),
        "keypress" => ("key", json!({"keys": keys})),
        "type" => ("type", json!({"text": given["text"]})),
        name @ ("screenshot" | "wait") => (name, json!({})),
        "scroll" => {
            let scroll = |(axis, back, forth)| {
                let distance = given.get(axis)?.as_f64().filter(|distance| *distance != 0.0)?;
                let amount = (distance.abs() / PIXELS_A_NOTCH).round().max(1.0) as u32;
                let direction = if distance < 0.0 { back } else { forth };
                Some(Action::named("scroll", json!({"at": at, "direction": direction, "amount": amount, "hold": keys})))
            };
            return [("scroll_x", "left", "right"), ("scroll_y", "up", "down")]
                .into_iter()
                .filter_map(scroll)
                .collect();
        }
        other => return vec![Err(format!("the computer has no action `{other}`"))],
    };
    vec![Action::named(name, arguments)]
}
