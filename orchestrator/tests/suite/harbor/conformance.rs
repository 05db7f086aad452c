//! The same tasks through both tools. Each task's rewards say what its sandbox was like.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::kit::{docker_config, harbor, lab_of, on_docker, ran};
use crate::tools::succeed;

/// `check NAME COMMAND…` makes the metric NAME 1 if the command succeeds, and 0 if not.
const CHECK: &str = r#"check() { name=$1; shift; if "$@"; then got=1; else got=0; fi; all="$all${all:+,} \"$name\": $got"; echo "{$all}" > /logs/verifier/reward.json; }"#;
/// Answers each connection to port 8000 with a line, and notes it in /tmp/visits.
const SERVER: &str = r#"socket(S, 2, 1, 0); bind(S, pack("SnNx8", 2, 8000, 0)); listen(S, 9);
while (accept(C, S)) { open(V, ">>/tmp/visits"); print V "x"; close V; print C "served\n"; close C }"#;

const TASKS: &str = r#"
== tasks/built/task.toml
[agent]
user = "worker"
[verifier]
user = 0
[environment]
memory_mb = 256
cpus = 1
== tasks/built/environment/Dockerfile
FROM BASE
ENV FROM_IMAGE=yes
COPY . /context
RUN mkdir -m 777 /desk
WORKDIR /desk
== tasks/built/environment/.dockerignore
private
== tasks/built/environment/private
== tasks/built/environment/public
== tasks/built/solution/solve.sh
echo "$(id -u) $PWD $DEBIAN_FRONTEND" > who; [ -e /tests ] && touch saw_tests; exit 3
== tasks/built/tests/test.sh
CHECK
check agent [ "$(cat who)" = "1500 /desk noninteractive" ]
check verifier [ "$(id -u) $FROM_IMAGE" = "0 yes" ]
check context [ "$(echo /context/p*)" = /context/public ]
check memory [ "$(cat /sys/fs/cgroup/memory.max || cat /sys/fs/cgroup/memory/memory.limit_in_bytes)" = 268435456 ]
check saw_tests [ -e saw_tests ]
== tasks/old/task.toml
version = "1.0"
[environment]
docker_image = "BASE"
workdir = "/app"
memory = "0.5G"
storage = "10G"
allow_internet = true
env = {A = "task", B = "task", C = "${CONFORMANCE_GIVEN}", D = "${CONFORMANCE_UNSET:-fallback}"}
[verifier.env]
B = "verifier"
[solution.env]
E = "solution"
== tasks/old/environment/data/input
given
== tasks/old/solution/solve.sh
echo $A $B $C $D $E $(cat data/input) /solution/* > seen
== tasks/old/solution/.harborignore
*.txt
== tasks/old/solution/notes.txt
== tasks/old/tests/.harborignore
*.txt
!kept.txt
== tasks/old/tests/kept.txt
== tasks/old/tests/deep/dropped.txt
== tasks/old/tests/test.sh
[ "$(cat seen)" = "task task host fallback solution given /solution/solve.sh" ] && [ "$B$E" = verifier ] &&
    [ "$(find /tests -name '*.txt' -o -name '.harb*')" = /tests/kept.txt ] && echo ' 0.75 ' > /logs/verifier/reward.txt; exit 1
== tasks/fresh/task.toml
artifacts = [{source = "/app/made", destination = "saved", exclude = ["*.tmp"]}, "/app/absent"]
[environment]
docker_image = "BASE"
workdir = "/app"
[verifier]
environment_mode = "separate"
collect = [{command = "exit 1"}, {command = "cp stray /logs/artifacts/collected"}]
== tasks/fresh/environment/input
pristine
== tasks/fresh/solution/solve.sh
mkdir made; touch made/a made/b.tmp stray; echo spoilt > input
== tasks/fresh/tests/test.sh
CHECK
check artifacts [ "$(echo made/*)" = made/a ]
check inputs [ "$(cat input)" = pristine ]
check collected [ -e /logs/artifacts/collected ]
check stray [ -e stray ]
== tasks/own-verifier/task.toml
artifacts = ["/app/answer"]
[environment]
docker_image = "BASE"
[verifier.environment]
env = {WANTED = "42"}
== tasks/own-verifier/solution/solve.sh
echo 42 > /app/answer
== tasks/own-verifier/tests/Dockerfile
FROM BASE
COPY grade.sh /tests/test.sh
== tasks/own-verifier/tests/grade.sh
[ "$(cat /app/answer) $(echo /tests/*)" = "$WANTED /tests/test.sh" ] && echo '{"right": true, "size": -2.5}' > /logs/verifier/reward.json
echo 0 > /logs/verifier/reward.txt
== tasks/healthy/task.toml
[environment.healthcheck]
command = "test -e /tmp/ready"
interval_sec = 0.2
retries = 300
== tasks/healthy/environment/Dockerfile
FROM BASE
COPY server.pl /
ENTRYPOINT ["bash", "-c", "(sleep 2; touch /tmp/ready) & exec \"$@\"", "--"]
== tasks/healthy/environment/server.pl
SERVER
== tasks/healthy/solution/solve.sh
cp /tmp/ready /tmp/was_ready; perl /server.pl > /dev/null 2>&1 &
until cat < /dev/tcp/127.0.0.1/8000; do sleep 0.1; done
== tasks/healthy/tests/test.sh
CHECK
check waited [ -e /tmp/was_ready ]
check server [ "$(cat < /dev/tcp/127.0.0.1/8000)" = served ]
== tasks/late/task.toml
agent.timeout_sec = 1
environment.docker_image = "BASE"
== tasks/late/solution/solve.sh
sleep 600; touch /tmp/finished
== tasks/late/tests/test.sh
[ -e /tmp/finished ] || echo 0.5 > /logs/verifier/reward.txt
== tasks/composed/task.toml
artifacts = ["/app/heard", {source = "/tmp/evidence", service = "shop"}]
[environment]
env = {GREETING = "hello"}
[verifier]
collect = [{command = "echo $WORD $(cat /tmp/visits) > /tmp/evidence", service = "shop"}]
[verifier.environment]
== tasks/composed/environment/Dockerfile
FROM BASE
WORKDIR /app
== tasks/composed/environment/docker-compose.yaml
services:
  main:
    depends_on: {shop: {condition: service_healthy}}
    environment: {PRICE: "$$5", FALLEN: "${CONFORMANCE_UNSET:-back}"}
    volumes: ["shared:/shared"]
  shop:
    build: {context: ./shop, args: {WORD: "${GREETING}-${CONFORMANCE_GIVEN}"}}
    command: [bash, -c, "sleep 1; echo stocked > /shared/shelf; exec perl /server.pl"]
    healthcheck: {test: [CMD, cat, /shared/shelf], interval: 1s, retries: 100}
    volumes: ["shared:/shared"]
volumes: {shared: {}}
== tasks/composed/environment/shop/Dockerfile
FROM BASE
ARG WORD
ENV WORD=$WORD
COPY server.pl /
== tasks/composed/environment/shop/server.pl
SERVER
== tasks/composed/solution/solve.sh
stock=$(cat /shared/shelf); until said=$(cat < /dev/tcp/shop/8000); do sleep 0.1; done
echo $stock $said $PRICE $FALLEN $GREETING > heard
== tasks/composed/tests/Dockerfile
FROM BASE
COPY test.sh /tests/
== tasks/composed/tests/test.sh
CHECK
check heard [ "$(cat /app/heard)" = 'stocked served $5 back hello' ]
check evidence [ "$(cat /tmp/evidence)" = "hello-host x" ]
== tasks/mean-of-steps/task.toml
environment = {docker_image = "BASE", workdir = "/app"}
verifier.env = {A = "task", B = "task"}
[[steps]]
name = "first"
min_reward = 0.5
[[steps]]
name = "second"
agent.user = "worker"
verifier.env = {B = "step"}
healthcheck = {command = "test -e set_up"}
min_reward = {extra = 2}
[[steps]]
name = "never"
== tasks/mean-of-steps/solution/solve.sh
echo first >> log; chmod 666 log
== tasks/mean-of-steps/tests/test.sh
echo 1 > /logs/verifier/reward.txt
== tasks/mean-of-steps/tests/helper
== tasks/mean-of-steps/steps/first/instruction.md
== tasks/mean-of-steps/steps/never/instruction.md
== tasks/mean-of-steps/steps/second/instruction.md
== tasks/mean-of-steps/steps/second/workdir/setup.sh
id -u > set_up
== tasks/mean-of-steps/steps/second/solution/solve.sh
shopt -s nullglob; echo second /tests/* /logs/verifier/* >> log
== tasks/mean-of-steps/steps/second/tests/test.sh
[ "$(echo $(cat log set_up) $A $B /tests/helper*)" = "first second 1500 task step /tests/helper" ] &&
    echo '{"reward": 0.5, "extra": 1}' > /logs/verifier/reward.json
== tasks/final-step/task.toml
multi_step_reward_strategy = "final"
environment = {docker_image = "BASE", workdir = "/app"}
[[steps]]
name = "apart"
artifacts = ["/app/count"]
verifier.environment_mode = "separate"
min_reward = 1
[[steps]]
name = "together"
== tasks/final-step/solution/solve.sh
echo $(($(cat count) + 1)) > count
== tasks/final-step/tests/test.sh
cp count /logs/verifier/reward.txt; echo 100 > count
== tasks/final-step/steps/apart/instruction.md
== tasks/final-step/steps/together/instruction.md
"#;

type Rewards = BTreeMap<String, BTreeMap<String, f64>>;

#[test]
fn both_tools_give_the_same_rewards() {
    let (Some(config), Some(mut harbor)) = (docker_config(), harbor()) else { return };
    let lab = lab_of(&TASKS.replace("CHECK", CHECK).replace("SERVER", SERVER));
    for task in lab.path("tasks").read_dir().unwrap().map(|task| task.unwrap().path()) {
        if !task.join("steps").exists() {
            std::fs::write(task.join("instruction.md"), "Do it.\n").unwrap();
        }
    }
    let expected: Rewards = serde_json::from_value(json!({
        "built": {"agent": 1, "verifier": 1, "context": 1, "memory": 1, "saw_tests": 0},
        "old": {"reward": 0.75},
        "fresh": {"artifacts": 1, "inputs": 1, "collected": 1, "stray": 0},
        "own-verifier": {"right": 1, "size": -2.5},
        "healthy": {"waited": 1, "server": 1},
        "late": {"reward": 0.5},
        "composed": {"heard": 1, "evidence": 1},
        "mean-of-steps": {"reward": 0.75, "extra": 0.5},
        "final-step": {"reward": 2},
    }))
    .unwrap();
    let rewards_in = |job: &str| -> (Rewards, String) {
        let files = lab
            .path(job)
            .read_dir()
            .unwrap()
            .filter_map(|trial| std::fs::read(trial.unwrap().path().join("result.json")).ok());
        let results: Vec<Value> = files.map(|text| serde_json::from_slice(&text).unwrap()).collect();
        let rewards = results.iter().map(|result| {
            let rewards = serde_json::from_value(result["verifier_result"]["rewards"].clone()).unwrap_or_default();
            (result["task_name"].as_str().unwrap().to_owned(), rewards)
        });
        let errors = results
            .iter()
            .map(|result| format!("{}: {}\n", result["task_name"], result["exception_info"]["exception_message"]));
        (rewards.collect(), errors.collect())
    };

    let mut ours = on_docker(&lab, "eval tasks --agent oracle --yes -n 4 -o jobs/ours").unwrap();
    ran(ours.env("CONFORMANCE_GIVEN", "host")).exits(0);
    let (rewards, errors) = rewards_in("jobs/ours");
    assert_eq!(rewards, expected, "trueup\n{errors}");

    harbor.args("run --path tasks --agent oracle --yes --quiet -n 4 --jobs-dir jobs --job-name theirs".split(' '));
    succeed(harbor.current_dir(lab.path("")).env("DOCKER_CONFIG", config).env("CONFORMANCE_GIVEN", "host"));
    let (rewards, errors) = rewards_in("jobs/theirs");
    assert_eq!(rewards, expected, "Harbor\n{errors}");
}
