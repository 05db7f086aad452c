use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::publish::{Publication, Published};
use super::rerun::Rerun;
use super::terminal::{Exit, confirm, note, say, say_json, short};
use crate::experiment::standings;
use crate::journal::Folder;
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
    let show: fn(String) = if args.json { note } else { say };
    let chosen = choose(&history, &standings, args.candidate, args.unconfirmed);
    let only_archives = args.all && args.candidate.is_none() && !args.verify && !history.setup.compared;
    let name = match chosen {
        Err(_) if only_archives => None,
        chosen => Some(chosen.map_err(|problem| problem.in_file(&args.dir))?),
    };
    let rerun = Rerun::of(&folder, &history, args.profile.as_deref())?;
    let subject = rerun.subject()?;
    let (source, dir) = (&subject.profile.source, &subject.source_dir);
    let (in_git, undoes) = (matches!(source, Source::Git(_)), name == Some(CandidateId::BASELINE));
    if !in_git && (args.push || args.all) {
        let hint = "leave out --push and --all, and commit the change yourself";
        return Err(Problem::new("is a folder, so it has no branches", hint).in_file(short(dir)).into());
    }
    if undoes && (in_git || args.verify) {
        let hint = "to undo a promotion, leave out --verify; in git, close its request or revert its commit";
        return Err(Problem::new("agent-0 is the agent as it was before the run", hint).into());
    }
    let insight = if args.verify { rerun.insight(&subject.profile)? } else { None };
    let shown = if in_git { source.to_string() } else { short(dir).display().to_string() };
    let mut promoted = Promoted { candidate: name, source: shown.clone(), ..Promoted::default() };
    let mut publication = Publication::of(&folder, &history, &subject, args.push, args.all)?;

    let change = name.map(|name| match undoes {
        true => Change::undoing(&folder, &history, dir),
        false => Change::of(&folder, &history, name),
    });
    if let Some((name, change)) = name.zip(change.transpose()?) {
        let pending = change.pending(dir).map_err(|error| named(error, dir, &shown))?;
        if pending.is_empty() {
            show(format!("{shown} already is {name}."));
            publication = None;
        } else {
            show(change.diff()?.trim_end().to_owned());
            show(format!("\n{}", headline(&history, &standings)));
            let question =
                publication.as_ref().map_or_else(|| format!("Apply {name} to {shown}?"), |it| it.question(Some(name)));
            if !confirm(&question, args.yes)? {
                note("Nothing was changed.");
                return Ok(Exit::Failed);
            }
            promoted.changed = if in_git { pending } else { change.apply(dir)? };
        }
        let experiment = shlex::try_quote(&args.dir.to_string_lossy())?.into_owned();
        if !in_git && !promoted.changed.is_empty() {
            let undo = if undoes { String::new() } else { format!(" To undo it: trueup promote {experiment} agent-0") };
            show(format!("{shown} is now {name}.{undo}"));
        }
        if args.verify {
            let agent = if in_git { folder.agent(name) } else { dir.clone() };
            let found = match rerun.verify(name, agent, args.yes).await? {
                Ok((found, text)) => {
                    show(text);
                    found
                }
                Err(exit) => {
                    note(format!("{name} is not verified yet. To go on: trueup promote {experiment} {name} --verify"));
                    return Ok(exit);
                }
            };
            if found.finding != Finding::Better {
                show(format!("Fresh trials did not confirm {name}. Nothing was pushed, and no Insight was resolved."));
                publication = None;
            } else if let Some(insight) = insight {
                let id = insight.resolve().await?;
                show(format!("Resolved the Insight {id}."));
                promoted.resolved_insight = Some(id);
            }
            promoted.verified = Some(found);
        }
    } else if !confirm(&publication.as_ref().map(|it| it.question(None)).unwrap_or_default(), args.yes)? {
        return Ok(Exit::Failed);
    }
    if let Some(publication) = publication {
        promoted.published = publication.carry_out(name, show)?;
    }
    if args.json {
        say_json(&promoted)?;
    }
    Ok(Exit::failed_if(promoted.verified.is_some_and(|found| found.finding != Finding::Better)))
}

/// A clone's temporary path would mean nothing to the user.
fn named(error: anyhow::Error, dir: &Path, shown: &str) -> anyhow::Error {
    let rename = |file: PathBuf| file.strip_prefix(dir).map_or(file.clone(), |inner| Path::new(shown).join(inner));
    let renamed = |problem: Problem| Problem { file: problem.file.clone().map(rename), ..problem }.into();
    error.downcast::<Problem>().map_or_else(|error| error, renamed)
}
