//! What can be seen to be wrong with a task without running it.

use std::collections::BTreeSet;
use std::path::Path;

use trueup_verifier::rubric::{PARAMETRIC, Rubric, TaskSettings};

use super::Grading;
use super::giveaways::check_giveaways;
use crate::spec::{DesktopSpec, Problem, Problems, Task, Witness, closest, is_litter};
use crate::trial::check_verifiers;

const ADVERSARIAL: &str = "adversarial_";
const ALTERNATIVE: &str = "alternative_";

pub fn lint(tasks: &[&Task], problems: &mut Problems) {
    check_verifiers(tasks, problems);
    for task in tasks {
        let in_task = |file: &str, cause: &str, hint: &str| Problem::new(cause, hint).in_file(task.dir.join(file));
        for part in task.parts().filter(|part| part.instruction.trim().is_empty()) {
            let problem = Problem::new("is empty", "say what the agent is to make");
            problems.push(problem.in_file(part.own_dir.join("instruction.md")));
        }
        if !task.has_solution() {
            problems.push(in_task(
                "solution/solve.sh",
                "is missing",
                "add it: nothing else shows that the task can be solved",
            ));
        }
        if task.separate_verifier.is_none() {
            let hint = "set `environment_mode = \"separate\"` under [verifier]";
            problems.push(in_task("task.toml", "the tests run where the agent can tamper with them", hint).warning());
        }
        let Some(grading) = problems.keep(Grading::read(task)) else { continue };
        check_deliverable(task, grading.rubric.as_ref(), problems);
        check_examples(task, grading.settings.as_ref(), problems);
        check_desktop(task, grading.settings.as_ref(), problems);
        check_giveaways(task, grading.rubric.as_ref(), problems);
        let Some(settings) = &grading.settings else { continue };
        for cause in grading.rubric.iter().flat_map(|rubric| settings.mismatches(rubric)) {
            problems.push(in_task("tests/rubric.toml", &cause, "give each row one weight"));
        }
        if let Some(grader) =
            settings.entrypoint.as_ref().filter(|grader| !task.dir.join("tests").join(grader).is_file())
        {
            problems.push(in_task(
                "task.toml",
                &format!("the entrypoint {} is not in tests/", grader.display()),
                "correct its path",
            ));
        }
    }
}

fn check_desktop(task: &Task, settings: Option<&TaskSettings>, problems: &mut Problems) {
    let has_desktop = matches!(problems.keep(DesktopSpec::of(task, None)), Some(Some(_)));
    if (has_desktop || Witness::exists(task)) && problems.keep(Witness::read(task, None)).is_some() {
        let examples = settings.iter().flat_map(|settings| settings.examples.keys());
        for example in examples.map(|name| task.dir.join("examples").join(name)).filter(|example| example.is_dir()) {
            problems.keep(Witness::read(task, Some(&example)));
        }
    }
}

fn check_deliverable(task: &Task, rubric: Option<&Rubric>, problems: &mut Problems) {
    let unnamed = |path: &Path| {
        let name = path.file_name()?.to_string_lossy();
        let problem =
            Problem::new(format!("does not name the deliverable, {name}"), "say where the agent is to save it");
        (!task.instruction.contains(&*name)).then(|| problem.in_file(task.dir.join("instruction.md")))
    };
    let Some(rubric) = rubric else {
        let files =
            task.artifacts.iter().map(|artifact| Path::new(&artifact.source)).filter(|path| path.extension().is_some());
        return files.filter_map(unnamed).for_each(|problem| problems.push(problem.warning()));
    };
    unnamed(&rubric.deliverable).into_iter().for_each(|problem| problems.push(problem));

    let workdir = Path::new(task.environment.workdir.as_deref().unwrap_or("/app"));
    let is_artifact = |file: &Path| {
        task.artifacts.iter().any(|artifact| workdir.join(file).starts_with(workdir.join(&artifact.source)))
    };
    let mut refuse =
        |file: &str, cause: String, hint: &str| problems.push(Problem::new(cause, hint).in_file(task.dir.join(file)));
    if task.separate_verifier.is_some() && !is_artifact(&rubric.deliverable) {
        let cause = format!("the deliverable, {}, never reaches the verifier", rubric.deliverable.display());
        refuse("task.toml", cause, "list it under `artifacts`");
    }
    for input in rubric.mesh.iter().chain(&rubric.before) {
        if task.environment.inputs.as_ref().is_some_and(|inputs| !inputs.join(input).is_file()) {
            refuse(
                "tests/rubric.toml",
                format!("the input {} is not in environment/", input.display()),
                "correct its name",
            );
        }
        if is_artifact(input) {
            let cause = format!("the input {} is an artifact, so the agent could replace it", input.display());
            refuse("task.toml", cause, "list only the deliverable under `artifacts`");
        }
    }
}

fn check_examples(task: &Task, settings: Option<&TaskSettings>, problems: &mut Problems) {
    let dir = task.dir.join("examples");
    let entries = dir.read_dir().into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
    let folders: BTreeSet<String> =
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).filter(|name| !is_litter(name)).collect();
    let described: BTreeSet<String> = settings.iter().flat_map(|settings| settings.examples.keys().cloned()).collect();
    let mut refuse = |at: &Path, cause: String, hint: String| problems.push(Problem::new(cause, hint).in_file(at));
    let or_meant = |name: &str, known: &BTreeSet<String>, hint: &str| {
        closest(name, known.iter().map(String::as_str))
            .map_or(hint.to_owned(), |meant| format!("did you mean `{meant}`?"))
    };
    for name in &folders {
        let at = dir.join(name);
        if ![ADVERSARIAL, ALTERNATIVE].iter().any(|kind| name.strip_prefix(kind).is_some_and(|rest| !rest.is_empty())) {
            refuse(&at, "is a misnamed example".into(), format!("name it {ADVERSARIAL}NAME or {ALTERNATIVE}NAME"));
        } else if !described.contains(name) {
            let hint = or_meant(name, &(&described - &folders), "describe it there; examples need weights too");
            refuse(&at, "is not in [metadata.examples] of task.toml".into(), hint);
        } else if at.read_dir().is_ok_and(|mut files| files.next().is_none()) {
            refuse(&at, "is empty".into(), "add a solve.sh, or a file to replace one of solution/".into());
        }
    }
    let Some(settings) = settings else { return };
    let rows: BTreeSet<String> = settings.weights.keys().cloned().chain([PARAMETRIC.to_owned()]).collect();
    let at = task.dir.join("task.toml");
    for (name, example) in &settings.examples {
        match &example.breaks {
            _ if !folders.contains(name) => {
                refuse(
                    &at,
                    format!("describes `{name}`, which is no folder of examples/"),
                    or_meant(name, &(&folders - &described), "add the folder"),
                );
            }
            None if name.starts_with(ADVERSARIAL) => {
                refuse(&at, format!("`{name}` does not say which row it breaks"), "add `breaks`".into())
            }
            Some(_) if name.starts_with(ALTERNATIVE) => {
                refuse(
                    &at,
                    format!("`{name}` is a correct solution, and says that it breaks a row"),
                    "remove `breaks`".into(),
                );
            }
            Some(row) if !rows.contains(row) => {
                refuse(&at, format!("`{name}` breaks `{row}`, which is no row"), or_meant(row, &rows, "name a row"))
            }
            _ => {}
        }
    }
}
