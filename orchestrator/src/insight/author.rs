//! A model writes an Insight's suite: a metric, and train tasks from the template. Each part is tried before it is kept.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::digest::{CHARS_IN_A_TOKEN, excerpt};
use super::proof::{Draft, Prover};
use super::suite::{Contents, METRIC_FILE, TASKS_FOLDER};
use super::{Asker, Corpus, Suite, Trace, clip};
use crate::candidate::Manifest;
use crate::journal::{fresh_dir, write_json};
use crate::spec::{Insight, Problem, Profile};
use crate::trial::Bench;

/// The best graded of the uncited traces are shown, as one of them may serve as the control.
const OTHERS_SHOWN: usize = 2;
const LEAST_TRACES: usize = 3;

pub struct Author<'a> {
    pub profile: &'a Profile,
    pub insight: &'a Insight,
    pub corpus: &'a Corpus,
    pub asker: &'a Asker,
    pub bench: &'a Bench,
    pub notify: &'a dyn Fn(String),
}

impl Author<'_> {
    /// Writes the suite and freezes it in `dir`. Until then, an earlier suite there stays as it is.
    pub async fn write(&self, dir: &Path) -> Result<Suite> {
        let config = &self.profile.config;
        if self.profile.settings.task_template.as_ref().is_some_and(|template| !template.join("task.toml").is_file()) {
            let hint = "give a task's folder, or remove the key to author only a metric";
            return Err(self.profile.yaml.problem("task_template", "`task_template` has no task.toml", hint).into());
        }
        let ids: HashSet<_> = self.insight.trace_refs.iter().filter_map(|id| Some(&self.corpus.find(id)?.id)).collect();
        let is_cited = |trace: &&Trace| ids.contains(&trace.id);
        let (mut cited, mut others): (Vec<&Trace>, Vec<&Trace>) = self.corpus.traces.iter().partition(is_cited);
        if cited.is_empty() {
            let cause =
                format!("none of the traces that `{}` cites is among the train traces at hand", self.insight.id);
            return Err(Problem::new(
                cause,
                "pass their folder with --traces, or run with --no-insight; held-out traces are never used",
            )
            .into());
        }
        let most_tasks = config.eval_author.max_traces as usize;
        cited.truncate(most_tasks.max(LEAST_TRACES));
        let metrics: Vec<_> = config.metrics().cloned().collect();
        let share = |trace: &Trace| trace.grade(&metrics).map_or(0.0, |grade| grade.share);
        others.sort_by(|a, b| share(b).total_cmp(&share(a)));

        let freecad = Suite::has_freecad(self.profile);
        let backend = self.bench.backend.as_ref();
        let prover = Prover { backend, config, freecad, corpus: self.corpus, cited: &cited, others: &others };
        let prompt = self.metric_prompt(&cited, &others[..others.len().min(OTHERS_SHOWN)], freecad);
        let proving = async |draft: &Draft| prover.prove(draft).await;
        let system = include_str!("prompts/metric.md");
        let (draft, proof) = self.until_sound("the metric", system, &prompt, &Draft::schema(), proving).await?;

        let staged = dir.with_extension("part");
        fresh_dir(&staged)?;
        fs_err::write(staged.join(METRIC_FILE), &draft.code)?;
        write_json(&staged.join("control.json"), &draft.control)?;
        if let Some(template) = &self.profile.settings.task_template {
            self.write_tasks(template, &cited[..cited.len().min(most_tasks)], &staged.join(TASKS_FOLDER)).await?;
        }
        let seen = cited.iter().chain(others.iter().take(OTHERS_SHOWN)).filter_map(|trace| trace.task.as_ref());
        let contents = Contents {
            id: self.insight.id.clone(),
            title: self.insight.title.clone(),
            description: self.insight.description.clone(),
            metric: draft.name,
            metric_description: clip(&draft.description, 600),
            freecad,
            proof,
            drawn_from: seen.map(|task| Ok(Manifest::of_folder(&task.dir)?.digest())).collect::<Result<_>>()?,
        };
        let suite = Suite::freeze(&contents, &staged, dir)?;
        self.asker.forget();
        Ok(suite)
    }

    pub(super) fn room(&self) -> usize {
        self.profile.config.max_summary_tokens as usize * CHARS_IN_A_TOKEN
    }

    pub(super) fn brief(&self) -> String {
        let ethos = self.profile.ethos.as_ref().map_or("", |ethos| &ethos.text);
        let Insight { title, description, .. } = self.insight;
        let room = self.room() / 10;
        format!("## The fault\n{title}\n{}\n\n## What the agent is for\n{}", clip(description, room), clip(ethos, room))
    }

    fn metric_prompt(&self, cited: &[&Trace], others: &[&Trace], freecad: bool) -> String {
        let each = (self.room() / 2 / (cited.len() + others.len())).max(400);
        let show = |trace: &&Trace| {
            let is_meant = |id: &str| self.corpus.find(id).is_some_and(|meant| meant.id == trace.id);
            let cited = self.insight.evidence.iter().find(|cited| is_meant(&cited.trace_id));
            let steps = cited.map(|cited| format!("\nThe fault shows in steps {:?}.", cited.steps)).unwrap_or_default();
            let saved = trace.dir.as_ref().and_then(|dir| Manifest::of_folder(&dir.join("artifacts")).ok());
            let files = saved.unwrap_or_default().files.into_keys().collect::<Vec<_>>().join(", ");
            format!("{}{steps}\nIn /trial/artifacts: {}\n\n", excerpt(trace, each), clip(&files, each / 8))
        };
        format!(
            "{}\n\n{}## The Insight's traces\n{}## Other traces, which may have the fault too\n{}",
            self.brief(),
            if freecad { "Your program and your script may run `freecadcmd`.\n\n" } else { "" },
            cited.iter().map(show).collect::<String>(),
            others.iter().map(show).collect::<String>(),
        )
    }

    /// Asks, tries the answer, and hands its faults back a bounded number of times.
    pub(super) async fn until_sound<A: DeserializeOwned + Serialize, P>(
        &self,
        what: &str,
        system: &str,
        prompt: &str,
        schema: &Value,
        trying: impl AsyncFn(&A) -> Result<Result<P, Vec<String>>>,
    ) -> Result<(A, P)> {
        let repairs = self.profile.config.eval_author.max_validation_repair_attempts;
        let (mut asking, mut faults) = (prompt.to_owned(), String::new());
        for attempt in 1..=repairs + 1 {
            (self.notify)(format!("Authoring {what}, attempt {attempt} of at most {}", repairs + 1));
            let answer: A = self.asker.ask(system, &asking, schema).await?;
            faults = match trying(&answer).await? {
                Ok(proof) => return Ok((answer, proof)),
                Err(faults) => clip(&faults.join("\n"), self.room() / 10),
            };
            (self.notify)(faults.clone());
            let answer = serde_json::to_string(&answer)?;
            asking = format!("{prompt}\n\n## Your attempt {attempt}\n{answer}\n\n## What is wrong with it\n{faults}");
        }
        self.asker.forget();
        anyhow::bail!(
            "{what} failed its proof in every attempt, so no suite was kept. Try again, sharpen the Insight's \
             description, or use a stronger `models.analyst`. The last attempt: {faults}"
        )
    }
}
