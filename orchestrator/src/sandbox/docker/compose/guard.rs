//! A task is someone else's code, and a Compose file can hand a container the whole machine.

use std::path::Path;

use serde_json::Value;

use super::model::{Model, unescaped};
use super::trial::CLEANER;
use super::{GATE, SIDECAR};
use crate::spec::Problem;

const TRUST: &str = "TRUEUP_TRUST_COMPOSE";
/// Keys that stay inside the project, or that `reach` looks into. Compose adds keys, so the list is of the safe ones.
const SERVICE_KEYS: &str = "attach build cap_add cap_drop command configs container_name cpu_count cpu_period \
    cpu_quota cpu_shares cpus cpuset depends_on deploy develop dns dns_opt dns_search domainname entrypoint env_file \
    environment expose extra_hosts gpus group_add healthcheck hostname image init ipc labels links logging mac_address \
    mem_limit mem_reservation mem_swappiness memswap_limit network_mode networks pid pids_limit platform ports profiles \
    pull_policy read_only restart scale secrets security_opt shm_size stdin_open stop_grace_period stop_signal sysctls tmpfs \
    tty ulimits user volumes volumes_from working_dir";
const BUILD_KEYS: &str = "additional_contexts args context dockerfile dockerfile_inline extra_hosts labels no_cache platforms pull secrets shm_size target";
/// Docker's own defaults, and those that act only on the container's own processes and network.
const CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID IPC_LOCK KILL MKNOD NET_ADMIN NET_BIND_SERVICE NET_RAW \
    SETFCAP SETGID SETPCAP SETUID SYS_CHROOT SYS_NICE SYS_PTRACE";

impl Model {
    /// Fails if the file reaches out of its own folder and containers, unless the user trusts it.
    pub fn check_reach(&self) -> Result<(), Problem> {
        if let Some(name) = [CLEANER, GATE, SIDECAR].into_iter().find(|name| self.json["services"].get(name).is_some())
        {
            return Err(self.problem(format!("the service name `{name}` is trueup's own"), "rename the service"));
        }
        let services = self.services().flat_map(|(name, service)| {
            self.reach(service).into_iter().map(move |what| format!("`{name}` has {what}"))
        });
        let found: Vec<_> = services.chain(self.shared_reach()).chain(self.outside_networks()).collect();
        if found.is_empty() || std::env::var_os(TRUST).is_some_and(|value| value == "1") {
            return Ok(());
        }
        let hint = format!("remove that, or set {TRUST}=1 if the task and the agent may have the run of this machine");
        Err(self.problem(format!("reaches out of the sandbox: {}", found.join(", ")), &hint))
    }

    /// Fails if a service would be on a network that the task's mode cannot close.
    pub fn check_sealable(&self) -> Result<(), Problem> {
        let Some(what) = self.outside_networks().next() else { return Ok(()) };
        let hint = "remove that, or make the network mode `public` in every phase";
        Err(self.problem(format!("the task's network mode could not be enforced: {what}"), hint))
    }

    fn outside_networks(&self) -> impl Iterator<Item = String> {
        let modes = self.services().filter_map(|(name, service)| {
            let mode =
                service["network_mode"].as_str().filter(|mode| *mode != "none" && !mode.starts_with("service:"))?;
            Some(format!("`{name}` has `network_mode: {mode}`"))
        });
        let is_own =
            |network: &Value| network["external"] != true && network["driver"].as_str().is_none_or(|it| it == "bridge");
        let networks = entries(&self.json["networks"]).filter(move |(_, network)| !is_own(network));
        modes.chain(networks.map(|(name, _)| format!("the network `{name}` is not a bridge of its own")))
    }

    fn reach(&self, service: &Value) -> Vec<String> {
        let listed = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
        let mut found = Vec::new();
        for (table, known) in [(service, SERVICE_KEYS), (&service["build"], BUILD_KEYS)] {
            let unknown =
                entries(table).filter(|(key, value)| !listed(known, key) && !key.starts_with("x-") && **value != false);
            found.extend(unknown.map(|(key, _)| format!("`{key}`")));
        }
        let mut refuse = |key: &str, is_safe: &dyn Fn(&str) -> bool| {
            let words = items(&service[key]).chain([&service[key]]).filter_map(Value::as_str);
            found.extend(words.filter(|word| !is_safe(word)).map(|word| format!("`{key}: {word}`")));
        };
        refuse("cap_add", &|name| listed(CAPABILITIES, name.to_uppercase().trim_start_matches("CAP_")));
        refuse("security_opt", &|option| option.starts_with("no-new-privileges"));
        refuse("volumes_from", &|source| !source.starts_with("container:"));
        for key in ["pid", "ipc"] {
            refuse(key, &|mode| mode != "host" && !mode.starts_with("container:"));
        }
        let build = &service["build"];
        let context = unescaped(&build["context"]).unwrap_or_default();
        let binds =
            items(&service["volumes"]).filter(|volume| volume["type"] == "bind").map(|volume| &volume["source"]);
        let env_files = items(&service["env_file"]).map(|file| file.get("path").unwrap_or(file));
        let contexts = entries(&build["additional_contexts"]).map(|(_, context)| context).chain([&build["context"]]);
        let paths = binds.chain(env_files).chain(contexts).filter_map(unescaped);
        let dockerfile =
            unescaped(&build["dockerfile"]).map(|file| Path::new(&context).join(file).display().to_string());
        found.extend(
            paths.chain(dockerfile).filter(|path| self.is_outside(path)).map(|path| format!("the host's {path}")),
        );
        found
    }

    fn shared_reach(&self) -> impl Iterator<Item = String> {
        let kinds = ["volumes", "secrets", "configs"].into_iter();
        let all = kinds.flat_map(|kind| entries(&self.json[kind]).map(move |(name, item)| (kind, name, item)));
        let reaches = |item: &Value| {
            item["external"] == true
                || item["driver_opts"].is_object() && item["driver_opts"]["type"] != "tmpfs"
                || item["driver"].as_str().is_some_and(|driver| driver != "local")
                || unescaped(&item["file"]).is_some_and(|file| self.is_outside(&file))
        };
        all.filter(move |(.., item)| reaches(item)).map(|(kind, name, _)| format!("`{kind}.{name}` is the host's"))
    }

    /// The folder above holds the tests and the solution. What is not an absolute path is an image or an address.
    pub(super) fn is_outside(&self, path: &str) -> bool {
        let existing = Path::new(path).ancestors().find_map(|part| part.canonicalize().ok());
        path.starts_with('/') && !existing.is_some_and(|path| path.starts_with(&self.dir))
    }
}

pub(super) fn entries(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
