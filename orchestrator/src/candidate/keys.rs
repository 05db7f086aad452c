//! Compares two YAML or JSON files as data.

use yaml_serde::Value;

/// A place at which the documents differ.
#[derive(Debug, PartialEq)]
pub struct KeyChange {
    pub keys: Vec<String>,
    /// Only a mapping or list came or went here. What it holds is listed by itself.
    pub container: bool,
}

pub fn changed_keys(before: Option<&Value>, after: Option<&Value>) -> Vec<KeyChange> {
    let mut changes = Vec::new();
    compare(before, after, &mut Vec::new(), &mut changes);
    changes
}

fn compare(before: Option<&Value>, after: Option<&Value>, keys: &mut Vec<String>, changes: &mut Vec<KeyChange>) {
    if before == after {
        return;
    }
    let same_container = matches!(
        (before, after),
        (Some(Value::Mapping(_)), Some(Value::Mapping(_))) | (Some(Value::Sequence(_)), Some(Value::Sequence(_)))
    );
    if !same_container {
        let holds_nothing_itself =
            |value: Option<&Value>| matches!(value, None | Some(Value::Null | Value::Mapping(_) | Value::Sequence(_)));
        changes.push(KeyChange {
            keys: keys.clone(),
            container: holds_nothing_itself(before) && holds_nothing_itself(after),
        });
    }
    let (old, new) = (children(before), children(after));
    for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
        keys.push(key.as_str().map_or_else(|| serde_json::to_string(key).unwrap_or_default(), str::to_owned));
        compare(old.get(key).copied(), new.get(key).copied(), keys, changes);
        keys.pop();
    }
}

fn children(value: Option<&Value>) -> std::collections::HashMap<Value, &Value> {
    match value {
        Some(Value::Mapping(mapping)) => mapping.iter().map(|(key, value)| (key.clone(), value)).collect(),
        Some(Value::Sequence(items)) => items.iter().enumerate().map(|(index, item)| (index.into(), item)).collect(),
        // A tag must not hide a pinned key beneath it.
        Some(Value::Tagged(tagged)) => children(Some(&tagged.value)),
        _ => Default::default(),
    }
}
