use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::terminal::{Exit, note, say, say_json, short, show_problem};
use crate::doctor::Subject;
use crate::insight::{Corpus, Store, Suite, describe_step};
use crate::journal::Usage;
use crate::spec::{CandidateId, InsightFile, InsightStatus, Problems, Profile, dollars};

const MOST_TRACES_SHOWN: usize = 5;

/// Lists, shows and resolves Insights
#[derive(clap::Args)]
#[command(after_help = "Example: trueup insights show false-success")]
pub struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// optimizer.yaml, or its folder. Default: the nearest one here or above, if there is one
    #[arg(long, global = true)]
    profile: Option<PathBuf>,
    /// An Insight file. Default: the one that `analyze` writes beside the profile
    #[arg(long, global = true, value_name = "FILE")]
    insight: Option<PathBuf>,
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// One line for each Insight. This is the default
    #[command(after_help = "Example: trueup insights list --json")]
    List,
    /// An Insight, with the steps that it cites
    #[command(after_help = "Example: trueup insights show false-success")]
    Show { id: String },
    /// Marks an Insight as fixed. An analysis that finds it in new traces reopens it
    #[command(after_help = "Example: trueup insights resolve false-success")]
    Resolve { id: String },
}

/// The profile, if there is one, and the place of its Insights.
pub struct Home {
    pub profile: Option<Profile>,
    pub store: Store,
}

impl Home {
    pub fn find(given: Option<&Path>) -> Result<Self> {
        let path = match Profile::locate(given) {
            Err(_) if given.is_none() => {
                return Ok(Self { profile: None, store: Store { beside: std::env::current_dir()? } });
            }
            path => path?,
        };
        let mut problems = Problems::default();
        let profile = Profile::read(&path, None, &mut problems);
        let profile = problems.or_value(profile)?;
        Ok(Self { store: Store { beside: profile.dir.clone() }, profile: Some(profile) })
    }

    /// Fetches the agent, whose agent.yaml may be what names the models.
    pub fn with_models(self) -> Result<Self> {
        Ok(Self { profile: self.profile.map(Subject::new).transpose()?.map(|subject| subject.profile), ..self })
    }
}

/// Reads traces, and says what was left out.
pub fn gather(sources: &[PathBuf], profile: Option<&Profile>, candidate: Option<CandidateId>) -> Result<Corpus> {
    let corpus = Corpus::gather(sources, profile, candidate)?;
    corpus.unread.iter().for_each(show_problem);
    if corpus.held_out > 0 {
        note(format!("{} traces of validation and test tasks were left out.", corpus.held_out));
    }
    Ok(corpus)
}

pub fn usage_line(usage: Usage) -> String {
    format!("Model calls: {} tokens; cost {}.", usage.tokens, dollars(usage.cost_usd))
}

pub async fn run(args: Args) -> Result<Exit> {
    let home = Home::find(args.profile.as_deref())?;
    let file = home.store.open(args.insight.as_deref())?;
    match args.action.unwrap_or(Action::List) {
        Action::List if args.json => say_json(&json!({"insights": file.insights}))?,
        Action::List => {
            for insight in file.insights.iter().filter(|insight| insight.status != InsightStatus::Deleted) {
                let suite = if Suite::exists(&home.store.suite_dir(insight)) { ", has a suite" } else { "" };
                let traces = insight.trace_refs.len();
                say(format!("{:8}  {}: {} ({traces} traces{suite})", insight.status, insight.id, insight.title));
            }
        }
        Action::Show { id } if args.json => say_json(&file.insights[file.select(Some(&id))?])?,
        Action::Show { id } => show(&home, &file, file.select(Some(&id))?)?,
        Action::Resolve { id } => {
            let id = home.store.resolve(&file.path, &id).await?;
            match args.json {
                true => say_json(&json!({"id": id, "status": InsightStatus::Resolved}))?,
                false => say(format!("Resolved {id} in {}", short(&file.path).display())),
            }
        }
    }
    Ok(Exit::Done)
}

fn show(home: &Home, file: &InsightFile, place: usize) -> Result<()> {
    let insight = &file.insights[place];
    say(format!("{} ({}, {})\n\n{}", insight.title, insight.id, insight.status, insight.description));
    let corpus = Corpus::gather(&Store::sources(file, insight), home.profile.as_ref(), None)?;
    for id in insight.trace_refs.iter().take(MOST_TRACES_SHOWN) {
        let Some(trace) = corpus.find(id) else {
            say(format!("\nTrace {id}, which is not at hand"));
            continue;
        };
        say(format!(
            "\nTrace {id}{}",
            trace.dir.as_ref().map(|dir| format!(", in {}", short(dir).display())).unwrap_or_default()
        ));
        let is_cited =
            |number: &u64| insight.evidence.iter().any(|cited| cited.trace_id == *id && cited.steps.contains(number));
        for (number, step) in trace.steps().filter(|(number, _)| is_cited(number)) {
            say(format!("  step {number}, {}", describe_step(step, 240).replace('\n', "\n    ")));
        }
    }
    if insight.trace_refs.len() > MOST_TRACES_SHOWN {
        say(format!("\n{} more traces; --json lists them.", insight.trace_refs.len() - MOST_TRACES_SHOWN));
    }
    Ok(())
}
