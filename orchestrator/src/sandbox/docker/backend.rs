//! Connects to the engine, checks what it can run, and starts sandboxes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::Docker;
use bollard::models::{ContainerCreateBody, HostConfig, SystemInfo};
use futures::future::BoxFuture;
use tokio::sync::{Mutex, OnceCell};
use tokio_util::task::TaskTracker;

use super::compose::Model;
use super::container::Container;
use super::images;
use super::owner::Owner;
use super::room::EngineDisk;
use super::sandbox::DockerSandbox;
use super::settings::device_requests;
use super::sweep::sweep;
use crate::sandbox::toolbox::{DEFAULT_WORKDIR, Host, Layout, Pack, chosen_image};
use crate::sandbox::{Backend, Blueprint, Sandbox, machine_name};
use crate::spec::{
    COMPOSE_FILE, Compose, Environment, Gpus, Image, MAIN_SERVICE, Network, Problem, SandboxKind, TOOLBOX_IMAGE,
};

const ANSWER_LIMIT: Duration = Duration::from_secs(10);
const REQUEST_LIMIT: Duration = Duration::from_secs(3600);

pub struct DockerBackend {
    pub(super) docker: Docker,
    pub(super) host: Host,
    /// Whether the engine sees this machine's /usr. Otherwise the toolbox is the self-contained image.
    assembles: bool,
    pub(super) engine: SystemInfo,
    disk: EngineDisk,
    images: Mutex<BTreeMap<Image, Arc<OnceCell<Ready>>>>,
    owner: OnceCell<Owner>,
    pub(super) removals: TaskTracker,
}

#[derive(Clone)]
struct Ready {
    id: String,
    workdir: Option<String>,
    /// Of a composed image, with every service built.
    model: Option<Arc<Model>>,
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
        let same_machine = engine.name == Some(machine_name());
        let removals = TaskTracker::new();
        removals.close();
        Ok(Self {
            assembles: cfg!(target_os = "linux") && same_machine && chosen_image().is_none(),
            disk: EngineDisk(engine.docker_root_dir.as_ref().filter(|_| same_machine).map(Into::into)),
            engine,
            images: Mutex::default(),
            owner: OnceCell::new(),
            docker,
            host,
            removals,
        })
    }

    async fn ready(&self, image: &Image) -> Result<Ready> {
        let cell = self.images.lock().await.entry(image.clone()).or_default().clone();
        cell.get_or_try_init(|| self.make_ready(image)).await.cloned()
    }

    fn make_ready<'a>(&'a self, image: &'a Image) -> BoxFuture<'a, Result<Ready>> {
        Box::pin(async move {
            let name = match image {
                Image::Toolbox { .. } if self.assembles => images::import_skeleton(&self.docker).await?,
                Image::Toolbox { .. } => images::pull(&self.docker, &toolbox_image()).await?,
                Image::Named(name) => images::pull(&self.docker, name).await?,
                Image::Built(context) => images::build_context(&self.docker, context).await?,
                Image::Composed(compose) => {
                    let model = Model::read(compose).await?;
                    model.check_reach()?;
                    let model = model.build(&self.docker).await?;
                    for image in model.prebuilt() {
                        self.ready(&image).await?;
                    }
                    let main = self.ready(&model.image(MAIN_SERVICE)).await?;
                    return Ok(Ready {
                        workdir: model.workdir(MAIN_SERVICE).or(main.workdir),
                        model: Some(Arc::new(model)),
                        ..main
                    });
                }
            };
            let found = images::inspect(&self.docker, &name).await?.context("the image has gone")?;
            let workdir = found.config.and_then(|config| config.working_dir).filter(|dir| dir.len() > 1);
            Ok(Ready { id: found.id.unwrap_or(name), workdir, model: None })
        })
    }

    pub(super) async fn image_id(&self, image: &Image) -> Result<String> {
        Ok(self.ready(image).await?.id)
    }

    pub(super) async fn labels(&self) -> Result<HashMap<String, String>> {
        Ok(self.owner.get_or_try_init(|| async { Owner::new() }).await?.labels())
    }

    async fn create(&self, body: ContainerCreateBody, host: HostConfig) -> Result<Container> {
        Container::create(&self.docker, &self.removals, ContainerCreateBody { host_config: Some(host), ..body }).await
    }
}

fn toolbox_image() -> String {
    chosen_image().unwrap_or_else(|| TOOLBOX_IMAGE.to_owned())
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
        // As with a rootless engine that has not been given those cgroup controllers.
        let notes = [
            (self.engine.memory_limit == Some(false), "does not limit memory, as its engine cannot"),
            (self.engine.pids_limit == Some(false), "does not limit processes, as its engine cannot"),
            (
                self.engine.cpu_cfs_quota == Some(false) && environment.cpus.is_some(),
                "does not enforce `cpus`, as its engine cannot",
            ),
            (matches!(environment.network, Network::Allowlist(_)), "reaches allowed hosts through an HTTP proxy only"),
            (
                environment.switches_network,
                "has only an HTTP proxy for a task whose network mode changes between phases",
            ),
            (
                environment.gpus.as_ref().is_some_and(|gpus| !gpus.types.is_empty()),
                "does not choose GPUs by `gpu_types`",
            ),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }

    async fn check(&self) -> Result<(), Problem> {
        self.check_room()
    }

    fn check_room(&self) -> Result<(), Problem> {
        self.disk.check()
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
        match tokio::time::timeout(
            ANSWER_LIMIT,
            self.docker.inspect_registry_image(&name, images::login_for(&name).await),
        )
        .await
        {
            Ok(Ok(_)) => Ok(()),
            _ => Err(Problem::new(
                format!("the engine does not have the image {name}, and no registry offers it"),
                format!("build it, or run `docker pull {name}`, after `docker login` if it is private"),
            )),
        }
    }

    /// The engine does not list its GPUs, so an empty container asks for them.
    async fn check_gpus(&self, gpus: &Gpus) -> Result<(), Problem> {
        let trying = async {
            let image = Some(images::import_skeleton(&self.docker).await?);
            let body = ContainerCreateBody { image, labels: Some(self.labels().await?), ..Default::default() };
            let (device_requests, network_mode) = (Some(device_requests(gpus)), Some("none".to_owned()));
            self.create(body, HostConfig { device_requests, network_mode, ..Default::default() }).await?.start().await
        };
        let said = trying.await.err().map(|error| error.root_cause().to_string());
        self.settle().await;
        // It has no program to run, which the engine finds out after it has handed over the devices.
        let Some(said) = said.filter(|said| !said.contains("executable file not found")) else { return Ok(()) };
        Err(Problem::new(
            format!(
                "`environment.gpus` asks for {}, and the Docker engine has no such GPU to give: {said}",
                gpus.count
            ),
            "use a machine with a GPU and the NVIDIA Container Toolkit, or take the task out of the split",
        ))
    }

    async fn check_services(&self, compose: &Compose, sealed: bool, named: &[&str]) -> Result<(), Problem> {
        let (model, file) = (Model::read(compose).await?, compose.dir.join(COMPOSE_FILE));
        if sealed {
            model.check_sealable()?;
        }
        model.check_reach()?;
        if let Some(name) = named.iter().find(|name| model.services().all(|(known, _)| known != *name)) {
            return Err(Problem::new(format!("has no service `{name}`, which task.toml names"), "correct the name")
                .in_file(file));
        }
        for image in model.prebuilt() {
            self.check_image(&image).await.map_err(|problem| problem.in_file(&file))?;
        }
        Ok(())
    }

    async fn prepare(&self, image: &Image) -> Result<String> {
        match (image, self.ready(image).await?) {
            (Image::Toolbox { freecad }, _) if self.assembles => Layout::identity(*freecad),
            (_, ready) => Ok(ready.id),
        }
    }

    async fn start(&self, blueprint: &Blueprint) -> Result<Box<dyn Sandbox>> {
        // Not a `Problem`, which would end the run: the sandbox that filled the disk may be on its way out.
        self.check_room().map_err(|full| anyhow::anyhow!(full.cause))?;
        let Ready { workdir, model, .. } = self.ready(&blueprint.image).await?;
        let watched = |sandbox: DockerSandbox| -> Box<dyn Sandbox> {
            Box::new(sandbox.with_disk_limit(blueprint.limits.disk_mb).with_room_watch(&self.disk))
        };
        let workdir = blueprint.workdir.clone().or(workdir).unwrap_or_else(|| DEFAULT_WORKDIR.to_owned());
        if let Some(model) = model.as_ref().filter(|_| blueprint.services) {
            return self.start_services(model, blueprint, workdir).await.map(watched);
        }
        let image = model.map_or_else(|| blueprint.image.clone(), |model| model.image(MAIN_SERVICE));
        let (body, host) = self.main_settings(&image, blueprint, &workdir).await?;
        let main = Arc::new(self.create(body, host).await?);
        let creating_sidecar = async {
            let Some(image) = &blueprint.sidecar else { return Ok(None) };
            let (body, mut host) = self.settings(image, blueprint, &workdir, true).await?;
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
        Ok(watched(DockerSandbox::new(&self.docker, main, sidecar, workdir)))
    }

    async fn sweep(&self) -> Result<usize> {
        sweep(&self.docker).await
    }

    async fn settle(&self) {
        self.removals.wait().await;
    }
}
