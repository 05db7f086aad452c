//! The three outcomes of a trial, through `trueup eval`.

use serde_json::{Value, json};

use crate::support::{Lab, has_docker};

fn eval(lab: &Lab, sandbox: &str, status: i32) -> Value {
    lab.trueup(&format!("eval train/a --agent oracle --json -o out --sandbox {sandbox}")).exits(status).json()["trials"]
        [0]
    .take()
}

fn attempts(lab: &Lab) -> impl Iterator<Item = std::path::PathBuf> {
    lab.path("out").read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
}

fn sandboxes() -> impl Iterator<Item = &'static str> {
    ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker())
}

#[test]
fn eval_runs_each_kind_of_agent() {
    let lab = Lab::new();
    for (agent, reward) in [("oracle", 1.0), ("nop", 0.0), (".", 0.4)] {
        let result = lab.trueup(&format!("eval train --agent {agent} -k 2 --sandbox local --json")).exits(0).json();
        let trials = result["trials"].as_array().unwrap();
        assert_eq!(trials.len(), 4);
        assert!(
            trials.iter().all(|trial| trial["outcome"] == "scored" && trial["rewards"]["reward"] == reward),
            "{result}"
        );
    }
    std::fs::remove_dir_all(lab.path("train/a/tests")).unwrap();
    lab.trueup("eval train --agent nop --sandbox local").exits(2).says("has no verifier");
    lab.trueup("eval train --agent nop --sandbox local --no-verify").exits(0);
}

#[test]
fn an_agent_that_times_out_is_stopped_and_still_graded() {
    for sandbox in sandboxes() {
        let lab = Lab::new();
        lab.write("train/a/task.toml", "[agent]\ntimeout_sec = 1\n[environment]\nallow_internet = false");
        lab.write("train/a/solution/solve.sh", "while :; do date +%N > beat; sleep 0.01; done");
        lab.write("train/a/tests/test.sh", "rm -f beat; sleep 0.3; [ -e beat ]; echo $? > /logs/verifier/reward.txt");
        let trial = eval(&lab, sandbox, 0);
        assert_eq!(
            (&trial["outcome"], &trial["rewards"]),
            (&json!("agent_failed"), &json!({"reward": 1.0})),
            "{trial}"
        );
    }
}

#[test]
fn a_planted_reward_does_not_count_and_a_missing_one_is_never_zero() {
    for sandbox in sandboxes() {
        let lab = Lab::new();
        lab.edit("train/a/task.toml", "separate", "shared");
        lab.write(
            "train/a/solution/solve.sh",
            "cd /logs/verifier; echo 1 > reward.txt; echo '{\"reward\": 1}' > reward.json; chmod 555 .",
        );
        lab.write("train/a/tests/test.sh", "echo broken grader; exit 1");
        let trial = eval(&lab, sandbox, 1);
        assert_eq!((&trial["outcome"], &trial["rewards"]), (&json!("harness_failed"), &json!({})));
        assert!(trial["reason"].as_str().unwrap().contains("broken grader"));
        assert_eq!(attempts(&lab).count(), 3, "each attempt keeps its folder");
    }
}

#[test]
fn a_separate_verifier_gets_fresh_inputs_and_only_the_artifacts() {
    for sandbox in sandboxes() {
        let lab = Lab::new();
        lab.edit(
            "train/a/task.toml",
            "[\"/app/answer.json\"]",
            "[\"made\", \"/app/link\", {source = \"/logs\", destination = \"all\"}]",
        );
        lab.write("train/a/environment/input", "pristine");
        lab.write("train/a/environment/made/old", "");
        let agent = "ls /tests && exit 1; echo spoilt > input; touch stray; rm made/old; touch made/new; ln -s /tests/test.sh link
            echo '{\"reward\": 9}' > /logs/verifier/reward.json";
        lab.write("train/a/solution/solve.sh", agent);
        lab.write("train/a/tests/test.sh", "[ \"$(echo * made/* $(cat input))\" = 'input made made/new pristine' ] && echo 1 > /logs/verifier/reward.txt; ls -R");
        let trial = eval(&lab, sandbox, 0);
        assert_eq!((&trial["outcome"], &trial["rewards"]), (&json!("scored"), &json!({"reward": 1.0})), "{trial}");
    }
}

#[test]
fn a_failed_verifier_is_retried_without_paying_for_the_agent_again() {
    let lab = Lab::new();
    lab.write("train/a/solution/solve.sh", "cat /proc/sys/kernel/random/uuid");
    lab.write("train/a/tests/test.sh", "true");
    eval(&lab, "local", 1);
    let logs = attempts(&lab).map(|dir| std::fs::read(dir.join("agent/oracle.txt")).unwrap());
    let logs: Vec<_> = logs.collect();
    assert!(logs.len() == 3 && logs.iter().all(|log| *log == logs[0]));
}

#[test]
fn a_last_try_waits_until_no_other_trial_is_under_way() {
    let lab = Lab::new();
    lab.write("train/a/tests/test.sh", "true");
    // Longer than the pauses between the other's tries.
    lab.append("train/b/solution/solve.sh", "sleep 8");
    lab.trueup("eval train --agent oracle -n 2 --sandbox local -o out").exits(1);
    let time = |part: &str, key: &str| -> jiff::Timestamp {
        let dir = attempts(&lab).find(|dir| dir.file_name().unwrap().to_string_lossy().contains(part)).unwrap();
        let result: Value = serde_json::from_slice(&std::fs::read(dir.join("result.json")).unwrap()).unwrap();
        result[key].as_str().unwrap().parse().unwrap()
    };
    assert!(time("-try3", "started_at") >= time("b__", "finished_at"));
}

#[test]
fn a_task_gets_a_host_variable_only_with_consent() {
    let lab = Lab::new();
    lab.append("train/a/task.toml", "env = {SCORE = \"${LAB_SCORE}\", OTHER = \"${LAB_UNSET:-fallback}\"}");
    lab.write("train/a/tests/test.sh", "[ $OTHER = fallback ] && echo $SCORE > /logs/verifier/reward.txt");
    lab.write(".env", "export LAB_SCORE=\"0.25\"\n");
    lab.trueup("eval train/a --agent .").exits(2).says("LAB_SCORE").says("--yes");
    lab.trueup("eval train/a --agent . --yes").exits(0).says("reward 0.250");
}

#[test]
fn an_artifact_that_is_too_large_to_save_is_the_agents_failure() {
    let lab = Lab::new();
    lab.write("train/a/solution/solve.sh", "truncate -s 2G answer.json");
    let trial = eval(&lab, "local", 0);
    assert_eq!(trial["outcome"], "agent_failed");
    assert!(trial["reason"].as_str().unwrap().contains("left /app/answer.json over the limit"), "{trial}");
}

#[test]
fn a_trial_that_is_under_way_is_finished_when_another_stops_the_command() {
    let lab = Lab::new();
    lab.append("train/a/task.toml", "[metadata.eval_iou]\nreference = 'gone.stl'\n");
    lab.append("train/a/solution/solve.sh", "sleep 2\n");
    lab.append("train/b/solution/solve.sh", "sleep 4\n");
    lab.trueup("eval train --agent oracle -n 2 -o out --sandbox local").exits(2).says("cannot be measured");
    assert_eq!(attempts(&lab).filter(|dir| dir.join("result.json").exists()).count(), 1);
}
