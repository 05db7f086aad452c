//! Flags that stand in for keys of the profile, as NeMo's `run` has them.

use std::path::{Path, PathBuf};

use super::{Problem, Problems, SandboxKind, Settings, Source};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "In place of the profile's keys")]
pub struct Overrides {
    /// The agent's folder, or its git source
    #[arg(long, value_name = "SOURCE")]
    agent: Option<String>,
    /// The Ethos
    #[arg(long, value_name = "FILE")]
    ethos: Option<PathBuf>,
    /// The folder of train tasks
    #[arg(long, value_name = "DIR")]
    train_dataset: Option<PathBuf>,
    /// The folder of validation tasks
    #[arg(long, value_name = "DIR")]
    validation_dataset: Option<PathBuf>,
    /// The task that authored tasks start from
    #[arg(long, value_name = "DIR")]
    task_template: Option<PathBuf>,
    /// Where trials run
    #[arg(long)]
    sandbox: Option<SandboxKind>,
    #[arg(long, hide = true)]
    workspace: Option<String>,
    #[arg(long, hide = true)]
    base_url: Option<String>,
    #[arg(long, hide = true)]
    framework_skills: Vec<PathBuf>,
}

impl Overrides {
    /// A flag's path starts at the working folder, not at the profile.
    pub(super) fn apply(&self, settings: &mut Settings, problems: &mut Problems) {
        let here = std::env::current_dir().unwrap_or_default();
        let path = |given: &Option<PathBuf>| given.as_ref().map(|path| super::resolve(path, &here));
        settings.ethos = path(&self.ethos).or(settings.ethos.take());
        settings.task_template = path(&self.task_template).or(settings.task_template.take());
        settings.sandbox = self.sandbox.or(settings.sandbox);
        let splits = &mut settings.datasets;
        for (given, split) in
            [(&self.train_dataset, &mut splits.train), (&self.validation_dataset, &mut splits.validation)]
        {
            path(given).into_iter().for_each(|given| *split = given);
        }
        if let Some(agent) = &self.agent {
            settings.agent_source = Some(match Source::parse(agent, &here) {
                Ok(Source::Folder(folder)) => folder.display().to_string(),
                _ => agent.clone(),
            });
        }
        for (is_given, flag, hint) in [
            (self.workspace.is_some(), "--workspace", "leave it out; trueup has no platform"),
            (self.base_url.is_some(), "--base-url", "leave it out; a model's address is its `base_url`"),
            (!self.framework_skills.is_empty(), "--framework-skills", "leave it out; the proposer reads the Ethos"),
        ] {
            if is_given {
                problems.push(Problem::new(format!("{flag} has no effect in trueup"), hint).warning());
            }
        }
    }

    /// The flags that have an effect, for the command that resumes a run. The journal and the report show it, so a
    /// URL loses its credentials.
    pub fn words(&self) -> Vec<String> {
        let text = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let agent = self.agent.as_ref().map(|agent| match Source::parse(agent, Path::new(".")) {
            Ok(Source::Git(git)) => git.conceal(agent),
            _ => agent.clone(),
        });
        let flags = [
            ("--agent", agent),
            ("--ethos", text(&self.ethos)),
            ("--train-dataset", text(&self.train_dataset)),
            ("--validation-dataset", text(&self.validation_dataset)),
            ("--task-template", text(&self.task_template)),
            ("--sandbox", self.sandbox.map(|kind| kind.to_string())),
        ];
        flags.into_iter().filter_map(|(flag, value)| Some([flag.to_owned(), value?])).flatten().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_that_resumes_holds_no_credentials() {
        for (given, kept) in [
            ("https://me:token@git.invalid/a.git@main#sub", "https://git.invalid/a.git@main#sub"),
            ("git@git.invalid:a.git", "git@git.invalid:a.git"),
            ("./agent", "./agent"),
        ] {
            assert_eq!(Overrides { agent: Some(given.into()), ..Overrides::default() }.words(), ["--agent", kept]);
        }
    }
}
