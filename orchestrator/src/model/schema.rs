//! A model's answer, read as JSON and held against the part of JSON Schema that structured outputs use.

use serde::de::DeserializeOwned;
use serde_json::Value;

const CHECKED: &str = "$ref additionalProperties allOf anyOf const enum exclusiveMaximum exclusiveMinimum items maxItems \
                       maxLength maximum minItems minLength minimum properties required type";
const ANNOTATIONS: &str = "$comment $defs $id $schema default definitions description examples format title";
/// A schema may refer to itself in a circle.
const MAX_VISITS: usize = 1_000_000;
const MAX_DEPTH: usize = 200;

/// The keywords of a schema that `read` does not enforce.
pub fn unchecked(schema: &Value) -> Vec<String> {
    let is_known =
        |key: &str| CHECKED.split_whitespace().chain(ANNOTATIONS.split_whitespace()).any(|known| known == key);
    let mut found = Vec::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                found.extend(named.values().flat_map(unchecked))
            }
            ("allOf" | "anyOf", Value::Array(list)) => found.extend(list.iter().flat_map(unchecked)),
            ("items" | "additionalProperties", inner) => found.extend(unchecked(inner)),
            (key, _) if !is_known(key) => found.push(key.to_owned()),
            _ => {}
        }
    }
    found
}

/// The error is worded for the model. Words or a code fence around the JSON do no harm.
pub fn read<T: DeserializeOwned>(text: &str, schema: &Value) -> Result<T, String> {
    let value = serde_json::from_str(text).or_else(|_| {
        let start = text.find("```json").unwrap_or_default();
        let start = start + text[start..].find(['{', '[']).unwrap_or_default();
        let first = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>().next();
        first.ok_or("it is empty")?.map_err(|error| format!("it is not JSON ({error})"))
    })?;
    Checker { root: schema, visits: 0 }.check(schema, &value, "the answer", 0)?;
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

struct Checker<'a> {
    root: &'a Value,
    visits: usize,
}

impl Checker<'_> {
    fn check(&mut self, schema: &Value, value: &Value, at: &str, depth: usize) -> Result<(), String> {
        self.visits += 1;
        if depth > MAX_DEPTH || self.visits > MAX_VISITS {
            return Err("the schema refers to itself without end".into());
        }
        if *schema == false {
            return Err(format!("{at} is not allowed"));
        }
        let depth = depth + 1;
        for (keyword, rule) in schema.as_object().into_iter().flatten() {
            let mut options = rule.as_array().map_or(std::slice::from_ref(rule), Vec::as_slice).iter();
            let within = |size: Option<f64>, holds: fn(&f64, &f64) -> bool| {
                size.zip(rule.as_f64()).is_none_or(|(a, b)| holds(&a, &b))
            };
            let items = || value.as_array().map(|items| items.len() as f64);
            let letters = || value.as_str().map(|text| text.chars().count() as f64);
            let holds = match keyword.as_str() {
                "type" => options.any(|kind| is_of_type(value, kind)),
                "enum" => options.any(|option| option == value),
                "const" => rule == value,
                "required" => {
                    !value.is_object() || options.filter_map(Value::as_str).all(|key| value.get(key).is_some())
                }
                "minimum" => within(value.as_f64(), f64::ge),
                "maximum" => within(value.as_f64(), f64::le),
                "exclusiveMinimum" => within(value.as_f64(), f64::gt),
                "exclusiveMaximum" => within(value.as_f64(), f64::lt),
                "minItems" => within(items(), f64::ge),
                "maxItems" => within(items(), f64::le),
                "minLength" => within(letters(), f64::ge),
                "maxLength" => within(letters(), f64::le),
                "anyOf" => options.any(|option| self.check(option, value, at, depth).is_ok()),
                "allOf" => options.try_for_each(|option| self.check(option, value, at, depth)).map(|()| true)?,
                "$ref" => match rule.as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?)) {
                    Some(target) => self.check(target, value, at, depth).map(|()| true)?,
                    None => false,
                },
                _ => true,
            };
            if !holds {
                return Err(format!("{at} breaks the rule \"{keyword}\": {rule}"));
            }
        }
        for (key, inner) in value.as_object().into_iter().flatten() {
            let rule = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
            self.check(rule, inner, &format!("{at}.{key}"), depth)?;
        }
        for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
            self.check(&schema["items"], inner, &format!("{at}[{index}]"), depth)?;
        }
        Ok(())
    }
}

fn is_of_type(value: &Value, kind: &Value) -> bool {
    match (kind.as_str().unwrap_or_default(), value) {
        ("integer", number) => number.as_f64().is_some_and(|number| number.fract() == 0.0),
        ("null", Value::Null)
        | ("boolean", Value::Bool(_))
        | ("number", Value::Number(_))
        | ("string", Value::String(_))
        | ("array", Value::Array(_))
        | ("object", Value::Object(_)) => true,
        _ => false,
    }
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
        assert!(unchecked(&schema).is_empty());
        assert_eq!(unchecked(&json!({"properties": {"type": {"pattern": "a"}}})), ["pattern"]);
        assert!(read::<Value>("1", &json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}]})).is_err());
    }
}
