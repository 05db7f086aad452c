//! Hashes all that a verdict depends on, so that a resumed run can name what changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};

use crate::candidate::{Frozen, Manifest, sha256};
use crate::doctor::task_input;
use crate::spec::{Problem, Profile, RunConfig, SandboxKind, some_of};

type Hashes = BTreeMap<String, String>;

/// The hash of each input by its name, and the tasks, frozen as they are now.
pub fn hash_inputs(
    profile: &Profile,
    source: &Manifest,
    sandbox: SandboxKind,
    seed: u64,
) -> Result<(Hashes, Vec<Arc<Frozen>>)> {
    let settings = &profile.settings;
    let files = settings.proposer.files.as_deref().map(Manifest::of_source).transpose()?;
    let mut values = json!({
        "agent_source": source.digest(),
        "--seed": seed,
        "sandbox": sandbox,
        "runner": settings.runner,
        "proposer": crate::spec::Proposer { files: None, ..settings.proposer.clone() },
        "proposer.files": files.map(|manifest| manifest.digest()),
        "editable": settings.editable,
        "session": settings.session,
        "models": settings.models,
        "the Ethos": profile.ethos.as_ref().map(|ethos| &ethos.text),
    });
    let mut config = profile.config.clone();
    (config.budget, config.outcome_evaluator_config.n_attempts, config.storage) = Default::default();
    let mut config = serde_json::to_value(config)?;
    drop_defaults(&mut config, &serde_json::to_value(RunConfig::default())?);
    if let (Some(values), Value::Object(config)) = (values.as_object_mut(), config) {
        // In a list, since `terminator: null` is a choice and not the lack of one.
        values.extend(config.into_iter().map(|(key, value)| (key, json!([value]))));
    }
    let hashed = values
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, value)| (name.clone(), sha256(without_unset(value).to_string())));
    let mut inputs: BTreeMap<_, _> = hashed.filter(|(_, hash)| *hash != sha256("null")).collect();

    let tasks: Vec<_> = profile.all_tasks().collect();
    let frozen =
        tasks.par_iter().map(|(_, task)| Frozen::folder(task.dir.clone()).map(Arc::new)).collect::<Result<Vec<_>>>()?;
    for ((split, task), folder) in tasks.iter().zip(&frozen) {
        inputs.insert(task_input(*split, &task.name), folder.sha256.clone());
        for mesh in &task.meshes {
            let name = format!(
                "the mesh {} of {}",
                mesh.file_name().unwrap_or_default().display(),
                task_input(*split, &task.name)
            );
            inputs.insert(name, sha256(fs_err::read(mesh)?));
        }
    }
    Ok((inputs, frozen))
}

/// So that a key which a later release adds does not look like a change to a run that never set it.
fn drop_defaults(value: &mut Value, defaults: &Value) {
    if let Value::Object(map) = value {
        map.retain(|key, value| defaults.get(key) != Some(value));
        map.iter_mut().for_each(|(key, value)| drop_defaults(value, &defaults[key]));
    }
}

/// The same, for keys whose default is to be unset.
fn without_unset(value: &Value) -> Value {
    match value {
        Value::Object(map) => map
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.clone(), without_unset(value)))
            .collect(),
        Value::Array(items) => items.iter().map(without_unset).collect(),
        other => other.clone(),
    }
}

pub fn refuse_changes(before: &Hashes, now: &Hashes) -> Result<(), Problem> {
    let names = before.keys().chain(now.keys().filter(|name| !before.contains_key(*name)));
    let changed: Vec<&str> = names.filter(|name| before.get(*name) != now.get(*name)).map(String::as_str).collect();
    if changed.is_empty() {
        return Ok(());
    }
    Err(Problem::new(
        format!("cannot be resumed, because this changed since it started: {}", some_of(&changed)),
        "undo the change, or start a new experiment with another -o; only `budget` and `n_attempts` may change",
    ))
}
