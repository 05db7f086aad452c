//! What a cluster can run, and the checks that come before its first sandbox.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell};

use super::cluster::Cluster;
use super::images::{self, Ready};
use super::job::Job;
use super::manifest::Outline;
use super::sandbox::KubernetesSandbox;
use super::{access, owner, policy};
use crate::sandbox::toolbox::{DEFAULT_WORKDIR, Pack};
use crate::sandbox::{Backend, Blueprint, Sandbox};
use crate::spec::{COMPOSE_FILE, ClusterSpec, Environment, Gpus, Image, Network, Problem, SandboxKind};

const TOOLBOX: Image = Image::Toolbox { freecad: true };

pub struct KubernetesBackend {
    cluster: Arc<Cluster>,
    admitted: OnceCell<()>,
    enforced: OnceCell<bool>,
    images: Mutex<BTreeMap<String, Arc<OnceCell<Ready>>>>,
}

impl KubernetesBackend {
    pub async fn connect(spec: ClusterSpec) -> Result<Self, Problem> {
        let cluster = Arc::new(Cluster::connect(spec).await?);
        Ok(Self { cluster, admitted: OnceCell::new(), enforced: OnceCell::new(), images: Mutex::default() })
    }

    fn name_of<'a>(&'a self, image: &'a Image) -> Result<&'a str, Problem> {
        match image {
            Image::Toolbox { .. } => Ok(&self.cluster.toolbox),
            Image::Named(name) => Ok(name),
            Image::Built(context) => Err(Problem::new(
                format!(
                    "a cluster cannot build {}, as trueup has no registry to push to",
                    context.join("Dockerfile").display()
                ),
                "build and push the image, and name it as `docker_image` in task.toml; or use `sandbox: docker`",
            )),
            Image::Composed(compose) => Err(Problem::new(
                format!("a cluster cannot run the Compose services of {}", compose.dir.join(COMPOSE_FILE).display()),
                "use `sandbox: docker`",
            )),
        }
    }

    async fn ready(&self, image: &Image) -> Result<Ready> {
        let (name, cluster) = (self.name_of(image)?, &self.cluster);
        let admitting = || async {
            access::check(cluster).await?;
            policy::apply(cluster).await
        };
        self.admitted.get_or_try_init(admitting).await?;
        let cell = self.images.lock().await.entry(name.to_owned()).or_default().clone();
        cell.get_or_try_init(|| images::examine(cluster, name)).await.cloned()
    }

    /// Fails where policies are not enforced. That is a warning if the user has allowed it.
    async fn check_network(&self) -> Result<()> {
        let toolbox = self.ready(&TOOLBOX).await?.name;
        if *self.enforced.get_or_try_init(|| policy::is_enforced(&self.cluster, &toolbox)).await? {
            return Ok(());
        }
        let cause = format!(
            "NetworkPolicy is not enforced in the namespace `{}`: a pod with no network reached another pod, so every \
             sandbox could reach all that the cluster can",
            self.cluster.namespace()
        );
        let cure = "use a network plugin that enforces it, and remove any policy that allows all egress";
        Err(match self.cluster.spec.allow_open_network {
            true => Problem::new(cause, cure).warning(),
            false => {
                Problem::new(cause, format!("{cure}; or accept that with `kubernetes: {{allow_open_network: true}}`"))
            }
        }
        .into())
    }
}

#[async_trait]
impl Backend for KubernetesBackend {
    fn kind(&self) -> SandboxKind {
        SandboxKind::Kubernetes
    }

    fn has_own_network(&self) -> bool {
        true
    }

    fn assembles_toolbox(&self) -> bool {
        false
    }

    fn packs(&self) -> Vec<Pack> {
        Vec::new()
    }

    fn unenforced(&self, environment: &Environment) -> Vec<String> {
        let picks_gpus = environment.gpus.as_ref().is_some_and(|gpus| !gpus.types.is_empty());
        let notes = [
            (matches!(environment.network, Network::Allowlist(_)), "reaches allowed hosts through an HTTP proxy only"),
            (picks_gpus, "does not choose among `gpu_types`; `kubernetes.node_selector` can"),
        ];
        notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()).collect()
    }

    async fn check(&self) -> Result<(), Problem> {
        let hint = "see docs/kubernetes.md for what the namespace must allow";
        self.check_network().await.map_err(|error| Problem::from_error(error, hint))
    }

    async fn check_image(&self, image: &Image) -> Result<(), Problem> {
        self.name_of(image).map(drop)
    }

    /// The scheduler decides, as an autoscaler may yet add a node that has them.
    async fn check_gpus(&self, _: &Gpus) -> Result<(), Problem> {
        Ok(())
    }

    async fn prepare(&self, image: &Image) -> Result<String> {
        Ok(self.ready(image).await?.id)
    }

    async fn start(&self, blueprint: &Blueprint) -> Result<Box<dyn Sandbox>> {
        let spec = &self.cluster.spec;
        if !spec.allow_open_network {
            self.check_network().await?;
        }
        let (image, toolbox) = (self.ready(&blueprint.image).await?, self.ready(&TOOLBOX).await?);
        let workdir = blueprint.workdir.clone().or(image.workdir).unwrap_or_else(|| DEFAULT_WORKDIR.to_owned());
        let outline = Outline::of(spec, blueprint, &image.name, &toolbox.name, &workdir);
        let sandbox = KubernetesSandbox {
            job: Arc::new(Job::start(&self.cluster, &outline).await?),
            workdir,
            user: image.user,
            env: blueprint.env.clone(),
            has_sidecar: blueprint.sidecar.is_some(),
        };
        sandbox.load(&blueprint.mounts).await?;
        Ok(Box::new(sandbox))
    }

    async fn sweep(&self) -> Result<usize> {
        owner::sweep(&self.cluster).await
    }

    async fn settle(&self) {
        self.cluster.removals.wait().await;
    }
}
