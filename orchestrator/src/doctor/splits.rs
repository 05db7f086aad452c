//! What limits the claim that a run of this profile can make.

use std::collections::HashMap;

use super::hashed::Hashed;
use crate::candidate::Manifest;
use crate::journal::Caveat;
use crate::spec::{FileRole, Problem, Problems, Profile};

const MOST_NAMED: usize = 5;

pub fn check(profile: &Profile, tasks: &[Hashed<'_>], problems: &mut Problems) -> Vec<Caveat> {
    let mut caveats = Vec::new();
    let overlaps = overlaps(tasks);
    caveats.extend((!overlaps.is_empty()).then_some(Caveat::RepeatabilityOnly));
    overlaps.into_iter().take(MOST_NAMED).for_each(|problem| problems.push(problem));

    let shared: Vec<_> = tasks.iter().filter(|hashed| hashed.task.separate_verifier.is_none()).collect();
    if let Some(first) = shared.first() {
        caveats.push(Caveat::SharedVerifier);
        let cause = format!(
            "{} of the tasks run their tests in the agent's own sandbox, where it can tamper with them",
            shared.len()
        );
        let hint =
            "set `environment_mode = \"separate\"` under [verifier], and list the agent's output under `artifacts`";
        problems.push(Problem::new(cause, hint).in_file(first.task.dir.join("task.toml")).warning());
    }
    if profile.settings.session.as_ref().is_some_and(|session| session.attach.is_some()) {
        caveats.push(Caveat::IsolationUnproven);
        let cause = "an attached FreeCAD runs the agent's code outside any sandbox, so the verdict will say \"isolation unproven\"";
        problems.push(
            profile.yaml.problem("session.attach", cause, "remove `attach` to use a sandboxed FreeCAD").warning(),
        );
    }
    caveats
}

fn overlaps(tasks: &[Hashed<'_>]) -> Vec<Problem> {
    let mut first_seen: HashMap<String, &Hashed<'_>> = HashMap::new();
    let mut found = Vec::new();
    for hashed in tasks {
        let mut substance: Manifest = hashed.manifest.clone();
        substance.files.retain(|path, _| matches!(FileRole::of(path), FileRole::Input | FileRole::Tests));
        let whole =
            (format!("{} {}", substance.digest(), hashed.task.instruction.trim()), "is the same task as".to_owned());
        let inputs = substance.files.iter().filter(|(path, _)| is_input(hashed, path));
        let inputs = inputs.map(|(path, file)| (file.sha256.clone(), format!("has the same input file, {path}, as")));
        let mut repeats = Vec::new();
        for (key, what) in [whole].into_iter().chain(inputs) {
            let other = *first_seen.entry(key).or_insert(hashed);
            repeats.extend((other.split != hashed.split).then_some((what, other)));
        }
        if let Some((what, other)) = repeats.first() {
            let cause = format!("this {} task {what} the {} task {}", hashed.split, other.split, other.task.name);
            let hint = "give each split its own tasks; otherwise the verdict says \"repeatability only\"";
            found.push(Problem::new(cause, hint).in_file(&hashed.task.dir).warning());
        }
    }
    found
}

/// Not the scripts that every task of a dataset may share.
fn is_input(hashed: &Hashed<'_>, path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let tooling =
        name.starts_with('.') || ["Dockerfile", "requirements.txt", ".sh"].iter().any(|end| name.ends_with(end));
    FileRole::of(path) == FileRole::Input && !tooling && hashed.size(path) > 0
}
