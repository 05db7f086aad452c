//! agent.yaml, in the `nemo-agents-spec-v1` format.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Problems, Yaml};

pub const AGENT_FILE: &str = "agent.yaml";
pub const AGENT_FORMAT: &str = "nemo-agents-spec-v1";
pub(super) const TOP_LEVEL_KEYS: [&str; 11] = [
    "default_harness",
    "description",
    "environment",
    "harnesses",
    "instructions",
    "mcp",
    "models",
    "runtime",
    "skills",
    "telemetry",
    "tools",
];
/// `command` is an agent that the profile's `runner` starts. It needs no model.
const HARNESS_KINDS: [&str; 5] = ["deepagents", "claude", "codex", "hermes", "command"];

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    pub config_format: String,
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub default_harness: String,
    pub harnesses: BTreeMap<String, Harness>,
    #[serde(default)]
    pub models: BTreeMap<String, AgentModel>,
    #[serde(default)]
    pub instructions: Instructions,
    #[serde(default)]
    pub prompts: BTreeMap<String, String>,
    #[serde(default)]
    pub skills: Skills,
    #[serde(default)]
    pub mcp: Mcp,
    #[serde(default)]
    pub tools: Tools,
    #[serde(default)]
    pub runtime: Runtime,
    #[serde(default)]
    pub environment: AgentEnvironment,
    #[serde(default)]
    pub telemetry: Telemetry,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Harness {
    pub kind: String,
    pub model: Option<AgentModel>,
    #[serde(default)]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentModel {
    pub provider: String,
    pub model: String,
    pub api_key_env: Option<String>,
    pub base_url: Option<String>,
    pub temperature: Option<f64>,
    #[serde(default)]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Instructions {
    pub system: Option<SystemPrompt>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SystemPrompt {
    pub content: String,
    pub mode: Option<PromptMode>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptMode {
    Replace,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Skills {
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mcp {
    pub servers: BTreeMap<String, McpServer>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct McpServer {
    pub transport: String,
    /// The executable, when the transport is `stdio`.
    pub url: String,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub custom_headers: BTreeMap<String, String>,
    pub exposure: Option<Exposure>,
    pub allowed_tools: Option<Vec<String>>,
    #[serde(default)]
    pub blocked_tools: Vec<String>,
}

impl McpServer {
    pub fn is_stdio(&self) -> bool {
        self.transport == "stdio"
    }

    pub fn offers(&self, tool: &str) -> bool {
        let lists = |names: &Vec<String>| names.iter().any(|name| name == tool);
        self.allowed_tools.as_ref().is_none_or(lists) && !lists(&self.blocked_tools)
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Exposure {
    HarnessNative,
    FabricManaged,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tools {
    pub blocked: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Runtime {
    pub timeout_seconds: Option<f64>,
    pub max_turns: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentEnvironment {
    pub provider: Option<String>,
    pub workspace: Option<String>,
    pub artifacts: Option<String>,
    pub env: BTreeMap<String, String>,
    pub control_location: Option<String>,
    pub ownership: Option<String>,
    pub settings: Map<String, Value>,
    pub connection: Map<String, Value>,
    pub metadata: Map<String, Value>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Telemetry {
    pub enabled: Option<bool>,
    pub provider: Option<String>,
    pub output_dir: Option<String>,
    pub project: Option<String>,
    pub agent_name: Option<String>,
    pub atif: Option<Value>,
    pub atof: Option<Value>,
    pub opentelemetry: Option<Value>,
}

impl AgentSpec {
    /// Reads the agent.yaml of an agent folder. A command agent may have none, or one in a format of its own.
    pub fn read(agent_dir: &Path, required: bool, problems: &mut Problems) -> Option<Self> {
        let path = agent_dir.join(AGENT_FILE);
        if !required && !path.exists() {
            return None;
        }
        let mut yaml = problems.keep(Yaml::read(&path))?;
        if !required && ["config_format", "harnesses"].iter().all(|key| yaml.value.get(key).is_none()) {
            return None;
        }
        let agent: Self = yaml.parse(problems)?;
        agent.check(&yaml, problems);
        Some(agent)
    }

    pub fn harness(&self) -> Option<&Harness> {
        self.harnesses.get(&self.default_harness)
    }

    /// The harness's own model, else `models.default`.
    pub fn model(&self) -> Option<&AgentModel> {
        self.harness()?.model.as_ref().or_else(|| self.models.get("default"))
    }

    fn check(&self, yaml: &Yaml, problems: &mut Problems) {
        let mut require = |holds: bool, key: &str, what: &str, hint: &str| {
            if !holds {
                problems.push(yaml.problem(key, format!("`{key}` {what}"), hint));
            }
        };
        let format = format!("write `config_format: {AGENT_FORMAT}`");
        require(self.config_format == AGENT_FORMAT, "config_format", "names another format", &format);
        require(self.harness().is_some(), "default_harness", "is not a key of `harnesses`", "name one of them");
        for (id, harness) in &self.harnesses {
            let known = HARNESS_KINDS.contains(&harness.kind.as_str()) || harness.kind.starts_with("nvidia.fabric.");
            let hint = format!("write one of {}", HARNESS_KINDS.join(", "));
            require(known, &format!("harnesses.{id}.kind"), "is not a known kind", &hint);
        }
        let has_model = self.harness().is_none_or(|harness| harness.kind == "command") || self.model().is_some();
        require(has_model, "models.default", "is missing", "add it, with `provider` and `model`");
        let prompt = self.instructions.system.as_ref().is_none_or(|system| !system.content.trim().is_empty());
        require(prompt, "instructions.system.content", "is blank", "write the prompt, or remove `system`");
        require(self.prompts.is_empty(), "prompts", "is not supported", "use `instructions.system.content`");
        let timeout = self.runtime.timeout_seconds.is_none_or(|seconds| seconds > 0.0 && seconds.is_finite());
        require(timeout, "runtime.timeout_seconds", "must be above 0", "raise it, or leave it out");
    }
}
