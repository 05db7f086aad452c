//! Runs a candidate's agent.yaml.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::channel::mpsc::UnboundedSender;

use super::Plan;
use super::computer::Computer;
use super::mcp::Servers;
use super::skills::{self, SKILLS, Skill};
use super::tools::Shell;
use super::turns::{Crew, Member, within};
use crate::agent::offer::Offer;
use crate::agent::{AgentEnd, Dependencies, Occasion};
use crate::candidate::Frozen;
use crate::model::Ticket;
use crate::sandbox::Bundle;
use crate::spec::{AgentSpec, ModelSpec, Problems, Runner};
use crate::trace::{Step, Trajectory};

/// Without a limit, a model that loops would spend until the task's time ran out.
const DEFAULT_MAX_TURNS: u32 = 200;

#[derive(Clone)]
pub struct BuiltinAgent {
    pub name: String,
    pub candidate: Arc<Frozen>,
    pub runner: Arc<Runner>,
    pub dependencies: Arc<Dependencies>,
    /// The user's own agent.yaml. A candidate's reaches no further into the host than this one does.
    pub trusted: Arc<AgentSpec>,
    pub models: Arc<BTreeMap<String, ModelSpec>>,
    pub listener: Option<UnboundedSender<Step>>,
}

impl BuiltinAgent {
    pub(in crate::agent) async fn run(&self, occasion: &Occasion<'_>, ticket: &Ticket) -> Result<AgentEnd> {
        let Occasion { pod, task, variables, .. } = occasion;
        let mut problems = Problems::default();
        let plan = Plan::read(&self.candidate.dir, &self.models, &mut problems);
        let plan = problems.or_value(plan).map_err(|problems| problems.to_string());
        let plan = match plan.and_then(|plan| self.check_reach(&plan.spec).map(|()| plan)) {
            Ok(plan) => plan,
            Err(cause) => return Ok(AgentEnd::failed(format!("cannot be run: {cause}"))),
        };
        let spec = &plan.spec;
        self.furnish(&plan, occasion).await?;
        let offer = Offer::of(occasion).await?;
        let mut env = variables.expand(&spec.environment.env)?;
        env.extend(variables.expand(&self.runner.env)?);
        let start = self.dependencies.exec(&[]).env(occasion.env(env));
        let shell = Shell { pod, user: task.agent.user.as_deref(), env: start.env, wrapper: start.argv };
        let mut wanted = spec.mcp.servers.clone();
        for server in wanted.values_mut() {
            server.env = ticket.admit(variables.expand(&server.env)?);
            // A stdio server is sent none, and `check_reach` has not held them against the user's.
            let is_sent = !server.is_stdio();
            for value in server.custom_headers.values_mut().filter(|_| is_sent) {
                *value = variables.expand_within(value)?;
            }
        }

        let chat = |model: Option<&str>| {
            let mut chat = ticket.chat().with_model(model.or(spec.model().map(|own| &*own.model)).unwrap_or_default());
            chat.options = plan.options.clone();
            chat
        };
        let computer = occasion.desktop.map(|desktop| Computer { desktop, settings: plan.computer });
        let system = |prompt: &str, skills: &[Skill]| match computer {
            Some(computer) => computer.system(prompt, skills),
            None => skills::offer(prompt, skills),
        };
        let subagents = plan.subagents.iter().map(|(subagent, skills)| Member {
            name: subagent.name.clone(),
            description: subagent.description.clone(),
            system: system(&subagent.prompt(), skills),
            chat: chat(subagent.model()),
            schema: subagent.response_format.clone(),
        });
        let subagents: Vec<_> = subagents.collect();
        let system = system(spec.instructions.system.as_ref().map_or("", |system| &system.content), &plan.skills);
        let system = offer.with_skills(&system);
        let lead =
            Member { name: spec.name.clone(), description: String::new(), system, chat: chat(None), schema: None };

        let own_limit = spec.runtime.timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limit = own_limit.map_or(occasion.limit, |own| own.min(occasion.limit));
        let name = spec.telemetry.agent_name.as_ref().unwrap_or(&spec.name);
        let (mut servers, mut trajectory) = (Servers::default(), Trajectory::new(name, &self.candidate.sha256));
        trajectory.listener.clone_from(&self.listener);
        let joined = servers.join(&wanted, &offer.servers, &shell).await?;
        let work = async {
            if let Err(failure) = servers.start(&wanted, joined, &shell).await? {
                return Ok(Err(failure));
            }
            let max_turns = spec.runtime.max_turns.map_or(DEFAULT_MAX_TURNS, u32::from);
            let crew = Crew {
                shell: &shell,
                servers: &servers,
                blocked: &spec.tools.blocked,
                subagents: &subagents,
                max_turns,
                computer,
                history: &offer.messages(),
            };
            crew.work(&lead, &task.instruction, true, &mut trajectory).await
        };
        let began = tokio::time::Instant::now();
        let failure = within(limit, pod, work).await?;
        servers.check_awaited(&wanted).await?;
        let output = failure.as_ref().map_or_else(|| trajectory.final_text(), |failure| format!("The agent {failure}"));
        fs_err::write(occasion.logs.join("output.txt"), output)?;
        if !wanted.is_empty() || !offer.servers.is_empty() {
            fs_err::write(occasion.logs.join("mcp.txt"), servers.log())?;
        }
        Ok(AgentEnd {
            timed_out: failure.is_some() && began.elapsed() >= limit,
            failure,
            trajectory: Some(trajectory),
            remarks: Vec::new(),
        })
    }

    /// The loop runs on the host, so a candidate may not name a host variable or an address that the user did not.
    fn check_reach(&self, spec: &AgentSpec) -> Result<(), String> {
        let references = |spec: &AgentSpec| -> Vec<String> {
            let tables = spec.mcp.servers.values().map(|server| &server.env).chain([&spec.environment.env]);
            tables.flat_map(BTreeMap::values).filter(|value| value.starts_with("${")).cloned().collect()
        };
        let allowed = references(&self.trusted);
        if let Some(reference) = references(spec).into_iter().find(|reference| !allowed.contains(reference)) {
            return Err(format!("it asks for {reference}, which your own agent.yaml does not"));
        }
        for (id, server) in spec.mcp.servers.iter().filter(|(_, server)| !server.is_stdio()) {
            let mut known = self.trusted.mcp.servers.values().filter(|known| !known.is_stdio());
            if !known.any(|known| known.url == server.url && known.custom_headers == server.custom_headers) {
                return Err(format!("the address or headers of the MCP server `{id}` are not in your own agent.yaml"));
            }
        }
        Ok(())
    }

    /// Puts the skills under /skills, and the rest of the workspace in the working directory, under the task's files.
    async fn furnish(&self, plan: &Plan, occasion: &Occasion<'_>) -> Result<()> {
        let (mut files, dir) = (Bundle::default(), &self.candidate.dir);
        files.folder(SKILLS, 0o755)?;
        for skill in plan.skills.iter().chain(plan.subagents.iter().flat_map(|(_, skills)| skills)) {
            files.copy(&skill.dir, format!("{SKILLS}/{}", skill.name), dir)?;
        }
        occasion.pod.put(files).await?;
        let entries = plan.workspace.read_dir().into_iter().flatten().flatten();
        let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        if names.iter().any(|name| name != "skills" && name != ".gitkeep") {
            let copy = "shopt -s dotglob; for at in \"$1\"/*; do [ \"$at\" = \"$1/skills\" ] || cp -Rn --no-preserve=mode -- \"$at\" .; done";
            let workspace = std::path::Path::new("/agent").join(plan.workspace.strip_prefix(dir)?);
            let exec = crate::sandbox::Exec::new(["bash", "-c", copy, "bash", &workspace.to_string_lossy()]);
            occasion.pod.run(&exec.user(occasion.task.agent.user.as_deref()), occasion.limit).await?;
        }
        Ok(())
    }
}
