//! An agent.yaml as the built-in agent will run it, and every setting in it that cannot be honoured.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use genai::chat::{ChatOptions, ReasoningEffort};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::computer::ComputerSettings;
use super::skills::{self, Skill};
use crate::model::schema;
use crate::spec::agent::{AGENT_FILE, AgentModel, Exposure, McpServer};
use crate::spec::{AgentSpec, ModelSpec, Problems, Role, Yaml};

const HTTP_TRANSPORTS: [&str; 4] = ["http", "sse", "streamable-http", "streamable_http"];

pub struct Plan {
    pub spec: AgentSpec,
    pub workspace: PathBuf,
    pub skills: Vec<Skill>,
    pub subagents: Vec<(Subagent, Vec<Skill>)>,
    pub(super) options: ChatOptions,
    pub(super) computer: ComputerSettings,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Subagent {
    pub name: String,
    pub description: String,
    system_prompt: String,
    model: Option<String>,
    #[serde(default)]
    skills: Vec<String>,
    pub response_format: Option<Value>,
    interrupt_on: Option<Map<String, Value>>,
}

impl Subagent {
    pub fn prompt(&self) -> String {
        let form = |schema| format!("\n\nEnd with JSON alone, in this schema:\n{schema}");
        self.system_prompt.clone() + &self.response_format.as_ref().map(form).unwrap_or_default()
    }

    /// Written as `provider:model`.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref().map(|model| model.split_once(':').map_or(model, |(_, name)| name))
    }
}

struct Notes<'a> {
    yaml: Yaml,
    dir: &'a Path,
    problems: &'a mut Problems,
}

impl Plan {
    /// What would change the agent's behaviour is an error; the rest are warnings. `models` are the profile's.
    pub fn read(dir: &Path, models: &BTreeMap<String, ModelSpec>, problems: &mut Problems) -> Option<Self> {
        let spec = AgentSpec::read(dir, true, problems)?;
        let mut notes = Notes { yaml: Yaml::read(&dir.join(AGENT_FILE)).ok()?, dir, problems };
        let harness = format!("harnesses.{}", spec.default_harness);
        match spec.harness()?.kind.as_str() {
            "deepagents" | "nvidia.fabric.langchain.deepagents" => {}
            "command" => notes.refuse(
                &format!("{harness}.kind"),
                "needs a command",
                "add `runner: {command: [...]}` to the profile",
            ),
            _ => notes.refuse(
                &format!("{harness}.kind"),
                "is not one that the built-in agent runs",
                "write `deepagents`, or set `runner.command`",
            ),
        }
        let workspace = spec.environment.workspace.as_deref().unwrap_or("workspace");
        let workspace = notes.folder("environment.workspace", workspace).unwrap_or_else(|| dir.join("workspace"));
        let mut skills = skills::find(&workspace.join("skills"));
        for skill in notes.skills("skills.paths", &spec.skills.paths, &workspace) {
            if !skills.contains(&skill) {
                skills.push(skill);
            }
        }
        let subagents = notes.subagents(&harness, &spec.harness()?.settings, &workspace, models);
        let key =
            if spec.harness()?.model.is_some() { format!("{harness}.model") } else { "models.default".to_owned() };
        let options = spec.model().map(|model| notes.options(&key, model, models)).unwrap_or_default();
        spec.mcp.servers.iter().for_each(|(id, server)| notes.server(&format!("mcp.servers.{id}"), server));
        notes.surroundings(&spec);
        let computer = spec.harness()?.settings.get("computer").map(ComputerSettings::deserialize).transpose();
        let computer = computer.unwrap_or_else(|error| {
            notes.refuse(&format!("{harness}.settings.computer"), &format!("is wrong: {error}"), "see docs/desktop.md");
            None
        });
        Some(Self { spec, workspace, skills, subagents, options, computer: computer.unwrap_or_default() })
    }
}

impl Notes<'_> {
    fn refuse(&mut self, key: &str, what: &str, hint: &str) {
        self.problems.push(self.yaml.problem(key, format!("`{key}` {what}"), hint));
    }

    fn warn(&mut self, key: &str, what: &str, hint: &str) {
        self.problems.push(self.yaml.problem(key, format!("`{key}` {what}"), hint).warning());
    }

    fn folder(&mut self, key: &str, path: &str) -> Option<PathBuf> {
        let folder = skills::inside(self.dir, path);
        if folder.is_none() {
            self.refuse(key, "leads out of the agent's folder", "give a path from agent.yaml, without `..`");
        }
        folder
    }

    /// A path that starts with `/` is taken from the workspace.
    fn skills(&mut self, key: &str, paths: &[String], workspace: &Path) -> Vec<Skill> {
        let mut found = Vec::new();
        for path in paths {
            let folder = path
                .strip_prefix('/')
                .and_then(|path| skills::inside(workspace, path))
                .or_else(|| self.folder(key, path));
            match folder {
                Some(folder) if folder.is_dir() => found.extend(skills::find(&folder)),
                Some(_) => {
                    self.refuse(key, &format!("names {path}, which is not a folder"), "correct it, or remove it")
                }
                None => {}
            }
        }
        found
    }

    fn interruptions(&mut self, key: &str, tools: Option<&Map<String, Value>>) {
        if tools.is_some_and(|tools| tools.values().any(|rule| *rule != false)) {
            self.refuse(
                key,
                "waits for a person, and a trial has none",
                "remove it, or list those tools under `tools.blocked`",
            );
        }
    }

    fn subagents(
        &mut self,
        harness: &str,
        settings: &Map<String, Value>,
        workspace: &Path,
        models: &BTreeMap<String, ModelSpec>,
    ) -> Vec<(Subagent, Vec<Skill>)> {
        let at = format!("{harness}.settings.deepagents");
        let own = settings.get("deepagents").unwrap_or(&Value::Null);
        let strangers = settings
            .keys()
            .filter(|key| *key != "deepagents" && *key != "computer")
            .map(|key| format!("{harness}.settings.{key}"));
        let inner =
            own.as_object().into_iter().flat_map(Map::keys).filter(|key| *key != "subagents" && *key != "interrupt_on");
        for key in strangers.chain(inner.map(|key| format!("{at}.{key}"))) {
            self.refuse(
                &key,
                "is not a setting of the built-in agent",
                "it has only `deepagents.subagents` and `computer`",
            );
        }
        self.interruptions(&format!("{at}.interrupt_on"), own["interrupt_on"].as_object());
        if !own["subagents"].is_null() && !own["subagents"].is_array() {
            self.refuse(&format!("{at}.subagents"), "is not a list", "start each subagent with `- name:`");
        }
        let mut subagents = Vec::<(Subagent, _)>::new();
        for (index, entry) in own["subagents"].as_array().into_iter().flatten().enumerate() {
            let key = format!("{at}.subagents.{index}");
            let subagent = match Subagent::deserialize(entry) {
                Ok(subagent) => subagent,
                Err(error) => {
                    let what = if entry.get("graph_id").is_some() {
                        "is a remote subagent".to_owned()
                    } else {
                        format!("is wrong: {error}")
                    };
                    self.refuse(&key, &what, "give `name`, `description` and `system_prompt`");
                    continue;
                }
            };
            self.interruptions(&format!("{key}.interrupt_on"), subagent.interrupt_on.as_ref());
            if subagents.iter().any(|(other, _)| other.name == subagent.name) {
                self.refuse(&format!("{key}.name"), "is another subagent's too", "rename one");
            }
            if subagent.model().is_some_and(|name| !is_offered(name, models)) {
                self.refuse(
                    &format!("{key}.model"),
                    "is not one of the agent's models",
                    "add it to the profile's `models`, under a name of your own",
                );
            }
            if let Some(fault) = subagent.response_format.as_ref().and_then(schema::fault) {
                let hint = "correct it; a `$ref` may point only inside the schema";
                self.refuse(&format!("{key}.response_format"), &format!("is no JSON Schema: {fault}"), hint);
            }
            let skills = self.skills(&format!("{key}.skills"), &subagent.skills, workspace);
            subagents.push((subagent, skills));
        }
        subagents
    }

    fn options(&mut self, key: &str, model: &AgentModel, models: &BTreeMap<String, ModelSpec>) -> ChatOptions {
        if let Some(pinned) = Role::Agent.pick(models).filter(|_| !is_offered(&model.model, models)) {
            let what = format!("is {}, but the profile pins the agent to {}", model.model, pinned.model);
            self.warn(&format!("{key}.model"), &what, "name the same model in both files");
        }
        let mut options = ChatOptions { temperature: model.temperature, ..ChatOptions::default() };
        for (name, value) in &model.settings {
            let honoured = match name.as_str() {
                "base_url" => Some(()),
                "top_p" => value.as_f64().map(|value| options.top_p = Some(value)),
                "seed" => value.as_u64().map(|value| options.seed = Some(value)),
                "max_tokens" | "max_completion_tokens" => {
                    u32::deserialize(value).ok().map(|value| options.max_tokens = Some(value))
                }
                "stop" => Vec::deserialize(value).ok().map(|value| options.stop_sequences = value),
                "reasoning_effort" => value
                    .as_str()
                    .and_then(ReasoningEffort::from_keyword)
                    .map(|value| options.reasoning_effort = Some(value)),
                "extra_body" => value.is_object().then(|| options.extra_body = Some(value.clone())),
                _ => None,
            };
            if honoured.is_none() {
                let hint = "it takes max_tokens, top_p, seed, stop (a list), reasoning_effort and extra_body";
                self.refuse(
                    &format!("{key}.settings.{name}"),
                    "is not a setting or value that the built-in agent takes",
                    hint,
                );
            }
        }
        options
    }

    fn server(&mut self, key: &str, server: &McpServer) {
        if !server.is_stdio() && !HTTP_TRANSPORTS.contains(&server.transport.as_str()) {
            self.refuse(&format!("{key}.transport"), "is not supported", "write `stdio`, `streamable-http` or `sse`");
        }
        let unused = if server.is_stdio() {
            vec![("custom_headers", server.custom_headers.is_empty())]
        } else {
            vec![("args", server.args.is_empty()), ("env", server.env.is_empty())]
        };
        for (name, _) in unused.into_iter().filter(|(_, is_empty)| !is_empty) {
            self.warn(&format!("{key}.{name}"), "has no effect with this transport", "remove it");
        }
        if server.exposure == Some(Exposure::FabricManaged) {
            self.warn(&format!("{key}.exposure"), "has no effect: the agent calls the server itself", "remove it");
        }
    }

    fn surroundings(&mut self, spec: &AgentSpec) {
        let (environment, telemetry) = (&spec.environment, &spec.telemetry);
        let sandbox = "the profile's `sandbox` says where the agent runs";
        let traces = "every trial writes agent/trajectory.json; see docs/traces.md";
        for (is_set, key, hint) in [
            (
                environment.provider.as_ref().is_some_and(|provider| provider != "local"),
                "environment.provider",
                sandbox,
            ),
            (environment.control_location.is_some(), "environment.control_location", sandbox),
            (environment.ownership.is_some(), "environment.ownership", sandbox),
            (!environment.settings.is_empty(), "environment.settings", sandbox),
            (!environment.metadata.is_empty(), "environment.metadata", "nothing reads it; it may stay"),
            (!environment.connection.is_empty(), "environment.connection", sandbox),
            (
                environment.artifacts.is_some(),
                "environment.artifacts",
                "a trial keeps /logs/artifacts and the task's `artifacts`",
            ),
            (telemetry.enabled == Some(false), "telemetry.enabled", traces),
            (telemetry.provider.is_some(), "telemetry.provider", traces),
            (telemetry.output_dir.is_some(), "telemetry.output_dir", traces),
            (telemetry.project.is_some(), "telemetry.project", traces),
            (telemetry.atif.is_some(), "telemetry.atif", traces),
            (telemetry.atof.is_some(), "telemetry.atof", traces),
            (
                telemetry.opentelemetry.is_some(),
                "telemetry.opentelemetry",
                "set `traces: {otlp_endpoint: URL}` in the profile",
            ),
        ] {
            if is_set {
                self.warn(key, "has no effect in trueup", hint);
            }
        }
    }
}

/// Whether the gateway gives the agent a model of this name.
fn is_offered(name: &str, models: &BTreeMap<String, ModelSpec>) -> bool {
    let mut others = models.iter().filter(|(id, _)| !Role::is_reserved(id));
    Role::Agent.pick(models).is_some_and(|own| own.model == name)
        || others.any(|(id, model)| id == name || model.model == name)
}
