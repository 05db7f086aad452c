//! A YAML file whose problems are reported with their line.

use std::fmt;
use std::path::{Path, PathBuf};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_path_to_error::Segment;
use yaml_serde::Value;

use super::problem::MOST_UNKNOWN_KEYS;
use super::{Problem, Problems, closest, line_at, read_text, yaml_load};

/// Spellings from earlier NeMo releases, with what replaced them.
const RENAMED: [(&str, &str); 9] = [
    ("agent_spec", "ethos"),
    ("coder", "builder_config"),
    ("curator", "eval_author"),
    ("disable_convergence_check", "terminator: null"),
    ("disable_trajectory_scoring", "trajectory_scorer: null"),
    ("evaluation", "outcome_evaluator_config"),
    ("evaluation_config", "outcome_evaluator_config"),
    ("evaluator", "outcome_evaluator_config"),
    ("goal_config", "trajectory_scorer_config"),
];

#[derive(Clone, Debug)]
pub struct Yaml {
    pub path: PathBuf,
    pub value: Value,
    text: String,
    /// The keys that lead from the top of the file to `value`.
    root: Vec<String>,
}

impl Yaml {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let text = read_text(path)?;
        let value = yaml_load::load(&text).map_err(|error| {
            let hint = match text.find(":\u{a0}") {
                Some(at) => format!("line {} has a no-break space after a colon; type a plain one", line_at(&text, at)),
                None => "check the indentation, brackets and quotes there".to_owned(),
            };
            Problem::new(format!("is not valid YAML: {error}"), hint)
                .in_file(path)
                .on_line(error.location().map(|location| location.line()))
        })?;
        Ok(Self { path: path.to_owned(), value, text, root: Vec::new() })
    }

    /// The part under `key`, still able to name its lines.
    pub fn section(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key)?.clone();
        Some(Self { value, root: [&self.root[..], &[key.to_owned()]].concat(), ..self.clone() })
    }

    /// A problem placed at a dotted key, or as near to it as the file goes.
    pub fn problem(&self, key: &str, cause: impl Into<String>, hint: impl Into<String>) -> Problem {
        self.place(Problem::new(cause, hint), &key.split('.').map(str::to_owned).collect::<Vec<_>>())
    }

    fn place(&self, problem: Problem, keys: &[String]) -> Problem {
        let keys = [&self.root, keys].concat();
        let line = (1..=keys.len()).rev().find_map(|depth| {
            let stopped = Locate(&keys[..depth]).deserialize(yaml_serde::Deserializer::from_str(&self.text)).err()?;
            stopped.to_string().contains(FOUND).then(|| stopped.location())?.map(|location| location.line())
        });
        problem.in_file(&self.path).on_line(line)
    }

    /// Reads the value as `T`. An unknown key is reported, then corrected or removed so that reading can go on.
    pub fn parse<T: DeserializeOwned>(&mut self, problems: &mut Problems) -> Option<T> {
        if !self.value.is_mapping() {
            let cause = if self.value.is_null() { "is empty" } else { "is not a mapping" };
            problems.push(self.place(Problem::new(cause, "write it as `key: value` lines"), &[]));
            return None;
        }
        // As in Compose, a top-level key that starts with `x-` is a place to define anchors.
        self.value.as_mapping_mut()?.retain(|key, _| !key.as_str().is_some_and(|key| key.starts_with("x-")));
        for _ in 0..MOST_UNKNOWN_KEYS {
            let error = match serde_path_to_error::deserialize(self.value.clone()) {
                Ok(parsed) => return Some(parsed),
                Err(error) => error,
            };
            let keys: Vec<String> = error.path().iter().filter_map(segment_name).collect();
            let message = error.inner().to_string();
            let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
            let name = [&self.root[..], &keys].concat().join(".");
            let (problem, can_go_on) = match quoted.split_first() {
                Some((key, known)) if message.starts_with("unknown field") => {
                    let meant = closest(key, known.iter().copied());
                    let problem = Problem::new(format!("unknown key `{name}`"), unknown_key_hint(key, meant, known));
                    (problem, self.rekey(&keys, meant).is_some())
                }
                _ => {
                    let cause = if name.is_empty() { message.clone() } else { format!("`{name}`: {message}") };
                    (Problem::new(cause, value_hint(&message, &quoted)), false)
                }
            };
            problems.push(self.place(problem, &keys));
            if !can_go_on {
                break;
            }
        }
        None
    }

    fn rekey(&mut self, keys: &[String], meant: Option<&str>) -> Option<()> {
        let (key, parents) = keys.split_last()?;
        let parent = parents.iter().try_fold(&mut self.value, |value, step| match value {
            Value::Sequence(items) => items.get_mut(step.parse::<usize>().ok()?),
            other => other.get_mut(step),
        })?;
        let mapping = parent.as_mapping_mut()?;
        let value = mapping.remove(key)?;
        if let Some(meant) = meant {
            mapping.entry(meant.into()).or_insert(value);
        }
        Some(())
    }
}

fn segment_name(segment: &Segment) -> Option<String> {
    match segment {
        Segment::Seq { index } => Some(index.to_string()),
        Segment::Map { key } | Segment::Enum { variant: key } => Some(key.clone()),
        Segment::Unknown => None,
    }
}

fn unknown_key_hint(key: &str, meant: Option<&str>, known: &[&str]) -> String {
    match (RENAMED.iter().find(|(old, _)| *old == key), meant) {
        (Some((_, new)), _) => format!("this is an old spelling: write `{new}`"),
        (None, Some(meant)) => format!("did you mean `{meant}`?"),
        (None, None) => format!("remove it; the keys here are {}", known.join(", ")),
    }
}

fn value_hint(message: &str, quoted: &[&str]) -> String {
    match quoted.split_first() {
        Some((key, _)) if message.starts_with("missing field") => format!("add `{key}`"),
        Some((word, known)) if message.starts_with("unknown variant") => match closest(word, known.iter().copied()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("write one of {}", known.join(", ")),
        },
        _ => "correct the value; docs/profile.md gives each key's type".to_owned(),
    }
}

const FOUND: &str = "found the key";

/// Walks to a key and fails there on purpose: the parser puts positions on errors only.
struct Locate<'a>(&'a [String]);

impl<'de> DeserializeSeed<'de> for Locate<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Locate<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.0.is_empty() { FOUND } else { "a mapping or a list" })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let (wanted, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(FOUND))?;
        while let Some(matched) = map.next_key_seed(IsKey { wanted, stop: rest.is_empty() })? {
            if matched {
                map.next_value_seed(Locate(rest))?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let (wanted, rest) = self.0.split_first().ok_or_else(|| de::Error::custom(FOUND))?;
        for _ in 0..wanted.parse().unwrap_or(0) {
            items.next_element::<IgnoredAny>()?;
        }
        items.next_element_seed(Locate(rest)).map(drop)
    }
}

struct IsKey<'a> {
    wanted: &'a str,
    stop: bool,
}

impl<'de> DeserializeSeed<'de> for IsKey<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for IsKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.wanted && self.stop { Err(E::custom(FOUND)) } else { Ok(key == self.wanted) }
    }
}
