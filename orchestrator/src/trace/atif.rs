//! Harbor's trajectory format. Fields that trueup has no use for are dropped on reading.

use std::collections::{BTreeMap, HashMap};

use futures::channel::mpsc::UnboundedSender;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

const VERSION: &str = "ATIF-v1.7";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Trajectory {
    #[serde(default)]
    pub schema_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trajectory_id: Option<String>,
    pub agent: AgentInfo,
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notes: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub final_metrics: Option<FinalMetrics>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectories: Vec<Trajectory>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
    /// The pictures that its parts name, by path, until `write` saves them.
    #[serde(skip)]
    pub images: BTreeMap<String, Vec<u8>>,
    /// Hears of each step as it is added.
    #[serde(skip)]
    pub listener: Option<UnboundedSender<Step>>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct AgentInfo {
    pub name: String,
    #[serde(default)]
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub tool_definitions: Vec<Map<String, Value>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    System,
    User,
    #[default]
    Agent,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Step {
    pub step_id: usize,
    pub source: Source,
    #[serde(default, deserialize_with = "or_default")]
    pub message: Content,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning_content: Option<String>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observation: Option<Observation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metrics: Option<Metrics>,
    /// A step read from OTLP lists its spans' ids here, under `span_ids`.
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Part {
    Text { text: String },
    Image { source: MediaFile },
    Audio { source: MediaFile },
}

#[derive(Clone, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct MediaFile {
    pub media_type: String,
    pub path: String,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct ToolCall {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Observation {
    pub results: Vec<ToolResult>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct ToolResult {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_call_id: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub content: Content,
    #[serde(default, deserialize_with = "one_or_many", skip_serializing_if = "Vec::is_empty")]
    pub subagent_trajectory_ref: Vec<SubagentRef>,
    #[serde(default, deserialize_with = "or_default", skip_serializing_if = "Map::is_empty")]
    pub extra: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct SubagentRef {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trajectory_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trajectory_path: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct Metrics {
    /// Cached tokens are included.
    pub prompt_tokens: Option<u64>,
    pub completion_tokens: Option<u64>,
    pub cached_tokens: Option<u64>,
    pub cost_usd: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
pub struct FinalMetrics {
    pub total_prompt_tokens: Option<u64>,
    pub total_completion_tokens: Option<u64>,
    pub total_cached_tokens: Option<u64>,
    pub total_cost_usd: Option<f64>,
    pub total_steps: Option<usize>,
}

impl Trajectory {
    pub fn new(agent: &str, version: &str) -> Self {
        Self {
            schema_version: VERSION.to_owned(),
            session_id: Some(uuid::Uuid::new_v4().simple().to_string()),
            agent: AgentInfo { name: agent.to_owned(), version: version.to_owned(), ..AgentInfo::default() },
            ..Self::default()
        }
    }

    /// Numbers the step and adds it.
    pub fn push(&mut self, step: Step) {
        self.listener.iter().for_each(|listener| drop(listener.unbounded_send(step.clone())));
        self.steps.push(Step { step_id: self.steps.len() + 1, ..step });
    }

    /// Its own steps, then those of its subagents.
    pub fn all_steps(&self) -> Vec<&Step> {
        self.steps.iter().chain(self.subagent_trajectories.iter().flat_map(Self::all_steps)).collect()
    }

    /// The last thing that the agent said.
    pub fn final_text(&self) -> String {
        let said = self.steps.iter().rev().filter(|step| step.source == Source::Agent).map(|step| step.message.text());
        said.into_iter().find(|text| !text.trim().is_empty()).unwrap_or_default()
    }

    /// Sums the steps' metrics, subagents included. One unknown price makes the cost unknown.
    pub fn totals(&self) -> FinalMetrics {
        let metrics: Vec<Metrics> = self.all_steps().iter().filter_map(|step| step.metrics).collect();
        let sum =
            |field: fn(&Metrics) -> Option<u64>| Some(metrics.iter().filter_map(field).fold(0, u64::saturating_add));
        FinalMetrics {
            total_prompt_tokens: sum(|metrics| metrics.prompt_tokens),
            total_completion_tokens: sum(|metrics| metrics.completion_tokens),
            total_cached_tokens: sum(|metrics| metrics.cached_tokens),
            total_cost_usd: metrics.iter().try_fold(0.0, |sum, metrics| Some(sum + metrics.cost_usd?)),
            total_steps: Some(self.steps.len()),
        }
    }
}

impl Step {
    /// A step that happens now.
    pub fn new(source: Source, message: impl Into<Content>) -> Self {
        Self {
            source,
            message: message.into(),
            timestamp: Some(format!("{:.3}", jiff::Timestamp::now())),
            ..Self::default()
        }
    }

    pub fn results(&self) -> &[ToolResult] {
        self.observation.as_ref().map_or(&[], |observation| &observation.results)
    }

    /// Each tool call, with the first result that names it.
    pub fn calls(&self) -> impl Iterator<Item = (&ToolCall, Option<&ToolResult>)> {
        let results: HashMap<&str, &ToolResult> = self
            .results()
            .iter()
            .rev()
            .filter_map(|result| Some((result.source_call_id.as_deref()?, result)))
            .collect();
        self.tool_calls.iter().map(move |call| (call, results.get(call.tool_call_id.as_str()).copied()))
    }

    pub fn observe(&mut self, result: ToolResult) {
        self.observation.get_or_insert_default().results.push(result);
    }
}

impl ToolCall {
    /// Arguments come as an object or as its text. Anything else is kept under `input`.
    pub fn new(id: &str, name: &str, arguments: Value) -> Self {
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
        let arguments = parsed.unwrap_or_else(|| match arguments {
            Value::Object(arguments) => arguments,
            Value::Null => Map::new(),
            other => Map::from_iter([("input".to_owned(), other)]),
        });
        Self { tool_call_id: id.to_owned(), function_name: name.to_owned(), arguments }
    }
}

impl ToolResult {
    pub fn new(call_id: &str, content: impl Into<Content>, is_error: bool) -> Self {
        let extra = is_error.then(|| ("is_error".to_owned(), true.into())).into_iter().collect();
        Self { source_call_id: Some(call_id.to_owned()), content: content.into(), extra, ..Self::default() }
    }

    /// Whether the tool was marked as failed. OpenAI's formats carry no such mark.
    pub fn is_error(&self) -> bool {
        self.extra.get("is_error") == Some(&Value::Bool(true))
    }
}

impl Content {
    pub fn text(&self) -> String {
        let text = |part: &Part| match part {
            Part::Text { text } => text.clone(),
            Part::Image { .. } => "[image]".to_owned(),
            Part::Audio { .. } => "[audio]".to_owned(),
        };
        match self {
            Self::Text(text) => text.clone(),
            Self::Parts(parts) => parts.iter().map(text).collect::<Vec<_>>().join("\n"),
        }
    }
}

impl Default for Content {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<&str> for Content {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Content {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Before version 1.2 a reference stood alone.
fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<SubagentRef>, D::Error> {
    let list = match Value::deserialize(deserializer)? {
        Value::Null => Vec::new(),
        Value::Array(list) => list,
        one => vec![one],
    };
    serde_json::from_value(list.into()).map_err(serde::de::Error::custom)
}
