//! The connection to one namespace.

use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::NamespaceResourceScope;
use kube::config::KubeConfigOptions;
use kube::{Api, Client, Config, Resource};
use tokio::sync::OnceCell;
use tokio_util::task::TaskTracker;

use super::owner::Owner;
use crate::sandbox::toolbox::chosen_image;
use crate::spec::{ClusterSpec, Problem};

const ANSWER_LIMIT: Duration = Duration::from_secs(60);

pub struct Cluster {
    pub client: Client,
    pub spec: ClusterSpec,
    pub toolbox: String,
    pub owner: OnceCell<Owner>,
    pub removals: TaskTracker,
}

/// A request that the cluster must answer in time, with its refusal in the API server's own words.
pub async fn answer<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    match tokio::time::timeout(ANSWER_LIMIT, request).await.context("the cluster does not answer")? {
        Err(kube::Error::Api(status)) => anyhow::bail!("{}", status.message),
        answered => Ok(answered?),
    }
}

impl Cluster {
    pub async fn connect(spec: ClusterSpec) -> Result<Self, Problem> {
        let toolbox = spec.image.clone().or_else(chosen_image).ok_or_else(|| {
            let hint =
                "run `trueup setup --image`, push trueup/cad to your registry, and name it as `kubernetes.image`";
            Problem::new("the cluster has no toolbox image to pull", hint)
        })?;
        if !(spec.request_cpus > 0.0 && spec.request_cpus.is_finite()) {
            return Err(Problem::new("`kubernetes.request_cpus` must be above 0", "raise it, or leave it out"));
        }
        let client = reach(&spec).await.map_err(|error| {
            let hint = "check KUBECONFIG and `kubernetes.context`; `kubectl version` tries the same connection";
            Problem::new(format!("no Kubernetes cluster answers: {}", error.root_cause()), hint)
        })?;
        let removals = TaskTracker::new();
        removals.close();
        Ok(Self { client, spec, toolbox, owner: OnceCell::new(), removals })
    }

    pub fn namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub fn api<K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>>(&self) -> Api<K> {
        Api::default_namespaced(self.client.clone())
    }
}

async fn reach(spec: &ClusterSpec) -> Result<Client> {
    let mut config = match spec.context.clone() {
        None => Config::infer().await?,
        context => Config::from_kubeconfig(&KubeConfigOptions { context, ..Default::default() }).await?,
    };
    config.default_namespace = spec.namespace.clone().unwrap_or(config.default_namespace);
    let client = Client::try_from(config)?;
    answer(client.apiserver_version()).await?;
    Ok(client)
}
