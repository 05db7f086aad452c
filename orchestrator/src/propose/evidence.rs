//! All that a proposer may know. Whatever is not written here is absent from its sandbox.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use serde_json::json;
use walkdir::WalkDir;

use super::Workshop;
use super::tune::Tried;
use crate::journal::{Outcome, Proposal, Purpose, Trial, write_json};
use crate::search::check_range;
use crate::spec::{CandidateId, Direction, Split};

impl Workshop<'_> {
    /// This round's smoke trials are left out: which of them have ended depends on timing, and a proposal must not.
    fn train_trials(&self, proposal: &Proposal) -> Vec<&Trial> {
        let settled = |trial: &&Trial| trial.key.round < proposal.round || trial.key.purpose == Purpose::Train;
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
        let mut earlier = Vec::new();
        for candidate in self.history.candidates() {
            let name = candidate.proposal.candidate;
            let diff = format!("diffs/{name}.diff");
            write(&diff, &fs_err::read(self.folder.audit_file(name, "change.diff"))?)?;
            // Only a refusal before any trial is told: every later verdict rests on validation.
            let refused = candidate.dropped.as_ref().map(|dropped| &dropped.reason);
            let (parent, description) = (candidate.proposal.parent, &candidate.description);
            earlier.push(
                json!({"name": name, "parent": parent, "description": description, "diff": diff, "refused": refused}),
            );
        }
        let config = &self.profile.config;
        let brief = json!({
            "candidate": proposal.candidate,
            "parent": proposal.parent,
            "round": proposal.round,
            "objectives": config.objective_function,
            "floors": config.regression_metrics,
            "editable": self.profile.scope.editable,
            "pinned": self.profile.scope.pinned,
            "earlier_candidates": earlier,
            "trials": trials,
        });
        write_json(&to.join("evidence.json"), &brief)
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

/// Artifacts can be large, and the evidence is mounted read-only, so links will do where the disk has them.
fn link_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).into_iter().flatten() {
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(target)?;
        } else if std::fs::hard_link(entry.path(), &target).is_err() {
            fs_err::copy(entry.path(), target)?;
        }
    }
    Ok(())
}
