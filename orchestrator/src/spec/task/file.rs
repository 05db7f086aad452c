//! The keys of Harbor's task.toml, as written.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct TaskFile {
    pub requires_llm: bool,
    pub artifacts: Vec<ArtifactEntry>,
    pub metadata: Table,
    pub task: Option<Package>,
    pub agent: Phase,
    pub verifier: VerifierTable,
    pub solution: SolutionTable,
    pub environment: EnvironmentTable,
    pub steps: Vec<StepTable>,
    pub multi_step_reward_strategy: RewardStrategy,
}

/// Keys that only label a task, or that its own verifier reads.
pub const LABELS: [&str; 9] = [
    "entrypoint",
    "max_score",
    "schema_version",
    "source",
    "task.authors",
    "task.description",
    "task.keywords",
    "task.version",
    "version",
];

#[derive(Clone, Debug, Deserialize)]
pub struct Package {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a path, or a table with `source`")]
pub enum ArtifactEntry {
    Path(String),
    Table {
        source: String,
        destination: Option<String>,
        #[serde(default)]
        exclude: Vec<String>,
        service: Option<String>,
    },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a user's name or number")]
pub enum User {
    Name(String),
    Id(u32),
}

impl From<User> for String {
    fn from(user: User) -> Self {
        match user {
            User::Name(name) => name,
            User::Id(id) => id.to_string(),
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkMode {
    Public,
    NoNetwork,
    Allowlist,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Phase {
    pub timeout_sec: Option<f64>,
    pub user: Option<User>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum VerifierMode {
    Shared,
    Separate,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VerifierTable {
    pub timeout_sec: Option<f64>,
    pub user: Option<User>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub environment_mode: Option<VerifierMode>,
    pub environment: Option<EnvironmentTable>,
    pub collect: Vec<CollectTable>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SolutionTable {
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct EnvironmentTable {
    #[serde(alias = "image")]
    pub docker_image: Option<String>,
    pub build_timeout_sec: Option<f64>,
    pub os: Option<String>,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub memory: Option<Value>,
    pub storage_mb: Option<u64>,
    pub storage: Option<Value>,
    pub gpus: Option<u32>,
    pub gpu_types: Option<Vec<String>>,
    pub tpu: Option<Value>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub network_mode: Option<NetworkMode>,
    pub allowed_hosts: Vec<String>,
    pub allow_internet: Option<bool>,
    pub skills_dir: Option<String>,
    pub mcp_servers: Vec<TaskServer>,
    pub healthcheck: Option<HealthcheckTable>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct HealthcheckTable {
    pub command: String,
    pub interval_sec: Option<f64>,
    pub timeout_sec: Option<f64>,
    pub start_period_sec: Option<f64>,
    pub start_interval_sec: Option<f64>,
    pub retries: Option<u32>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CollectTable {
    pub command: String,
    pub service: Option<String>,
    pub timeout_sec: Option<f64>,
    pub user: Option<User>,
}

/// An MCP server that the task offers to the agent. Its command or address is one in the sandbox.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct TaskServer {
    pub name: String,
    #[serde(default)]
    pub transport: McpTransport,
    #[serde(default)]
    pub url: String,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub command: String,
    #[serde(default)]
    pub args: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum McpTransport {
    #[default]
    Sse,
    #[serde(alias = "http")]
    StreamableHttp,
    Stdio,
}

#[derive(Clone, Debug, Deserialize)]
pub struct StepTable {
    pub name: String,
    #[serde(default)]
    pub agent: Phase,
    #[serde(default)]
    pub verifier: VerifierTable,
    #[serde(default)]
    pub artifacts: Vec<ArtifactEntry>,
    pub healthcheck: Option<HealthcheckTable>,
    pub min_reward: Option<Floors>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, expecting = "expected a number, or a table of numbers")]
pub enum Floors {
    Reward(f64),
    Each(BTreeMap<String, f64>),
}

/// How the rewards of the steps make the trial's.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum RewardStrategy {
    #[default]
    Mean,
    Final,
}
