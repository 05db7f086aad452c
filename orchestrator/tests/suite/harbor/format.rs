//! Tasks that Harbor cannot run without a registry, and those that are refused.

use std::io::{Read, Write};
use std::net::TcpListener;

use serde_json::json;

use super::kit::{lab_of, local_trial, on_docker, ran};
use crate::gateway_trials::file_of;

const TASK: &str = "
== task/instruction.md
Do it.
== task/solution/solve.sh
== task/tests/test.sh
echo 1 > /logs/verifier/reward.txt";

const STEPS: &str = "
== task/task.toml
steps = [{name = 'a'}, {name = 'b'}, {name = 'c'}]
== task/steps/a/instruction.md
Step a.
== task/steps/b/instruction.md
Step b.
== task/steps/c/instruction.md
Step c.
== task/solution/solve.sh
cat /instruction.md
== task/tests/test.sh
echo 1 > /logs/verifier/reward.txt";

/// Says whether the proxy lets a command through to the test's own server.
pub const REACH: &str = r#"reach() { local at=${http_proxy#http://}; exec 3<> /dev/tcp/${at%:*}/${at#*:} && printf 'GET http://127.0.0.1:PORT/ HTTP/1.0\r\n\r\n' >&3 && read -r _ status _ <&3; echo $status; }"#;

/// Answers every request with 200, and gives its port.
pub fn web_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let _ = (socket.read(&mut [0; 4096]), socket.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n"));
        }
    });
    port
}

#[test]
fn each_phase_has_its_own_network_mode_and_a_connection_does_not_outlast_it() {
    let phases = r#"
== task/task.toml
agent = {network_mode = "allowlist", allowed_hosts = ["127.0.0.1"]}
[environment]
network_mode = "no-network"
healthcheck.command = "source /app/reach; reach > before"
== task/environment/reach
REACH
== task/solution/solve.sh
source reach; reach > during
exec 4<> /dev/tcp/127.0.0.1/13128; printf 'CONNECT 127.0.0.1:PORT HTTP/1.1\r\n\r\n' >&4; read -r _ tunnel _ <&4
(cat <&4; echo $tunnel > closed) > /dev/null 2>&1 &
== task/tests/test.sh
source reach; for try in {1..200}; do [ -s closed ] || sleep 0.05; done
echo "{\"before\": $(cat before), \"during\": $(cat during), \"after\": $(reach), \"tunnel\": $(cat closed)}" > /logs/verifier/reward.json"#;
    let lab = lab_of(&format!("{TASK}{phases}").replace("REACH", REACH).replace("PORT", &web_server()));
    let expected = json!({"before": 403.0, "during": 200.0, "after": 403.0, "tunnel": 200.0});
    assert_eq!(local_trial(&lab, 0)["rewards"], expected);
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle --json") else { return };
    assert_eq!(ran(&mut command).exits(0).json()["trials"][0]["rewards"], expected);
}

#[test]
fn what_cannot_run_is_refused_by_name_before_any_trial() {
    let compose = "\n== task/environment/docker-compose.yaml\nservices: {}";
    for (settings, said) in [
        ("[environment]\nos = 'WINDOWS'", "task.toml:2: `environment.os` asks for Windows"),
        ("[verifier.environment]\ntpu = {type = 'v5', topology = '2x4'}", "`verifier.environment.tpu` asks for a TPU"),
        ("environment.gpus = 1", "asks for a GPU, which the local sandbox cannot give"),
        (compose, "asks for Compose services, which the local sandbox cannot run"),
        ("artifacts = [{source = '/log', service = 'db'}]", "names the service `db`, and the task has no Compose file"),
        (
            "[[environment.mcp_servers]]\nname = 'a'\nurl = 'http://a'\n[[environment.mcp_servers]]\nname = 'b'",
            "task.toml:4: `environment.mcp_servers.1` has no `url`",
        ),
        ("[[steps]]\nname = '../task'", "task.toml:2: `steps.0.name` is not a folder name"),
        ("[[steps]]\nname = 'missing'", "steps/missing/instruction.md"),
        ("environment.healthcheck = {command = 'true', interval_sec = -1}", "`environment.healthcheck.interval_sec`"),
        ("\n== task/trajectory.json\n{\"steps\": 3}", "trajectory.json: is not valid ATIF"),
        ("\n== task/tests/.harborignore\n*.sh", "has no verifier"),
    ] {
        let lab = lab_of(&format!("{TASK}\n== task/task.toml\n{settings}"));
        lab.trueup("eval task --agent oracle --sandbox local -o out").exits(2).says(said);
        assert!(!lab.path("out").exists(), "{settings}");
    }
}

#[test]
fn more_gpus_than_the_engine_has_are_refused() {
    let lab = lab_of(&format!("{TASK}\n== task/task.toml\nenvironment.gpus = 1000"));
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle -o out") else { return };
    ran(&mut command).exits(2).says("task.toml: `environment.gpus` asks for 1000").says("NVIDIA Container Toolkit");
}

#[test]
fn a_health_check_that_never_passes_is_the_harness_failing() {
    let check = "environment.healthcheck = {command = 'echo down; false', interval_sec = 0, retries = 2}";
    let trial = local_trial(&lab_of(&format!("{TASK}\n== task/task.toml\n{check}")), 1);
    assert_eq!(trial["reason"], "the health check exited with status 1, on try 2: down");
}

#[test]
fn a_failure_in_a_step_is_laid_at_the_right_door() {
    let with = |more: &str, status| {
        let lab = lab_of(&format!("{STEPS}\n== task/steps/{more}"));
        (local_trial(&lab, status), lab)
    };
    let (trial, _lab) =
        with("b/solution/solve.sh\nexit 7\n== task/steps/b/tests/test.sh\necho 0.25 > /logs/verifier/reward.txt", 0);
    assert_eq!((&trial["outcome"], &trial["rewards"]), (&json!("agent_failed"), &json!({"reward": 0.75})), "{trial}");
    assert!(trial["reason"].as_str().unwrap().contains("in step `b`"));
    assert_eq!(file_of(&trial, "steps/c/agent/oracle.txt"), "Step c.\n");
    let told = file_of(&trial, "agent/trajectory.json");
    assert!(told.contains("Step a.") && told.contains("Step c."));

    let (trial, _lab) = with("b/workdir/setup.sh\necho no file; false", 0);
    assert_eq!((&trial["outcome"], &trial["rewards"]), (&json!("agent_failed"), &json!({"reward": 1.0})), "{trial}");
    let (trial, _lab) = with("b/tests/test.sh\necho broken grader", 1);
    assert_eq!((&trial["outcome"], &trial["rewards"]), (&json!("harness_failed"), &json!({})), "{trial}");
}
