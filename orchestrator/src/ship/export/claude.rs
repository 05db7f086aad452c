//! A project folder for Claude Code.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::portable::{Model, Portable, copy_skills, write_subagent};
use crate::journal::{write_json, write_whole};
use crate::spec::slug;

pub const RUN: &str = "claude";
const ANTHROPICS_ADDRESS: &str = "https://api.anthropic.com";
/// Each of the built-in agent's tools, and Claude Code's for the same.
const TOOLS: [(&str, &str); 7] = [
    ("execute", "Bash"),
    ("read_file", "Read"),
    ("write_file", "Write"),
    ("edit_file", "Edit"),
    ("glob", "Glob"),
    ("grep", "Grep"),
    ("task", "Agent"),
];

pub fn write(agent: &Portable, dir: &Path) -> Result<Vec<String>> {
    let (own, spec) = (dir.join(".claude"), &agent.plan.spec);
    let mut lost = agent.lost_in_a_project("Claude Code");
    write_whole(&dir.join("CLAUDE.md"), agent.prompt())?;
    copy_skills(agent.all_skills(), &own.join("skills"))?;

    let is_blocked = |tool: &str| spec.tools.blocked.iter().any(|name| name == tool);
    let mut denied: Vec<_> =
        TOOLS.iter().filter(|(ours, _)| is_blocked(ours)).map(|(_, theirs)| theirs.to_string()).collect();
    let servers = agent.mcp_file(|id, server| {
        let others = spec.tools.blocked.iter().filter(|name| TOOLS.iter().all(|(ours, _)| ours != name));
        denied.extend(server.blocked_tools.iter().chain(others).map(|tool| format!("mcp__{id}__{tool}")));
        lost.extend(
            server
                .allowed_tools
                .as_ref()
                .map(|_| format!("allowed_tools of the server {id}: all its tools are offered.")),
        );
        None
    });
    write_json(&dir.join(".mcp.json"), &servers)?;

    let mut usable = |model: &Model| {
        let fits = model.provider == "anthropic";
        lost.extend((!fits).then(|| format!("The model {}: Claude Code speaks only Anthropic's format.", model.model)));
        fits.then(|| model.model.clone())
    };
    let mut settings =
        json!({"permissions": {"deny": denied}, "enabledMcpjsonServers": spec.mcp.servers.keys().collect::<Vec<_>>()});
    usable(&agent.model).into_iter().for_each(|name| settings["model"] = name.into());
    write_json(&own.join("settings.json"), &settings)?;
    for (subagent, skills, model) in agent.subagents() {
        let (name, skills) = (slug(&subagent.name), skills.iter().map(|skill| &skill.name).collect::<Vec<_>>());
        let front = json!({"name": name, "model": model.and_then(&mut usable), "skills": (!skills.is_empty()).then_some(skills)});
        write_subagent(&own.join("agents").join(format!("{name}.md")), subagent, front)?;
    }
    let Model { provider, base_url, settings, .. } = &agent.model;
    if *provider == "anthropic" && base_url != ANTHROPICS_ADDRESS {
        lost.push(format!("The model's address: export ANTHROPIC_BASE_URL={base_url} yourself."));
    }
    let sampling: Vec<_> = settings.keys().filter(|key| *key != "use_responses_api").cloned().collect();
    lost.extend((!sampling.is_empty()).then(|| format!("The model's settings: {}.", sampling.join(", "))));
    lost.extend(agent.copy_workspace(dir)?);
    Ok(lost)
}
