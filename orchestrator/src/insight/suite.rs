//! An Insight's authored metric and tasks, frozen by hash so that runs with it stay comparable.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Trace;
use super::metric::{Score, Script};
use super::proof::Proof;
use crate::candidate::Manifest;
use crate::journal::{Aim, ModelCall, sync_tree, write_json, write_whole};
use crate::sandbox::Backend;
use crate::spec::{Image, Metric, Problem, Problems, Profile, Split, Task, read_dataset, read_text};

pub(super) const METRIC_FILE: &str = "metric.py";
pub(super) const TASKS_FOLDER: &str = "tasks";
const CONTENTS_FILE: &str = "suite.json";
const HASH_FILE: &str = "SHA256";

pub struct Suite {
    pub dir: PathBuf,
    pub sha256: String,
    pub contents: Contents,
    pub code: String,
    pub tasks: Vec<Arc<Task>>,
}

#[derive(Deserialize, Serialize)]
pub struct Contents {
    pub id: String,
    pub title: String,
    pub description: String,
    pub metric: String,
    pub metric_description: String,
    /// Whether the metric's sandbox holds FreeCAD.
    pub freecad: bool,
    pub proof: Proof,
    /// The hashes of the train tasks whose traces the author saw.
    pub drawn_from: BTreeSet<String>,
}

impl Suite {
    pub fn exists(dir: &Path) -> bool {
        dir.join(HASH_FILE).is_file()
    }

    pub fn read(dir: &Path) -> Result<Self> {
        let sha256 = read_text(&dir.join(HASH_FILE))?.trim().to_owned();
        if digest(dir)? != sha256 {
            let hint = "put it back as it was, or write a new one with `trueup author --again`";
            return Err(Problem::new("has changed since it was proven and frozen", hint).in_file(dir).into());
        }
        let mut problems = Problems::default();
        let tasks = Some(dir.join(TASKS_FOLDER)).filter(|tasks| tasks.is_dir());
        let tasks = tasks.map(|tasks| read_dataset(&tasks, &mut problems)).unwrap_or_default();
        Ok(Self {
            tasks: problems.or_value(Some(tasks))?,
            contents: serde_json::from_str(&read_text(&dir.join(CONTENTS_FILE))?)?,
            code: read_text(&dir.join(METRIC_FILE))?,
            dir: dir.to_owned(),
            sha256,
        })
    }

    pub(super) fn freeze(contents: &Contents, staged: &Path, dir: &Path) -> Result<Self> {
        write_json(&staged.join(CONTENTS_FILE), contents)?;
        write_whole(&staged.join(HASH_FILE), digest(staged)? + "\n")?;
        sync_tree(staged)?;
        if dir.exists() {
            fs_err::remove_dir_all(dir)?;
        }
        fs_err::rename(staged, dir)?;
        Self::read(dir)
    }

    /// Whether a metric for this profile gets FreeCAD: only where the trials have it anyway.
    pub fn has_freecad(profile: &Profile) -> bool {
        let mut environments = profile.tasks(Split::Train).iter().flat_map(|task| task.environments());
        environments.any(|environment| environment.image == Image::Toolbox { freecad: true })
    }

    /// Makes the metric the objective and the earlier objectives floors, and adds the tasks to train.
    pub fn apply(&self, profile: &mut Profile) -> Result<(), Problem> {
        let taken = |what: String| {
            let hint = "rename the profile's, or write a new suite with `trueup author --again`";
            Err(Problem::new(format!("the profile, too, has {what}"), hint).in_file(&self.dir))
        };
        let metric = &self.contents.metric;
        if profile.config.metrics().any(|own| own.name == *metric) {
            return taken(format!("a metric called `{metric}`"));
        }
        let is_ours = |task: &&Arc<Task>| self.tasks.iter().any(|own| own.name == task.name);
        if let Some(task) = profile.tasks(Split::Train).iter().find(is_ours) {
            return taken(format!("a train task called `{}`", task.name));
        }
        profile.config.aim_at(Metric::maximize(metric));
        profile.add_train_tasks(&self.tasks);
        Ok(())
    }

    /// Whether a task that the author saw, or one that it wrote, has since been put among the held-out ones.
    pub fn overlaps_held_out(&self, profile: &Profile) -> Result<bool> {
        let digest = |task: &Arc<Task>| Ok(Manifest::of_folder(&task.dir)?.digest());
        let own = self.tasks.iter().map(digest).collect::<Result<BTreeSet<_>>>()?;
        let held_out = profile.all_tasks().filter(|(split, _)| *split != Split::Train);
        let held_out = held_out.map(|(_, task)| digest(task)).collect::<Result<BTreeSet<_>>>()?;
        Ok(!held_out.is_disjoint(&own) || !held_out.is_disjoint(&self.contents.drawn_from))
    }

    pub async fn score(&self, backend: &dyn Backend, trace: &Trace) -> Result<Score> {
        Script { code: &self.code, freecad: self.contents.freecad }.score(backend, trace, None).await
    }

    /// What the journal keeps of it.
    pub fn aim(&self, calls: Vec<ModelCall>) -> Aim {
        let Contents { id, title, description, metric, metric_description, proof, .. } = &self.contents;
        Aim {
            id: id.clone(),
            title: title.clone(),
            description: description.clone(),
            metric: metric.clone(),
            metric_description: metric_description.clone(),
            suite_sha256: self.sha256.clone(),
            traces: proof.traces.len(),
            tasks: self.tasks.iter().map(|task| task.name.clone()).collect(),
            calls,
        }
    }
}

fn digest(dir: &Path) -> Result<String> {
    let mut manifest = Manifest::of_folder(dir)?;
    manifest.files.remove(HASH_FILE);
    Ok(manifest.digest())
}
