//! Compose services: their network, and what a file may not ask for.

use serde_json::json;

use super::format::{REACH, web_server};
use super::kit::{lab_of, on_docker, ran};
use crate::support::{Ran, wait_until};

const TASK: &str = "
== task/task.toml
environment.docker_image = 'BASE'
== task/instruction.md
Do it.
== task/solution/solve.sh
== task/tests/test.sh
echo 1 > /logs/verifier/reward.txt";

#[test]
fn services_have_the_tasks_network_mode_and_trials_share_nothing() {
    let task = r#"
== task/task.toml
agent.network_mode = "no-network"
verifier.collect = [{service = "db", command = "bash -c 'source /kit/reach; reach > /logs/artifacts/later'"}]
environment = {docker_image = "BASE", network_mode = "allowlist", allowed_hosts = ["127.0.0.1"]}
== task/environment/kit/reach
REACH
== task/environment/docker-compose.yaml
x-mounts: &mounts ["./kit:/kit", "${HOST_ARTIFACTS_PATH}:${ENV_ARTIFACTS_PATH}"]
services:
  main: {networks: [back], volumes: *mounts, depends_on: {db: {condition: service_healthy}}}
  db:
    image: BASE
    container_name: the-database
    ports: ["18080:80"]
    networks: [back]
    volumes: *mounts
    command: [bash, -c, "source /kit/reach; reach >> /kit/at_start; until [ -e /kit/go ]; do sleep 0.1; done; reach > /kit/during; sleep 600"]
    healthcheck: {test: [CMD, bash, -c, "[ -s /kit/at_start ]"], interval: 1s, retries: 100}
networks: {back: {name: fixed-name}}
== task/solution/solve.sh
touch /kit/go; until [ -s /kit/during ]; do sleep 0.1; done
== task/tests/test.sh
known=$(perl -e 'print gethostbyname("the-database") ? 1 : 0')
echo "{\"start\": $(cat /kit/at_start), \"during\": $(cat /kit/during), \"later\": $(cat /logs/artifacts/later), \"known\": $known}" > /logs/verifier/reward.json"#;
    let lab = lab_of(&format!("{TASK}{task}").replace("REACH", REACH).replace("PORT", &web_server()));
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle --json -k 2 -n 2") else { return };
    let result = ran(&mut command).exits(0).json();
    for trial in result["trials"].as_array().unwrap() {
        assert_eq!(trial["rewards"], json!({"start": 200.0, "during": 403.0, "later": 200.0, "known": 1.0}), "{trial}");
    }
    assert!(!lab.path("task/environment/kit/go").exists(), "the task's own folder is never written to");
}

#[test]
fn a_service_that_ignores_the_proxy_reaches_the_host_only_on_the_public_network() {
    let server = std::net::TcpListener::bind("0.0.0.0:0").unwrap();
    // The bridge's own address is the first of the container's subnet.
    let task = r#"
== task/environment/docker-compose.yaml
services: {db: {image: BASE, command: [sleep, "600"], volumes: ["./probe.pl:/probe.pl:ro"]}}
== task/environment/probe.pl
open(R, "/proc/net/route"); while (<R>) { @f = split; $net = pack("V", hex $f[1]) if $f[0] eq "eth0" && hex $f[1] }
socket(S, 2, 1, 0); $SIG{ALRM} = sub { print 0; exit }; alarm 5;
print connect(S, pack("Sna4x8", 2, PORT, $net | "\0\0\0\1")) ? 1 : 0
== task/tests/test.sh
cp /reached /logs/verifier/reward.txt"#;
    for (mode, reached) in [("public", "reward 1.000"), ("no-network", "reward 0.000")] {
        let lab = lab_of(&format!("{TASK}{task}").replace("PORT", &server.local_addr().unwrap().port().to_string()));
        lab.append(
            "task/task.toml",
            &format!("environment.network_mode = '{mode}'\nartifacts = [{{source = '/reached', service = 'db'}}]\n"),
        );
        lab.append("task/task.toml", "verifier = {environment_mode = 'separate', collect = [{service = 'db', command = 'perl /probe.pl > /reached'}]}");
        lab.write("task/tests/Dockerfile", &format!("FROM {}\nCOPY test.sh /tests/", super::kit::BASE));
        let Some(mut command) = on_docker(&lab, "eval task --agent oracle") else { return };
        ran(&mut command).exits(0).says(reached);
    }
}

#[test]
fn a_file_that_reaches_out_of_the_sandbox_or_is_wrong_is_refused() {
    for (settings, service, said) in [
        ("", "privileged: true", "`db` has `privileged`"),
        ("", "volumes: ['../tests:/answers']", "task/tests"),
        ("", "env_file: ../instruction.md", "task/instruction.md"),
        ("", "cap_add: [SYS_ADMIN]", "`cap_add: SYS_ADMIN`"),
        (
            "agent.network_mode = 'no-network'",
            "network_mode: bridge",
            "could not be enforced: `db` has `network_mode: bridge`",
        ),
        ("artifacts = [{source = '/a', service = 'bd'}]", "init: false", "has no service `bd`"),
        ("", "comand: [sleep]", "comand"),
        ("", "environment: {A: '${LAB_SECRET}'}", "variables of yours: LAB_SECRET"),
    ] {
        let lab = lab_of(&format!(
            "{TASK}\n== task/environment/docker-compose.yaml\nservices: {{db: {{image: BASE, {service}}}}}"
        ));
        lab.append("task/task.toml", settings);
        let Some(mut command) = on_docker(&lab, "eval task --agent oracle -o out") else { return };
        ran(command.env("LAB_SECRET", "mine")).exits(2).says(said);
        assert!(!lab.path("out").exists(), "{service}");
    }
}

#[test]
fn a_service_that_does_not_start_is_the_harness_failing() {
    let services = "services: {main: {depends_on: {db: {condition: service_completed_successfully}}}, db: {image: BASE, command: [bash, -c, 'exit 4']}}";
    let lab = lab_of(&format!("{TASK}\n== task/environment/docker-compose.yaml\n{services}"));
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle") else { return };
    ran(&mut command).exits(1).says("the Compose services did not start").says("exit 4");
}

#[test]
fn a_trial_whose_proxy_is_killed_is_tried_again() {
    let mark = uuid::Uuid::new_v4().simple();
    let lab = lab_of(&format!(
        "{TASK}
== task/environment/docker-compose.yaml
services: {{main: {{labels: {{lab: '{mark}'}}}}}}
== task/solution/solve.sh
touch /started; until [ -e /go ]; do sleep 0.1; done; sleep 3"
    ));
    lab.append("task/task.toml", "environment.network_mode = 'allowlist'\nenvironment.allowed_hosts = ['127.0.0.1']");
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle") else { return };
    let run = command.spawn().unwrap();
    let docker = |words: String| std::process::Command::new("docker").args(words.split_whitespace()).output().unwrap();
    for is_first_try in [true, false] {
        let mut main = String::new();
        wait_until("a new try runs", || {
            let listed = docker(format!("ps --filter label=lab={mark} --format {{{{.Names}}}}"));
            main = String::from_utf8(listed.stdout).unwrap();
            main.lines().count() == 1 && docker(format!("exec {main} rm /started")).status.success()
        });
        if is_first_try {
            assert!(docker(format!("kill {}", main.replace("-main-", "-trueup-gate-"))).status.success());
        }
        docker(format!("exec {main} touch /go"));
    }
    Ran::of(run).exits(0).says("reward 1.000");
}

#[test]
fn an_agent_that_fills_main_with_processes_is_blamed_for_it() {
    let task = r#"
== task/environment/docker-compose.yaml
services: {main: {pids_limit: 64, mem_limit: 1g, cpus: 0.9}}
== task/solution/solve.sh
perl -e 'while (1) { $child = fork; sleep 600 if defined $child && !$child; select undef, undef, undef, 0.01 }'"#;
    let lab = lab_of(&format!("{TASK}{task}"));
    lab.append("task/task.toml", "agent.timeout_sec = 5\n");
    let Some(mut command) = on_docker(&lab, "eval task --agent oracle --json") else { return };
    let trial = ran(&mut command).json()["trials"][0].take();
    // Some engines can start a command even at the limit, and then the tests run.
    assert!(trial["outcome"] == "agent_failed" || trial.to_string().contains("at its process limit"), "{trial}");
}

#[test]
fn what_a_service_writes_as_another_user_is_removed() {
    let task = "
== task/environment/data/given
== task/environment/docker-compose.yaml
services: {main: {volumes: ['./data:/data']}}
== task/solution/solve.sh
mkdir /data/made && touch /data/made/file && chown -R worker /data/made";
    let (lab, scratch) = (lab_of(&format!("{TASK}{task}")), tempfile::tempdir().unwrap());
    let Some(config) = super::kit::docker_config() else { return };
    // Root is held to the files' permissions, as any other user is.
    let mut command = std::process::Command::new("setpriv");
    command.args(rustix::process::geteuid().is_root().then_some("--bounding-set=-dac_override,-fowner"));
    command.args([crate::support::PROGRAM, "eval", "task", "--agent", "oracle", "--sandbox", "docker", "--json"]);
    command.current_dir(lab.path("")).env("DOCKER_CONFIG", config).env("TMPDIR", scratch.path());
    let result = ran(command.stdout(std::process::Stdio::piped())).exits(0).json();
    assert_eq!(result["trials"][0]["outcome"], "scored");
    let left: Vec<_> = walkdir::WalkDir::new(scratch.path()).into_iter().flatten().collect();
    assert!(left.iter().all(|entry| entry.file_name() != "made"), "{left:?}");
}
