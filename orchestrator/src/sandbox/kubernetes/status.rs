//! Reads a pod's status.

use k8s_openapi::api::core::v1::{ContainerStateTerminated, ContainerStatus, Pod, PodCondition};

/// Reasons for waiting that more waiting does not cure.
const HOPELESS: [&str; 4] = ["InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError", "ImagePullBackOff"];

const OVER_DISK: [&str; 2] = ["ephemeral local storage usage exceeds", "exceeded its local ephemeral storage limit"];

pub enum Progress {
    Running,
    /// No node has room for it.
    Unschedulable(String),
    Waiting(String),
    /// An image cannot be pulled, or does not start.
    BadImage(String),
    Lost(String),
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| status.container_statuses.iter().flatten())
}

fn first_containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    pod.status.iter().flat_map(|status| status.init_container_statuses.iter().flatten())
}

fn condition<'a>(pod: &'a Pod, kind: &str, status: &str) -> Option<&'a PodCondition> {
    let mut all = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    all.find(|condition| condition.type_ == kind && condition.status == status)
}

fn words(reason: &Option<String>, message: &Option<String>) -> String {
    [reason, message].into_iter().flatten().map(|text| text.trim()).collect::<Vec<_>>().join(": ")
}

fn termination(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

pub fn container<'a>(pod: &'a Pod, name: &str) -> Option<&'a ContainerStatus> {
    containers(pod).find(|container| container.name == name)
}

/// Why a container has ended, such as `OOMKilled`.
pub fn end_of(pod: &Pod, name: &str) -> Option<String> {
    Some(termination(container(pod, name)?)?.reason.clone().unwrap_or_default())
}

/// Whether a container passed its own limit on memory, or the pod its own on disk. A node that runs short words it otherwise.
pub fn is_over_limit(pod: &Pod, name: &str) -> bool {
    let message = pod.status.as_ref().and_then(|status| status.message.as_deref()).unwrap_or_default();
    OVER_DISK.iter().any(|words| message.contains(words)) || end_of(pod, name).is_some_and(|end| end == "OOMKilled")
}

/// How the cluster has taken the pod away, if it has.
pub fn loss(pod: &Pod) -> Option<String> {
    if let Some(disruption) = condition(pod, "DisruptionTarget", "True") {
        return Some(format!("the pod was evicted ({})", words(&disruption.reason, &disruption.message)));
    }
    match pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Failed") && status.reason.is_some()) {
        Some(status) => Some(format!("its node ended the pod ({})", words(&status.reason, &status.message))),
        None => pod.metadata.deletion_timestamp.as_ref().map(|_| DELETED.to_owned()),
    }
}

pub const DELETED: &str = "the pod was evicted or deleted, or it passed `kubernetes.deadline_sec`";

pub fn progress(pod: &Pod) -> Progress {
    if let Some(loss) = loss(pod) {
        return Progress::Lost(loss);
    }
    if let Some(unscheduled) = condition(pod, "PodScheduled", "False") {
        return Progress::Unschedulable(words(&unscheduled.reason, &unscheduled.message));
    }
    let failed_first = first_containers(pod).filter_map(termination).filter(|end| end.exit_code != 0);
    if let Some(end) = failed_first.chain(containers(pod).filter_map(termination)).next() {
        let cause = format!("a container ended with status {} ({})", end.exit_code, words(&end.reason, &end.message));
        return Progress::BadImage(cause);
    }
    let all = first_containers(pod).chain(containers(pod));
    let waits: Vec<_> = all.filter_map(|container| container.state.as_ref()?.waiting.as_ref()).collect();
    let hopeless = waits.iter().find(|wait| wait.reason.as_deref().is_some_and(|reason| HOPELESS.contains(&reason)));
    match (hopeless, waits.first()) {
        (Some(wait), _) => Progress::BadImage(words(&wait.reason, &wait.message)),
        (None, Some(wait)) => Progress::Waiting(words(&wait.reason, &wait.message)),
        (None, None) if containers(pod).next().is_some() => Progress::Running,
        (None, None) => Progress::Waiting("Pending".to_owned()),
    }
}
