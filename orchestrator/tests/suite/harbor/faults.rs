//! What Harbor 0.25 was seen to get wrong. `trial.rs` has three more: an agent that runs on after its time-out,
//! a retry that deletes the failed attempt, and a planted reward.

use std::process::Command;

use serde_json::json;

use super::kit::{lab_of, local_trial, on_docker, ran, write_all};
use crate::support::{Lab, wait_until};
use crate::tools::succeed;

const TASK: &str = "
== task/task.toml
== task/instruction.md
Do it.
== task/solution/solve.sh
echo 1 > /tmp/answer
== task/tests/test.sh
cp /tmp/answer /logs/verifier/reward.txt";

#[test]
fn nothing_runs_on_after_a_kill_and_nothing_is_left_after_the_next_start() {
    for services in [
        "",
        "\n== task/environment/docker-compose.yaml\nservices: {db: {image: BASE, command: [sleep, '600'], volumes: ['data:/data']}}\nvolumes: {data: {}}",
    ] {
        let lab = lab_of(&format!(
            "{TASK}{services}\n== task/task.toml\nenvironment.docker_image = 'BASE'\n== task/solution/solve.sh\nsleep 600"
        ));
        let Some(mut command) = on_docker(&lab, "eval task --agent oracle -o out") else { return };
        let mut child = command.env("TRUEUP_CACHE", lab.path("cache")).spawn().unwrap();
        let agent_started = |trial: std::fs::DirEntry| trial.path().join("agent.part").exists();
        wait_until("the agent runs", || lab.path("out").read_dir().into_iter().flatten().flatten().any(agent_started));
        let owner = lab.path("cache/owners").read_dir().unwrap().next().unwrap().unwrap().path();
        let count = |list: &str| {
            let filter = format!("label=trueup.owner={}", owner.display());
            succeed(Command::new("docker").args(list.split(' ')).args(["--quiet", "--filter", &filter])).lines().count()
        };
        let all = || [count("ps --all"), count("network ls"), count("volume ls")];
        assert_eq!(all(), if services.is_empty() { [1, 0, 0] } else { [2, 1, 1] });
        child.kill().unwrap();
        child.wait().unwrap();
        wait_until("the containers stop", || count("ps") == 0);
        if !services.is_empty() {
            wait_until("the services are removed", || all() == [0, 0, 0]);
            // As after a power cut, which leaves nothing running to remove them.
            let machine = format!("trueup.machine={}", rustix::system::uname().nodename().to_string_lossy());
            let labels = ["--label".to_owned(), format!("trueup.owner={}", owner.display()), "--label".into(), machine];
            for kind in ["network", "volume"] {
                succeed(
                    Command::new("docker").args([kind, "create"]).args(&labels).arg(uuid::Uuid::new_v4().to_string()),
                );
            }
        }
        let next = lab_of(TASK);
        ran(&mut on_docker(&next, "eval task --agent oracle").unwrap()).exits(0);
        wait_until("the rest is swept", || all() == [0, 0, 0]);
    }
}

#[test]
fn a_job_of_errors_fails_and_has_no_mean() {
    let lab = lab_of(&format!("{TASK}\n== task/tests/test.sh\nexit 1"));
    let ran = lab.trueup("eval task --agent oracle --sandbox local -o out").exits(1).says("1 by the harness");
    assert!(!ran.stdout.contains("Mean"), "{}", ran.stdout);
    let job: serde_json::Value = serde_json::from_str(&lab.read("out/result.json")).unwrap();
    assert_eq!(
        (&job["stats"]["n_errored_trials"], &job["stats"]["evals"]["oracle__adhoc"]["metrics"]),
        (&json!(1), &json!([]))
    );
}

#[test]
fn an_invalid_task_stops_its_dataset_before_any_trial() {
    let lab = Lab::new();
    write_all(
        &lab,
        "\n== train/b/task.toml\n[environment]\nmemory = '2GB'\n== train/c/instruction.md\nIt lost its task.toml.",
    );
    lab.trueup("eval train --agent oracle --sandbox local -o out").exits(2).says("b/task.toml:2").says("c/task.toml");
    assert!(!lab.path("out").exists());
}

#[test]
fn scripts_with_windows_line_ends_run() {
    let lab = lab_of(TASK);
    for script in ["task/tests/test.sh", "task/solution/solve.sh"] {
        lab.write(script, &format!("\u{feff}{}", lab.read(script).replace('\n', "\r\n")));
    }
    assert_eq!(local_trial(&lab, 0)["rewards"], json!({"reward": 1.0}));
}

#[test]
fn a_background_process_that_keeps_printing_neither_holds_the_trial_nor_dies() {
    let lab = lab_of(TASK);
    lab.write("task/solution/solve.sh", "while echo alive; do echo 1 > /tmp/answer; sleep 0.05; done &");
    lab.write("task/tests/test.sh", "sleep 1; rm /tmp/answer; for try in {1..200}; do [ -e /tmp/answer ] || sleep 0.05; done; [ -e /tmp/answer ]; echo $((1 - $?)) > /logs/verifier/reward.txt; sleep 600 &");
    assert_eq!(local_trial(&lab, 0)["rewards"], json!({"reward": 1.0}));
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle") else { return };
    ran(&mut command).exits(0).says("reward 1.000");
}
