//! Turns a blueprint into a Job.

use std::path::Path;

use anyhow::Result;
use k8s_openapi::api::batch::v1::Job;
use serde_json::{Value, json};

use super::launch::START_LIMIT;
use super::owner::OWNER_LABEL;
use super::policy::{MANAGED_LABEL, Mode, NETWORK_LABEL};
use crate::sandbox::toolbox::TRUEUP_PATH;
use crate::sandbox::{Blueprint, Limits};
use crate::spec::{ClusterSpec, Image, Network};

pub const MAIN: &str = "main";
pub const SIDECAR: &str = "sidecar";
/// It alone can write to the mounts, and nothing of an agent's runs in it. It also holds the relay.
pub const HELPER: &str = "helper";
/// Where the helper has the mounts, each by its number.
pub const LOADING_DOCK: &str = "/mounts";

const KEEP_ALIVE: &str = include_str!("shell/keep_alive.sh");
const COPY_WORKDIR: &str = r#"[ ! -d "$1" ] || cp -a -- "$1/." /trueup-workdir/"#;
/// A finished Job whose `trueup` has died is removed by the cluster after this long.
const EXPIRY_SEC: u32 = 300;
const USUAL_DISK_REQUEST_MB: u64 = 64;
const HELPER_CPUS: f64 = 0.05;
const HELPER_MEMORY_MB: u64 = 64;

/// The parts of a pod that differ from one sandbox to the next.
pub struct Outline {
    mode: Mode,
    first: Vec<Value>,
    containers: Vec<Value>,
    volumes: Vec<Value>,
}

fn container(spec: &ClusterSpec, name: &str, image: &str, workdir: &str) -> Value {
    let patience = START_LIMIT.as_secs().to_string();
    json!({
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": command(&["bash", "-pc", KEEP_ALIVE, "trueup", &patience, workdir]),
        "workingDir": "/",
        "stdin": true,
        "stdinOnce": true,
        "resources": {
            "requests": {"cpu": cpus(HELPER_CPUS.min(spec.request_cpus)), "memory": memory(HELPER_MEMORY_MB)},
            "limits": {"cpu": "1", "memory": memory(8 * HELPER_MEMORY_MB)},
        },
        // Root, so that files can be put anywhere. Each command then becomes its own user.
        "securityContext": {
            "runAsUser": 0,
            "runAsGroup": 0,
            "capabilities": {"add": ["SYS_CHROOT"], "drop": ["MKNOD", "NET_RAW"]},
        },
    })
}

/// Kubernetes expands `$(NAME)` in a command, and reads `$$` as `$`.
fn command(words: &[&str]) -> Vec<String> {
    words.iter().map(|word| word.replace('$', "$$")).collect()
}

fn cpus(count: f64) -> String {
    format!("{}m", (count * 1000.0).ceil())
}

fn memory(megabytes: u64) -> String {
    format!("{megabytes}Mi")
}

/// A figure that the task names is reserved in full. A default limit is only a ceiling.
fn resources(spec: &ClusterSpec, limits: Limits) -> Value {
    let named = limits.memory_mb != Limits::default().memory_mb;
    let reserved = if named { limits.memory_mb } else { limits.memory_mb.min(spec.request_memory_mb.get().into()) };
    let mut resources = json!({
        "requests": {"cpu": cpus(limits.cpus.unwrap_or(spec.request_cpus)), "memory": memory(reserved)},
        "limits": {"memory": memory(limits.memory_mb)},
    });
    limit_disk(&mut resources, limits.disk_mb);
    if let Some(count) = limits.cpus {
        resources["limits"]["cpu"] = cpus(count).into();
    }
    resources
}

fn limit_disk(resources: &mut Value, disk_mb: u64) {
    let reserved = if disk_mb == Limits::default().disk_mb { USUAL_DISK_REQUEST_MB } else { disk_mb };
    resources["requests"]["ephemeral-storage"] = memory(reserved).into();
    resources["limits"]["ephemeral-storage"] = memory(disk_mb).into();
}

impl Outline {
    /// One small container, with the image's own user and working directory.
    pub fn probe(spec: &ClusterSpec, image: &str, mode: Mode) -> Self {
        let mut main = container(spec, MAIN, image, "/");
        (main["workingDir"], main["securityContext"]) = (Value::Null, Value::Null);
        Self { mode, first: Vec::new(), containers: vec![main], volumes: Vec::new() }
    }

    /// `image` and `toolbox` are names that the nodes can pull.
    pub fn of(spec: &ClusterSpec, blueprint: &Blueprint, image: &str, toolbox: &str, workdir: &str) -> Self {
        let (mut first, mut volumes, mut shared, mut loaded) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut volume = |name: &str| {
            volumes.push(json!({"name": name, "emptyDir": {}}));
            name.to_owned()
        };
        for (number, mount) in blueprint.mounts.iter().enumerate() {
            let name = volume(&format!("mount-{number}"));
            shared.push(json!({"name": name, "mountPath": mount.at, "readOnly": true}));
            loaded.push(json!({"name": name, "mountPath": format!("{LOADING_DOCK}/{number}")}));
        }
        let is_toolbox = matches!(blueprint.image, Image::Toolbox { .. });
        if blueprint.sidecar.is_some() && workdir != "/" {
            let name = volume("workdir");
            shared.push(json!({"name": name, "mountPath": workdir}));
            if !is_toolbox {
                // Unlike Docker's, a volume here hides what the image has at its place.
                let mut copy = container(spec, "workdir", image, workdir);
                copy["command"] = command(&["bash", "-pc", COPY_WORKDIR, "trueup", workdir]).into();
                copy["volumeMounts"] = json!([{"name": name, "mountPath": "/trueup-workdir"}]);
                first.push(copy);
            }
        }
        let mut own = shared.clone();
        if is_toolbox && !blueprint.with_trueup {
            let folder = Path::new(TRUEUP_PATH).parent();
            own.push(json!({"name": volume("no-trueup"), "mountPath": folder, "readOnly": true}));
        }
        let working = |name, image, mounts: Vec<Value>| {
            let mut working = container(spec, name, image, workdir);
            (working["resources"], working["volumeMounts"]) = (resources(spec, blueprint.limits), mounts.into());
            working
        };
        let mut containers = vec![working(MAIN, image, own)];
        if let Some(gpus) = &blueprint.gpus {
            containers[0]["resources"]["limits"][&spec.gpu_resource] = gpus.count.to_string().into();
        }
        if let Some(sidecar) = &blueprint.sidecar {
            containers.push(working(SIDECAR, toolbox, shared));
            // One that is there only for the relay stays idle, and need not hold a share of the node.
            if *sidecar == (Image::Toolbox { freecad: false }) {
                containers[1]["resources"]["requests"] =
                    json!({"cpu": "1m", "memory": "8Mi", "ephemeral-storage": "1Mi"});
            }
        }
        if blueprint.sidecar.is_some() || !loaded.is_empty() {
            let mut helper = container(spec, HELPER, toolbox, "/");
            // The volumes count against the sum of the limits, and the mounts are not the agent's doing.
            limit_disk(&mut helper["resources"], Limits::default().disk_mb);
            helper["volumeMounts"] = loaded.into();
            containers.push(helper);
        }
        let mode = if blueprint.network == Network::Public { Mode::Public } else { Mode::None };
        Self { mode, first, containers, volumes }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.containers.iter().filter_map(|container| container["name"].as_str())
    }

    pub fn job(&self, spec: &ClusterSpec, name: &str, owner: &str) -> Result<Job> {
        let labels = json!({MANAGED_LABEL: "trueup", OWNER_LABEL: owner, NETWORK_LABEL: self.mode.name()});
        let secrets: Vec<_> = spec.image_pull_secrets.iter().map(|name| json!({"name": name})).collect();
        let pod = json!({
            "initContainers": self.first,
            "containers": self.containers,
            "volumes": self.volumes,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "hostname": "sandbox",
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
            "imagePullSecrets": secrets,
            "nodeSelector": spec.node_selector,
            "tolerations": spec.tolerations,
            "runtimeClassName": spec.runtime_class,
        });
        // Autoscalers would otherwise end a paid trial to pack the nodes more tightly.
        let stay =
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"});
        Ok(serde_json::from_value(json!({
            "metadata": {"name": name, "labels": labels},
            "spec": {
                // A retry is trueup's to make, in a folder of its own.
                "backoffLimit": 0,
                "activeDeadlineSeconds": spec.deadline_sec,
                "ttlSecondsAfterFinished": EXPIRY_SEC,
                "template": {"metadata": {"labels": labels, "annotations": stay}, "spec": pod},
            },
        }))?)
    }
}
