//! Fills the task template from one trace, and tries the result.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::asker::{list, record, text};
use super::digest::excerpt;
use super::template::Template;
use super::{Author, Trace, clip};
use crate::agent::Agent;
use crate::candidate::Manifest;
use crate::journal::Outcome;
use crate::spec::{Problems, Task};
use crate::trial::{Assignment, check_verifiers};

const COPIED_FOLDERS: [&str; 3] = ["environment", "tests", "solution"];

#[derive(Deserialize, Serialize)]
struct Filling {
    values: Vec<Filled>,
    copies: Vec<Copied>,
}

#[derive(Deserialize, Serialize)]
struct Filled {
    placeholder: String,
    value: String,
}

#[derive(Deserialize, Serialize)]
struct Copied {
    from: String,
    to: String,
}

impl Author<'_> {
    /// One for each distinct task among the traces.
    pub(super) async fn write_tasks(&self, template: &Path, traces: &[&Trace], to: &Path) -> Result<()> {
        let (template, mut sources, mut written) = (Template::read(template)?, BTreeSet::new(), BTreeSet::new());
        for trace in traces {
            if sources.insert((trace.task.as_ref().map(|task| &task.name), trace.request())) {
                let dir = to.join(format!("authored-{:03}", written.len() + 1));
                self.write_task(&template, trace, &dir).await?;
                if !written.insert(Manifest::of_folder(&dir)?.digest()) {
                    fs_err::remove_dir_all(dir)?;
                }
            }
        }
        Ok(())
    }

    async fn write_task(&self, template: &Template<'_>, trace: &Trace, dir: &Path) -> Result<()> {
        let source = trace.task.as_ref().map(|task| Manifest::of_folder(&task.dir)).transpose()?.unwrap_or_default();
        let offered: Vec<&str> =
            source.files.keys().map(String::as_str).filter(|file| top_folder(file).is_some()).collect();
        let open: String = template.open.iter().map(|(file, text)| format!("### {file}\n{text}\n")).collect();
        let prompt = format!(
            "{}\n\n## The template\nIts files: {}\n{}\n\n## Placeholders\n{}\n\n## Files that may be copied\n{}\n\n{}",
            self.brief(),
            clip(&template.files.join(", "), self.room() / 20),
            clip(&open, self.room() / 4),
            json!(template.placeholders()),
            clip(&offered.join("\n"), self.room() / 20),
            excerpt(trace, self.room() / 3),
        );
        let schema = record(json!({
            "values": list(record(json!({"placeholder": text(), "value": text()}))),
            "copies": list(record(json!({"from": text(), "to": text()}))),
        }));
        let trying = async |filling: &Filling| {
            let values: BTreeMap<_, _> = filling.values.iter().map(|it| (&*it.placeholder, &*it.value)).collect();
            let mut faults = template.fill(&values, dir)?;
            for Copied { from, to } in &filling.copies {
                // From one folder to another, a task's answers could be handed to the agent.
                let is_allowed = offered.contains(&from.as_str()) && top_folder(from) == top_folder(to);
                let source = trace.task.as_ref().filter(|_| is_allowed).map(|task| task.dir.join(from));
                let _ = dir.join(to).parent().filter(|_| is_allowed).map(std::fs::create_dir_all);
                if source.is_none_or(|source| std::fs::copy(source, dir.join(to)).is_err()) {
                    faults.push(format!("{from} cannot be copied to {to}"));
                }
            }
            if faults.is_empty() {
                faults = self.faults_in_task(dir).await?;
            }
            Ok(if faults.is_empty() { Ok(()) } else { Err(faults) })
        };
        let what = format!("a task from the trace {}", trace.id);
        self.until_sound(&what, include_str!("prompts/task.md"), &prompt, &schema, trying).await.map(drop)
    }

    /// A task that cannot grade an empty run, or gives no value for a floor, would stop the experiment.
    async fn faults_in_task(&self, dir: &Path) -> Result<Vec<String>> {
        let mut problems = Problems::default();
        let task = Task::read(dir, &mut problems);
        check_verifiers(&task.iter().collect::<Vec<_>>(), &mut problems);
        let task = match problems.or_value(task) {
            Ok(task) => Arc::new(task),
            Err(problems) => return Ok(vec![problems.to_string()]),
        };
        let scratch = tempfile::tempdir()?;
        let dir = scratch.path().join("trial");
        let assignment = Assignment { task, agent: Agent::Nop, seed: 0, dir, attempts_before: 0, verify: true };
        let mut attempts = self.bench.run(&assignment).await?;
        // Its tests may have asked a judge, and the trial's own log is about to go.
        self.asker.ticket.adopt(attempts.iter().flat_map(|attempt| attempt.result.calls.clone()));
        self.bench.gateway.check()?;
        let result = attempts.pop().context("authoring was interrupted")?.result;
        let reason = result.reason.unwrap_or_default();
        anyhow::ensure!(
            result.outcome == Outcome::Scored || result.ungradable,
            "cannot try an authored task: {reason}"
        );
        if result.ungradable {
            return Ok(vec![format!("With an agent that does nothing, {reason}")]);
        }
        let lacking = self.profile.config.metrics().filter(|metric| !result.rewards.contains_key(&metric.name));
        Ok(lacking.map(|metric| format!("The task's verifier gives no `{}`", metric.name)).collect())
    }
}

/// `None` for a path that may not be copied, such as one that says how an image is built.
fn top_folder(path: &str) -> Option<&str> {
    let is_plain = Path::new(path).components().all(|part| matches!(part, Component::Normal(_)));
    let (top, _) = path.split_once('/').filter(|_| is_plain && !path.ends_with("Dockerfile"))?;
    COPIED_FOLDERS.contains(&top).then_some(top)
}
