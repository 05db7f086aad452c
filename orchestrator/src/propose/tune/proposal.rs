//! Reads the candidates' settings, asks the search for new ones, and writes them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use super::space::{self, Point};
use super::surrogate::Observation;
use super::{file, search};
use crate::spec::{Domain, Tunable, TuneSpec};

/// An earlier candidate.
#[derive(Clone, Debug)]
pub struct Tried {
    pub dir: PathBuf,
    /// Its mean objective on each train task that it ran, from 0 to 1, higher better.
    pub train: BTreeMap<String, f64>,
}

/// Edits `candidate_dir`, a copy of the parent, to settings that nothing has tried, and describes the change.
pub fn tune(spec: &TuneSpec, candidate_dir: &Path, tried: &[Tried], seed: u64) -> Result<String> {
    let tunables = spec.tunables().map_err(anyhow::Error::msg)?;
    let domains: Vec<Domain> = tunables.iter().map(|tunable| tunable.domain.clone()).collect();
    let point_of = |dir: &Path| tunables.iter().map(|tunable| position(dir, tunable)).collect::<Result<Point>>();
    let parent = point_of(candidate_dir)?;
    // A candidate whose settings cannot be read, such as one that the audit rejected, teaches nothing.
    let observed = tried.iter().filter_map(|t| Some(Observation { point: point_of(&t.dir).ok()?, train: &t.train }));
    let next = search::next(&domains, &parent, &observed.collect::<Vec<_>>(), seed)
        .context("every combination of the tuned settings has been tried; widen a range or add a setting")?;

    let mut changes = Vec::new();
    for ((tunable, old), new) in tunables.iter().zip(parent).zip(next) {
        if old != new {
            let (old, new) = (file::read(candidate_dir, tunable)?, space::value_at(&tunable.domain, new));
            file::write(candidate_dir, tunable, &new)?;
            let [old, new] = [old, new].map(|value| file::bare(&value).replace('\n', " "));
            changes.push(format!("{} {old} → {new}", short_name(tunable, &tunables)));
        }
    }
    Ok(changes.join(", "))
}

/// Each reason why the agent's settings cannot be tuned.
pub fn check(spec: &TuneSpec, agent_dir: &Path) -> Vec<String> {
    match spec.tunables() {
        Ok(tunables) => {
            let problems = tunables.iter().filter_map(|tunable| position(agent_dir, tunable).err());
            problems.map(|problem| format!("{problem:#}")).collect()
        }
        Err(problem) => vec![problem],
    }
}

fn position(dir: &Path, tunable: &Tunable) -> Result<f64> {
    let value = file::read(dir, tunable)?;
    space::position(&tunable.domain, &value).ok_or_else(|| {
        let allowed = match &tunable.domain {
            Domain::Range { min, max, integer: true, .. } => format!("a whole number from {min} to {max}"),
            Domain::Range { min, max, .. } => format!("a number from {min} to {max}"),
            Domain::Choices(choices) => {
                format!("one of {}", choices.iter().map(file::bare).collect::<Vec<_>>().join(", "))
            }
        };
        anyhow!("{}#{} is {value}, which is not {allowed}; change it, or widen `tune`", tunable.file, tunable.key)
    })
}

/// The key's last part, unless another setting's ends the same.
fn short_name(tunable: &Tunable, all: &[Tunable]) -> String {
    let last = |tunable: &Tunable| tunable.key.rsplit('.').next().unwrap_or_default().to_owned();
    match all.iter().filter(|other| last(other) == last(tunable)).count() {
        1 => last(tunable),
        _ => format!("{}#{}", tunable.file, tunable.key),
    }
}
