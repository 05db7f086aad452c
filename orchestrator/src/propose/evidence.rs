//! All that a proposer may know. Whatever is not written here is absent from its sandbox.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::Workshop;
use super::tune::Tried;
use crate::insight::Trace;
use crate::journal::{Outcome, Proposal, Purpose, Trial, link_tree, write_json};
use crate::search::check_range;
use crate::spec::{CandidateId, Direction, Problem, Split};

impl Workshop<'_> {
    /// This round's smoke trials are left out: which of them have ended depends on timing, and a proposal must not.
    /// A repair is made when all have ended, and sees those of the candidate that it repairs.
    fn train_trials(&self, proposal: &Proposal) -> Vec<&Trial> {
        let failed = self.history.failed_before(proposal.candidate).next();
        let settled = |trial: &&Trial| {
            trial.key.round < proposal.round
                || trial.key.purpose == Purpose::Train
                || Some(trial.key.candidate) == failed
        };
        let on_train = self.history.trials().filter(|trial| trial.key.split == Split::Train);
        let mut trials: Vec<_> =
            on_train.filter(settled).filter(|trial| trial.result.outcome != Outcome::HarnessFailed).collect();
        trials.sort_by_key(|trial| trial.key);
        trials
    }

    pub(super) fn write_evidence(&self, proposal: &Proposal, to: &Path) -> Result<()> {
        let write = |name: &str, content: &[u8]| {
            to.join(name).parent().map(fs_err::create_dir_all).transpose()?;
            fs_err::write(to.join(name), content)
        };
        if let Some(ethos) = &self.profile.ethos {
            write("ETHOS.md", ethos.text.as_bytes())?;
        }
        for task in self.profile.tasks(Split::Train) {
            write(&format!("tasks/{}/instruction.md", task.name), task.instruction.as_bytes())?;
        }
        let mut trials = Vec::new();
        for trial in self.train_trials(proposal) {
            let failed = trial.result.outcome == Outcome::AgentFailed;
            let name = trial.dir.file_name().unwrap_or_default().to_string_lossy();
            let files = (trial.key.candidate == proposal.parent || failed)
                .then(|| format!("trials/{}/{name}", trial.key.candidate));
            for (files, part) in
                files.iter().flat_map(|files| ["agent", "artifacts", "verifier"].map(|part| (files, part)))
            {
                link_tree(&self.folder.0.join(&trial.dir).join(part), &to.join(files).join(part))?;
            }
            trials.push(json!({
                "candidate": trial.key.candidate,
                "task": self.history.task_name(trial),
                "outcome": trial.result.outcome,
                "rewards": trial.result.rewards,
                "reason": trial.result.reason,
                "files": files,
            }));
        }
        for name in self.history.candidates().map(|candidate| candidate.proposal.candidate) {
            write(&format!("diffs/{name}.diff"), &fs_err::read(self.folder.audit_file(name, "change.diff"))?)?;
        }
        if self.history.failed_before(proposal.candidate).next().is_some() {
            link_tree(&self.folder.agent(proposal.parent), &to.join("parent"))?;
        }
        let mut brief = self.brief(proposal);
        brief["trials"] = trials.into();
        write_json(&to.join("evidence.json"), &brief)
    }

    pub(super) fn aims(&self) -> Value {
        let config = &self.profile.config;
        let insight = self.history.setup.insight.as_ref().map(
            |aim| json!({"title": aim.title, "description": aim.description, "metric_description": aim.metric_description}),
        );
        json!({"objectives": config.objective_function, "floors": config.regression_metrics, "insight": insight})
    }

    /// evidence.json, but for its list of trials.
    pub(super) fn brief(&self, proposal: &Proposal) -> Value {
        let earlier = self.history.candidates().map(|candidate| {
            let Proposal { candidate: name, parent, .. } = candidate.proposal;
            // Only a refusal before any trial is told: every later verdict rests on validation.
            let refused = candidate.dropped.as_ref().map(|dropped| &dropped.reason);
            let (description, diff) = (&candidate.description, format!("diffs/{name}.diff"));
            json!({"name": name, "parent": parent, "description": description, "diff": diff, "refused": refused})
        });
        let repair = self.history.failed_before(proposal.candidate).next().map(|failed| {
            let refused = self.history.candidate(failed).and_then(|built| Some(built.dropped.clone()?.reason));
            let own = self.history.trials().filter(|trial| trial.key.candidate == failed);
            let smoke = own.filter(|trial| trial.key.purpose == Purpose::Smoke);
            let crashes = smoke.filter_map(|trial| {
                Some(format!("on the task {}, {}", self.history.task_name(trial), trial.result.reason.as_ref()?))
            });
            json!({"of": failed, "faults": refused.into_iter().chain(crashes).collect::<BTreeSet<_>>()})
        });
        let aims = self.aims();
        json!({
            "candidate": proposal.candidate,
            "parent": proposal.parent,
            "round": proposal.round,
            "objectives": aims["objectives"],
            "floors": aims["floors"],
            "insight": aims["insight"],
            "editable": self.profile.scope.editable,
            "pinned": self.profile.scope.pinned,
            "root_causes": self.diagnosis(proposal).map_or(&[][..], |found| &found.causes),
            "earlier_candidates": earlier.collect::<Vec<_>>(),
            "repair": repair,
        })
    }

    /// What the root-cause analysis reads.
    pub(super) fn parents_traces(&self, proposal: &Proposal) -> Result<Vec<Trace>, Problem> {
        let own = self.train_trials(proposal).into_iter().filter(|trial| trial.key.candidate == proposal.parent);
        let read = |Trial { dir, result, .. }: &Trial| {
            Trace::of_trial(&self.folder.0.join(dir), result.rewards.clone(), result.reason.clone())
        };
        own.map(read).collect()
    }

    /// Every earlier candidate, with the first objective's mean on each train task that it ran.
    pub(super) fn tried(&self, proposal: &Proposal) -> Vec<Tried> {
        let Some(objective) = self.profile.config.objective_function.first() else { return Vec::new() };
        let [low, high] = objective.bounds();
        let score = |value: f64| {
            let share =
                if (high - low).is_finite() { (value - low) / (high - low) } else { 0.5 + value.asinh() / 40.0 };
            if objective.direction == Direction::Maximize { share } else { 1.0 - share }
        };
        let mut scores: BTreeMap<CandidateId, BTreeMap<String, Vec<f64>>> = BTreeMap::new();
        for trial in self.train_trials(proposal) {
            let value =
                trial.result.rewards.get(&objective.name).filter(|value| check_range(objective, **value).is_ok());
            let of_task =
                scores.entry(trial.key.candidate).or_default().entry(self.history.task_name(trial).to_owned());
            of_task.or_default().push(value.map_or(0.0, |value| score(*value)));
        }
        let mean = |(task, values): (String, Vec<f64>)| (task, values.iter().sum::<f64>() / values.len() as f64);
        let tried = self.history.hashes().map(|(candidate, _)| Tried {
            dir: self.folder.agent(candidate),
            train: scores.remove(&candidate).unwrap_or_default().into_iter().map(mean).collect(),
        });
        tried.collect()
    }
}
