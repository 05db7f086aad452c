//! The keys of Harbor's task.toml, as written.

use std::collections::BTreeMap;

use serde::Deserialize;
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
    pub steps: Vec<Value>,
}

/// Keys that only label a task, or that its own verifier reads.
pub const LABELS: [&str; 10] = [
    "entrypoint",
    "max_score",
    "multi_step_reward_strategy",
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
    pub collect: Vec<Value>,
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
    pub mcp_servers: Vec<Value>,
    pub healthcheck: Option<Value>,
}
