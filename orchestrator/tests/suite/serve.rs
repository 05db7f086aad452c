//! `trueup serve`, with the real clients.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command};

use serde_json::{Value, json};

use crate::scripted::{Reply, Scripted};
use crate::support::{Lab, PROGRAM, repository};
use crate::tools::{succeed, venv};

const AGENT: &str = "config_format: nemo-agents-spec-v1
name: helper
default_harness: main
harnesses: {main: {kind: deepagents}}
models: {default: {provider: openai, model: scripted}}
runtime: {max_turns: 3}
";

/// One environment for all that this file and `export` need.
pub fn python() -> Option<PathBuf> {
    let exported = std::fs::read_to_string(repository().join("orchestrator/src/ship/export/requirements.txt")).unwrap();
    Some(venv(&exported.lines().chain(["mcp~=1.30", "openai~=3.77"]).collect::<Vec<_>>())?.join("bin/python"))
}

struct Server {
    child: Child,
    address: String,
    lines: std::io::Lines<BufReader<std::process::ChildStdout>>,
}

impl Server {
    fn start(mut command: Command) -> Self {
        let mut child = command.stderr(std::process::Stdio::inherit()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let address = lines.nth(1).unwrap().unwrap().replace("MCP: ", "").replace("/mcp", "");
        Self { child, address, lines }
    }

    fn post(&self, headers: &[(&str, &str)], body: &Value) -> (u16, String) {
        let request =
            trueup::http::plain_client().build().unwrap().post(format!("{}/v1/chat/completions", self.address));
        let request = headers.iter().fold(request.json(body), |request, (name, value)| request.header(*name, *value));
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let response = request.send().await.unwrap();
            (response.status().as_u16(), response.text().await.unwrap())
        })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

#[test]
fn conversations_keep_their_own_files_and_leave_traces_for_analyze() {
    let Some(python) = python() else { return };
    let model = Scripted::new(|request| match (request.user().rsplit_once("run: "), request.results().first()) {
        (None, _) => request.shell("true"),
        (Some((_, command)), None) => request.shell(command.lines().next().unwrap()),
        (_, Some(result)) => Reply::text(format!("Saw {}", result.split_whitespace().collect::<Vec<_>>().join(" "))),
    });
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "runner: {command: [bash, /agent/run.sh], deterministic: true}", "agent: helper");
    lab.write("agent/agent.yaml", AGENT);
    lab.write("train/a/environment/input.txt", "a task's own input\n");
    model.serve(&lab, "openai");
    let server = Server::start(lab.command("serve --listen 127.0.0.1:0"));

    let client = repository().join("orchestrator/tests/suite/serve_client.py");
    let printed = succeed(Command::new(python).arg(client).args([&server.address, PROGRAM]).current_dir(lab.path("")));
    let mut seen: Value = serde_json::from_str(&printed).unwrap();
    for failed in ["failed_False", "failed_True"].map(|key| seen.as_object_mut().unwrap().remove(key).unwrap()) {
        assert!(failed.as_str().unwrap().contains("used all of its 3 turns"), "{failed}");
    }
    let expected = json!({
        "model": "helper", "first": "Saw given", "tokens": 220, "streamed": "Saw one two", "progress": "[execute]\n",
        "stream_end": ["stop", 220], "edited": "Saw one", "stranger": "Saw nothing",
        "mcp_http": ["Saw kept", true], "mcp_stdio": ["Saw kept", true],
    });
    assert_eq!(seen, expected);
    let requests = model.requests();
    assert_eq!(requests[2].body["messages"][1], json!({"role": "assistant", "content": "Saw given"}));
    assert_eq!(requests.len(), 8 * 2 + 2 * 3, "a failed turn is not paid for again");
    let corpus = trueup::insight::Corpus::gather(&[lab.path(".trueup/served")], None, None).unwrap();
    assert_eq!((corpus.traces.len(), corpus.unread.len()), (10, 0));
}

#[test]
fn only_local_programs_or_holders_of_the_token_are_served() {
    let lab = Lab::new();
    lab.write("agent/run.sh", "echo \"You said: $(cat /instruction.md)\"");
    let hello = json!({"messages": [{"role": "user", "content": "hello"}]});
    let server = Server::start(lab.command("serve --listen 127.0.0.1:0"));
    assert!(server.post(&[], &hello).1.contains("You said: hello"));
    assert_eq!(server.post(&[("host", "pages.example")], &hello).0, 403);
    assert_eq!(server.post(&[("origin", "https://pages.example")], &hello).0, 403);
    let file = |name: &str| json!({"type": "file", "file": {"filename": name, "file_data": "aGk="}});
    let picture = json!({"type": "image_url", "image_url": {"url": "https://pages.example/a.png"}});
    for part in [file("../x"), file("/x"), file(".."), picture] {
        assert_eq!(server.post(&[], &json!({"messages": [{"role": "user", "content": [part]}]})).0, 400);
    }

    let mut open = Server::start(lab.command("serve --listen 0.0.0.0:0"));
    open.address = open.address.replace("0.0.0.0", "127.0.0.1");
    let token = open.lines.next().unwrap().unwrap().replace("Token:", "Bearer");
    let statuses = [&[][..], &[("authorization", "Bearer guess")], &[("authorization", &token)]]
        .map(|headers| open.post(headers, &hello).0);
    assert_eq!(statuses, [401, 401, 200]);
}
