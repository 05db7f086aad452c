use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::insights::{gather, usage_line};
use super::prepare::{notifier, provide, terms};
use super::profile_args::ProfileArgs;
use super::terminal::{Exit, confirm, note, say, say_json, short, show_problem};
use crate::insight::{Asker, Author, Store, Suite};
use crate::journal::{History, ModelCall, Usage};
use crate::model::{Gateway, Ticket};
use crate::sandbox::Backend;
use crate::spec::{Image, Insight, InsightFile, InsightStatus, Problem, Profile, Role, number};
use crate::trial::{Bench, BenchOptions, Needs};

/// Has a model write a metric and tasks that detect an Insight, proves them, and freezes them
#[derive(clap::Args)]
#[command(after_help = "Example: trueup author --insight-id false-success")]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    insight: InsightArgs,
    /// Replace the suite that the Insight has. Runs with the old one cannot be resumed, or compared with new ones
    #[arg(long)]
    again: bool,
    /// Install what is missing without asking
    #[arg(long, short)]
    yes: bool,
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct InsightArgs {
    /// An Insight file, or the id of an Insight that `analyze` filed
    #[arg(long, value_name = "FILE|ID")]
    insight: Option<PathBuf>,
    /// Which Insight of the file: its id, its title, or its place from 0
    #[arg(long)]
    insight_id: Option<String>,
    /// Where the Insight's traces are, if not where `analyze` found them
    #[arg(long, value_name = "PATH")]
    traces: Vec<PathBuf>,
}

/// An Insight, and where its suite is or will be.
pub struct Chosen {
    insight: Insight,
    /// Its file, and the word that selects it there.
    place: (PathBuf, String),
    sources: Vec<PathBuf>,
    store: Store,
    /// The words that choose it again.
    pub flags: Vec<String>,
}

impl InsightArgs {
    pub fn names_one(&self) -> bool {
        self.insight.is_some() || self.insight_id.is_some()
    }

    /// With no flag, a run goes on as it began, or takes the open Insight that has a suite, or NeMo's file.
    pub fn for_run(&self, profile: &Profile, earlier: Option<&History>) -> Result<Option<Chosen>> {
        let store = Store { beside: profile.dir.clone() };
        if self.names_one() {
            return self.choose(profile, None).map(Some);
        }
        if let Some(history) = earlier {
            return history.setup.insight.as_ref().map(|aim| self.choose(profile, Some(&aim.id))).transpose();
        }
        if !store.file().is_file() {
            return store.nemo_file().is_file().then(|| self.choose(profile, None)).transpose();
        }
        let mut ready = store.insights()?;
        ready.retain(|insight| insight.status == InsightStatus::Open && Suite::exists(&store.suite_dir(insight)));
        match &ready[..] {
            [] => Ok(None),
            [only] => self.choose(profile, Some(&only.id)).map(Some),
            _ => {
                let ids = ready.iter().map(|insight| insight.id.as_str()).collect::<Vec<_>>().join(", ");
                let hint = format!("pass --no-insight, or --insight-id with one of: {ids}");
                Err(Problem::new("several open Insights have a suite", hint).in_file(store.file()).into())
            }
        }
    }

    fn choose(&self, profile: &Profile, usual_id: Option<&str>) -> Result<Chosen> {
        let store = Store { beside: profile.dir.clone() };
        let is_id = |word: &&Path| !word.is_file() && word.extension().is_none() && word.components().count() == 1;
        let (id, given) = match self.insight.as_deref() {
            Some(word) if is_id(&word) && self.insight_id.is_none() => (word.to_str(), None),
            given => (self.insight_id.as_deref().or(usual_id), given),
        };
        let file: InsightFile = store.open(given)?;
        let insight = file.insights[file.select(id)?].clone();
        if let Some((own, other)) = profile.settings.agent.as_ref().zip(insight.agent.as_ref()).filter(|(a, b)| a != b)
        {
            let cause = format!("`{}` is about the agent `{other}`, and the profile's is `{own}`", insight.id);
            return Err(Problem::new(cause, "correct `agent` in one of the two").in_file(&file.path).into());
        }
        let path = given.into_iter().flat_map(|path| ["--insight".to_owned(), path.display().to_string()]);
        let traces = self.traces.iter().flat_map(|path| ["--traces".to_owned(), path.display().to_string()]);
        let word = id.unwrap_or(&insight.id).to_owned();
        let flags = path.chain(["--insight-id".to_owned(), word.clone()]).chain(traces).collect();
        let sources = if self.traces.is_empty() { Store::sources(&file, &insight) } else { self.traces.clone() };
        Ok(Chosen { insight, place: (file.path, word), sources, store, flags })
    }
}

impl Chosen {
    fn dir(&self) -> PathBuf {
        self.store.suite_dir(&self.insight)
    }

    pub fn frozen(&self) -> Result<Option<Suite>> {
        Suite::exists(&self.dir()).then(|| Suite::read(&self.dir())).transpose()
    }

    pub async fn resolve(&self) -> Result<String> {
        self.store.resolve(&self.place.0, &self.place.1).await
    }

    pub fn title(&self) -> &str {
        &self.insight.title
    }

    /// Every call that authoring has charged to `payer`, also in attempts that were cut off.
    pub fn calls(&self, payer: &str) -> Result<Vec<ModelCall>> {
        Ok(Ticket::read_log(&self.store.calls(payer)?))
    }

    /// For when a journal holds them.
    pub fn forget_calls(&self, payer: &str) {
        let _ = self.store.calls(payer).map(std::fs::remove_file);
    }

    pub async fn author(&self, profile: &Profile, backend: Arc<dyn Backend>, payer: &str) -> Result<Suite> {
        let (gateway, mut spent) = (Gateway::of(profile), Usage::default());
        spent.add(&self.calls(payer)?);
        gateway.limit(&profile.config.budget, spent.cost_usd.unwrap_or_default(), 0.0);
        let ticket = gateway.ticket(Role::Analyst)?.logged_to(&self.store.calls(payer)?);
        let corpus = gather(&self.sources, Some(profile), None)?;
        let _lock = self.store.lock().await?;
        let asker =
            Asker { ticket, memo: self.store.memo(&self.dir().file_name().unwrap_or_default().to_string_lossy()) };
        let options = BenchOptions { session: None, gateway, ..BenchOptions::of(profile) };
        let bench = Bench::new(backend, options, notifier());
        let author =
            Author { profile, insight: &self.insight, corpus: &corpus, asker: &asker, bench: &bench, notify: &note };
        let suite = author.write(&self.dir()).await;
        bench.backend.settle().await;
        let mut usage = Usage::default();
        usage.add(&asker.ticket.calls());
        note(usage_line(usage));
        suite
    }
}

/// An authored metric runs in the toolbox, whatever the tasks run in.
pub fn add_toolbox(needs: &mut Needs, profile: &Profile) {
    needs
        .images
        .entry(Image::Toolbox { freecad: Suite::has_freecad(profile) })
        .or_insert_with(|| profile.yaml.path.clone());
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut examination = args.profile.examine(None)?;
    let bad_input = examination.has_errors();
    let machine = examination.check_machine(None).await;
    examination.problems().filter(|problem| problem.is_error()).for_each(show_problem);
    let sound = !examination.has_errors();
    let (Some((backend, mut needs)), Some(subject), true) = (machine, examination.subject, sound) else {
        return Ok(if bad_input { Exit::BadInput } else { Exit::Failed });
    };
    let profile = &subject.profile;
    let chosen = args.insight.choose(profile, None)?;
    let payer = format!("author-{}", uuid::Uuid::new_v4().simple());
    let frozen = if args.again { None } else { chosen.frozen()? };
    let (reused, suite) = match frozen {
        Some(suite) => (true, suite),
        None => {
            add_toolbox(&mut needs, profile);
            let terms = terms(backend.as_ref(), &needs)?;
            if !terms.is_empty() && !confirm(&format!("{} Go on?", terms.join(" ")), args.yes)? {
                return Ok(Exit::Interrupted);
            }
            provide(backend.as_ref(), &needs).await?;
            (false, chosen.author(profile, backend, &payer).await?)
        }
    };

    let (contents, mut usage) = (&suite.contents, Usage::default());
    usage.add(&chosen.calls(&payer)?);
    if args.json {
        let tasks: Vec<_> = suite.tasks.iter().map(|task| &task.name).collect();
        say_json(&json!({
            "insight": contents.id, "metric": contents.metric, "proof": contents.proof, "tasks": tasks,
            "sha256": suite.sha256, "dir": suite.dir, "reused": reused, "usage": usage,
        }))?;
        return Ok(Exit::Done);
    }
    let proof = &contents.proof;
    say(format!("Metric {}: {}", contents.metric, contents.metric_description));
    proof.traces.iter().for_each(|(id, score)| say(format!("  {}  the trace {id}", number(*score))));
    say(format!("  {}  an empty run", number(proof.empty_run)));
    say(format!(
        "  {}  the control, {}",
        number(proof.control),
        proof.control_trace.as_deref().unwrap_or("which the model made up")
    ));
    let state = if reused { "It was frozen earlier" } else { "It is frozen" };
    say(format!("{} train tasks. {state} in {}, as {}", suite.tasks.len(), short(&suite.dir).display(), suite.sha256));
    Ok(Exit::Done)
}
