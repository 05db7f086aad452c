//! A project folder for Deep Agents Code.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::portable::{Model, Portable, copy_skills, write_subagent};
use crate::journal::{write_json, write_whole};
use crate::spec::slug;

pub const RUN: &str = "pip install deepagents-code && ./run.sh";
/// dcode wants a key even for a server that takes none.
const NO_KEY: &str = "DCODE_NO_KEY";

pub fn write(agent: &Portable, dir: &Path) -> Result<Vec<String>> {
    let (own, model) = (dir.join(".deepagents"), &agent.model);
    let mut lost = agent.lost_in_a_project("dcode");
    // dcode finds a project by its .git.
    git2::Repository::init(dir)?;
    write_whole(&own.join("AGENTS.md"), agent.prompt())?;
    copy_skills(agent.all_skills(), &own.join("skills"))?;
    let servers = agent.mcp_file(|_, server| match &server.allowed_tools {
        Some(allowed) => Some(("allowedTools", allowed.iter().filter(|tool| server.offers(tool)).cloned().collect())),
        None => (!server.blocked_tools.is_empty()).then(|| ("disabledTools", json!(server.blocked_tools))),
    });
    write_json(&own.join(".mcp.json"), &servers)?;

    let (mut models, qualified) = (vec![&model.model], |model: &Model| format!("{}:{}", model.provider, model.model));
    for (subagent, skills, own_model) in agent.subagents() {
        let beside = own_model.filter(|own| (own.provider, &own.base_url) == (model.provider, &model.base_url));
        models.extend(beside.map(|own| &own.model));
        if own_model.is_some() && beside.is_none() {
            lost.push(format!("The model of the subagent {}, which is at another provider.", subagent.name));
        }
        if !skills.is_empty() {
            lost.push(format!("The skills of the subagent {} go to the agent itself.", subagent.name));
        }
        let front = json!({"name": subagent.name, "model": beside.map(qualified)});
        write_subagent(&own.join("agents").join(slug(&subagent.name)).join("AGENTS.md"), subagent, front)?;
    }
    let key = model.api_key_env.as_deref().unwrap_or(NO_KEY);
    let provider = json!({"base_url": model.base_url, "api_key_env": key, "models": models, "params": model.settings});
    let config = json!({"models": {"default": qualified(model), "providers": {model.provider: provider}}});
    write_whole(&dir.join(".dcode-home/config.toml"), toml::to_string(&config)?)?;
    write_whole(&dir.join("run.sh"), include_str!("dcode.sh"))?;
    fs_err::set_permissions(dir.join("run.sh"), Permissions::from_mode(0o755))?;
    let blocked = &agent.plan.spec.tools.blocked;
    lost.extend((!blocked.is_empty()).then(|| format!("tools.blocked: dcode offers {}.", blocked.join(", "))));
    lost.extend(agent.copy_workspace(dir)?);
    Ok(lost)
}
