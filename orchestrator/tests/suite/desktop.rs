//! The real FreeCAD desktop: a whole experiment, a task's self-test, a reset, and the closed ways to Python.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use trueup::spec::{Cue, Problems, Task, Witness};

use crate::analyze::{finding, shown};
use crate::proposers::writing;
use crate::scripted::{Reply, Request, Scripted};
use crate::support::{Lab, Ran, candidate, freecad, has_docker, repository};

const ADVICE: &str = "Save before you report.";

fn lab() -> Lab {
    let lab = Lab::empty();
    lab.trueup("init . --from freecad-gui").exits(0);
    lab
}

fn drive(lab: &Lab, options: &str, steps: &str) -> Ran {
    let mut command = lab.command(&format!("task drive datasets/freecad-gui/train/plate-hole {options}"));
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(steps.as_bytes()).unwrap();
    Ran::of(child)
}

/// Does what the task's witness does, and leaves out its last step, the save, unless the prompt says to save.
fn as_the_agent(request: &Request) -> Reply {
    let name = if request.user().contains("shelf.FCStd") { "train/shelf-sizes" } else { "validation/pin-union" };
    let task = Task::read(&repository().join("datasets/freecad-gui").join(name), &mut Problems::default()).unwrap();
    let action = |(cue, _)| if let Cue::Act(action) = cue { Some(action.parts()) } else { None };
    let mut calls: Vec<_> = Witness::read(&task, None).unwrap().0.into_iter().filter_map(action).collect();
    if !request.system().contains(ADVICE) {
        calls.truncate(1);
    }
    match calls.into_iter().nth(request.results().len()) {
        Some((name, arguments)) => Reply::call(&name, arguments),
        None => Reply::text("Done."),
    }
}

#[test]
fn an_experiment_improves_an_agent_that_has_only_the_window() {
    let Some(_) = freecad() else { return };
    let model = Scripted::new(|request| match writing(request) {
        Some(_) if request.results().is_empty() => {
            request.shell(&format!("mkdir -p workspace/skills/save; echo '{ADVICE}' > workspace/skills/save/SKILL.md"))
        }
        Some(_) => request.finish("It now has a skill."),
        None if request.tools().contains(&"screenshot") => as_the_agent(request),
        None => {
            let evidence = json!([{"trace": shown(request)[0], "steps": [3]}]);
            Reply::text(json!({"findings": [finding("It stops before it has saved", "", evidence)]}))
        }
    });
    let lab = lab();
    for task in ["train/plate-hole", "validation/disc-sketch"] {
        std::fs::remove_dir_all(lab.path("datasets/freecad-gui").join(task)).unwrap();
    }
    lab.edit(
        "optimizer.yaml",
        "models:\n  default: {provider: openai, model: gpt-5}",
        "sandbox: local\nrunner: {deterministic: true}",
    );
    lab.edit("optimizer.yaml", "max_candidates: 2", "max_candidates: 1");
    model.serve(&lab, "openai");
    let result = lab.run();
    assert_eq!(result["winner"], "agent-1", "{result}");
    assert_eq!(
        [0, 1].map(|number| candidate(&result, number)["validation"]["reward"]["mean"].as_f64()),
        [Some(0.0), Some(1.0)]
    );

    let requests = model.requests();
    let agents = requests.iter().filter(|request| request.tools().contains(&"screenshot"));
    assert!(agents.clone().all(|request| !request.tools().iter().any(|tool| ["execute", "read_file"].contains(tool))));
    let pictures = agents.map(|request| request.body.to_string().matches("data:image/png").count());
    assert_eq!(pictures.max(), Some(6));
    let trial = std::fs::read_dir(lab.path("out/results/agent-1-validation"))
        .unwrap()
        .flatten()
        .find(|entry| entry.path().is_dir());
    let trial = trial.unwrap().path();
    assert!(trial.join("agent/recording.mp4").is_file() && trial.join("agent/images").is_dir());
    assert!(lab.read("out/OPTIMIZATION.md").to_lowercase().contains("actions"));
}

#[test]
fn a_task_proves_itself_by_real_input() {
    let Some(_) = freecad() else { return };
    let lab = lab();
    lab.trueup("task lint datasets/freecad-gui").exits(0);
    let tested =
        lab.trueup("task selftest datasets/freecad-gui/train/shelf-sizes --sandbox local --json").exits(0).json();
    let examples = tested["tasks"][0]["examples"].as_array().unwrap();
    let totals: Vec<_> = examples
        .iter()
        .map(|example| (example["name"].as_str().unwrap(), example["total"].as_f64().unwrap()))
        .collect();
    assert_eq!(totals[..3], [("reference", 1.0), ("before", 0.0), ("reset", 0.0)]);
    assert_eq!(totals.len(), 6);
}

#[test]
fn a_reset_brings_back_the_files_and_the_very_screen() {
    if freecad().is_none() || !has_docker() {
        return;
    }
    let lab = lab();
    drive(&lab, "--sandbox local -o first", "screenshot").exits(0);
    let steps = "click: [284, 77]\nkey: ctrl+s\nkey: ctrl+shift+s\nwindow: Save\ntype: \"copy\\n\"\nwindow: copy\nreset\nscreenshot";
    drive(&lab, "--sandbox docker -o again", steps).exits(0);
    let bytes = |file| std::fs::read(lab.path(file)).unwrap();
    assert!(bytes("first/screen.png") == bytes("again/screen.png"));
    assert!(
        bytes("again/workdir/plate.FCStd") == bytes("datasets/freecad-gui/train/plate-hole/environment/plate.FCStd")
    );
    assert_eq!(std::fs::read_dir(lab.path("again/workdir")).unwrap().count(), 1);
}

/// The same input, twice: the task that leaves Python open shows that each way is real.
#[test]
fn the_ways_to_python_stay_closed() {
    const DIALOGS: [&str; 4] = ["Execute Macro", "Customize", "Parameter Editor", "Preferences"];
    const SCRIPTS: [&str; 4] = ["panel.py", "sent.py", "opened.FCMacro", "imported.py"];
    let Some(_) = freecad() else { return };
    let (lab, task) = (lab(), "datasets/freecad-gui/train/plate-hole");
    let steps = repository().join("orchestrator/tests/suite/desktop_files/ways_to_python.yaml");
    let steps = std::fs::read_to_string(steps).unwrap();
    for script in SCRIPTS {
        lab.write(&format!("{task}/environment/{script}"), &format!("open('/app/{script}.ran', 'w').close()\n"));
    }
    let ran = |output: &str| SCRIPTS.map(|script| lab.path(&format!("{output}/workdir/{script}.ran")).exists());

    let closed = drive(&lab, "--sandbox local -o closed", &steps).exits(1);
    let refused =
        closed.stdout.lines().filter(|line| line.contains("Error")).filter_map(|line| line.rsplit('`').nth(1));
    assert_eq!(refused.collect::<Vec<_>>(), DIALOGS, "{}", closed.stdout);
    assert_eq!(ran("closed"), [false; 4]);
    assert_eq!(lab.read("closed/session.txt").matches("'PermissionError'>: scripts cannot be opened").count(), 2);

    lab.edit(&format!("{task}/task.toml"), "python = false", "python = true");
    lab.write(&format!("{task}/environment/guards.py"), include_str!("desktop_files/behind_the_guards.py"));
    let behind = "key: Escape\nclick: [900, 740]\nkey: ctrl+End\ntype: \"exec(open('guards.py').read())\\n\"";
    drive(&lab, "--sandbox local -o open", &(steps + behind)).exits(0);
    assert_eq!(ran("open"), [true; 4]);
    let refused = lab.read("open/workdir/refused.txt");
    assert_eq!(refused, "scripts cannot be run in this task\nprograms cannot be started in this task\n");
}
