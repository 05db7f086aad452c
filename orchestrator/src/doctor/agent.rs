//! Can the agent be run, and is there anything in it to change?

use std::path::{Path, PathBuf};

use super::{Subject, line_ends};
use crate::agent::Plan;
use crate::candidate::source_files;
use crate::propose::tune;
use crate::spec::agent::AGENT_FILE;
use crate::spec::{AgentSpec, Problem, Problems, Profile, Role, Surface, Yaml, closest, is_structured};

pub fn check(subject: &Subject, files: &[PathBuf], problems: &mut Problems) {
    let (profile, dir) = (&subject.profile, &subject.source_dir);
    let (yaml, settings) = (&profile.yaml, &profile.settings);
    match &settings.runner.command {
        Some(command) => {
            AgentSpec::read(dir, false, problems);
            check_named_files(profile, "runner.command", command, "/agent", Some(dir), problems);
            line_ends::check(dir, files, command, "/agent", problems);
        }
        None if settings.runner.import_path.is_some() => {}
        None if dir.join(AGENT_FILE).exists() => drop(Plan::read(dir, &settings.models, problems)),
        None => problems.push(subject.profile.lacks_runner()),
    }
    super::class::check(subject, problems);
    super::models::check(subject, files, problems);
    if let Some(setup) = &settings.runner.setup {
        check_named_files(profile, "runner.setup", setup, "/agent", Some(dir), problems);
    }
    check_scope(profile, dir, files, problems);
    match (&settings.proposer.command, &settings.proposer.tune) {
        (Some(command), _) => {
            if let Some(own) = &settings.proposer.files {
                line_ends::check(own, &source_files(own).unwrap_or_default().0, command, "/proposer", problems);
            }
            check_named_files(
                profile,
                "proposer.command",
                command,
                "/proposer",
                settings.proposer.files.as_deref(),
                problems,
            );
        }
        (None, Some(spec)) => {
            for cause in spec.validate().map_or_else(|cause| vec![cause], |()| tune::check(spec, dir)) {
                problems.push(yaml.problem("proposer.tune", cause, "see the tune proposer in docs/profile.md"));
            }
            for (file, key) in spec.targets() {
                let keys: Vec<String> = key.split('.').filter(|_| is_structured(file)).map(str::to_owned).collect();
                if !profile.scope.allows(file, &keys) {
                    let cause = format!("`tune` would change {file}#{key}, which is pinned");
                    problems.push(yaml.problem(
                        "proposer.tune",
                        cause,
                        "add it to `editable`, and check the Ethos's Change Scope",
                    ));
                }
            }
        }
        (None, None) if Role::Proposer.pick(&settings.models).is_some() => {}
        (None, None) => {
            let hint = "add `models` for the built-in one, `proposer: {command: [...], files: DIR}` or `proposer: {tune: {...}}`";
            problems.push(yaml.problem("proposer", "the profile names no proposer", hint));
        }
    }
}

/// A command's words that lie under `mount` must exist in the folder that is mounted there.
fn check_named_files(
    profile: &Profile,
    key: &str,
    command: &[String],
    mount: &str,
    dir: Option<&Path>,
    problems: &mut Problems,
) {
    for word in command.iter().filter(|word| !word.contains([' ', '[', '*'])) {
        let Ok(inner) = Path::new(word).strip_prefix(mount) else { continue };
        if !dir.is_some_and(|dir| dir.join(inner).exists()) {
            let folder =
                dir.map_or("an empty folder, as `files` is not set".to_owned(), |dir| dir.display().to_string());
            let cause = format!("`{key}` names {word}, which does not exist");
            problems.push(profile.yaml.problem(key, cause, format!("{mount} is {folder}")));
        }
    }
}

fn check_scope(profile: &Profile, dir: &Path, files: &[PathBuf], problems: &mut Problems) {
    let names: Vec<&str> = files.iter().filter_map(|file| file.to_str()).collect();
    let matches_a_file = |surface: &Surface| names.iter().any(|name| surface.covers_file(name));
    // A folder that is there and empty, such as one for skills, is still a place to write.
    let has_room =
        |surface: &Surface| !surface.is_keyed() && surface.folder().is_some_and(|folder| dir.join(folder).is_dir());
    if !profile.scope.open().any(|surface| matches_a_file(surface) || has_room(surface)) {
        let hint =
            "list files of agent_source under `editable`, and check that the Ethos's Change Scope does not pin them";
        problems.push(profile.yaml.problem(
            "editable",
            "the editable surface is empty: a proposer could change nothing",
            hint,
        ));
    }
    for (index, surface) in profile.settings.editable.iter().flatten().enumerate() {
        let Some(file) = surface.literal_file() else { continue };
        if !dir.join(file).exists() {
            let hint = closest(file, names.iter().copied())
                .map_or("ignore this if the proposer is to create it".to_owned(), |meant| {
                    format!("did you mean `{meant}`?")
                });
            let cause = format!("`editable` names {file}, which is not in agent_source");
            problems.push(profile.yaml.problem(&format!("editable.{index}"), cause, hint).warning());
        } else if surface.is_keyed() {
            problems.keep(Yaml::read(&dir.join(file)));
        }
    }
    let Some(ethos) = profile.ethos.as_ref().filter(|_| profile.settings.editable.is_none()) else { return };
    for line in ethos.scope.iter().filter(|line| line.allowed && line.surfaces.is_empty()) {
        let cause = format!("Change Scope allows `{}`, but trueup cannot tell which files that is", line.label);
        let hint = "quote the path or key in backticks, or list it under `editable` in the profile";
        problems.push(Problem::new(cause, hint).in_file(&ethos.path).on_line(line.line).warning());
    }
}
