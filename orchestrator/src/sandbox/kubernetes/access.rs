//! Asks the cluster whether this account has the rights of deploy/kubernetes.yaml.

use anyhow::Result;
use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use kube::Api;
use kube::api::PostParams;
use serde_json::json;

use super::cluster::{Cluster, answer};
use super::policy::Mode;
use crate::spec::Problem;

const POLICIES: &str = "networkpolicies";
/// Group, resource and verbs.
const RIGHTS: [(&str, &str, &[&str]); 6] = [
    ("batch", "jobs", &["create", "list", "delete"]),
    ("", "pods", &["get", "watch"]),
    ("", "pods/exec", &["get", "create"]),
    ("", "pods/attach", &["get", "create"]),
    ("", "events", &["list"]),
    ("networking.k8s.io", POLICIES, &["create", "patch"]),
];

pub async fn check(cluster: &Cluster) -> Result<()> {
    let reviews = &Api::<SelfSubjectAccessReview>::all(cluster.client.clone());
    let rights = RIGHTS.iter().flat_map(|(group, path, verbs)| verbs.iter().map(move |verb| (group, path, verb)));
    let asking = rights.map(|(group, path, verb)| async move {
        let (resource, subresource) = path.split_once('/').unwrap_or((path, ""));
        let review = serde_json::from_value(json!({"spec": {"resourceAttributes": {
            "namespace": cluster.namespace(),
            "group": group,
            "resource": resource,
            "subresource": subresource,
            "verb": verb,
            "name": (resource == POLICIES).then(|| Mode::None.policy_name()),
        }}}))?;
        let status = answer(reviews.create(&PostParams::default(), &review)).await?.status;
        anyhow::Ok((!status.is_some_and(|status| status.allowed)).then(|| format!("{verb} {path}")))
    });
    let lacking: Vec<String> = futures::future::try_join_all(asking).await?.into_iter().flatten().collect();
    if lacking.is_empty() {
        return Ok(());
    }
    let namespace = cluster.namespace();
    Err(Problem::new(
        format!("in the namespace `{namespace}` this account may not: {}", lacking.join(", ")),
        "bind it to the role of deploy/kubernetes.yaml, or set `kubernetes.namespace`",
    )
    .into())
}
