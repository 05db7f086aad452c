//! The profile's `kubernetes` table.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSpec {
    /// Of the kubeconfig. Default: its current one.
    pub context: Option<String>,
    /// Default: the context's.
    pub namespace: Option<String>,
    /// The toolbox, in a registry that the nodes can pull from. Default: `TRUEUP_TOOLBOX_IMAGE`.
    pub image: Option<String>,
    pub image_pull_secrets: Vec<String>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub runtime_class: Option<String>,
    /// What a container reserves where its task names no figure.
    pub request_cpus: f64,
    pub request_memory_mb: NonZeroU32,
    pub gpu_resource: String,
    /// How long a pod may wait for room, on a node and in the quota.
    pub schedule_timeout_sec: NonZeroU32,
    /// How long a Job may live.
    pub deadline_sec: NonZeroU32,
    /// Run even where NetworkPolicy is not enforced, so that every sandbox can reach the cluster's network.
    pub allow_open_network: bool,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Toleration {
    pub key: Option<String>,
    pub operator: Option<String>,
    pub value: Option<String>,
    pub effect: Option<String>,
}

impl Default for ClusterSpec {
    fn default() -> Self {
        Self {
            context: None,
            namespace: None,
            image: None,
            image_pull_secrets: Vec::new(),
            node_selector: BTreeMap::new(),
            tolerations: Vec::new(),
            runtime_class: None,
            request_cpus: 0.5,
            request_memory_mb: const { NonZeroU32::new(1024).expect("not zero") },
            gpu_resource: "nvidia.com/gpu".into(),
            // Under a task's usual `build_timeout_sec`, so that the scheduler's reason is the one that is reported.
            schedule_timeout_sec: const { NonZeroU32::new(480).expect("not zero") },
            deadline_sec: const { NonZeroU32::new(24 * 3600).expect("not zero") },
            allow_open_network: false,
        }
    }
}
