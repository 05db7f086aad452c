//! Checks each table of task.toml, and fills in its defaults.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use super::file::{ArtifactEntry, CollectTable, EnvironmentTable, HealthcheckTable, NetworkMode};
use super::reader::Reader;
use super::{Artifact, COMPOSE_FILE, Collect, Compose, Environment, Gpus, Healthcheck, Image, MAIN_SERVICE};
use super::{McpTransport, Network, TaskServer};
use crate::spec::read_text;

pub(super) const DEFAULT_TIMEOUT_SEC: f64 = 600.0;

impl Reader<'_> {
    /// `folder` holds the image's definition, which `named` outranks.
    pub fn environment(
        &mut self,
        table: &EnvironmentTable,
        key: &str,
        folder: &Path,
        named: Option<&str>,
    ) -> Environment {
        let take_out = "take the task out of the split";
        if let Some(os) = table.os.as_ref().filter(|os| !os.eq_ignore_ascii_case("linux")) {
            let name = if os.eq_ignore_ascii_case("windows") { "Windows" } else { os };
            self.refuse(&format!("{key}.os"), &format!("asks for {name}, which trueup cannot run"), take_out);
        }
        if table.tpu.is_some() {
            self.refuse(&format!("{key}.tpu"), "asks for a TPU, which trueup cannot run", take_out);
        }
        if table.workdir.as_ref().is_some_and(|workdir| !workdir.starts_with('/')) {
            self.refuse(&format!("{key}.workdir"), "is not an absolute path", "write it as \"/app\"");
        }
        if table.cpus.is_some_and(|cpus| !(cpus > 0.0 && cpus.is_finite())) {
            self.refuse(&format!("{key}.cpus"), "must be above 0", "raise it, or leave it out");
        }
        let memory_mb = self.size_mb(&format!("{key}.memory"), table.memory.as_ref(), table.memory_mb);
        let mut image = match named {
            Some(name) => Image::named(name),
            None if folder.join("Dockerfile").is_file() => Image::Built(folder.to_owned()),
            None => Image::Toolbox { freecad: false },
        };
        if folder.join(COMPOSE_FILE).is_file() {
            let variables = self.compose_variables(table, folder, memory_mb);
            image = Image::Composed(Compose { dir: folder.to_owned(), main: Box::new(image), variables });
        }
        let offline = (table.allow_internet == Some(false)).then_some(Network::None);
        let types = table.gpu_types.clone().unwrap_or_default();
        Environment {
            image,
            inputs: (folder.is_dir() && !defines_image(folder)).then(|| folder.to_owned()),
            workdir: table.workdir.clone(),
            env: table.env.clone(),
            network: self.network(key, table.network_mode, &table.allowed_hosts).or(offline).unwrap_or(Network::Public),
            switches_network: false,
            cpus: table.cpus,
            memory_mb,
            storage_mb: self
                .size_mb(&format!("{key}.storage"), table.storage.as_ref(), table.storage_mb)
                .filter(|mb| *mb > 0),
            gpus: table.gpus.filter(|count| *count > 0).map(|count| Gpus { count, types }),
            start_timeout: self.seconds(
                &format!("{key}.build_timeout_sec"),
                table.build_timeout_sec,
                DEFAULT_TIMEOUT_SEC,
            ),
        }
    }

    /// The host's variables that the file names, the task's own, and its limits.
    fn compose_variables(
        &mut self,
        table: &EnvironmentTable,
        folder: &Path,
        memory_mb: Option<u64>,
    ) -> BTreeMap<String, String> {
        let text = self.keep(read_text(&folder.join(COMPOSE_FILE))).replace("$$", "");
        let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
        let names = lines.flat_map(|line| line.split('$').skip(1)).filter_map(|rest| {
            let name = rest.trim_start_matches('{').split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
            name.starts_with(|c: char| !c.is_ascii_digit()).then(|| (name.to_owned(), format!("${{{name}:-}}")))
        });
        // A file from the time when every task had these limits would not parse without them.
        let limits =
            [("CPUS", table.cpus.unwrap_or(1.0).to_string()), ("MEMORY", format!("{}M", memory_mb.unwrap_or(2048)))];
        names.chain(table.env.clone()).chain(limits.map(|(name, value)| (name.to_owned(), value))).collect()
    }

    /// `key` is the older spelling, with a unit, of `KEY_mb`.
    fn size_mb(&mut self, key: &str, older: Option<&toml::Value>, mb: Option<u64>) -> Option<u64> {
        let Some(text) = older.and_then(toml::Value::as_str) else { return mb };
        let size = [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)].into_iter().find_map(|(suffix, scale)| {
            Some((text.trim().to_uppercase().strip_suffix(suffix)?.parse::<f64>().ok()? * scale) as u64)
        });
        if size.is_none() || mb.is_some_and(|mb| Some(mb) != size) {
            let newer = format!("`{}_mb`", key.rsplit('.').next().unwrap_or(key));
            self.refuse(
                key,
                &format!("is not a size such as \"2G\", or differs from {newer}"),
                &format!("keep {newer} alone"),
            );
        }
        size
    }

    pub fn network(&mut self, key: &str, mode: Option<NetworkMode>, hosts: &[String]) -> Option<Network> {
        let hosts_key = format!("{key}.allowed_hosts");
        if !hosts.is_empty() && mode != Some(NetworkMode::Allowlist) {
            self.refuse(&hosts_key, "needs the allowlist mode", "add `network_mode = \"allowlist\"`");
        }
        for host in hosts.iter().filter(|host| host.contains([':', '/']) && host.parse::<ipnet::IpNet>().is_err()) {
            if host.parse::<std::net::IpAddr>().is_err() {
                self.refuse(
                    &hosts_key,
                    &format!("holds `{host}`"),
                    "write a host name, *.suffix, an address or a range",
                );
            }
        }
        Some(match mode? {
            NetworkMode::Public => Network::Public,
            NetworkMode::NoNetwork => Network::None,
            NetworkMode::Allowlist => Network::Allowlist(hosts.to_vec()),
        })
    }

    pub fn healthcheck(&mut self, key: &str, table: Option<&HealthcheckTable>) -> Option<Healthcheck> {
        let (table, key) = (table?, |name: &str| format!("{key}.healthcheck.{name}"));
        Some(Healthcheck {
            command: table.command.clone(),
            timeout: self.seconds(&key("timeout_sec"), table.timeout_sec, 30.0),
            interval: self.pause(&key("interval_sec"), table.interval_sec, 5.0),
            start_period: self.pause(&key("start_period_sec"), table.start_period_sec, 0.0),
            start_interval: self.pause(&key("start_interval_sec"), table.start_interval_sec, 5.0),
            retries: table.retries.unwrap_or(3),
        })
    }

    pub fn collect(&mut self, key: &str, table: &CollectTable) -> Collect {
        Collect {
            command: table.command.clone(),
            service: self.service(key, table.service.as_deref()),
            timeout: self.seconds(&format!("{key}.timeout_sec"), table.timeout_sec, 60.0),
            user: table.user.clone().map(String::from),
        }
    }

    pub fn artifact(&mut self, key: &str, entry: &ArtifactEntry) -> Artifact {
        let artifact = match entry.clone() {
            ArtifactEntry::Path(source) => Artifact { source, ..Artifact::default() },
            ArtifactEntry::Table { source, destination, exclude, service } => {
                Artifact { source, destination, exclude, service: self.service(key, service.as_deref()) }
            }
        };
        let source = Path::new(&artifact.source);
        let plain = |path: &String| {
            path != "manifest.json" && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
        };
        if source.file_name().is_none()
            || source.components().any(|part| part == Component::ParentDir)
            || !artifact.destination.iter().all(plain)
        {
            let hint = "write the source without `..`, and the destination as a plain relative path";
            self.refuse(key, &format!("has a bad path at `{}`", artifact.source), hint);
        }
        if artifact.service.is_some() && source.is_relative() {
            self.refuse(key, &format!("takes `{}` from another service", artifact.source), "write an absolute path");
        }
        artifact
    }

    fn service(&mut self, key: &str, name: Option<&str>) -> Option<String> {
        let name = name.filter(|name| *name != MAIN_SERVICE)?;
        if !self.dir.join("environment").join(COMPOSE_FILE).is_file() {
            let hint = format!("define it in environment/{COMPOSE_FILE}");
            self.refuse(key, &format!("names the service `{name}`, and the task has no Compose file"), &hint);
        }
        Some(name.to_owned())
    }

    pub fn check_servers(&mut self, servers: &[TaskServer]) {
        for (index, server) in servers.iter().enumerate() {
            let key = format!("environment.mcp_servers.{index}");
            let is_web = url::Url::parse(&server.url).is_ok_and(|url| url.scheme().starts_with("http"));
            match server.transport {
                McpTransport::Stdio if server.command.is_empty() => self.refuse(&key, "has no `command`", "add one"),
                McpTransport::Sse | McpTransport::StreamableHttp if !is_web => {
                    self.refuse(&key, "has no `url` that starts with http", "add one, or set `transport = \"stdio\"`")
                }
                _ if servers[..index].iter().any(|earlier| earlier.name == server.name) => {
                    self.refuse(&key, "has the name of an earlier server", "rename it")
                }
                _ => {}
            }
        }
    }
}

pub(super) fn defines_image(folder: &Path) -> bool {
    ["Dockerfile", COMPOSE_FILE].iter().any(|name| folder.join(name).is_file())
}
