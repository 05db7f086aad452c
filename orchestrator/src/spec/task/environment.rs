//! Where a task's commands run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::spec::{HostVariables, Problem};

pub const TOOLBOX_IMAGE: &str = "trueup/cad";
pub const COMPOSE_FILE: &str = "docker-compose.yaml";

#[derive(Clone, Debug, PartialEq)]
pub struct Environment {
    pub image: Image,
    /// A folder whose files start in the working directory.
    pub inputs: Option<PathBuf>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    /// The mode outside the agent's and the verifier's phases.
    pub network: Network,
    /// Whether a phase that runs here has another mode.
    pub switches_network: bool,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub storage_mb: Option<u64>,
    pub gpus: Option<Gpus>,
    pub start_timeout: Duration,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Image {
    Toolbox {
        freecad: bool,
    },
    Named(String),
    /// A build context that holds a Dockerfile.
    Built(PathBuf),
    /// That of the service `main`.
    Composed(Compose),
}

/// A task's Compose file, and what it is merged over.
#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Compose {
    /// The folder that holds the file.
    pub dir: PathBuf,
    /// The image of the service `main`, unless the file gives it another.
    pub main: Box<Image>,
    /// All that the file may interpolate.
    pub variables: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Network {
    Public,
    None,
    Allowlist(Vec<String>),
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Gpus {
    pub count: u32,
    /// The models that will do. Empty means any.
    pub types: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Healthcheck {
    pub command: String,
    pub timeout: Duration,
    pub interval: Duration,
    /// Failures in this time do not count, and come `start_interval` apart.
    pub start_period: Duration,
    pub start_interval: Duration,
    pub retries: u32,
}

impl Environment {
    /// Whether it may at some time have less than the public network.
    pub fn is_sealed(&self) -> bool {
        self.switches_network || self.network != Network::Public
    }

    pub fn compose(&self) -> Option<&Compose> {
        if let Image::Composed(compose) = &self.image { Some(compose) } else { None }
    }
}

impl Image {
    pub fn named(name: &str) -> Self {
        let is_toolbox = name.trim_end_matches(":latest") == TOOLBOX_IMAGE;
        if is_toolbox { Self::Toolbox { freecad: true } } else { Self::Named(name.to_owned()) }
    }

    /// With the host's values in place of the variables that a Compose file names. A back end takes only this form.
    pub fn expanded(&self, host: &HostVariables) -> Result<Self, Problem> {
        let Self::Composed(compose) = self else { return Ok(self.clone()) };
        let mut variables = host.expand(&compose.variables)?;
        // So that the file's own fallbacks apply.
        variables.retain(|_, value| !value.is_empty());
        Ok(Self::Composed(Compose { variables, ..compose.clone() }))
    }
}
