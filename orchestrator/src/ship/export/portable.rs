//! What all targets read of an agent, and the files that they write alike.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};

use crate::agent::{Plan, Skill, Subagent};
use crate::candidate::{copy_files, source_files};
use crate::journal::write_whole;
use crate::model::{Provider, Wire};
use crate::spec::agent::McpServer;
use crate::spec::{Problem, Problems, Profile, Role, single_spaced};

pub struct Portable {
    pub plan: Plan,
    pub model: Model,
    /// The model of each subagent that names one.
    pub subagent_models: Vec<Option<Model>>,
    /// What the profile gives a trial, and no target has.
    pub surroundings: Vec<String>,
}

/// It names the variable that holds the key, and never the key.
#[derive(serde::Serialize)]
pub struct Model {
    /// `openai` or `anthropic`: the format, not the company.
    pub provider: &'static str,
    pub model: String,
    pub base_url: String,
    /// The address had a login or a query. They are left out, as either may be a key.
    #[serde(skip)]
    address_is_cut: bool,
    pub api_key_env: Option<String>,
    /// As LangChain's chat models take them.
    pub settings: Map<String, Value>,
}

impl Portable {
    pub fn read(profile: &Profile, dir: &Path) -> Result<Self> {
        let settings = &profile.settings;
        if profile.builtin_agent.is_none() {
            let cause = "the agent is a program of its own, and only the built-in agent's agent.yaml can be exported";
            return Err(profile.yaml.problem("runner", cause, "run that program itself, or use `trueup serve`").into());
        }
        let mut problems = Problems::default();
        let plan = Plan::read(dir, &settings.models, &mut problems);
        let plan = problems.or_value(plan)?;
        let model = |name: Option<&str>| -> Result<Model, Problem> {
            let others = settings.models.iter().filter(|(id, _)| !Role::is_reserved(id));
            let named =
                others.into_iter().find(|(id, spec)| name.is_some_and(|name| name == *id || name == spec.model));
            let spec = named.map(|(_, spec)| spec).or(Role::Agent.pick(&settings.models));
            let provider =
                Provider::new("default", spec.ok_or_else(|| Role::Agent.lacks_model())?, &profile.variables)?;
            Ok(Model::new(&provider, &plan))
        };
        let own_model = |(subagent, _): &(Subagent, _)| subagent.model().map(|name| model(Some(name))).transpose();

        let mut surroundings =
            vec!["The sandbox and the budget: tools and MCP servers run on your machine, as you.".to_owned()];
        surroundings.extend(
            settings.session.as_ref().map(|_| "The session: start the application, and its server, yourself.".into()),
        );
        let setup = settings.runner.setup.as_ref().map(|words| words.join(" "));
        surroundings.extend(setup.map(|command| format!("runner.setup: run this yourself: {command}")));
        let variables: Vec<_> = settings.runner.env.keys().chain(plan.spec.environment.env.keys()).cloned().collect();
        surroundings
            .extend((!variables.is_empty()).then(|| format!("Variables: export {} yourself.", variables.join(", "))));
        let subagent_models: Vec<_> = plan.subagents.iter().map(own_model).collect::<Result<_, _>>()?;
        let model = model(plan.spec.model().map(|own| own.model.as_str()))?;
        if subagent_models.iter().flatten().chain([&model]).any(|model| model.address_is_cut) {
            surroundings.push("The login and the query in a model's address, as they may hold a key.".to_owned());
        }
        Ok(Self { model, subagent_models, surroundings, plan })
    }

    pub fn prompt(&self) -> &str {
        self.plan.spec.instructions.system.as_ref().map_or("", |system| &system.content)
    }

    pub fn subagents(&self) -> impl Iterator<Item = (&Subagent, &[Skill], Option<&Model>)> {
        let all = self.plan.subagents.iter().zip(&self.subagent_models);
        all.map(|((subagent, skills), model)| (subagent, skills.as_slice(), model.as_ref()))
    }

    /// The agent's skills and its subagents', for a target that has one folder of them. Of one name, the first counts.
    pub fn all_skills(&self) -> impl Iterator<Item = &Skill> {
        let mut names = BTreeSet::new();
        self.offered_skills().filter(move |skill| names.insert(&skill.name))
    }

    fn offered_skills(&self) -> impl Iterator<Item = &Skill> {
        self.plan.skills.iter().chain(self.subagents().flat_map(|(_, skills, _)| skills))
    }

    /// Copies the workspace but for its skills, which each target keeps elsewhere.
    /// It comes last: a file whose place is taken goes to a folder aside, and gets a line in what this returns.
    pub fn copy_workspace(&self, to: &Path) -> Result<Vec<String>> {
        let workspace = &self.plan.workspace;
        let mut files = if workspace.is_dir() { source_files(workspace)?.0 } else { Vec::new() };
        files.retain(|file| !file.starts_with("skills"));
        let mut aside = "from-workspace".to_owned();
        while files.iter().any(|file| file.starts_with(&aside)) {
            aside.push('_');
        }
        let is_taken =
            |file: &PathBuf| to.join(file).exists() || file.ancestors().any(|above| to.join(above).is_file());
        let (moved, kept): (Vec<_>, Vec<_>) = files.into_iter().partition(is_taken);
        copy_files(workspace, &kept, to)?;
        if !moved.is_empty() {
            copy_files(workspace, &moved, &to.join(&aside))?;
        }
        let tell = |file: &PathBuf| {
            format!("The place of the workspace's {0}, which the export needs: it is now {aside}/{0}.", file.display())
        };
        Ok(moved.iter().map(tell).collect())
    }

    /// `.mcp.json`, with what `more` adds to each server.
    pub fn mcp_file(&self, mut more: impl FnMut(&str, &McpServer) -> Option<(&'static str, Value)>) -> Value {
        let entry = |(id, server): (&String, &McpServer)| {
            let mut entry = match server.transport.as_str() {
                "stdio" => json!({"command": server.url, "args": server.args, "env": server.env}),
                "sse" => json!({"type": "sse", "url": server.url, "headers": server.custom_headers}),
                _ => json!({"type": "http", "url": server.url, "headers": server.custom_headers}),
            };
            more(id, server).into_iter().for_each(|(key, value)| entry[key] = value);
            (id.clone(), entry)
        };
        json!({"mcpServers": self.plan.spec.mcp.servers.iter().map(entry).collect::<Map<_, _>>()})
    }

    /// What neither of the two coding agents has a setting for.
    pub fn lost_in_a_project(&self, program: &str) -> Vec<String> {
        let mut lost = vec![format!("The prompt is added to {program}'s own, and does not replace it.")];
        let runtime = &self.plan.spec.runtime;
        let has_limits = runtime.max_turns.is_some() || runtime.timeout_seconds.is_some();
        lost.extend(has_limits.then(|| "runtime: the limits on turns and time.".to_owned()));
        let names_skills = self.prompt().contains("/skills");
        lost.extend(names_skills.then(|| format!("The prompt names /skills, and {program} keeps skills elsewhere.")));
        for (subagent, ..) in self.subagents().filter(|(subagent, ..)| subagent.response_format.is_some()) {
            lost.push(format!("The response_format of the subagent {} is asked for, and not enforced.", subagent.name));
        }
        for skill in self.offered_skills().filter(|skill| self.all_skills().all(|kept| kept.dir != skill.dir)) {
            lost.push(format!("A second skill named {}: {program} has one folder of skills.", skill.name));
        }
        lost
    }
}

impl Model {
    fn new(provider: &Provider, plan: &Plan) -> Self {
        let own = plan.spec.model();
        let mut settings = own.map(|own| own.settings.clone()).unwrap_or_default();
        settings.remove("base_url");
        settings.extend(own.and_then(|own| Some(("temperature".to_owned(), own.temperature?.into()))));
        let (is_anthropic, url) = (provider.wire == Wire::Messages, provider.url(""));
        if !is_anthropic {
            settings.insert("use_responses_api".into(), (provider.wire == Wire::Responses).into());
        }
        let bare = url.origin().ascii_serialization() + url.path();
        let base_url = bare.trim_end_matches('/');
        Self {
            provider: if is_anthropic { "anthropic" } else { "openai" },
            model: provider.spec.model.clone(),
            base_url: if is_anthropic { base_url.trim_end_matches("/v1") } else { base_url }.to_owned(),
            address_is_cut: bare != url.as_str(),
            api_key_env: provider.spec.key_variable(),
            settings,
        }
    }
}

pub fn copy_skills<'a>(skills: impl IntoIterator<Item = &'a Skill>, to: &Path) -> Result<()> {
    let copy = |skill: &Skill| copy_files(&skill.dir, &source_files(&skill.dir)?.0, &to.join(&skill.name)).map(drop);
    skills.into_iter().try_for_each(copy)
}

/// A subagent as Markdown with front matter, which both coding agents read.
pub fn write_subagent(path: &Path, subagent: &Subagent, mut front: Value) -> Result<()> {
    front["description"] = single_spaced(&subagent.description).into();
    front.as_object_mut().into_iter().for_each(|front| front.retain(|_, value| !value.is_null()));
    write_whole(path, format!("---\n{}---\n\n{}\n", yaml_serde::to_string(&front)?, subagent.prompt().trim_end()))
}
