//! A Harbor-format task, with its defaults filled in.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use super::task_file::{ArtifactEntry, EnvironmentTable, LABELS, NetworkMode, TaskFile, VerifierMode};
use super::{Compose, Gpus, Problem, Problems, line_at, read_text};

pub const TOOLBOX_IMAGE: &str = "trueup/cad";
const DEFAULT_TIMEOUT_SEC: f64 = 600.0;
/// Harbor sets no limit, but a hung agent must not hold the session all night.
const DEFAULT_AGENT_TIMEOUT_SEC: f64 = 3600.0;

#[derive(Clone, Debug)]
pub struct Task {
    pub dir: PathBuf,
    /// The folder's name, which is unique in its split.
    pub name: String,
    /// `[task].name`, else the folder's name.
    pub package: String,
    pub instruction: String,
    pub metadata: toml::Table,
    pub environment: Environment,
    pub artifacts: Vec<Artifact>,
    pub agent: Stage,
    pub verifier: Stage,
    /// Where the tests run, when that is not the agent's own sandbox.
    pub separate_verifier: Option<Environment>,
    /// Whether the verifier's image already holds /tests.
    pub tests_in_image: bool,
    /// Whether its tests ask a model.
    pub requires_llm: bool,
    pub solution_env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Stage {
    pub timeout: Duration,
    pub user: Option<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Environment {
    pub image: Image,
    /// A folder whose files start in the working directory.
    pub inputs: Option<PathBuf>,
    pub workdir: Option<String>,
    pub env: BTreeMap<String, String>,
    pub network: Network,
    pub cpus: Option<f64>,
    pub memory_mb: Option<u64>,
    pub gpus: Option<Gpus>,
    pub start_timeout: Duration,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Image {
    Toolbox {
        freecad: bool,
    },
    Named(String),
    /// A build context that holds a Dockerfile.
    Built(PathBuf),
    /// That of the service `main`.
    Composed(Compose),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Network {
    Public,
    None,
    Allowlist(Vec<String>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Artifact {
    /// Absolute, or relative to the working directory.
    pub source: String,
    pub destination: Option<String>,
    pub exclude: Vec<String>,
}

impl Task {
    pub fn read(dir: &Path, problems: &mut Problems) -> Option<Self> {
        let path = dir.join("task.toml");
        let text = problems.keep(read_text(&path))?;
        let mut reader = Reader { path: &path, text: &text, problems, sound: true };
        let file = reader.parse()?;
        reader.refuse_unsupported(&file, dir);
        let name = dir.file_name()?.to_string_lossy().into_owned();
        let verifier = &file.verifier;
        let mut environment = reader.environment(&file.environment, "environment", &dir.join("environment"));
        let own_image = verifier
            .environment
            .as_ref()
            .is_some_and(|table| table.docker_image.as_ref().is_some_and(|image| toolbox_named(image).is_none()));
        let separate = match (verifier.environment_mode, &verifier.environment) {
            (Some(VerifierMode::Shared), Some(_)) => {
                reader.refuse("verifier.environment_mode", "is shared beside [verifier.environment]", "remove one");
                true
            }
            (mode, table) => mode == Some(VerifierMode::Separate) || table.is_some(),
        };
        let tests_in_image = separate && (own_image || dir.join("tests/Dockerfile").is_file());
        let mut separate_verifier = separate.then(|| {
            let table = verifier.environment.clone().unwrap_or_else(|| file.environment.clone());
            let mut own = reader.environment(&table, "verifier.environment", &dir.join("tests"));
            match (tests_in_image, own_image) {
                (true, true) => own.inputs = None,
                (true, false) => (own.image, own.inputs) = (Image::Built(dir.join("tests")), None),
                (false, _) => {
                    own.inputs = environment.inputs.clone();
                    own.workdir = own.workdir.or(environment.workdir.clone());
                    own.image =
                        table.docker_image.as_deref().and_then(toolbox_named).unwrap_or(environment.image.clone());
                }
            }
            own
        });

        let baseline = environment.network.clone();
        let agent_network = reader.network("agent", file.agent.network_mode, &file.agent.allowed_hosts);
        let verifier_network = reader.network("verifier", verifier.network_mode, &verifier.allowed_hosts);
        environment.network = agent_network.unwrap_or(baseline.clone());
        match (&mut separate_verifier, verifier_network) {
            (Some(own), Some(network)) => own.network = network,
            (None, network) if *network.as_ref().unwrap_or(&baseline) != environment.network => {
                let hint = "set `environment_mode = \"separate\"` under [verifier]";
                reader.refuse("verifier.network_mode", "differs from the agent's, in one shared sandbox", hint);
            }
            _ => {}
        }

        let instruction = reader.problems.keep(read_text(&dir.join("instruction.md")));
        let task = Self {
            dir: dir.to_owned(),
            package: file.task.map_or_else(|| name.clone(), |package| package.name),
            name,
            requires_llm: file.requires_llm || file.metadata.get("requires_llm") == Some(&true.into()),
            metadata: file.metadata,
            environment,
            artifacts: file.artifacts.into_iter().map(|entry| reader.artifact(entry)).collect(),
            agent: Stage {
                timeout: reader.seconds("agent.timeout_sec", file.agent.timeout_sec, DEFAULT_AGENT_TIMEOUT_SEC),
                user: file.agent.user.map(String::from),
                env: BTreeMap::new(),
            },
            verifier: Stage {
                timeout: reader.seconds("verifier.timeout_sec", file.verifier.timeout_sec, DEFAULT_TIMEOUT_SEC),
                user: file.verifier.user.map(String::from),
                env: file.verifier.env,
            },
            separate_verifier,
            tests_in_image,
            solution_env: file.solution.env,
            instruction: without_canary(&instruction?),
        };
        reader.sound.then_some(task)
    }

    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        std::iter::once(&self.environment).chain(&self.separate_verifier)
    }

    /// Every table whose values may name a host variable.
    pub fn variable_tables(&self) -> impl Iterator<Item = &BTreeMap<String, String>> {
        self.environments().map(|environment| &environment.env).chain([&self.verifier.env, &self.solution_env])
    }
}

fn toolbox_named(image: &str) -> Option<Image> {
    (image.trim_end_matches(":latest") == TOOLBOX_IMAGE).then_some(Image::Toolbox { freecad: true })
}

/// Benchmarks open their prompts with a comment that marks them for exclusion from training data.
fn without_canary(instruction: &str) -> String {
    let is_canary = |line: &str| {
        let line = line.trim();
        (line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->")))
            && line.to_lowercase().contains("canary")
    };
    let lines = instruction.split_inclusive('\n').skip_while(|line| is_canary(line));
    lines.skip_while(|line| line.trim().is_empty()).collect()
}

struct Reader<'a> {
    path: &'a Path,
    text: &'a str,
    problems: &'a mut Problems,
    sound: bool,
}

impl Reader<'_> {
    fn parse(&mut self) -> Option<TaskFile> {
        let mut unknown = Vec::new();
        let parsed = toml::Deserializer::parse(self.text)
            .and_then(|toml| serde_ignored::deserialize(toml, |key| unknown.push(key.to_string().replace(".?", ""))));
        for key in unknown.iter().filter(|key| !LABELS.contains(&key.as_str())) {
            let hint = "check its spelling and its table, or move it under [metadata]";
            self.problems.push(self.problem(key, "is not a task key, so it does nothing", hint).warning());
        }
        self.problems.keep(parsed.map_err(|error| {
            Problem::new(format!("is not a valid task file: {}", error.message().trim()), "see docs/tasks.md")
                .in_file(self.path)
                .on_line(error.span().map(|span| line_at(self.text, span.start)))
        }))
    }

    fn problem(&self, key: &str, what: &str, hint: &str) -> Problem {
        let document = toml::de::DeTable::parse(self.text).ok();
        let (mut table, mut offset) = (document.as_ref().map(toml::Spanned::get_ref), None);
        for step in key.split('.') {
            let Some((name, value)) = table.and_then(|table| table.get_key_value(step)) else { break };
            (table, offset) = (value.get_ref().as_table(), Some(name.span().start));
        }
        Problem::new(format!("`{key}` {what}"), hint)
            .in_file(self.path)
            .on_line(offset.map(|at| line_at(self.text, at)))
    }

    fn refuse(&mut self, key: &str, what: &str, hint: &str) {
        self.problems.push(self.problem(key, what, hint));
        self.sound = false;
    }

    fn refuse_unsupported(&mut self, file: &TaskFile, dir: &Path) {
        let environment = &file.environment;
        let composed = ["environment", "tests"].iter().any(|part| dir.join(part).join("docker-compose.yaml").exists());
        for (used, key, what) in [
            (!file.steps.is_empty(), "steps", "a multi-step task"),
            (!file.verifier.collect.is_empty(), "verifier.collect", "collect commands"),
            (composed, "environment", "Compose services"),
            (environment.os.as_ref().is_some_and(|os| !os.eq_ignore_ascii_case("linux")), "environment.os", "Windows"),
            (environment.tpu.is_some(), "environment.tpu", "a TPU"),
            (environment.gpus.is_some_and(|gpus| gpus > 0), "environment.gpus", "a GPU"),
            (environment.healthcheck.is_some(), "environment.healthcheck", "a health check"),
            (!environment.mcp_servers.is_empty(), "environment.mcp_servers", "a task's own MCP servers"),
            (environment.skills_dir.is_some(), "environment.skills_dir", "a task's own skills"),
        ] {
            if used {
                self.refuse(
                    key,
                    &format!("asks for {what}, which trueup cannot run"),
                    "take the task out of the split",
                );
            }
        }
    }

    fn environment(&mut self, table: &EnvironmentTable, key: &str, folder: &Path) -> Environment {
        let has_dockerfile = folder.join("Dockerfile").is_file();
        let image = match &table.docker_image {
            Some(name) => toolbox_named(name).unwrap_or_else(|| Image::Named(name.clone())),
            None if has_dockerfile => Image::Built(folder.to_owned()),
            None => Image::Toolbox { freecad: false },
        };
        let offline = (table.allow_internet == Some(false)).then_some(Network::None);
        if table.workdir.as_ref().is_some_and(|workdir| !workdir.starts_with('/')) {
            self.refuse(&format!("{key}.workdir"), "is not an absolute path", "write it as \"/app\"");
        }
        if table.cpus.is_some_and(|cpus| !(cpus > 0.0 && cpus.is_finite())) {
            self.refuse(&format!("{key}.cpus"), "must be above 0", "raise it, or leave it out");
        }
        let timeout_key = format!("{key}.build_timeout_sec");
        Environment {
            image,
            inputs: (folder.is_dir() && !has_dockerfile).then(|| folder.to_owned()),
            workdir: table.workdir.clone(),
            env: table.env.clone(),
            network: self.network(key, table.network_mode, &table.allowed_hosts).or(offline).unwrap_or(Network::Public),
            cpus: table.cpus,
            memory_mb: self.memory_mb(table, key),
            gpus: table
                .gpus
                .filter(|count| *count > 0)
                .map(|count| Gpus { count, types: table.gpu_types.clone().unwrap_or_default() }),
            start_timeout: self.seconds(&timeout_key, table.build_timeout_sec, DEFAULT_TIMEOUT_SEC),
        }
    }

    fn memory_mb(&mut self, table: &EnvironmentTable, key: &str) -> Option<u64> {
        let Some(text) = table.memory.as_ref().and_then(toml::Value::as_str) else { return table.memory_mb };
        let size = [('G', 1024.0), ('M', 1.0), ('K', 1.0 / 1024.0)].into_iter().find_map(|(suffix, scale)| {
            Some((text.trim().to_uppercase().strip_suffix(suffix)?.parse::<f64>().ok()? * scale) as u64)
        });
        if size.is_none() || table.memory_mb.is_some_and(|mb| Some(mb) != size) {
            self.refuse(
                &format!("{key}.memory"),
                "is not a size such as \"2G\", or differs from `memory_mb`",
                "keep `memory_mb` alone",
            );
        }
        size
    }

    fn network(&mut self, key: &str, mode: Option<NetworkMode>, hosts: &[String]) -> Option<Network> {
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

    fn seconds(&mut self, key: &str, value: Option<f64>, default: f64) -> Duration {
        let duration = Duration::try_from_secs_f64(value.unwrap_or(default)).unwrap_or_default();
        if duration.is_zero() {
            self.refuse(key, "must be a number of seconds above 0", "raise it, or leave it out");
        }
        duration
    }

    fn artifact(&mut self, entry: ArtifactEntry) -> Artifact {
        let artifact = match entry {
            ArtifactEntry::Path(source) => Artifact { source, destination: None, exclude: Vec::new() },
            ArtifactEntry::Table { source, destination, exclude, service } => {
                if service.is_some_and(|service| service != "main") {
                    self.refuse("artifacts", "names a Compose service", "collect from the main container only");
                }
                Artifact { source, destination, exclude }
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
            self.refuse("artifacts", &format!("has a bad path at `{}`", artifact.source), hint);
        }
        artifact
    }
}
