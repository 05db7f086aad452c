//! A task, with its defaults filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::{Environment, Healthcheck, Network, RewardStrategy, TaskServer};

/// The Compose service that the agent works in.
pub const MAIN_SERVICE: &str = "main";

#[derive(Clone, Debug)]
pub struct Task {
    pub dir: PathBuf,
    /// The folder with its instruction: `dir`, or a step's.
    pub own_dir: PathBuf,
    /// The folder's name, which is unique in its split.
    pub name: String,
    /// `[task].name`, else the folder's name.
    pub package: String,
    /// Of a multi-step task, every step's.
    pub instruction: String,
    pub metadata: toml::Table,
    pub environment: Environment,
    /// Files of the host that the instruction names, in the manner of NeMo's example. They start in the working directory.
    pub meshes: Vec<PathBuf>,
    /// It must pass before the agent starts.
    pub healthcheck: Option<Healthcheck>,
    pub mcp_servers: Vec<TaskServer>,
    /// The host variables that the servers' headers name, each under the words that name it.
    pub header_variables: BTreeMap<String, String>,
    /// A folder of skills, in the sandbox.
    pub skills_dir: Option<String>,
    /// An ATIF file, with a conversation that the agent carries on.
    pub history: Option<PathBuf>,
    pub collect: Vec<Collect>,
    pub artifacts: Vec<Artifact>,
    pub agent: Stage,
    pub verifier: Stage,
    /// Where the tests run, when that is not the agent's own sandbox. A multi-step task has one only if each step has.
    pub separate_verifier: Option<Environment>,
    /// The folders that make up /tests, each laid over the one before.
    pub tests: Vec<PathBuf>,
    /// Whether the verifier's image already holds /tests.
    pub tests_in_image: bool,
    /// Whether its tests ask a model.
    pub requires_llm: bool,
    pub solution: PathBuf,
    pub solution_env: BTreeMap<String, String>,
    pub steps: Vec<TaskStep>,
    pub reward_strategy: RewardStrategy,
}

#[derive(Clone, Debug)]
pub struct TaskStep {
    pub name: String,
    /// The whole task as it is in this step.
    pub task: Arc<Task>,
    /// A folder whose files are added to the working directory first.
    pub inputs: Option<PathBuf>,
    pub healthcheck: Option<Healthcheck>,
    /// With less of one of these metrics, no later step runs.
    pub floors: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub timeout: Duration,
    pub user: Option<String>,
    pub env: BTreeMap<String, String>,
    pub network: Network,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Artifact {
    /// Absolute, or relative to the working directory.
    pub source: String,
    pub destination: Option<String>,
    pub exclude: Vec<String>,
    /// Unset means the agent's own container.
    pub service: Option<String>,
}

/// A command that runs after the agent, before the artifacts are saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Collect {
    pub command: String,
    /// Unset means the agent's own container.
    pub service: Option<String>,
    pub timeout: Duration,
    pub user: Option<String>,
}

impl Task {
    /// What an agent and a verifier each run once for: the task as it is in each step, or else itself.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.steps.iter().map(|step| &*step.task).chain(self.steps.is_empty().then_some(self))
    }

    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        std::iter::once(&self.environment).chain(self.parts().flat_map(|part| &part.separate_verifier))
    }

    /// Every table whose values may name a host variable.
    pub fn variable_tables(&self) -> impl Iterator<Item = &BTreeMap<String, String>> {
        let composed = self.environments().filter_map(|environment| Some(&environment.compose()?.variables));
        let own = self.environments().map(|environment| &environment.env);
        let verifiers = self.parts().map(|part| &part.verifier.env);
        own.chain(composed).chain(verifiers).chain([&self.solution_env, &self.header_variables])
    }

    /// The other services that artifacts and collect commands name.
    pub fn services_named(&self) -> impl Iterator<Item = &str> {
        let artifacts = self.parts().flat_map(|part| &part.artifacts).map(|artifact| &artifact.service);
        let commands = self.parts().flat_map(|part| &part.collect).map(|collect| &collect.service);
        artifacts.chain(commands).filter_map(Option::as_deref)
    }

    pub fn has_solution(&self) -> bool {
        self.parts().all(|part| part.solution.join("solve.sh").is_file() || crate::spec::Witness::exists(part))
    }
}
