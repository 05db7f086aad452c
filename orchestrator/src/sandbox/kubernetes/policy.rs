//! A NetworkPolicy for each mode, and a trial of whether the cluster enforces them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use super::cluster::{Cluster, answer};
use super::job::{Job, SHORT_LIMIT};
use super::manifest::{MAIN, Outline};
use crate::sandbox::Ending;

pub const MANAGED_LABEL: &str = "app.kubernetes.io/managed-by";
pub const NETWORK_LABEL: &str = "trueup/network";
/// Where clusters keep their pods, services and nodes, and clouds their metadata.
const PRIVATE_V4: [&str; 5] = ["10.0.0.0/8", "100.64.0.0/10", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"];
const PRIVATE_V6: [&str; 2] = ["fc00::/7", "fe80::/10"];
const PROBE_PORT: u16 = 8080;
/// Some network plugins apply a policy a few seconds after the pod starts.
const TRIES: usize = 6;

/// An allowlist is `None` here: its pod reaches only the relay's proxy, on its own loopback.
#[derive(Clone, Copy)]
pub enum Mode {
    None,
    Public,
    /// The pods that the enforcement is tried against.
    Probe,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::None, Self::Public, Self::Probe];

    pub fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Public => "public",
            Self::Probe => "probe",
        }
    }

    pub fn policy_name(self) -> String {
        format!("trueup-{}", self.name())
    }

    fn policy(self) -> Value {
        let own = json!({"matchLabels": {NETWORK_LABEL: self.name()}});
        let (ingress, egress) = match self {
            Self::None => (json!([]), json!([])),
            Self::Public => {
                let outside = [("0.0.0.0/0", &PRIVATE_V4[..]), ("::/0", &PRIVATE_V6)]
                    .map(|(all, private)| json!({"ipBlock": {"cidr": all, "except": private}}));
                let dns = ["UDP", "TCP"].map(|protocol| json!({"protocol": protocol, "port": 53}));
                (json!([]), json!([{"to": outside}, {"ports": dns}]))
            }
            // Open to every pod of ours, so that only the other pod's own policy can be what stops it.
            Self::Probe => (
                json!([{"from": [{"podSelector": {"matchLabels": {MANAGED_LABEL: "trueup"}}}]}]),
                json!([{"to": [{"podSelector": own}]}]),
            ),
        };
        json!({
            "apiVersion": "networking.k8s.io/v1",
            "kind": "NetworkPolicy",
            "metadata": {"name": self.policy_name(), "labels": {MANAGED_LABEL: "trueup"}},
            "spec": {"podSelector": own, "policyTypes": ["Ingress", "Egress"], "ingress": ingress, "egress": egress},
        })
    }
}

/// They are the same for every run, and stay in the namespace.
pub async fn apply(cluster: &Cluster) -> Result<()> {
    let (policies, ours) = (cluster.api::<NetworkPolicy>(), PatchParams::apply("trueup").force());
    for mode in Mode::ALL {
        let applied = answer(policies.patch(&mode.policy_name(), &ours, &Patch::Apply(mode.policy()))).await;
        applied.context("cannot write a NetworkPolicy")?;
    }
    Ok(())
}

/// Whether a pod with no network fails to reach a pod of ours, which a third one does reach.
pub async fn is_enforced(cluster: &Arc<Cluster>, toolbox: &str) -> Result<bool> {
    let start = async |mode| Job::start(cluster, &Outline::probe(&cluster.spec, toolbox, mode)).await;
    let (target, control, sealed) = tokio::try_join!(start(Mode::Probe), start(Mode::Probe), start(Mode::None))?;
    let address = target.pod.status.as_ref().and_then(|status| status.pod_ip.as_ref());
    let address: std::net::IpAddr = address.context("the pod has no address")?.parse()?;
    let serve =
        format!("cd \"$(mktemp -d)\" && exec python3 -m http.server --bind {address} {PROBE_PORT} &> /dev/null");
    let _serving = target.exec(MAIN, &serve).await?;
    let connect = format!("timeout 2 bash -c ': < /dev/tcp/{address}/{PROBE_PORT}'");
    let reaches = async |from: &Job| match from.exec(MAIN, &connect).await?.finish(SHORT_LIMIT).await? {
        finished if matches!(finished.ending, Ending::Exited(1 | 124)) => Ok(false),
        finished => finished.check("the network probe").map(|_| true),
    };

    let began = tokio::time::Instant::now();
    while !reaches(&control).await? {
        anyhow::ensure!(began.elapsed() < SHORT_LIMIT, "a pod that may reach the probe's pod does not");
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    for _ in 0..if cluster.spec.allow_open_network { 1 } else { TRIES } {
        // Twice, around a connection that works, so that a stalled node does not pass for a policy.
        if !reaches(&sealed).await? && reaches(&control).await? && !reaches(&sealed).await? {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(700)).await;
    }
    Ok(false)
}
