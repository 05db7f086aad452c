//! The keys of optimizer.yaml, as written.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use yaml_serde::Value;

use super::{ClusterSpec, CodingAgent, ModelSpec, Surface, TuneSpec};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub agent: Option<String>,
    pub task_template: Option<PathBuf>,
    pub datasets: DatasetPaths,
    pub agent_source: Option<String>,
    pub ethos: Option<PathBuf>,
    /// A mapping, or the path of a file that holds one.
    #[schemars(with = "Option<ConfigOrPath>")]
    pub experiment_config: Option<Value>,
    #[serde(default)]
    pub framework_skills: Vec<PathBuf>,
    pub workspace: Option<String>,
    pub sandbox: Option<SandboxKind>,
    #[serde(default)]
    pub kubernetes: ClusterSpec,
    #[serde(default)]
    pub runner: Runner,
    #[serde(default)]
    pub proposer: Proposer,
    #[schemars(with = "Option<Vec<String>>")]
    pub editable: Option<Vec<Surface>>,
    pub session: Option<SessionSpec>,
    #[serde(default)]
    pub models: BTreeMap<String, ModelSpec>,
    pub traces: Option<Collector>,
}

/// An OpenTelemetry collector that gets each trial's trace.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Collector {
    pub otlp_endpoint: String,
    #[serde(default, deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Word>")]
    pub headers: BTreeMap<String, String>,
}

impl Collector {
    pub fn url(&self) -> String {
        format!("{}/v1/traces", self.otlp_endpoint.trim_end_matches('/').trim_end_matches("/v1/traces"))
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatasetPaths {
    pub train: PathBuf,
    pub validation: PathBuf,
    pub test: Option<PathBuf>,
    pub registry_url: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum SandboxKind {
    Docker,
    Local,
    Kubernetes,
}

impl fmt::Display for SandboxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Docker => "docker",
            Self::Local => "local",
            Self::Kubernetes => "kubernetes",
        })
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runner {
    #[serde(deserialize_with = "command")]
    #[schemars(with = "Option<Vec<Word>>")]
    pub command: Option<Vec<String>>,
    /// A Python agent class of Harbor's, as `module:Class`.
    pub import_path: Option<String>,
    #[serde(deserialize_with = "command")]
    #[schemars(with = "Option<Vec<Word>>")]
    pub setup: Option<Vec<String>>,
    #[serde(deserialize_with = "variables")]
    #[schemars(with = "BTreeMap<String, Word>")]
    pub env: BTreeMap<String, String>,
    pub deterministic: bool,
}

impl Runner {
    pub fn is_builtin(&self) -> bool {
        self.command.is_none() && self.import_path.is_none()
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Proposer {
    #[serde(deserialize_with = "command")]
    #[schemars(with = "Option<Vec<Word>>")]
    pub command: Option<Vec<String>>,
    pub files: Option<PathBuf>,
    pub timeout_sec: Option<NonZeroU32>,
    pub tune: Option<TuneSpec>,
    pub coding_agent: Option<CodingAgent>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct SessionSpec {
    pub app: App,
    pub count: Option<NonZeroU32>,
    /// `HOST:PORT` of the user's own FreeCAD.
    pub attach: Option<String>,
    /// How long one call may take before FreeCAD counts as hung.
    pub call_timeout_sec: Option<NonZeroU32>,
    /// Starts a desktop's app, where that is not FreeCAD.
    #[serde(deserialize_with = "command")]
    pub command: Option<Vec<String>>,
    /// Part of the title of that app's window.
    pub window: Option<String>,
    /// A desktop's width and height in pixels.
    pub size: Option<[u16; 2]>,
}

impl SessionSpec {
    pub fn slots(&self) -> usize {
        self.count.map_or(1, |count| count.get() as usize)
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum App {
    #[default]
    Freecad,
    Desktop,
}

/// YAML reads `5` and `true` as a number and a boolean, but in a command or a variable they are text.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
struct Word(String);

#[derive(JsonSchema)]
#[serde(untagged)]
#[expect(dead_code, reason = "it only describes `experiment_config`, which is read in layers")]
enum ConfigOrPath {
    Path(PathBuf),
    Config(Box<super::RunConfig>),
}

impl<'de> Deserialize<'de> for Word {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) => Ok(Self(number.to_string())),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            _ => Err(de::Error::custom("expected text; put it in quotes")),
        }
    }
}

fn command<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    match Option::<Vec<Word>>::deserialize(deserializer)? {
        Some(words) if words.is_empty() => Err(de::Error::custom("is empty; expected a list such as [bash, run.sh]")),
        words => Ok(words.map(|words| words.into_iter().map(|word| word.0).collect())),
    }
}

fn variables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<BTreeMap<String, String>, D::Error> {
    Ok(BTreeMap::<String, Word>::deserialize(deserializer)?.into_iter().map(|(name, word)| (name, word.0)).collect())
}
