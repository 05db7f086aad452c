//! Does each task have a verifier, and does it parse? Nothing is run.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use rayon::prelude::*;
use trueup_verifier::rubric::Rubric;

use crate::sandbox::toolbox::Pack;
use crate::spec::{Image, Problem, Problems, Task, is_litter, read_text, shipped_files};

const HINT: &str = "correct it: a verifier that cannot start grades nothing";
const PARSE_PYTHON: &str = "import ast, json, sys
def fault(source):
    try: ast.parse(source)
    except (SyntaxError, ValueError) as error: return getattr(error, 'lineno', None), getattr(error, 'msg', str(error))
json.dump([fault(source) for source in json.load(sys.stdin.buffer)], sys.stdout)";

/// Each distinct text with the files that hold it, and whether they run in the toolbox.
type Scripts = BTreeMap<String, Vec<(PathBuf, bool)>>;
type Fault = Option<(Option<usize>, String)>;

pub fn check_verifiers(tasks: &[&Task], problems: &mut Problems) {
    let (mut shell, mut python) = (Scripts::new(), Scripts::new());
    let parts = || tasks.iter().flat_map(|task| task.parts());
    for history in parts().filter_map(|part| part.history.as_ref()) {
        problems.keep(crate::trace::read(history));
    }
    for task in parts().filter(|task| !task.tests_in_image) {
        let files: Vec<PathBuf> = task.tests.iter().flat_map(|tests| shipped_files(tests)).collect();
        // A step's own file is laid over the task's.
        let find = |name: &str| task.tests.iter().map(|tests| tests.join(name)).rfind(|file| files.contains(file));
        if find("test.sh").and_then(|script| read_text(&script).ok()).is_none_or(|text| text.trim().is_empty()) {
            let hint = "add tests/test.sh, which writes /logs/verifier/reward.json or reward.txt";
            problems.push(
                Problem::new("has no verifier: tests/test.sh is missing, ignored, empty or not text", hint)
                    .in_file(&task.own_dir),
            );
        }
        let rubric = Rubric::read(&find("rubric.toml").unwrap_or_default());
        if !task.requires_llm && rubric.is_ok_and(|rubric| rubric.rows.iter().any(|row| row.judge.is_some())) {
            let hint = "add `requires_llm = true` under [metadata]";
            problems.push(
                Problem::new("has a judge row, and no route to a model", hint).in_file(task.dir.join("task.toml")),
            );
        }
        let in_toolbox =
            matches!(task.separate_verifier.as_ref().unwrap_or(&task.environment).image, Image::Toolbox { .. });
        for path in files {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_script = !is_litter(&name) && (name.ends_with(".sh") || name.ends_with(".py"));
            let Some(text) = is_script.then(|| read_text(&path).ok()).flatten() else { continue };
            let interpreter = text.lines().next().filter(|line| line.starts_with("#!"));
            let scripts = match interpreter {
                _ if name.ends_with(".py") => &mut python,
                Some(line) if line.contains("python") => &mut python,
                Some(line) if !line.contains("bash") && !line.contains("/sh") && !line.contains(" sh") => continue,
                _ => &mut shell,
            };
            scripts.entry(text).or_default().push((path, in_toolbox));
        }
    }
    let shell_faults: Vec<Fault> = shell.par_iter().map(|(text, _)| shell_fault(text)).collect();
    let python_faults = if python.is_empty() { Some(Vec::new()) } else { python_faults(&python) };
    if python_faults.is_none() {
        problems.push(
            Problem::new("Python verifiers were not checked: there is no python3", "run `trueup setup`").warning(),
        );
    }
    for (scripts, faults, is_python) in
        [(shell, shell_faults, false), (python, python_faults.unwrap_or_default(), true)]
    {
        for (files, (line, message)) in
            scripts.into_values().zip(faults).filter_map(|(files, fault)| Some((files, fault?)))
        {
            for (path, in_toolbox) in files {
                let problem = Problem::new(format!("syntax error: {message}"), HINT).in_file(path).on_line(line);
                // A task's own image may hold a newer Python than this machine, and f-strings are what changed.
                problems.push(if is_python && !in_toolbox && message.contains("f-string") {
                    problem.warning()
                } else {
                    problem
                });
            }
        }
    }
}

fn pipe(program: &Path, arguments: &[&str], input: &[u8]) -> Option<Output> {
    let mut command = Command::new(program);
    command.args(arguments).env("LC_ALL", "C").env_remove("BASH_ENV");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().ok()?;
    // A parser that stops at an error closes the pipe early.
    let _ = child.stdin.take()?.write_all(input);
    child.wait_with_output().ok()
}

fn shell_fault(text: &str) -> Fault {
    let output =
        pipe(Path::new("bash"), &["-O", "extglob", "-n"], text.as_bytes()).filter(|output| !output.status.success())?;
    let said = String::from_utf8_lossy(&output.stderr);
    let first = said.lines().next().unwrap_or_default();
    let (line, message) = first.split_once("line ").and_then(|(_, rest)| rest.split_once(": ")).unwrap_or(("", first));
    Some((
        line.parse().ok(),
        message.trim_start_matches("syntax error: ").trim_start_matches("syntax error ").to_owned(),
    ))
}

fn python_faults(scripts: &Scripts) -> Option<Vec<Fault>> {
    let prefixes = [Pack::FreeCad, Pack::Python].into_iter().filter_map(|pack| pack.find().ok().flatten());
    let python = prefixes.map(|prefix| prefix.join("bin/python3")).find(|python| python.exists());
    let sources = serde_json::to_vec(&scripts.keys().collect::<Vec<_>>()).ok()?;
    let output = pipe(&python.unwrap_or_else(|| "python3".into()), &["-I", "-S", "-c", PARSE_PYTHON], &sources)?;
    serde_json::from_slice(&output.stdout).ok()
}
