//! Python agent classes, against the real Harbor package.

use serde_json::Value;

use crate::scripted::{Reply, Scripted};
use crate::support::{Lab, Ran, has_docker};
use crate::tools::venv;

fn lab_with_class(class: &str) -> Lab {
    let lab = Lab::new();
    lab.write("agent/own/agents.py", include_str!("agent_class.py"));
    lab.write("agent/kit/deep/note", "kit\n");
    let host_file = serde_json::json!(lab.path("optimizer.yaml"));
    lab.edit("optimizer.yaml", "command: [bash, /agent/run.sh]", &format!("env: {{HOST_FILE: {host_file}}}"));
    lab.append("optimizer.yaml", &format!("  outcome_evaluator_config: {{import_path: 'own.agents:{class}'}}\n"));
    lab
}

/// With TRUEUP_TEST_INSTALLS set, trueup installs Harbor itself, which takes a minute more.
fn trial(lab: &Lab, flags: &str) -> Option<Value> {
    let packages = venv(&["harbor==0.25.0"])?.join("lib/python3.12/site-packages");
    let mut command = lab.command(&format!("eval train/a --agent . --json -o out {flags}"));
    command.envs(std::env::var_os("TRUEUP_TEST_INSTALLS").is_none().then_some(("TRUEUP_HARBOR", packages)));
    Some(Ran::of(command.spawn().unwrap()).exits(0).json()["trials"][0].clone())
}

fn diary(lab: &Lab) -> String {
    let mut trials = lab.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path());
    std::fs::read_to_string(trials.find(|dir| dir.is_dir()).unwrap().join("agent/diary.txt")).unwrap()
}

#[test]
fn a_class_drives_the_tasks_sandbox_from_one_of_its_own() {
    for sandbox in ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker()) {
        let (lab, model) = (lab_with_class("Worker"), Scripted::new(|_| Reply::text("unused")));
        model.serve(&lab, "openai");
        let Some(trial) = trial(&lab, &format!("--sandbox {sandbox}")) else { return };
        assert_eq!((&trial["outcome"], &trial["rewards"]["reward"]), (&"scored".into(), &0.9.into()), "{trial}");
        assert_eq!(diary(&lab), "openai/scripted");
    }
}

#[test]
fn an_installed_agent_works_and_reads_its_logs_afterwards() {
    let lab = lab_with_class("Installed");
    let Some(trial) = trial(&lab, "") else { return };
    assert_eq!(trial["rewards"]["reward"], 0.8, "{trial}");
    assert_eq!(diary(&lab), "installed\n");
}

#[test]
fn a_class_that_raises_or_hangs_is_the_agents_failure() {
    for (class, reason) in [("Crashing", "ValueError: no idea"), ("Hanging", "timed out after 5 s")] {
        let lab = lab_with_class(class);
        lab.append("train/a/task.toml", if class == "Hanging" { "[agent]\ntimeout_sec = 5\n" } else { "" });
        let Some(trial) = trial(&lab, "") else { return };
        assert!(trial["outcome"] == "agent_failed" && trial["reason"].to_string().contains(reason), "{trial}");
    }
}

#[test]
fn doctor_finds_a_class_that_is_not_there_and_imports_nothing() {
    let lab = lab_with_class("Worker");
    lab.write("agent/own/agents.py", "open('imported', 'w')\n");
    lab.trueup("doctor --static").exits(0);
    assert!(!lab.path("imported").exists());
    lab.edit("optimizer.yaml", "own.agents:", "own.agent:");
    lab.trueup("doctor --static").exits(1).says("has no such module");
    lab.edit("optimizer.yaml", "own.agent:", "own/agents.py ");
    lab.trueup("doctor --static").exits(1).says("not MODULE:CLASS");
}
