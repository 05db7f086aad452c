//! Gathers traces from experiments, trial folders and trace files, and leaves out all that are held out.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;
use walkdir::WalkDir;

use super::Trace;
use crate::candidate::sha256;
use crate::journal::{Folder, Outcome};
use crate::spec::{CandidateId, Problem, Profile, Split, Task, is_litter, read_text, single_spaced};
use crate::trace::{Trajectory, read};

#[derive(Default)]
pub struct Corpus {
    pub traces: Vec<Trace>,
    /// How many traces of validation and test tasks were left out.
    pub held_out: usize,
    /// Files that could not be read as traces.
    pub unread: Vec<Problem>,
}

/// Where a trace lies, and what is known of it before it is read.
enum Lead {
    Trial { dir: PathBuf, task: String, rewards: BTreeMap<String, f64>, failure: Option<String> },
    File(PathBuf),
    HeldOut,
}

impl Corpus {
    /// From an experiment it takes the trials of `candidate`; with none named, those of all.
    pub fn gather(sources: &[PathBuf], profile: Option<&Profile>, candidate: Option<CandidateId>) -> Result<Self> {
        let mut leads = Vec::new();
        for source in sources {
            let missing = |error| Problem::new(format!("cannot be read: {error}"), "check the path").in_file(source);
            leads.extend(leads_in(&source.canonicalize().map_err(missing)?, profile, candidate)?);
        }
        let tasks = Tasks::of(profile);
        let (mut corpus, mut contents) = (Self::default(), HashMap::new());
        for found in leads.into_par_iter().map(|lead| tasks.follow(lead)).collect::<Vec<_>>() {
            for trace in found.map_err(|problem| corpus.unread.push(problem.warning())).unwrap_or_default() {
                let Some(mut trace) = trace else {
                    corpus.held_out += 1;
                    continue;
                };
                // The same trace may be given twice, and some tools give every trace one id.
                let content = sha256(serde_json::to_vec(&trace.trajectory.steps)?);
                if contents.get(&trace.id).is_some_and(|other| *other != content) {
                    trace.id = format!("{}-{}", trace.id, &content[..6]);
                }
                if contents.insert(trace.id.clone(), content).is_none() {
                    corpus.traces.push(trace);
                }
            }
        }
        Ok(corpus)
    }

    /// Its id here comes first, since the ids that its file gives may be other traces' too.
    pub fn find(&self, id: &str) -> Option<&Trace> {
        self.traces.iter().find(|trace| trace.id == id).or_else(|| self.traces.iter().find(|trace| trace.is_called(id)))
    }
}

fn leads_in(source: &Path, profile: Option<&Profile>, candidate: Option<CandidateId>) -> Result<Vec<Lead>> {
    let is_experiment = |dir: &Path| Folder(dir.to_owned()).journal().is_file() && dir.join("agents").is_dir();
    // A part of an experiment or of a trial is read through the whole, which knows its split.
    if let Some(experiment) = source.ancestors().find(|dir| is_experiment(dir)) {
        return experiment_leads(experiment, source, candidate);
    }
    if let Some(lead) = source.ancestors().take(3).find_map(|dir| trial_lead(dir, profile)) {
        return Ok(lead.into_iter().collect());
    }
    let (mut leads, mut walk) = (Vec::new(), WalkDir::new(source).sort_by_file_name().into_iter());
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().to_lowercase());
        let is_hidden = entry.depth() > 0 && (name.starts_with('.') || is_litter(&name));
        if !entry.file_type().is_dir() {
            let is_json = name.ends_with(".json") || name.ends_with(".jsonl");
            leads.extend((entry.depth() == 0 || is_json && !is_hidden).then(|| Lead::File(path.to_owned())));
            continue;
        }
        if is_experiment(path) {
            leads.extend(experiment_leads(path, path, candidate)?);
        } else if let Some(lead) = trial_lead(path, profile) {
            leads.extend(lead);
        } else if !is_hidden {
            continue;
        }
        walk.skip_current_dir();
    }
    Ok(leads)
}

fn experiment_leads(dir: &Path, within: &Path, candidate: Option<CandidateId>) -> Result<Vec<Lead>> {
    let folder = Folder(dir.to_owned());
    let history = folder.history()?;
    let wanted = history.trials().filter(|trial| {
        trial.result.outcome != Outcome::HarnessFailed && candidate.is_none_or(|name| name == trial.key.candidate)
    });
    let leads = wanted.filter_map(|trial| {
        let dir = folder.trial(trial).filter(|dir| dir.starts_with(within) || within.starts_with(dir))?;
        let (task, result) = (history.task_name(trial).to_owned(), trial.result.clone());
        let lead = Lead::Trial { dir, task, rewards: result.rewards, failure: result.reason };
        Some(if trial.key.split == Split::Train { lead } else { Lead::HeldOut })
    });
    Ok(leads.collect())
}

/// `None` if the folder is not a trial in Harbor's layout, and `Some(None)` if the harness failed it.
fn trial_lead(dir: &Path, profile: Option<&Profile>) -> Option<Option<Lead>> {
    let record: Value = serde_json::from_str(&read_text(&dir.join("result.json")).ok()?).ok()?;
    let package = record["task_name"].as_str()?;
    if record["trueup"]["outcome"] == "harness_failed" {
        return Some(None);
    }
    let path = Path::new(record["task_id"]["path"].as_str().unwrap_or(package));
    // The tasks may have moved since, so paths are compared from their ends. A tie goes to the held-out task.
    let shared = |task: &Task| task.dir.iter().rev().zip(path.iter().rev()).take_while(|(a, b)| a == b).count();
    let tasks = profile.into_iter().flat_map(Profile::all_tasks).filter(|(_, task)| shared(task) > 0);
    let likeliest = tasks.max_by_key(|(split, task)| (shared(task), *split == Split::Train && task.dir == path));
    if likeliest.is_some_and(|(split, _)| split != Split::Train) {
        return Some(Some(Lead::HeldOut));
    }
    Some(Some(Lead::Trial {
        dir: dir.to_owned(),
        task: path.file_name()?.to_string_lossy().into_owned(),
        rewards: serde_json::from_value(record["verifier_result"]["rewards"].clone()).unwrap_or_default(),
        failure: record["exception_info"]["exception_message"].as_str().map(str::to_owned),
    }))
}

/// The profile's tasks, each with its instruction as one line.
struct Tasks<'a> {
    train: Vec<(&'a Arc<Task>, String)>,
    held_out: Vec<(&'a Arc<Task>, String)>,
}

impl<'a> Tasks<'a> {
    fn of(profile: Option<&'a Profile>) -> Self {
        let of_splits = |train: bool| {
            let all = profile.into_iter().flat_map(Profile::all_tasks);
            let wanted = all.filter(|(split, _)| (*split == Split::Train) == train);
            wanted.map(|(_, task)| (task, single_spaced(&task.instruction))).collect()
        };
        Self { train: of_splits(true), held_out: of_splits(false) }
    }

    /// A held-out trace is `None`.
    fn follow(&self, lead: Lead) -> Result<Vec<Option<Trace>>, Problem> {
        Ok(match lead {
            Lead::HeldOut => vec![None],
            Lead::Trial { dir, task, rewards, failure } => {
                let mut trace = Trace::of_trial(&dir, rewards, failure)?;
                // Folder names repeat from one experiment to the next.
                trace.id =
                    format!("{}-{}", trace.id, &sha256(trace.trajectory.session_id.as_deref().unwrap_or(""))[..6]);
                vec![self.place(trace, Some(&task))]
            }
            Lead::File(path) => read(&path)?.into_iter().map(|found| self.place(of_file(&path, found), None)).collect(),
        })
    }

    /// Finds the trace's task by its name, else by the instruction that it quotes.
    fn place(&self, trace: Trace, name: Option<&str>) -> Option<Trace> {
        let named = |tasks: &[(&'a Arc<Task>, String)]| {
            tasks.iter().find(|(task, _)| Some(task.name.as_str()) == name).map(|(task, _)| *task)
        };
        match (named(&self.train), named(&self.held_out)) {
            (Some(task), _) => return Some(Trace { task: Some(task.clone()), ..trace }),
            (None, Some(_)) => return None,
            (None, None) => {}
        }
        let request = single_spaced(&trace.request());
        let quoted = |tasks: &[(&'a Arc<Task>, String)]| -> Vec<(usize, &'a Arc<Task>)> {
            let found = tasks.iter().filter(|(_, text)| !text.is_empty() && request.contains(text));
            found.map(|(task, text)| (text.len(), *task)).collect()
        };
        let [train, held_out] = [quoted(&self.train), quoted(&self.held_out)];
        let longest = |found: &[(usize, &Arc<Task>)]| found.iter().map(|(length, _)| *length).max();
        if longest(&held_out) > longest(&train) {
            return None;
        }
        let task = if let ([(_, only)], []) = (&train[..], &held_out[..]) { Some((*only).clone()) } else { None };
        Some(Trace { task, ..trace })
    }
}

fn of_file(path: &Path, trajectory: Trajectory) -> Trace {
    let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let is_grade = |name: &str| name.starts_with("eval.") || name == "reward";
    let grades = trajectory.extra.iter().filter(|(name, _)| is_grade(name));
    Trace {
        id: trajectory.session_id.clone().filter(|id| !id.is_empty()).unwrap_or_else(stem),
        rewards: grades.filter_map(|(name, value)| Some((name.replace('.', "_"), value.as_f64()?))).collect(),
        failure: trajectory.extra.get("failure").and_then(Value::as_str).map(str::to_owned),
        trajectory,
        ..Trace::default()
    }
}
