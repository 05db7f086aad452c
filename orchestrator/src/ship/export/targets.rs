//! Writes each target's folder, with a page of what it could not carry.

use std::path::{Path, PathBuf};

use anyhow::Result;
use minijinja::value::Serde;
use serde::Serialize;

use super::portable::Portable;
use super::{claude, dcode, deep_agents};
use crate::report::templates;
use crate::spec::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Target {
    /// A Python script on the Deep Agents library
    Deepagents,
    /// A project for Deep Agents Code
    Dcode,
    /// A project for Claude Code
    Claude,
}

#[derive(Serialize)]
pub struct Exported {
    pub target: Target,
    pub dir: PathBuf,
    pub run: &'static str,
    pub not_carried: Vec<String>,
}

const PAGE: &str = "EXPORTED.md";

type Writer = fn(&Portable, &Path) -> Result<Vec<String>>;

pub fn export(profile: &Profile, agent_dir: &Path, targets: &[Target], to: &Path) -> Result<Vec<Exported>> {
    let agent = Portable::read(profile, agent_dir)?;
    let write = |&target: &Target| {
        let (name, write, run): (_, Writer, _) = match target {
            Target::Deepagents => ("deepagents", deep_agents::write, deep_agents::RUN),
            Target::Dcode => ("dcode", dcode::write, dcode::RUN),
            Target::Claude => ("claude", claude::write, claude::RUN),
        };
        let dir = to.join(name);
        fs_err::create_dir_all(&dir)?;
        // Keeps its place from a file of the workspace.
        fs_err::write(dir.join(PAGE), "")?;
        let mut not_carried = write(&agent, &dir)?;
        not_carried.extend_from_slice(&agent.surroundings);
        let exported = Exported { target, dir, run, not_carried };
        let values = minijinja::context!(name => &agent.plan.spec.name, exported => Serde(&exported));
        let page = templates()?.render_named_str(PAGE, include_str!("EXPORTED.md"), values)?;
        fs_err::write(exported.dir.join(PAGE), page)?;
        Ok(exported)
    };
    targets.iter().map(write).collect()
}
