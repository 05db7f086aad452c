//! A task's MCP servers, skills and earlier conversation, for each kind of agent.

use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::kit::{on_docker, ran, write_all};
use crate::builtin::{calling, lab_with};
use crate::gateway_trials::{SOLVE, file_of, lab_calling, one_trial, running};
use crate::scripted::{KEY, KEY_VARIABLE, Reply, Request, Scripted};
use crate::support::{Lab, wait_until};
use crate::tools::venv;

const MCP: [&str; 1] = ["mcp==1.30.0"];
const SERVER: &str = include_str!("mcp_server.py");
const HISTORY: &str = r#"
== train/a/trajectory.json
{"agent": {"name": "earlier", "version": "1"}, "steps": [
 {"step_id": 1, "source": "user", "message": "Count the bolts."},
 {"step_id": 2, "source": "agent", "message": "Counting.", "tool_calls": [{"tool_call_id": "t1", "function_name": "execute", "arguments": {"command": "wc -l bolts"}}],
  "observation": {"results": [{"source_call_id": "t1", "content": "61 bolts"}]}}]}"#;

/// The servers run in a service, on a network that the host cannot reach.
const TASK: &str = r#"
== train/a/task.toml
[environment]
docker_image = "trueup/cad"
network_mode = "no-network"
skills_dir = "/kit/skills"
healthcheck = {command = ": > /dev/tcp/tools/8001 && : > /dev/tcp/tools/8002", interval_sec = 0.3, retries = 400}
mcp_servers = [
    {name = "near", transport = "stdio", command = "VENV/bin/python", args = ["/kit/server.py", "stdio", "0"]},
    {name = "old one", url = "http://tools:8001/sse", headers = {X-Caller = "the ${LAB_CALLER}!"}},
    {name = "new", transport = "http", url = "http://tools:8002/mcp", headers = {X-Caller = "${LAB_UNSET:-nobody}"}},
]
== train/a/environment/docker-compose.yaml
x-mounts: &mounts ["./kit:/kit:ro", "VENV:VENV:ro"]
services:
  main: {volumes: *mounts}
  tools:
    image: trueup/cad
    volumes: *mounts
    command: [bash, -c, "VENV/bin/python /kit/server.py sse 8001 & VENV/bin/python /kit/server.py streamable-http 8002"]
== train/a/environment/kit/skills/bolting/SKILL.md
---
description: How to tighten bolts
---"#;
const HEARD: [&str; 3] =
    ["stdio heard hi from stdin", "sse heard hi from the lab!", "streamable-http heard hi from nobody"];
const TOOLS: [&str; 3] = ["ask_stdio", "ask_sse", "ask_streamable_http"];

/// Calls each server's tool in turn, under whatever name the agent offers it.
fn asking(request: &Request) -> Reply {
    let asked = request.results().iter().filter(|result| !result.contains("61 bolts")).count();
    let Some(tool) = TOOLS.get(asked) else { return request.finish("Done.") };
    // Codex groups each server's tools.
    let mut groups = request.body["tools"].as_array().into_iter().flatten();
    if let Some(group) = groups.find(|group| group["tools"][0]["name"] == *tool) {
        let (id, arguments) = (format!("call_{tool}"), r#"{"word": "hi"}"#);
        let call = json!({"type": "function_call", "call_id": id, "namespace": group["name"], "name": tool, "arguments": arguments});
        return Reply { items: vec![call], ..Reply::default() };
    }
    let offered = request.tools().into_iter().find(|name| name.ends_with(tool));
    offered.map_or_else(
        || Reply::text(format!("No {tool} in {}", request.body["tools"])),
        |name| Reply::call(name, json!({"word": "hi"})),
    )
}

/// Gives the agent's first request.
fn attempt(lab: &Lab, server: &Scripted, agent: &str) -> Option<Request> {
    write_all(lab, &format!("{TASK}{HISTORY}").replace("VENV", venv(&MCP)?.to_str().unwrap()));
    lab.write("train/a/environment/kit/server.py", SERVER);
    let eval = |flags: &str| {
        let mut command = on_docker(lab, &format!("eval train/a --agent {agent} --json {flags}"))?;
        Some(ran(command.envs([(KEY_VARIABLE, KEY), ("LAB_CALLER", "lab"), ("TRUEUP_TRUST_COMPOSE", "1")])))
    };
    eval("")?.exits(2).says("LAB_CALLER");
    let trial = eval("--yes")?.exits(0).json()["trials"][0].take();
    assert_eq!(trial["outcome"], "scored", "{trial}");
    let (requests, said) = (server.requests(), file_of(&trial, "agent/answer.md"));
    let results = requests.last().unwrap().results().join("\n");
    assert!(HEARD.iter().all(|heard| results.contains(heard)), "{results}\n{said}");
    assert!(
        (requests[0].system() + &requests[0].user()).contains("/kit/skills/bolting/SKILL.md: How to tighten bolts")
    );
    requests.into_iter().next()
}

#[test]
fn the_built_in_agent_gets_them_all() {
    let server = Scripted::new(asking);
    let Some(first) = attempt(&lab_with(&server, "openai", ""), &server, ".") else { return };
    let roles: Vec<_> = first.body["messages"].as_array().unwrap().iter().map(|message| &message["role"]).collect();
    assert_eq!(roles, ["system", "user", "assistant", "tool", "user"]);
    assert_eq!(
        (first.user(), first.results()),
        ("Count the bolts.\nAnswer train/a.\n".into(), vec!["61 bolts".into()])
    );
}

/// Whether a coding agent's command line holds a server's header.
fn shows_a_header() -> bool {
    let processes = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let mut lines = processes.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
    lines.any(|line| line.contains("/opt/coding-agent") && line.contains("the lab!"))
}

fn coding_agent_gets_them_all(agent: &str) {
    // The agent waits for this answer, so it is running.
    let server =
        Scripted::new(
            |request| if shows_a_header() { Reply::text("A header is on a command line.") } else { asking(request) },
        );
    let agent = format!("{agent} --model scripted --base-url {} --api-key-env {KEY_VARIABLE}", server.url);
    let Some(first) = attempt(&Lab::new(), &server, &agent) else { return };
    assert!(first.user().contains("[result: 61 bolts]\n\nUser: Answer train/a."), "{}", first.user());
}

#[test]
fn codex_gets_them_all() {
    coding_agent_gets_them_all("codex");
}

#[test]
fn claude_gets_them_all() {
    coding_agent_gets_them_all("claude");
}

#[test]
fn a_command_is_told_where_they_are() {
    let lab = Lab::new();
    write_all(&lab, HISTORY);
    lab.edit(
        "train/a/task.toml",
        "[environment]",
        "[environment]\nskills_dir = '/s'\nmcp_servers = [{name = 'a', url = 'http://a/sse'}]",
    );
    lab.write("agent/run.sh", "echo \"[\\\"$TRUEUP_SKILLS_DIR\\\", $TRUEUP_MCP_SERVERS, $(cat $TRUEUP_TRAJECTORY)]\"");
    let told: Value = serde_json::from_str(&file_of(&one_trial(&lab), "agent/output.txt")).unwrap();
    assert_eq!([&told[0], &told[1][0]["transport"], &told[2]["agent"]["name"]], ["/s", "sse", "earlier"]);
}

#[test]
fn an_agents_own_server_may_speak_sse() {
    let Some(python) = venv(&MCP).map(|venv| venv.join("bin/python")) else { return };
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new(python);
    command.args(["-c", &SERVER.replace("0.0.0.0", "127.0.0.1"), "sse", &port.to_string()]);
    let mut mcp = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the server listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let server = Scripted::new(calling(vec![("ask_sse", json!({"word": "hi"}))]));
    let own = format!(
        "mcp: {{servers: {{old: {{transport: sse, url: 'http://127.0.0.1:{port}/sse', custom_headers: {{X-Caller: me}}}}}}}}\n"
    );
    let ran = lab_with(&server, "openai", &own).trueup("eval train/a --agent .");
    let _ = (mcp.kill(), mcp.wait());
    ran.exits(0);
    assert_eq!(server.requests().pop().unwrap().results(), ["sse heard hi from me"]);
}

#[test]
fn each_step_has_its_own_conversation_and_all_calls_are_counted() {
    let server = Scripted::new(running(&[SOLVE]));
    let lab = lab_calling(&server);
    write_all(
        &lab,
        "\n== train/a/task.toml\nsteps = [{name = 'a'}, {name = 'b'}]\n== train/a/steps/a/instruction.md\nFirst.\n== train/a/steps/b/instruction.md\nSecond.",
    );
    let result = lab.trueup("eval train/a --agent . --json").exits(0).json();
    let trial = &result["trials"][0];
    assert_eq!((&trial["rewards"]["reward"], &result["usage"]["tokens"]), (&json!(1.0), &json!(440)), "{result}");
    let second = file_of(trial, "steps/b/agent/trajectory.json");
    assert!(second.contains("Second.") && !second.contains("First."), "{second}");
}
