//! The model as one trial runs it: with trueup's settings and services, and nothing that another trial would share.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};
use walkdir::WalkDir;

use super::guard::{entries, items};
use super::model::{Model, escaped, unescaped};
use crate::sandbox::docker::container::KEEP_ALIVE;
use crate::sandbox::docker::settings::Settings;
use crate::sandbox::relay::{ADDRESS_VARIABLE, proxy};
use crate::spec::MAIN_SERVICE;

pub const SIDECAR: &str = "trueup-sidecar";
/// Holds the proxy, and is up before any service that may need it.
pub const GATE: &str = "trueup-gate";
/// Runs only when named, to delete what a service wrote into its copy of a folder as another user.
pub const CLEANER: &str = "trueup-cleaner";
/// In the scratch folder.
const COPIES: &str = "files";

/// What trueup adds to a model, with each container as it would be outside Compose.
pub struct Own {
    pub main: Settings,
    /// The task's other services that run the toolbox, which may be no image of its own.
    pub toolboxes: Vec<(String, Settings)>,
    pub sidecar: Option<Settings>,
    pub gate: Option<Settings>,
    /// Whether the services reach only one another, and the gate if there is one.
    pub sealed: bool,
    pub labels: HashMap<String, String>,
}

impl Model {
    /// A folder that a service may write to is copied into `scratch`.
    pub(super) fn for_trial(&self, own: &Own, scratch: &Path) -> Result<Value> {
        let mut json = self.json.clone();
        let mut names = Vec::new();
        for (name, service) in tables(&mut json["services"]) {
            // Published ports and fixed names would clash with the next trial's, and a log driver is a way onto the network.
            let fixed = service.as_object_mut().and_then(|service| {
                service.remove("ports");
                service.remove("logging");
                service.remove("container_name")
            });
            names.extend([Some(name.clone()), fixed.as_ref().and_then(unescaped), unescaped(&service["hostname"])]);
            for (_, network) in service.get_mut("networks").into_iter().flat_map(tables) {
                fixed.iter().for_each(|fixed| push(&mut network["aliases"], fixed.clone()));
                names.extend(items(&network["aliases"]).map(unescaped).chain([unescaped(&network["ipv4_address"])]));
            }
            for volume in service.get_mut("volumes").and_then(Value::as_array_mut).into_iter().flatten() {
                let writable = volume["type"] == "bind" && volume["read_only"] != true;
                if let Some(source) = unescaped(&volume["source"]).filter(|source| writable && !self.is_outside(source))
                {
                    volume["source"] = escaped(&self.copy(Path::new(&source), scratch)?.to_string_lossy()).into();
                }
            }
        }
        merge(&mut json["services"][MAIN_SERVICE], &own.main);
        own.toolboxes.iter().for_each(|(name, settings)| merge(&mut json["services"][name], settings));
        let toolbox = |settings, mut service: Value| {
            merge(&mut service, settings);
            (service["command"], service["stdin_open"]) = (json!(["bash", "-c", KEEP_ALIVE]), true.into());
            service
        };
        if let Some(settings) = &own.sidecar {
            let beside = json!({"network_mode": format!("service:{MAIN_SERVICE}"), "volumes_from": [MAIN_SERVICE]});
            json["services"][SIDECAR] = toolbox(settings, beside);
        }
        if let Some(settings) = &own.gate {
            let names: Vec<_> = names.into_iter().flatten().collect();
            for (_, service) in tables(&mut json["services"]) {
                proxy::variables_at(GATE, &names).for_each(|(name, value)| service["environment"][name] = value.into());
            }
            let networks: Vec<_> = entries(&json["networks"]).map(|(name, _)| name.clone()).collect();
            let gate = json!({"networks": networks, "environment": {ADDRESS_VARIABLE: "0.0.0.0"}});
            json["services"][GATE] = toolbox(settings, gate);
            if json["services"][GATE]["networks"] == json!([]) {
                (json["services"][GATE]["networks"], json["networks"]) = (json!(["default"]), json!({"default": {}}));
            }
        }
        if scratch.join(COPIES).exists() {
            let copies = escaped(&scratch.join(COPIES).to_string_lossy());
            let mut cleaner = json!({
                "profiles": [CLEANER], "network_mode": "none", "user": "0",
                "entrypoint": ["bash", "-c", "shopt -s dotglob; rm -rf /trueup-copies/*"],
                "volumes": [{"type": "bind", "source": copies, "target": "/trueup-copies"}],
            });
            merge(&mut cleaner, &own.main);
            json["services"][CLEANER] = cleaner;
        }
        for kind in ["services", "networks", "volumes"] {
            for (_, item) in
                json.get_mut(kind).into_iter().flat_map(tables).filter(|(_, item)| item["external"] != true)
            {
                item.as_object_mut().and_then(|item| item.remove("name"));
                own.labels.iter().for_each(|(label, value)| item["labels"][label] = escaped(value).into());
                match kind {
                    // Even a look-up carries data out. Docker answers for the services' own names before it asks this server.
                    "services" if own.sealed && item["network_mode"].is_null() => item["dns"] = json!(["127.0.0.1"]),
                    "networks" if own.sealed => {
                        (item["internal"], item["enable_ipv6"]) = (true.into(), false.into());
                        // With no address on the bridge, the host's own services are out of reach too.
                        item["driver_opts"] = json!({"com.docker.network.bridge.inhibit_ipv4": "true"});
                    }
                    _ => {}
                }
            }
        }
        Ok(json)
    }

    /// Two networks cannot have one subnet.
    pub(super) fn has_fixed_subnet(&self) -> bool {
        entries(&self.json["networks"]).any(|(_, network)| items(&network["ipam"]["config"]).next().is_some())
    }

    fn copy(&self, source: &Path, scratch: &Path) -> Result<PathBuf> {
        let place = |path: &Path| anyhow::Ok(scratch.join(COPIES).join(path.strip_prefix(&self.dir)?));
        for entry in WalkDir::new(source).into_iter().filter(|_| source.exists()) {
            let entry = entry?;
            let target = place(entry.path())?;
            target.parent().map(fs_err::create_dir_all).transpose()?;
            if entry.depth() > 0 && entry.path_is_symlink() {
                // It is there already if another service mounts the same folder.
                let _ = std::os::unix::fs::symlink(entry.path().read_link()?, target);
            } else if entry.path().is_dir() {
                fs_err::create_dir_all(&target)?;
                fs_err::set_permissions(target, entry.path().metadata()?.permissions())?;
            } else if !target.exists() {
                fs_err::copy(entry.path(), target)?;
            }
        }
        place(source)
    }
}

/// Lays a container's settings over a service. The file's own limits stand.
fn merge(service: &mut Value, (body, host): &Settings) {
    let text = |text: &Option<String>| Value::from(escaped(text.as_deref().unwrap_or_default()));
    (service["image"], service["working_dir"]) = (text(&body.image), text(&body.working_dir));
    service["pull_policy"] = "never".into();
    let env: BTreeMap<_, _> = body.env.iter().flatten().filter_map(|pair| pair.split_once('=')).collect();
    env.into_iter().for_each(|(name, value)| service["environment"][name] = escaped(value).into());
    let binds = host.mounts.iter().flatten();
    let binds = binds.map(
        |bind| json!({"type": "bind", "source": text(&bind.source), "target": text(&bind.target), "read_only": true}),
    );
    let masks =
        host.tmpfs.iter().flatten().map(|(at, _)| json!({"type": "tmpfs", "target": escaped(at), "read_only": true}));
    let shared = body.volumes.iter().flatten().map(|at| json!({"type": "volume", "target": escaped(at)}));
    for volume in binds.chain(masks).chain(shared) {
        if items(&service["volumes"]).all(|own| own["target"] != volume["target"]) {
            push(&mut service["volumes"], volume);
        }
    }
    let cpus = host.nano_cpus.map(|nano| json!((nano as f64 / 1e9).to_string()));
    let memory = host.memory.map(|bytes| json!(bytes.to_string()));
    for (old_key, key, limit) in [
        ("mem_limit", "memory", memory),
        ("cpus", "cpus", cpus),
        ("pids_limit", "pids", host.pids_limit.map(Value::from)),
    ] {
        // Compose refuses a limit in the old spelling unless `deploy`, once it is there, has the same.
        let stated = service.pointer(&format!("/deploy/resources/limits/{key}")).or(service.get(old_key));
        if let Some(limit) = stated.cloned().or(limit) {
            service["deploy"]["resources"]["limits"][key] = limit;
        }
    }
    for request in host.device_requests.iter().flatten() {
        if let Some(memory) = service.get("mem_reservation").cloned() {
            service["deploy"]["resources"]["reservations"]["memory"] = memory;
        }
        service["deploy"]["resources"]["reservations"]["devices"] =
            json!([{"count": request.count, "capabilities": ["gpu"]}]);
    }
}

fn tables(value: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    value.as_object_mut().into_iter().flat_map(Map::iter_mut)
}

fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}
