use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::publish::{Publication, Published};
use super::rerun::Rerun;
use super::terminal::{Exit, confirm, note, quoted, say, say_json, short};
use crate::doctor::Subject;
use crate::experiment::standings;
use crate::journal::{Folder, History, Standings};
use crate::report::headline;
use crate::search::{Comparison, Finding};
use crate::ship::{Change, choose};
use crate::spec::{CandidateId, Problem, Source};

/// Shows a winner's audited change, and applies it to the agent's source
#[derive(clap::Args)]
#[command(after_help = "Examples:
  trueup promote experiments/first
  trueup promote experiments/first --verify --push --yes
  trueup promote experiments/first agent-0      # undoes it")]
pub struct Args {
    /// The experiment folder
    dir: PathBuf,
    /// Default: the winner. agent-0 undoes a promotion
    candidate: Option<CandidateId>,
    /// Take a candidate that is not a confirmed winner
    #[arg(long)]
    unconfirmed: bool,
    /// Race the promoted agent against agent-0 on fresh trials. If it wins again, resolve its Insight
    #[arg(long)]
    verify: bool,
    /// For an agent in git: push the branch, and open a draft pull request
    #[arg(long)]
    push: bool,
    /// For an agent in git: also make a branch for every other candidate that passed the audit
    #[arg(long)]
    all: bool,
    /// optimizer.yaml, or its folder. Default: the one that the run used
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Promoted {
    candidate: Option<CandidateId>,
    source: String,
    /// The files that were written or deleted.
    changed: Vec<String>,
    verified: Option<Comparison>,
    resolved_insight: Option<String>,
    #[serde(flatten)]
    published: Published,
}

pub async fn run(args: Args) -> Result<Exit> {
    let folder = Folder(super::prepare::absolute(&args.dir)?);
    let history = folder.history()?;
    let standings = standings(&history);
    let name = args.chosen(&history, &standings)?;
    let rerun = Rerun::of(&folder, &history, args.profile.as_deref())?;
    let subject = rerun.subject()?;
    let promotion = Promotion::new(&args, &folder, &history, &subject);
    promotion.check_flags(name)?;
    let insight = if args.verify { rerun.insight(&subject.profile)? } else { None };
    let mut publication = Publication::of(&folder, &history, &subject, args.push, args.all)?;
    let mut promoted = Promoted { candidate: name, source: promotion.shown.clone(), ..Promoted::default() };

    let question = publication.as_ref().map(|publication| publication.question(name));
    let agreed = match name {
        Some(name) => promotion.apply(name, &standings, question)?,
        None => confirm(&question.unwrap_or_default(), args.yes)?.then(Vec::new),
    };
    let Some(changed) = agreed else {
        note("Nothing was changed.");
        return Ok(Exit::Failed);
    };
    promoted.changed = changed;
    if name.is_some() && promoted.changed.is_empty() {
        publication = None;
    }
    if let Some(name) = name.filter(|_| args.verify) {
        match promotion.verify(name, &rerun).await? {
            Ok(found) => promoted.verified = Some(found),
            Err(exit) => return Ok(exit),
        }
    }
    let is_refuted = promoted.verified.as_ref().is_some_and(|found| found.finding != Finding::Better);
    if let Some(insight) = insight.filter(|_| !is_refuted) {
        let id = insight.resolve().await?;
        (promotion.show)(format!("Resolved the Insight {id}."));
        promoted.resolved_insight = Some(id);
    }
    if let Some(publication) = publication.filter(|_| !is_refuted) {
        promoted.published = publication.carry_out(name, promotion.show)?;
    }
    if args.json {
        say_json(&promoted)?;
    }
    Ok(Exit::failed_if(is_refuted))
}

impl Args {
    /// `None` when there is no winner, and `--all` still has branches to make.
    fn chosen(&self, history: &History, standings: &Standings) -> Result<Option<CandidateId>, Problem> {
        let only_archives = self.all && self.candidate.is_none() && !self.verify && !history.setup.compared;
        match choose(history, standings, self.candidate, self.unconfirmed) {
            Err(_) if only_archives => Ok(None),
            chosen => chosen.map(Some).map_err(|problem| problem.in_file(&self.dir)),
        }
    }

    /// The command that promotes `name` from the same experiment, with the same profile.
    fn command(&self, name: CandidateId) -> Result<String> {
        let profile = self.profile.as_deref().map(quoted).transpose()?;
        let profile = profile.map_or(String::new(), |profile| format!(" --profile {profile}"));
        Ok(format!("trueup promote {} {name}{profile}", quoted(&self.dir)?))
    }

    fn command_to_verify(&self, name: CandidateId) -> Result<String> {
        let flags = [(self.unconfirmed, " --unconfirmed"), (self.push, " --push"), (self.all, " --all")];
        let flags: String = flags.into_iter().filter_map(|(is_given, flag)| is_given.then_some(flag)).collect();
        Ok(format!("{} --verify{flags}", self.command(name)?))
    }
}

struct Promotion<'a> {
    args: &'a Args,
    folder: &'a Folder,
    history: &'a History,
    /// The agent's folder. For an agent in git, it is in a temporary clone.
    dir: &'a Path,
    in_git: bool,
    /// The source, as the user knows it.
    shown: String,
    show: fn(String),
}

impl<'a> Promotion<'a> {
    fn new(args: &'a Args, folder: &'a Folder, history: &'a History, subject: &'a Subject) -> Self {
        let (source, dir) = (&subject.profile.source, &subject.source_dir);
        let in_git = matches!(source, Source::Git(_));
        let shown = if in_git { source.to_string() } else { short(dir).display().to_string() };
        Self { args, folder, history, dir, in_git, shown, show: if args.json { note } else { say } }
    }

    fn check_flags(&self, name: Option<CandidateId>) -> Result<(), Problem> {
        if !self.in_git && (self.args.push || self.args.all) {
            let hint = "leave out --push and --all, and commit the change yourself";
            return Err(Problem::new("is a folder, so it has no branches", hint).in_file(&self.shown));
        }
        if name == Some(CandidateId::BASELINE) && (self.in_git || self.args.verify) {
            let hint = "to undo a promotion, leave out --verify; in git, close its request or revert its commit";
            return Err(Problem::new("agent-0 is the agent as it was before the run", hint));
        }
        Ok(())
    }

    /// Shows the change, asks, and gives the paths that it touches, or `None` for a no. A clone is not written to.
    fn apply(&self, name: CandidateId, standings: &Standings, question: Option<String>) -> Result<Option<Vec<String>>> {
        let Self { args, folder, history, dir, show, in_git, ref shown } = *self;
        let undoes = name == CandidateId::BASELINE;
        let change = if undoes { Change::undoing(folder, history, dir) } else { Change::of(folder, history, name) }?;
        let pending = change.pending(dir).map_err(|error| named(error, dir, shown))?;
        if pending.is_empty() {
            show(format!("{shown} already is {name}."));
            return Ok(Some(pending));
        }
        show(change.diff()?.trim_end().to_owned());
        show(format!("\n{}", headline(history, standings)));
        if !confirm(&question.unwrap_or_else(|| format!("Apply {name} to {shown}?")), args.yes)? {
            return Ok(None);
        }
        if in_git {
            return Ok(Some(pending));
        }
        let changed = change.apply(dir)?;
        let undo =
            if undoes { String::new() } else { format!(" To undo it: {}", args.command(CandidateId::BASELINE)?) };
        show(format!("{shown} is now {name}.{undo}"));
        Ok(Some(changed))
    }

    /// What fresh trials found, or the exit status of not finishing them.
    async fn verify(&self, name: CandidateId, rerun: &Rerun<'_>) -> Result<Result<Comparison, Exit>> {
        let agent = if self.in_git { self.folder.agent(name) } else { self.dir.to_owned() };
        let (found, text) = match rerun.verify(name, agent, self.args.yes).await? {
            Ok(raced) => raced,
            Err(exit) => {
                note(format!("{name} is not verified yet. To go on: {}", self.args.command_to_verify(name)?));
                return Ok(Err(exit));
            }
        };
        (self.show)(text);
        if found.finding != Finding::Better {
            (self.show)(format!(
                "Fresh trials did not confirm {name}. Nothing was pushed, and no Insight was resolved."
            ));
        }
        Ok(Ok(found))
    }
}

/// A clone's temporary path would mean nothing to the user.
fn named(error: anyhow::Error, dir: &Path, shown: &str) -> anyhow::Error {
    let rename = |file: PathBuf| file.strip_prefix(dir).map_or(file.clone(), |inner| Path::new(shown).join(inner));
    let renamed = |problem: Problem| Problem { file: problem.file.clone().map(rename), ..problem }.into();
    error.downcast::<Problem>().map_or_else(|error| error, renamed)
}

#[cfg(test)]
mod tests {
    use clap::{Args as _, FromArgMatches};

    use super::*;

    #[test]
    fn the_command_to_go_on_keeps_the_flags_that_were_given() {
        let words = ["promote", "my run", "--unconfirmed", "--verify", "--push", "--profile", "demo"];
        let matches = Args::augment_args(clap::Command::new("promote")).get_matches_from(words);
        assert_eq!(
            Args::from_arg_matches(&matches).unwrap().command_to_verify(CandidateId(2)).unwrap(),
            "trueup promote 'my run' agent-2 --profile demo --verify --unconfirmed --push"
        );
    }
}
