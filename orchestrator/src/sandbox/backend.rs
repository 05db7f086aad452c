//! What every back end offers.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;

use super::relay::Gate;
use super::toolbox::Pack;
use super::{Bundle, Process};
use crate::spec::{COMPOSE_FILE, Compose, Environment, Gpus, Image, Network, Problem, SandboxKind};

#[async_trait]
pub trait Backend: Send + Sync {
    fn kind(&self) -> SandboxKind;

    /// Whether a sandbox can reach the internet by itself. Otherwise it goes through the relay's proxy.
    fn has_own_network(&self) -> bool;

    /// Whether the toolbox is put together from this machine's files, so that its packs must be installed here.
    fn assembles_toolbox(&self) -> bool;

    /// What the back end itself needs installed.
    fn packs(&self) -> Vec<Pack>;

    /// What an environment asks for and would not get here, in words for `doctor`.
    fn unenforced(&self, environment: &Environment) -> Vec<String>;

    /// Says why no sandbox should start here, or warns of what none would get.
    async fn check(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// Fails while the disk that sandboxes share is full.
    fn check_room(&self) -> Result<(), Problem> {
        Ok(())
    }

    /// Says, without building or pulling anything, why an image would not run.
    async fn check_image(&self, image: &Image) -> Result<(), Problem>;

    /// Says why a sandbox would not get these GPUs.
    async fn check_gpus(&self, _gpus: &Gpus) -> Result<(), Problem> {
        let cause = format!("`environment.gpus` asks for a GPU, which the {} sandbox cannot give", self.kind());
        Err(Problem::new(cause, "use `sandbox: docker` on a machine with a GPU, or take the task out of the split"))
    }

    /// Says why these services would not run. `sealed` ones may have no network of their own. `named` must be among them.
    async fn check_services(&self, compose: &Compose, _sealed: bool, _named: &[&str]) -> Result<(), Problem> {
        let cause = format!("asks for Compose services, which the {} sandbox cannot run", self.kind());
        Err(Problem::new(cause, "use `sandbox: docker`").in_file(compose.dir.join(COMPOSE_FILE)))
    }

    /// Builds or pulls an image, once. The text that it returns changes when the image's content does.
    async fn prepare(&self, image: &Image) -> Result<String>;

    async fn start(&self, blueprint: &Blueprint) -> Result<Box<dyn Sandbox>>;

    /// Removes what dead `trueup` processes left behind, and says how many sandboxes that was.
    async fn sweep(&self) -> Result<usize>;

    /// Waits until every dropped sandbox is gone.
    async fn settle(&self);
}

/// Tells this machine from others that share an engine, a cluster or a cache.
pub(super) fn machine_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

/// A running sandbox. Dropping it stops and removes it, in the background.
#[async_trait]
pub trait Sandbox: Send + Sync {
    fn workdir(&self) -> &str;

    async fn spawn(&self, exec: &Exec) -> Result<Process>;

    async fn put(&self, files: Bundle) -> Result<()>;

    /// A tar archive of one file or folder, under its own name. A missing path gives no entries.
    async fn get(&self, path: &str) -> Result<BoxStream<'static, io::Result<Bytes>>>;

    /// Kills every process that is not the sidecar's. Files stay.
    async fn kill_processes(&self) -> Result<()>;

    /// Fails if the disk that it shares with others has been full since it started.
    async fn check_room(&self) -> Result<()> {
        Ok(())
    }

    /// Whether the proxy that it started for its services has stopped. Nothing that runs in them can end it.
    fn has_lost_proxy(&self) -> bool {
        false
    }

    /// The container of another Compose service. Dropping it stops nothing.
    async fn service(&self, name: &str) -> Result<Box<dyn Sandbox>> {
        anyhow::bail!("this sandbox has no service `{name}`")
    }
}

#[derive(Clone, Debug)]
pub struct Blueprint {
    pub image: Image,
    /// Unset means the image's own, else `/app`.
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub mounts: Vec<Mount>,
    pub network: Network,
    /// Whether `Pod::set_network` will change the mode.
    pub switches_network: bool,
    /// Set by `Pod` for services, whose proxy must be up before they start.
    pub gate: Option<Gate>,
    pub limits: Limits,
    /// Only for a back end that passes `check_gpus`.
    pub gpus: Option<Gpus>,
    /// Whether a composed image starts with its other services. Only for a back end that passes `check_services`.
    pub services: bool,
    /// A toolbox beside the main container that shares its loopback, working directory and mounts.
    pub sidecar: Option<Image>,
    /// Whether the toolbox holds `trueup`. A proposer does not get it.
    pub with_trueup: bool,
}

impl Blueprint {
    pub fn toolbox(freecad: bool) -> Self {
        Self {
            image: Image::Toolbox { freecad },
            workdir: None,
            env: BTreeMap::new(),
            mounts: Vec::new(),
            network: Network::None,
            switches_network: false,
            gate: None,
            limits: Limits::default(),
            gpus: None,
            services: false,
            sidecar: None,
            with_trueup: true,
        }
    }
}

/// A host folder, read-only.
#[derive(Clone, Debug)]
pub struct Mount {
    pub host: PathBuf,
    pub at: PathBuf,
}

impl Mount {
    pub fn new(host: impl Into<PathBuf>, at: impl Into<PathBuf>) -> Self {
        Self { host: host.into(), at: at.into() }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub cpus: Option<f64>,
    pub memory_mb: u64,
    pub disk_mb: u64,
    pub processes: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { cpus: None, memory_mb: 8192, disk_mb: 20 << 10, processes: 2048 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Place {
    #[default]
    Main,
    Sidecar,
}

#[derive(Clone, Debug, Default)]
pub struct Exec {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub user: Option<String>,
    pub place: Place,
}

impl Exec {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    pub fn bash(script: &str) -> Self {
        Self::new(["bash", "-c", script])
    }

    pub fn env(mut self, variables: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Self {
        self.env.extend(variables.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn user(self, user: Option<&str>) -> Self {
        Self { user: user.map(str::to_owned), ..self }
    }

    pub fn in_sidecar(self) -> Self {
        Self { place: Place::Sidecar, ..self }
    }
}
