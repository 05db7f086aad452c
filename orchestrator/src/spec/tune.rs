//! The `proposer.tune` block: which settings may be searched, and over which values.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

/// Settings by `FILE#KEY`. The key is a dotted path in a YAML or JSON file, and a variable's name in any other file.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(transparent)]
pub struct TuneSpec(BTreeMap<String, Declared>);

/// A setting's values as the user wrote them.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
struct Declared {
    min: Option<Number>,
    max: Option<Number>,
    #[serde(default)]
    log: bool,
    choices: Option<Vec<Value>>,
}

/// The values that one setting may take.
#[derive(Clone, Debug, PartialEq)]
pub enum Domain {
    Range { min: f64, max: f64, integer: bool, log: bool },
    Choices(Vec<Value>),
}

/// One setting of a valid spec.
#[derive(Clone, Debug, PartialEq)]
pub struct Tunable {
    pub file: String,
    pub key: String,
    pub domain: Domain,
}

impl TuneSpec {
    /// The first problem, with its cause and fix.
    pub fn validate(&self) -> Result<(), String> {
        self.tunables().map(drop)
    }

    /// The file and key of each setting.
    pub fn targets(&self) -> Vec<(&str, &str)> {
        self.0.keys().filter_map(|target| target.split_once('#')).collect()
    }

    pub fn tunables(&self) -> Result<Vec<Tunable>, String> {
        if self.0.is_empty() {
            return Err("`tune` names no setting; add one, such as \"agent.yaml#a.b\": {min: 1, max: 12}".to_owned());
        }
        let checked = self.0.iter().map(|(target, declared)| {
            tunable(target, declared).map_err(|cause| format!("tune setting `{target}`: {cause}"))
        });
        checked.collect()
    }
}

fn tunable(target: &str, declared: &Declared) -> Result<Tunable, &'static str> {
    let parts = target.split_once('#').filter(|(file, key)| !file.is_empty() && !key.split('.').any(str::is_empty));
    let (file, key) = parts.ok_or("write it as FILE#KEY, such as agent.yaml#a.b or settings.env#NAME")?;
    if !Path::new(file).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err("the file must be a path inside agent_source, with no leading `/`, `./` or `..`");
    }
    Ok(Tunable { file: file.to_owned(), key: key.to_owned(), domain: domain(declared)? })
}

fn domain(declared: &Declared) -> Result<Domain, &'static str> {
    match declared {
        Declared { min: Some(min), max: Some(max), log, choices: None } => {
            let integer = !min.is_f64() && !max.is_f64();
            let ends = min.as_f64().zip(max.as_f64()).filter(|(min, max)| min < max && (max - min).is_finite());
            let (min, max) = ends.ok_or("`min` must be below `max`")?;
            if *log && min <= 0.0 {
                return Err("`log: true` needs a `min` above 0");
            }
            Ok(Domain::Range { min, max, integer, log: *log })
        }
        Declared { min: None, max: None, log: false, choices: Some(choices) } => {
            if choices.iter().any(|choice| choice.is_array() || choice.is_object() || choice.is_null()) {
                return Err("each choice must be a number, a string, true or false");
            }
            if choices.len() < 2 || (1..choices.len()).any(|index| choices[..index].contains(&choices[index])) {
                return Err("`choices` must list at least two values, each once");
            }
            Ok(Domain::Choices(choices.clone()))
        }
        _ => Err("give either `min` and `max` (with an optional `log`), or `choices`"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec(yaml: &str) -> TuneSpec {
        yaml_serde::from_str(yaml).unwrap()
    }

    #[test]
    fn a_range_is_of_integers_only_when_both_ends_are() {
        let spec = spec("a.yaml#x.y: {min: 1, max: 12}\nb.env#Z: {min: 1, max: 2.0, log: true}");
        assert_eq!(spec.targets(), [("a.yaml", "x.y"), ("b.env", "Z")]);
        let domains: Vec<_> = spec.tunables().unwrap().into_iter().map(|tunable| tunable.domain).collect();
        assert_eq!(domains[0], Domain::Range { min: 1.0, max: 12.0, integer: true, log: false });
        assert_eq!(domains[1], Domain::Range { min: 1.0, max: 2.0, integer: false, log: true });
    }

    #[test]
    fn each_mistake_is_named() {
        for (yaml, cause) in [
            ("{}", "names no setting"),
            ("a.yaml: {min: 1, max: 2}", "FILE#KEY"),
            ("a.yaml#x..y: {min: 1, max: 2}", "FILE#KEY"),
            ("../a.yaml#x: {min: 1, max: 2}", "inside agent_source"),
            ("a.yaml#x: {min: 2, max: 2}", "below `max`"),
            ("a.yaml#x: {min: 0, max: 2, log: true}", "above 0"),
            ("a.yaml#x: {min: 0}", "give either"),
            ("a.yaml#x: {min: 0, max: 1, choices: [1, 2]}", "give either"),
            ("a.yaml#x: {choices: [a, a]}", "each once"),
            ("a.yaml#x: {choices: [[1], 2]}", "each choice"),
        ] {
            let problem = spec(yaml).validate().unwrap_err();
            assert!(problem.contains(cause), "{yaml}: {problem}");
        }
        assert!(yaml_serde::from_str::<TuneSpec>("a.yaml#x: {min: 1, maks: 2}").is_err());
    }
}
