//! Connects to the engine and turns a blueprint into containers.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::Docker;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig, Mount as DockerMount, MountType};
use bollard::query_parameters::ListContainersOptions;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::task::TaskTracker;

use super::container::{self, Container};
use super::images;
use super::owner::{self, Owner};
use super::sandbox::DockerSandbox;
use crate::sandbox::toolbox::{DEFAULT_WORKDIR, Host, Layout, Pack};
use crate::sandbox::{Backend, Blueprint, Mount, Sandbox};
use crate::spec::{Environment, Image, Network, Problem, SandboxKind, TOOLBOX_IMAGE};

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(3600);

pub struct DockerBackend {
    pub(super) docker: Docker,
    host: Host,
    /// Whether the engine sees this machine's /usr. Otherwise the toolbox is the self-contained image.
    assembles: bool,
    cpus: f64,
    images: Mutex<BTreeMap<Image, Arc<OnceCell<Ready>>>>,
    owner: OnceCell<Owner>,
    removals: TaskTracker,
}

#[derive(Clone)]
struct Ready {
    id: String,
    workdir: Option<String>,
}

impl DockerBackend {
    pub async fn connect(host: Host) -> Result<Self, Problem> {
        let connecting = async {
            let docker = Docker::connect_with_defaults()?.with_timeout(ANSWER_LIMIT).negotiate_version().await?;
            Ok::<_, bollard::errors::Error>((docker.info().await?, docker.with_timeout(REQUEST_LIMIT)))
        };
        let (engine, docker) = connecting.await.map_err(|error| {
            let hint = "start Docker and check that you may use its socket, or set `sandbox: local`";
            Problem::new(format!("no Docker engine answers: {:#}", anyhow::Error::from(error)), hint)
        })?;
        let machine = rustix::system::uname();
        let same_machine = engine.name.as_deref() == machine.nodename().to_str().ok();
        let removals = TaskTracker::new();
        removals.close();
        Ok(Self {
            assembles: cfg!(target_os = "linux") && same_machine && std::env::var_os("TRUEUP_TOOLBOX_IMAGE").is_none(),
            cpus: engine.ncpu.map_or(f64::INFINITY, |count| count as f64),
            images: Mutex::default(),
            owner: OnceCell::new(),
            docker,
            host,
            removals,
        })
    }

    async fn ready(&self, image: &Image) -> Result<Ready> {
        let cell = self.images.lock().await.entry(image.clone()).or_default().clone();
        let preparing = || async {
            let name = match image {
                Image::Toolbox { .. } if self.assembles => images::import_skeleton(&self.docker).await?,
                Image::Toolbox { .. } => images::pull(&self.docker, &toolbox_image()).await?,
                Image::Named(name) => images::pull(&self.docker, name).await?,
                Image::Built(context) => images::build_context(&self.docker, context).await?,
                Image::Composed(_) => anyhow::bail!("a Compose file is not an image"),
            };
            let found = images::inspect(&self.docker, &name).await?.context("the image has gone")?;
            let workdir = found.config.and_then(|config| config.working_dir).filter(|dir| dir.len() > 1);
            anyhow::Ok(Ready { id: found.id.unwrap_or(name), workdir })
        };
        cell.get_or_try_init(preparing).await.cloned()
    }

    /// What the main container and the sidecar have in common.
    async fn body(
        &self,
        image: &Image,
        blueprint: &Blueprint,
        workdir: &str,
        with_trueup: bool,
    ) -> Result<(ContainerCreateBody, HostConfig)> {
        let (mut mounts, mut masks, mut env) = (Vec::new(), HashMap::new(), BTreeMap::new());
        if let (Image::Toolbox { freecad }, true) = (image, self.assembles) {
            let layout = Layout::new(&self.host, *freecad, with_trueup)?;
            mounts.extend(layout.mounts.iter().map(bind));
            masks.extend(layout.masks.iter().map(|mask| (mask.display().to_string(), "ro".to_owned())));
            env = layout.env;
        }
        let limits = blueprint.limits;
        let memory = Some((limits.memory_mb << 20) as i64);
        let host = HostConfig {
            mounts: Some(mounts),
            tmpfs: Some(masks),
            memory,
            memory_swap: memory,
            nano_cpus: limits.cpus.map(|cpus| (cpus.min(self.cpus) * 1e9) as i64),
            pids_limit: Some(limits.processes.into()),
            log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
            ..Default::default()
        };
        let body = ContainerCreateBody {
            image: Some(self.ready(image).await?.id),
            env: container::variables(&env),
            working_dir: Some(workdir.to_owned()),
            labels: Some(self.owner.get_or_try_init(|| async { Owner::new() }).await?.labels()),
            ..Default::default()
        };
        Ok((body, host))
    }

    async fn create(&self, body: ContainerCreateBody, host: HostConfig) -> Result<Container> {
        Container::create(&self.docker, &self.removals, ContainerCreateBody { host_config: Some(host), ..body }).await
    }
}

fn toolbox_image() -> String {
    std::env::var("TRUEUP_TOOLBOX_IMAGE").unwrap_or_else(|_| TOOLBOX_IMAGE.to_owned())
}

fn bind(mount: &Mount) -> DockerMount {
    let [source, target] = [&mount.host, &mount.at].map(|path| Some(path.display().to_string()));
    DockerMount { typ: Some(MountType::BIND), source, target, read_only: Some(true), ..Default::default() }
}

#[async_trait]
impl Backend for DockerBackend {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Docker
    }

    fn has_own_network(&self) -> bool {
        true
    }

    fn assembles_toolbox(&self) -> bool {
        self.assembles
    }

    fn packs(&self) -> Vec<Pack> {
        Vec::new()
    }

    fn unenforced(&self, environment: &Environment) -> Vec<String> {
        let listed = matches!(environment.network, Network::Allowlist(_));
        listed.then(|| "reaches allowed hosts through an HTTP proxy only".to_owned()).into_iter().collect()
    }

    async fn check_image(&self, image: &Image) -> Result<(), Problem> {
        let name = match image {
            Image::Toolbox { .. } if !self.assembles => toolbox_image(),
            Image::Named(name) => name.clone(),
            _ => return Ok(()),
        };
        let fault = |error| Problem::new(format!("cannot look for the image {name}: {error}"), "check its name");
        if images::inspect(&self.docker, &name).await.map_err(fault)?.is_some() {
            return Ok(());
        }
        if name == TOOLBOX_IMAGE {
            let cause = format!("this engine does not see this machine's files, and has no {name} image");
            return Err(Problem::new(cause, "run `trueup setup --image`"));
        }
        match tokio::time::timeout(ANSWER_LIMIT, self.docker.inspect_registry_image(&name, None)).await {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Problem::new(
                format!("the engine does not have the image {name}, and no registry offers it"),
                format!("build it, or run `docker pull {name}`"),
            )),
        }
    }

    async fn prepare(&self, image: &Image) -> Result<String> {
        match (image, self.ready(image).await?) {
            (Image::Toolbox { freecad }, _) if self.assembles => Layout::identity(*freecad),
            (_, ready) => Ok(ready.id),
        }
    }

    async fn start(&self, blueprint: &Blueprint) -> Result<Box<dyn Sandbox>> {
        let own_workdir = self.ready(&blueprint.image).await?.workdir;
        let workdir = blueprint.workdir.clone().or(own_workdir).unwrap_or_else(|| DEFAULT_WORKDIR.to_owned());
        let (mut body, mut host) = self.body(&blueprint.image, blueprint, &workdir, blueprint.with_trueup).await?;
        body.env.get_or_insert_default().extend(container::variables(&blueprint.env).into_iter().flatten());
        host.network_mode = (blueprint.network != Network::Public).then(|| "none".to_owned());
        let mounts = host.mounts.get_or_insert_default();
        mounts.extend(blueprint.mounts.iter().map(bind));
        if blueprint.sidecar.is_some() && workdir != "/" {
            body.volumes = Some(vec![workdir.clone()]);
        }
        let main = Arc::new(self.create(body, host).await?);
        let creating_sidecar = async {
            let Some(image) = &blueprint.sidecar else { return Ok(None) };
            let (body, mut host) = self.body(image, blueprint, &workdir, true).await?;
            host.network_mode = Some(format!("container:{}", main.name));
            host.volumes_from = Some(vec![main.name.clone()]);
            let mut sidecar = self.create(body, host).await?;
            sidecar.depends_on = Some(main.clone());
            Ok(Some(sidecar))
        };
        let ((), sidecar) = tokio::try_join!(main.start(), creating_sidecar)?;
        if let Some(sidecar) = &sidecar {
            sidecar.start().await?;
        }
        Ok(Box::new(DockerSandbox { docker: self.docker.clone(), main, sidecar, workdir }))
    }

    async fn sweep(&self) -> Result<usize> {
        let filters = Some(HashMap::from([("label".to_owned(), vec![owner::OWNER_LABEL.to_owned()])]));
        let listed =
            self.docker.list_containers(Some(ListContainersOptions { all: true, filters, ..Default::default() }));
        let mut removed = 0;
        // Newest first, so a sidecar goes before the container whose volume it holds.
        for found in listed.await? {
            if let Some(id) = found.id.filter(|_| found.labels.as_ref().is_some_and(owner::is_orphan)) {
                // Another process may be sweeping too.
                removed += usize::from(container::remove(&self.docker, &id).await.is_ok());
            }
        }
        Ok(removed)
    }

    async fn settle(&self) {
        self.removals.wait().await;
    }
}
