//! A witness: a task's solution as real input events, in `witness.yaml`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Action, Problem, Problems, Task, Yaml};

pub const WITNESS_FILE: &str = "witness.yaml";
/// The step that stands for all of the solution's.
const REFERENCE: &str = "reference";
/// The argument that each action takes without its name.
const MAIN_ARGUMENTS: [(&str, &str); 7] = [
    ("click", "at"),
    ("drag", "path"),
    ("key", "keys"),
    ("move", "at"),
    ("type", "text"),
    ("wait", "seconds"),
    ("zoom", "region"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Cue {
    Act(Action),
    /// Waits until the window in front has this in its title.
    Window(String),
    Reset,
}

/// Each cue, with the place in its file to blame if it fails.
pub struct Witness(pub Vec<(Cue, Place)>);

/// A step of a file. Its line is looked up only when it is blamed, since that reads the file again.
#[derive(Clone)]
pub struct Place {
    yaml: Arc<Yaml>,
    index: usize,
}

impl Place {
    pub fn blame(&self, cause: String) -> Problem {
        self.yaml.problem(&format!("steps.{}", self.index), cause, "docs/desktop.md lists the steps of a witness")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    values: BTreeMap<String, Value>,
    steps: Option<Vec<Value>>,
}

impl Witness {
    pub fn exists(task: &Task) -> bool {
        task.solution.join(WITNESS_FILE).is_file()
    }

    /// The solution's, or that of an example's folder.
    pub fn read(task: &Task, example: Option<&Path>) -> Result<Self, Problem> {
        let read = |folder: &Path| {
            let (mut yaml, mut problems) = (Yaml::read(&folder.join(WITNESS_FILE))?, Problems::default());
            let file = yaml.parse::<File>(&mut problems).filter(|_| problems.0.is_empty());
            file.map(|file| (Arc::new(yaml), file)).ok_or_else(|| problems.0.remove(0))
        };
        let solution = (example.is_none() || Self::exists(task)).then(|| read(&task.solution)).transpose()?;
        let example = example.map(read).transpose()?;
        let mut values = solution.as_ref().map(|(_, file)| file.values.clone()).unwrap_or_default();
        if let Some((yaml, file)) = &example {
            if let Some(name) = file.values.keys().find(|name| !values.contains_key(*name)) {
                let cause = format!("sets `{name}`, which is not among the solution's `values`");
                return Err(yaml.problem(&format!("values.{name}"), cause, "correct its name"));
            }
            values.extend(file.values.clone());
        }
        let reference = match &solution {
            Some((yaml, File { steps: Some(steps), .. })) if !steps.is_empty() => {
                Some(cues(yaml, steps, &values, None)?)
            }
            Some((yaml, _)) => return Err(yaml.problem("steps", "has no `steps`", "see docs/desktop.md")),
            None => None,
        };
        Ok(Self(match example {
            Some((yaml, file)) => {
                cues(&yaml, &file.steps.unwrap_or_else(|| vec![REFERENCE.into()]), &values, reference.as_deref())?
            }
            None => reference.unwrap_or_default(),
        }))
    }
}

fn cues(
    yaml: &Arc<Yaml>,
    steps: &[Value],
    values: &BTreeMap<String, Value>,
    reference: Option<&[(Cue, Place)]>,
) -> Result<Vec<(Cue, Place)>, Problem> {
    let mut cues = Vec::new();
    for (index, step) in steps.iter().enumerate() {
        let place = Place { yaml: yaml.clone(), index };
        match reference.filter(|_| step == REFERENCE) {
            Some(reference) => cues.extend_from_slice(reference),
            None => cues.push((Cue::read(&filled(step, values)).map_err(|cause| place.blame(cause))?, place)),
        }
    }
    Ok(cues)
}

/// Text that is wholly `$NAME` takes that value, and within longer text it is spelt out.
fn filled(step: &Value, values: &BTreeMap<String, Value>) -> Value {
    match step {
        Value::String(text) => text.strip_prefix('$').and_then(|name| values.get(name)).cloned().unwrap_or_else(|| {
            // In reverse order a name comes before any that is a prefix of it.
            let fill =
                |text: String, (name, value): (&String, &Value)| text.replace(&format!("${name}"), &spelt(value));
            values.iter().rev().fold(text.clone(), fill).into()
        }),
        Value::Array(items) => items.iter().map(|item| filled(item, values)).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), filled(value, values))).collect(),
        other => other.clone(),
    }
}

fn spelt(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Cue {
    /// A step is a name, or a name with its arguments or with its main argument alone.
    pub fn read(step: &Value) -> Result<Self, String> {
        let none = json!({});
        let (name, given) = match step {
            Value::String(name) => (name.as_str(), &none),
            Value::Object(map) if map.len() == 1 => {
                map.iter().next().map_or(("", &none), |(name, given)| (name, given))
            }
            _ => return Err("a step is one action, such as `key: ctrl+s`".into()),
        };
        let main = MAIN_ARGUMENTS.iter().find(|(action, _)| *action == name).filter(|_| !given.is_object());
        match (name, main) {
            _ if given.is_null() => Err(format!("`{name}` is given nothing; put text in quotes")),
            ("reset", _) => Ok(Self::Reset),
            ("window", _) => Ok(Self::Window(spelt(given))),
            ("type" | "key", Some((_, key))) => Action::named(name, json!({*key: spelt(given)})).map(Self::Act),
            (_, Some((_, key))) => Action::named(name, json!({*key: given})).map(Self::Act),
            (_, None) => Action::named(name, given.clone()).map(Self::Act),
        }
    }
}
