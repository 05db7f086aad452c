//! A fixed script on the Deep Agents library, and the agent as data beside it.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::portable::{Portable, copy_skills};
use crate::journal::write_json;

pub const RUN: &str = "pip install -r requirements.txt && python run_agent.py 'YOUR REQUEST'";

pub fn write(agent: &Portable, dir: &Path) -> Result<Vec<String>> {
    let (spec, workspace) = (&agent.plan.spec, dir.join("workspace"));
    copy_skills(&agent.plan.skills, &workspace.join("skills"))?;
    let mut subagents = Vec::new();
    for (index, (subagent, skills, model)) in agent.subagents().enumerate() {
        let folder = format!("subagent-skills/{index}");
        copy_skills(skills, &workspace.join(&folder))?;
        subagents.push(json!({
            "name": subagent.name, "description": subagent.description, "prompt": subagent.prompt(), "model": model,
            "skills": (!skills.is_empty()).then(|| [format!("/{folder}/")]), "response_format": subagent.response_format,
        }));
    }
    let filters = |_: &str, server: &crate::spec::agent::McpServer| {
        Some(("tools", json!({"allowed": server.allowed_tools, "blocked": server.blocked_tools})))
    };
    let described = json!({
        "name": spec.name, "prompt": agent.prompt(), "model": agent.model, "subagents": subagents,
        "skills": (!agent.plan.skills.is_empty()).then_some(["/skills/"]),
        "servers": agent.mcp_file(filters)["mcpServers"], "blocked_tools": spec.tools.blocked,
        "max_turns": spec.runtime.max_turns, "timeout_seconds": spec.runtime.timeout_seconds,
    });
    write_json(&dir.join("agent.json"), &described)?;
    fs_err::write(dir.join("run_agent.py"), include_str!("run_agent.py"))?;
    fs_err::write(dir.join("requirements.txt"), include_str!("requirements.txt"))?;
    let mut lost = vec!["Deep Agents adds tools and a general-purpose subagent of its own.".to_owned()];
    let has_shell = !spec.tools.blocked.iter().any(|tool| tool == "execute");
    lost.extend(
        has_shell.then(|| "The shell tool is off, as nothing confines it. Pass --shell to turn it on.".to_owned()),
    );
    lost.extend(agent.copy_workspace(&workspace)?);
    Ok(lost)
}
