//! A model's answer, read as JSON and held against a JSON Schema.

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Why `schema` cannot be used. A reference to a file or an address is never followed.
pub fn fault(schema: &Value) -> Option<String> {
    jsonschema::validator_for(schema).err().map(|error| error.to_string())
}

/// The error is worded for the model. Words or a code fence around the JSON do no harm.
pub fn read<T: DeserializeOwned>(text: &str, schema: &Value) -> Result<T, String> {
    let value = serde_json::from_str(text).or_else(|_| {
        let start = text.find("```json").unwrap_or_default();
        let start = start + text[start..].find(['{', '[']).unwrap_or_default();
        let first = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next();
        first.ok_or("it is empty")?.map_err(|error| format!("it is not JSON ({error})"))
    })?;
    let validator = jsonschema::validator_for(schema).map_err(|error| format!("its schema is unusable: {error}"))?;
    validator
        .validate(&value)
        .map_err(|error| format!("the answer{} breaks a rule: {}", error.instance_path(), error.masked_with("it")))?;
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_held_against_each_rule() {
        let schema = json!({
            "type": "object", "required": ["size"], "additionalProperties": false,
            "properties": {"size": {"$ref": "#/$defs/size"}, "tags": {"items": {"enum": ["a"]}, "maxItems": 1}},
            "$defs": {"size": {"anyOf": [{"type": "integer", "minimum": 1}, {"type": "null"}]}},
        });
        for good in [r#"{"size": null}"#, "See [1]:\n```json\n{\"size\": 2, \"tags\": [\"a\"]}\n``` Done."] {
            read::<Value>(good, &schema).unwrap();
        }
        let tags = [r#"{"size": 1, "tags": ["b"]}"#, r#"{"size": 1, "tags": ["a", "a"]}"#];
        for bad in
            ["", "no", "[]", "{}", r#"{"size": 0}"#, r#"{"size": 1.5}"#, r#"{"size": 1, "x": 1}"#, tags[0], tags[1]]
        {
            assert!(read::<Value>(bad, &schema).is_err(), "{bad}");
        }
    }
}
