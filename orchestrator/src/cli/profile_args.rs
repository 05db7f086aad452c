//! The flags that name a profile and its run config.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::terminal::short;
use crate::doctor::{Examination, Subject};
use crate::spec::{Overrides, Problems, Profile, RunConfig};

#[derive(Clone, clap::Args)]
pub struct ProfileArgs {
    /// optimizer.yaml, or its folder. Default: the nearest one here or above
    #[arg(long)]
    profile: Option<PathBuf>,
    /// A run config that overrides the profile's, key by key
    #[arg(long)]
    config: Option<PathBuf>,
    /// Set by the commands that take these flags.
    #[arg(skip)]
    pub overrides: Overrides,
}

impl ProfileArgs {
    /// `agent` stands in for the profile's `agent_source`.
    pub fn examine(&self, agent: Option<&Path>) -> Result<Examination> {
        Ok(Examination::of_files(
            &Profile::locate(self.profile.as_deref())?,
            self.config.as_deref(),
            &self.overrides,
            agent,
        ))
    }

    /// The profile with its agent at hand, for a command that runs no experiment.
    pub fn subject(&self) -> Result<Subject> {
        let examination = self.examine(None)?;
        let concerned =
            examination.checks.iter().filter(|check| check.name == "profile" || examination.subject.is_none());
        let errors = concerned.flat_map(|check| &check.problems).filter(|problem| problem.is_error());
        Ok(Problems(errors.cloned().collect()).or_value(examination.subject)?)
    }

    /// The run config, and whether the agent is declared deterministic. With no profile at all, the defaults.
    pub fn metrics(&self) -> Result<(RunConfig, bool)> {
        let path = match Profile::locate(self.profile.as_deref()) {
            Err(_) if self.profile.is_none() && self.config.is_none() => return Ok((RunConfig::default(), false)),
            path => path?,
        };
        let mut problems = Problems::default();
        let profile = Profile::read(&path, self.config.as_deref(), &mut problems);
        let profile = problems.or_value(profile)?;
        Ok((profile.config, profile.settings.runner.deterministic))
    }

    /// A command that names the same profile and config.
    pub fn command(&self, name: &str, profile: &Profile) -> Vec<String> {
        let path = self.profile.clone().unwrap_or_else(|| short(&profile.yaml.path));
        let config = self.config.iter().flat_map(|config| ["--config".to_owned(), config.display().to_string()]);
        ["trueup", name, "--profile", &path.display().to_string()]
            .map(str::to_owned)
            .into_iter()
            .chain(config)
            .chain(self.overrides.words())
            .collect()
    }
}
