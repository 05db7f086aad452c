//! Pieces of messages. What a file holds is quoted and cut short, so that it cannot pass for the grader's words.

use serde_json::Value;

const MAX_CHARACTERS: usize = 80;
const MAX_LISTED: usize = 12;

pub(super) fn quoted(text: &str) -> String {
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

pub(super) fn shown(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        _ => {
            let json = value.to_string();
            let cut = json.floor_char_boundary(2 * MAX_CHARACTERS);
            if cut < json.len() { format!("{}…", &json[..cut]) } else { json }
        }
    }
}

pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    crate::words::listed_up_to(MAX_LISTED, items)
}
