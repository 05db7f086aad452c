//! Waits for a Job's pod to run, and says why it does not.

use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::{ListParams, WatchEvent, WatchParams};
use tokio::time::Instant;

use super::cluster::{Cluster, answer};
use super::status::{DELETED, Progress, progress};

/// For pulling the images, of which the toolbox alone has 4 GB.
pub const START_LIMIT: Duration = Duration::from_secs(1800);
/// After this long with no news, the limits are checked, and the events of a Job with no pod are read.
const QUIET: Duration = Duration::from_secs(3);

const MOST_FAILURES: u32 = 5;
/// Refusals that pass: a quota frees up as other trials end, and a new namespace takes a moment to be complete.
const PASSING: [&str; 3] = ["exceeded quota", "status unknown for quota", "error looking up service account"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadImage(String);

struct Wait {
    obstacle: String,
    /// Whether it waits for room, and not for its node to start it.
    queued: bool,
    since: Instant,
}

impl Wait {
    fn note(&mut self, obstacle: String, queued: bool) {
        *self = Self { obstacle, queued, since: if queued == self.queued { self.since } else { Instant::now() } };
    }

    fn check(&self, cluster: &Cluster) -> Result<()> {
        let (limit, what) = match self.queued {
            true => (Duration::from_secs(cluster.spec.schedule_timeout_sec.get().into()), "found no room"),
            false => (START_LIMIT, "did not start"),
        };
        anyhow::ensure!(self.since.elapsed() < limit, "the pod {what} within {} s: {}", limit.as_secs(), self.obstacle);
        Ok(())
    }
}

pub async fn running_pod(cluster: &Cluster, job: &str) -> Result<Pod> {
    let (pods, own) = (
        cluster.api::<Pod>(),
        WatchParams::default().labels(&format!("batch.kubernetes.io/job-name={job}")).disable_bookmarks(),
    );
    let mut wait = Wait { obstacle: "the Job has no pod".into(), queued: false, since: Instant::now() };
    let (mut has_pod, mut failures) = (false, 0);
    // The server ends a watch after some minutes. Each new one starts with the pod as it is.
    // With bookmarks, a server on an old etcd would refuse to start it.
    loop {
        let mut changes = answer(pods.watch(&own, "0")).await?.boxed();
        loop {
            wait.check(cluster)?;
            match tokio::time::timeout(QUIET, changes.try_next()).await {
                Ok(Ok(Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod)))) => {
                    (has_pod, failures) = (true, 0);
                    match progress(&pod) {
                        Progress::Running => return Ok(pod),
                        Progress::Unschedulable(cause) => wait.note(cause, true),
                        Progress::Waiting(cause) => wait.note(cause, false),
                        Progress::BadImage(cause) => return Err(BadImage(cause).into()),
                        Progress::Lost(cause) => anyhow::bail!(cause),
                    }
                }
                Ok(Ok(Some(WatchEvent::Deleted(_)))) => anyhow::bail!(DELETED),
                Ok(Ok(Some(WatchEvent::Error(status)))) => {
                    failures += 1;
                    anyhow::ensure!(
                        failures < MOST_FAILURES,
                        "the cluster does not report on the pod: {}",
                        status.message
                    );
                    break;
                }
                Ok(Err(error)) => {
                    failures += 1;
                    anyhow::ensure!(failures < MOST_FAILURES, "the cluster does not report on the pod: {error}");
                    break;
                }
                Ok(Ok(None)) => break,
                Err(_) if !has_pod => refusal(cluster, job).await?.into_iter().for_each(|cause| wait.note(cause, true)),
                Ok(Ok(Some(WatchEvent::Bookmark(_)))) | Err(_) => {}
            }
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// A rule that forbids the pod is an error.
async fn refusal(cluster: &Cluster, job: &str) -> Result<Option<String>> {
    let refusals = ListParams::default().fields(&format!("involvedObject.name={job},reason=FailedCreate"));
    let events = answer(cluster.api::<Event>().list(&refusals)).await?;
    match events.into_iter().filter_map(|event| event.message).next_back() {
        Some(rule) if rule.contains("is forbidden") && !PASSING.iter().any(|words| rule.contains(words)) => {
            anyhow::bail!("the cluster refuses the pod: {rule}")
        }
        passing => Ok(passing),
    }
}
