//! The command that started an experiment, read back so that its profile and Insight are found from anywhere.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Parser;

use super::author::Chosen;
use super::compare::{describe, race};
use super::run::ExperimentArgs;
use super::terminal::{Exit, short};
use crate::doctor::Subject;
use crate::journal::{Folder, History};
use crate::search::Comparison;
use crate::spec::{CandidateId, Problem, Profile};

/// Any other seed gives other trials. A fixed one means that verifying again resumes, and cannot fish for a win.
const SEED_STEP: u64 = 1_000_003;
const NOT_PATHS: [&str; 3] = ["--insight-id", "--sandbox", "--seed"];

#[derive(Parser)]
struct Words {
    #[command(flatten)]
    args: super::run::Args,
}

pub struct Rerun<'a> {
    folder: &'a Folder,
    history: &'a History,
    args: super::run::Args,
}

impl<'a> Rerun<'a> {
    pub fn of(folder: &'a Folder, history: &'a History, profile: Option<&Path>) -> Result<Self> {
        let setup = &history.setup;
        let started_in = setup.started_in.as_ref().and_then(|dir| folder.0.join(dir).canonicalize().ok());
        let moved = |word: &String| Some(short(&started_in.as_ref()?.join(word))).filter(|path| path.exists());
        let words = setup.command.array_windows().map(|[flag, word]| match profile.filter(|_| flag == "--profile") {
            Some(profile) => profile.to_owned(),
            None if flag.starts_with("--") && !NOT_PATHS.contains(&flag.as_str()) => moved(word).unwrap_or(word.into()),
            None => word.into(),
        });
        let Words { args } = Words::try_parse_from(words).map_err(|error| {
            let cause = format!("was started by a command that this trueup cannot read: {}", error.kind());
            Problem::new(cause, format!("use trueup {} or later", setup.trueup)).in_file(&folder.0)
        })?;
        Ok(Self { folder, history, args: args.with_overrides() })
    }

    pub fn subject(&self) -> Result<Subject> {
        self.args.experiment.profile.subject()
    }

    /// The Insight that the run set out to fix, with the very suite that it was measured by.
    pub fn insight(&self, profile: &Profile) -> Result<Option<Chosen>> {
        let Some(aim) = &self.history.setup.insight else { return Ok(None) };
        let chosen = self.args.insight.for_run(profile, Some(self.history))?;
        let suite = chosen.as_ref().map(Chosen::frozen).transpose()?.flatten();
        if suite.is_none_or(|suite| suite.sha256 != aim.suite_sha256) {
            let cause = format!("the Insight `{}` no longer has the suite that this run used", aim.id);
            return Err(Problem::new(cause, "put the suite back, or promote without --verify").into());
        }
        Ok(chosen)
    }

    /// Races `agent` against `agent-0`, and gives what was found, also in words.
    pub async fn verify(
        &self,
        name: CandidateId,
        agent: PathBuf,
        yes: bool,
    ) -> Result<Result<(Comparison, String), Exit>> {
        let args = ExperimentArgs {
            profile: self.args.experiment.profile.clone(),
            output: Some(self.folder.0.join("verified").join(name.to_string())),
            seed: Some(self.history.setup.seed.wrapping_add(SEED_STEP)),
            yes,
        };
        let agents = [&short(&self.folder.agent(CandidateId::BASELINE)), &short(&agent)];
        let raced = race(&args, &self.args.insight, agents, Vec::new()).await?;
        Ok(raced.map(|(found, experiment)| {
            let text =
                describe(&found, Path::new(&format!("On fresh trials, {name}")), Some(&experiment.folder.report()));
            (found, text)
        }))
    }
}
