//! Whatever is in the agent's or the proposer's folder, the proposer sees. No verifier or held-out task may be there.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Subject;
use super::hashed::Hashed;
use crate::candidate::{Manifest, source_files};
use crate::spec::{FileRole, Problem, Problems, Split};

/// Shorter files, such as an empty `__init__.py`, are alike by chance.
const LEAST_BYTES: u64 = 24;
const MOST_NAMED: usize = 5;

pub fn check(subject: &Subject, agent_files: &[PathBuf], tasks: &[Hashed<'_>], problems: &mut Problems) {
    let secrets = secrets(tasks);
    check_folder("agent_source", &subject.source_dir, agent_files, &secrets, problems);
    if let Some(dir) = subject.profile.settings.proposer.files.as_ref().filter(|dir| dir.is_dir()) {
        let files = problems.keep(source_files(dir)).unwrap_or_default().0;
        check_folder("proposer.files", dir, &files, &secrets, problems);
    }
}

/// By size and hash, each file that a proposer must not see, in words.
fn secrets(tasks: &[Hashed<'_>]) -> HashMap<u64, HashMap<String, String>> {
    let is_graders =
        |path: &str| matches!(FileRole::of(path), FileRole::Tests | FileRole::Solution | FileRole::Example);
    let train = tasks.iter().filter(|hashed| hashed.split == Split::Train).flat_map(|hashed| &hashed.manifest.files);
    let public: HashSet<&str> =
        train.filter(|(path, _)| !is_graders(path)).map(|(_, file)| file.sha256.as_str()).collect();
    let mut secrets = HashMap::<_, HashMap<_, _>>::new();
    for hashed @ Hashed { split, task, manifest } in tasks {
        for (path, file) in manifest.files.iter().filter(|(_, file)| !public.contains(file.sha256.as_str())) {
            let size = hashed.size(path);
            let boilerplate = ["LICENSE", "requirements.txt"].iter().any(|name| path.ends_with(name));
            if size >= LEAST_BYTES && !boilerplate {
                secrets
                    .entry(size)
                    .or_default()
                    .entry(file.sha256.clone())
                    .or_insert_with(|| format!("{path} of the {split} task {}", task.name));
            }
        }
    }
    secrets
}

fn check_folder(
    key: &str,
    dir: &Path,
    files: &[PathBuf],
    secrets: &HashMap<u64, HashMap<String, String>>,
    problems: &mut Problems,
) {
    let hint = format!("move it out, or point `{key}` at a folder without it: the proposer sees all that is there");
    let is_task =
        |folder: &&Path| ["tests", "steps", "instruction.md"].iter().any(|part| dir.join(folder).join(part).exists());
    let tasks: Vec<&Path> = files
        .iter()
        .filter(|file| file.ends_with("task.toml"))
        .filter_map(|file| file.parent())
        .filter(is_task)
        .collect();
    let mut found: Vec<(PathBuf, String)> =
        tasks.iter().map(|task| (dir.join(task), "a task, with its verifier,".to_owned())).collect();

    let size = |file: &Path| dir.join(file).metadata().map_or(0, |metadata| metadata.len());
    let suspects = files
        .iter()
        .filter(|file| !tasks.iter().any(|task| file.starts_with(task)) && secrets.contains_key(&size(file)));
    for (path, file) in Manifest::of_files(dir, &suspects.cloned().collect::<Vec<_>>()).unwrap_or_default().files {
        let original = secrets.get(&size(Path::new(&path))).and_then(|of_size| of_size.get(&file.sha256));
        found.extend(original.map(|original| (dir.join(&path), format!("a copy of {original}"))));
    }
    found.sort();
    for (path, what) in found.iter().take(MOST_NAMED) {
        problems.push(Problem::new(format!("is {what} inside {key}"), &hint).in_file(path));
    }
    if found.len() > MOST_NAMED {
        problems.push(Problem::new(format!("holds {} more of these", found.len() - MOST_NAMED), &hint).in_file(dir));
    }
}
