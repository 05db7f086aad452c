//! Insight files: ours, and both of NVIDIA's shapes.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use yaml_serde::{Mapping, Value};

use super::{Problem, Yaml, closest};

const MAX_SLUG_CHARS: usize = 48;

/// Something that the agent keeps getting wrong, with the places where that shows.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Insight {
    pub id: String,
    pub title: String,
    pub description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent: Option<String>,
    pub status: InsightStatus,
    pub trace_refs: Vec<String>,
    pub evidence: Vec<Citation>,
    /// The files and folders that hold its traces, from the Insight file's folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<PathBuf>,
    /// Keys that trueup only passes on, such as `severity` and `updated_at`.
    #[serde(flatten)]
    pub other: Mapping,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InsightStatus {
    #[default]
    Open,
    Resolved,
    Deleted,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Citation {
    pub trace_id: String,
    /// ATIF step ids.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<u64>,
    /// Spans of another tool's trace store.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spans: Vec<Value>,
}

pub struct InsightFile {
    pub path: PathBuf,
    pub insights: Vec<Insight>,
    document: Value,
}

/// Lower-case words joined by dashes, fit for a file's name.
pub fn slug(text: &str) -> String {
    let text = text.to_lowercase();
    let words: Vec<&str> = text.split(|letter: char| !letter.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    words.join("-").chars().take(MAX_SLUG_CHARS).collect::<String>().trim_end_matches('-').to_owned()
}

impl std::fmt::Display for InsightStatus {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::Open => "open",
            Self::Resolved => "resolved",
            Self::Deleted => "deleted",
        })
    }
}

impl InsightFile {
    pub fn read(path: &Path) -> Result<Self, Problem> {
        let mut yaml = Yaml::read(path)?;
        let prefix = if yaml.value.get("insights").is_some() { "insights." } else { "" };
        let Some(records) = records(&mut yaml.value).map(|records| records.to_vec()) else {
            let hint = "write one Insight, a list of them, or `insights:` and a list";
            return Err(Problem::new("holds no Insights", hint).in_file(path));
        };
        let parse = |(index, record)| {
            parse_record(record).map_err(|cause| {
                let hint = "an Insight needs `title` (or `name`) and `description`; see docs/insights.md";
                yaml.problem(&format!("{prefix}{index}"), format!("Insight {index} {cause}"), hint)
            })
        };
        let insights = records.into_iter().enumerate().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { path: path.to_owned(), insights, document: yaml.value })
    }

    /// The place of the Insight that an id, a title or a number from 0 names. Without one, of the only open Insight.
    pub fn select(&self, wanted: Option<&str>) -> Result<usize, Problem> {
        let matching = |holds: &dyn Fn(&Insight) -> bool| -> Vec<usize> {
            (0..self.insights.len()).filter(|&index| holds(&self.insights[index])).collect()
        };
        let ids = || self.insights.iter().map(|insight| insight.id.as_str());
        let choose = format!("pass --insight-id with one of: {}", ids().collect::<Vec<_>>().join(", "));
        let refuse = |cause: String, hint: String| Err(Problem::new(cause, hint).in_file(&self.path));
        let Some(wanted) = wanted else {
            return match matching(&|insight| insight.status == InsightStatus::Open)[..] {
                [only] => Ok(only),
                [] => {
                    refuse("holds no open Insight".into(), "run `trueup analyze`, or name one with --insight-id".into())
                }
                _ => refuse("holds several open Insights".into(), choose),
            };
        };
        let place = wanted.parse().ok().filter(|index| *index < self.insights.len());
        match (&matching(&|insight| insight.id == wanted || insight.title == wanted)[..], place) {
            (&[only], _) | (&[], Some(only)) => Ok(only),
            ([], None) => {
                let hint = closest(wanted, ids()).map_or(choose, |meant| format!("did you mean `{meant}`?"));
                refuse(format!("has no Insight `{wanted}`"), hint)
            }
            _ => refuse(format!("has several Insights called `{wanted}`"), "give its place in the file, from 0".into()),
        }
    }

    /// The file's text with one status changed, in the shape that it had.
    pub fn with_status(&self, index: usize, status: InsightStatus) -> anyhow::Result<String> {
        let mut document = self.document.clone();
        if let Some(Value::Mapping(record)) = records(&mut document).and_then(|records| records.get_mut(index)) {
            record.insert("status".into(), status.to_string().into());
        }
        let is_json = self.path.extension().is_some_and(|end| end.eq_ignore_ascii_case("json"));
        Ok(if is_json { serde_json::to_string_pretty(&document)? } else { yaml_serde::to_string(&document)? })
    }
}

fn records(document: &mut Value) -> Option<&mut [Value]> {
    if document.get("insights").is_some() {
        return document.get_mut("insights")?.as_sequence_mut().map(Vec::as_mut_slice);
    }
    match document {
        Value::Sequence(records) => Some(records),
        Value::Mapping(_) => Some(std::slice::from_mut(document)),
        _ => None,
    }
}

/// An error follows the words "Insight N".
fn parse_record(record: Value) -> Result<Insight, String> {
    let Value::Mapping(mut record) = record else { return Err("is not a mapping".into()) };
    record.retain(|_, value| !value.is_null());
    if let Some(id @ Value::Number(_)) = record.get_mut("id") {
        *id = yaml_serde::to_string(id).unwrap_or_default().trim().into();
    }
    let mut insight: Insight =
        serde_path_to_error::deserialize(Value::Mapping(record)).map_err(|error| format!("has a bad {error}"))?;
    if insight.title.is_empty() {
        insight.title = insight.other.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
    }
    for (key, text) in [("title", &insight.title), ("description", &insight.description)] {
        if text.trim().is_empty() {
            return Err(format!("has no `{key}`"));
        }
    }
    if insight.id.is_empty() {
        insight.id = slug(&insight.title);
    }
    for citation in &insight.evidence {
        if !insight.trace_refs.contains(&citation.trace_id) {
            insight.trace_refs.push(citation.trace_id.clone());
        }
    }
    Ok(insight)
}
