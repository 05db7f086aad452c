//! JSON pointers (RFC 6901) in which a step into a list may be a selector.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::words;

/// A child's text can be tested this many levels down.
const MAX_CHILD_LEVELS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Pointer {
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Step {
    /// A field's name, an index, or the selector as it was written.
    pub(super) key: String,
    /// Empty unless the step is a selector.
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq)]
struct Condition {
    subject: Subject,
    value: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Subject {
    Field(String),
    /// The text or an attribute of the XML element itself, or of any that is reached through these tags.
    Xml {
        tags: Vec<String>,
        attribute: Option<String>,
    },
}

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !text.is_empty() && !text.starts_with('/') {
            return Err(format!("the pointer {text:?} must start with /"));
        }
        let steps = text.split('/').skip(1).map(Step::parse).collect::<Result<_, _>>();
        steps.map(|steps| Self { steps }).map_err(|why| format!("in the pointer {text:?}, {why}"))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.steps.iter().try_for_each(|step| write!(f, "/{}", step.key.replace('~', "~0").replace('/', "~1")))
    }
}

impl Step {
    fn parse(text: &str) -> Result<Self, String> {
        if !text.split('~').skip(1).all(|rest| rest.starts_with(['0', '1'])) {
            return Err("~ must be written ~0".to_owned());
        }
        let key = text.replace("~1", "/").replace("~0", "~");
        let Some(selector) = key.strip_prefix('[') else { return Ok(Self { key, conditions: Vec::new() }) };
        let selector = selector.strip_suffix(']').ok_or("a selector lacks its ]; write a / inside one as ~1")?;
        let conditions = selector.split("][").map(Condition::parse).collect::<Result<_, _>>()?;
        Ok(Self { key, conditions })
    }

    /// The member that this step leads to, if there is one. Several are an error: a check must not pick by order.
    pub(super) fn take<'a>(&self, from: &'a Value, fields: &impl Fields<'a>) -> Result<Option<&'a Value>, String> {
        let Value::Array(members) = from else {
            return match from {
                Value::Object(_) if self.conditions.is_empty() => Ok(fields.resolve(from).get(&self.key)),
                Value::Object(record) => {
                    record.get(&self.key).map(Some).ok_or_else(|| format!("{} needs a list", self.key))
                }
                _ => Err(format!("the value before {:?} is just {}", self.key, words::shown(from))),
            };
        };
        if self.conditions.is_empty() {
            let index =
                self.key.parse::<usize>().map_err(|_| format!("{:?} is no index or selector for a list", self.key))?;
            return Ok(members.get(index));
        }
        let is_match =
            |member: &&'a Value| self.conditions.iter().all(|condition| condition.holds(fields.resolve(member)));
        let mut matches = members.iter().filter(is_match);
        match (matches.next(), matches.count()) {
            (found, 0) => Ok(found),
            (_, more) => Err(format!("{} members match {}, and exactly one must", more + 1, self.key)),
        }
    }

    /// Says what there is instead, when `take` found nothing.
    pub(super) fn explain_absence<'a>(&self, from: &'a Value, fields: &impl Fields<'a>) -> String {
        match (fields.resolve(from), self.conditions.last()) {
            (Value::Array(members), Some(last)) => {
                let others = members.iter().flat_map(|member| last.subject.values(fields.resolve(member)));
                format!("nothing matches {} (found: {})", self.key, words::listed(others.map(words::shown)))
            }
            (Value::Array(members), None) => {
                format!("there is no member {}, as the list has {}", self.key, members.len())
            }
            (record, _) => {
                let mut keys: Vec<&String> = record.as_object().into_iter().flat_map(|record| record.keys()).collect();
                let start = self.key.to_lowercase().chars().take(3).collect::<String>();
                keys.sort_by_cached_key(|key| !key.to_lowercase().starts_with(&start));
                format!(
                    "there is no {:?} (found: {})",
                    self.key,
                    words::listed(keys.iter().map(|key| words::quoted(key)))
                )
            }
        }
    }
}

/// Where a value's fields are: in the value, or in what it links to.
pub(super) trait Fields<'a> {
    fn resolve(&self, value: &'a Value) -> &'a Value;
}

/// For views without links.
pub(super) struct Plain;

impl<'a> Fields<'a> for Plain {
    fn resolve(&self, value: &'a Value) -> &'a Value {
        value
    }
}

/// What a pointer leads to.
pub(super) enum Target {
    Found(Value),
    /// All but the last step exist. Holds words on what is there instead.
    Absent(String),
}

pub(super) fn follow<'a>(mut value: &'a Value, steps: &[Step], fields: &impl Fields<'a>) -> Result<Target, String> {
    for (index, step) in steps.iter().enumerate() {
        value = match step.take(value, fields)? {
            Some(member) => member,
            None if index + 1 == steps.len() => return Ok(Target::Absent(step.explain_absence(value, fields))),
            None => return Err(step.explain_absence(value, fields)),
        };
    }
    Ok(Target::Found(value.clone()))
}

impl Condition {
    fn parse(text: &str) -> Result<Self, String> {
        let malformed = || format!("[{text}] is not of the form [key=v], [@key=v], [>child=v] or [>child@key=v]");
        let (subject, value) = text.split_once('=').ok_or_else(malformed)?;
        let (path, attribute) =
            subject.split_once('@').map_or((subject, None), |(path, key)| (path, Some(key.to_owned())));
        let subject = match (path.strip_prefix('>'), attribute) {
            (_, Some(key)) if key.is_empty() => return Err(malformed()),
            (Some(tags), attribute) if tags.split('/').all(|tag| !tag.is_empty()) => {
                let tags: Vec<String> = tags.split('/').map(str::to_owned).collect();
                if tags.len() > MAX_CHILD_LEVELS {
                    return Err(format!("[{text}] goes more than {MAX_CHILD_LEVELS} levels down"));
                }
                Subject::Xml { tags, attribute }
            }
            (None, attribute @ Some(_)) if path.is_empty() => Subject::Xml { tags: Vec::new(), attribute },
            (None, None) if !path.is_empty() => Subject::Field(path.to_owned()),
            _ => return Err(malformed()),
        };
        Ok(Self { subject, value: value.to_owned() })
    }

    fn holds(&self, member: &Value) -> bool {
        self.subject.values(member).into_iter().any(|value| match value {
            Value::String(text) => *text == self.value,
            Value::Number(number) => number.as_f64() == self.value.parse().ok(),
            Value::Bool(flag) => self.value.parse() == Ok(*flag),
            _ => false,
        })
    }
}

impl Subject {
    fn values<'a>(&self, member: &'a Value) -> Vec<&'a Value> {
        let (tags, attribute) = match self {
            Self::Field(key) => return member.get(key).into_iter().collect(),
            Self::Xml { tags, attribute } => (tags, attribute),
        };
        let reached = tags.iter().fold(vec![member], |parents, tag| {
            let children = parents.into_iter().filter_map(|parent| parent["children"].as_array()).flatten();
            children.filter(|child| child["name"] == *tag).collect()
        });
        let value = |element: &'a Value| match attribute {
            Some(key) => element["attributes"].get(key),
            None => element.get("text"),
        };
        reached.into_iter().filter_map(value).collect()
    }
}
