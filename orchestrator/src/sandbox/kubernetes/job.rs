//! One running Job, removed when dropped.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::batch::v1 as batch;
use k8s_openapi::api::core::v1::Pod;
use kube::api::{AttachParams, DeleteParams, PostParams};
use kube::core::Request;
use kube::{Api, ResourceExt};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::channel::{self, HEARTBEAT};
use super::cluster::{Cluster, answer};
use super::launch::running_pod;
use super::manifest::Outline;
use super::owner::Owner;
use super::status;
use crate::sandbox::{Ending, Process};

pub const SHORT_LIMIT: Duration = Duration::from_secs(60);
/// A node reports a container's end some seconds after it.
const REPORT_LIMIT: Duration = Duration::from_secs(30);

pub struct Job {
    /// As it was when it began to run.
    pub pod: Pod,
    cluster: Arc<Cluster>,
    claim: Claim,
    over_limit: Mutex<BTreeSet<&'static str>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Sound,
    /// On memory or disk. The whole container has ended, and its files have gone with it.
    OverLimit,
}

/// Deletes the Job when dropped.
struct Claim {
    cluster: Arc<Cluster>,
    name: String,
    /// Closes every connection to the pod.
    ended: CancellationToken,
}

impl Job {
    pub async fn start(cluster: &Arc<Cluster>, outline: &Outline) -> Result<Self> {
        let owner = cluster.owner.get_or_try_init(|| async { Owner::new() }).await?;
        let name = format!("trueup-{}", uuid::Uuid::new_v4().simple());
        let job = outline.job(&cluster.spec, &name, &owner.id)?;
        let claim = Claim { cluster: cluster.clone(), name, ended: CancellationToken::new() };
        // A task of its own: if the caller gives up, the removal still comes after the creation.
        let creating =
            cluster.removals.spawn(async move { answer(create(claim.cluster.api(), &job)).await.map(|()| claim) });
        let claim = creating.await?.context("the cluster does not create a Job")?;
        let pod = running_pod(cluster, &claim.name).await?;
        let job = Self { pod, cluster: cluster.clone(), claim, over_limit: Mutex::default() };
        futures::future::try_join_all(outline.names().map(|name| job.tether(name))).await?;
        let ended = job.claim.ended.clone();
        tokio::spawn(ended.clone().run_until_cancelled_owned(guard(cluster.api(), job.pod.name_any(), ended)));
        Ok(job)
    }

    fn request(&self) -> Request {
        Request::new(self.cluster.api::<Pod>().resource_url())
    }

    /// Holds the container's stdin, which keeps its first process alive.
    async fn tether(&self, container: &str) -> Result<()> {
        let streams = AttachParams::default().container(container).stdin(true).stdout(false).stderr(false);
        let request = self.request().attach(&self.pod.name_any(), &streams)?;
        let attached = channel::open(&self.cluster.client, request, self.claim.ended.clone()).await?;
        tokio::spawn(self.claim.ended.clone().run_until_cancelled_owned(async move {
            let Process { mut stdin, output: _kept_open } = attached;
            while stdin.write_all(b"\n").await.is_ok() {
                tokio::time::sleep(HEARTBEAT).await;
            }
        }));
        Ok(())
    }

    /// Runs a script of ours as the container's own user. `-p` keeps bash from reading what the image would have it run.
    pub async fn exec(&self, container: &str, script: &str) -> Result<Process> {
        let streams = AttachParams::default().container(container).stdin(true);
        let request = self.request().exec(&self.pod.name_any(), ["bash", "-pc", script], &streams)?;
        channel::open(&self.cluster.client, request, self.claim.ended.clone()).await
    }

    /// Fails, with the reason, if the container is gone through no fault of what ran in it.
    pub async fn health(&self, container: &'static str) -> Result<Health> {
        let known = || self.over_limit.lock().unwrap_or_else(PoisonError::into_inner);
        if known().contains(container) {
            return Ok(Health::OverLimit);
        }
        let tried = async { self.exec(container, ":").await?.finish(SHORT_LIMIT).await }.await;
        let answers = tried.is_ok_and(|finished| finished.ending == Ending::Exited(0));
        let (pods, began) = (self.cluster.api::<Pod>(), tokio::time::Instant::now());
        while began.elapsed() < REPORT_LIMIT {
            let pod = answer(pods.get_opt(&self.pod.name_any())).await?.context(status::DELETED)?;
            if status::is_over_limit(&pod, container) {
                known().insert(container);
                return Ok(Health::OverLimit);
            }
            if let Some(loss) = status::loss(&pod) {
                anyhow::bail!(loss);
            }
            match status::end_of(&pod, container) {
                Some(reason) => anyhow::bail!("the container `{container}` ended ({reason})"),
                None if answers => return Ok(Health::Sound),
                None => tokio::time::sleep(Duration::from_millis(500)).await,
            }
        }
        anyhow::bail!("the container `{container}` does not answer")
    }
}

/// Creations that overlap conflict over a quota on Jobs. One that exists already is ours, from a request that was repeated.
async fn create(jobs: Api<batch::Job>, job: &batch::Job) -> kube::Result<()> {
    loop {
        match jobs.create(&PostParams::default(), job).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => return Ok(()),
            Err(kube::Error::Api(status)) if status.is_conflict() => {
                tokio::time::sleep(Duration::from_millis(300)).await
            }
            created => return created.map(drop),
        }
    }
}

/// A node that dies leaves its connections hanging, so they are closed once the cluster gives the pod up.
async fn guard(pods: Api<Pod>, name: String, ended: CancellationToken) {
    loop {
        tokio::time::sleep(REPORT_LIMIT).await;
        if answer(pods.get_opt(&name)).await.is_ok_and(|pod| pod.is_none_or(|pod| status::loss(&pod).is_some())) {
            return ended.cancel();
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.ended.cancel();
        let (jobs, name) = (self.cluster.api::<batch::Job>(), self.name.clone());
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            // If the cluster is out of reach, the pod ends by itself and the Job expires.
            let removal = async move { drop(answer(jobs.delete(&name, &DeleteParams::background())).await) };
            self.cluster.removals.spawn_on(removal, &runtime);
        }
    }
}
