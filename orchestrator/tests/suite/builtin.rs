//! The built-in agent, against a scripted model.

mod servers;

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::gateway_trials::{SOLVE, assert_no_key_under, file_of, one_trial, running};
use crate::scripted::{KEY, Reply, Request, Scripted};
use crate::support::{Lab, freecad};
use crate::traces::{assert_harbor_accepts, trajectory_of};

const AGENT: &str = "\
config_format: nemo-agents-spec-v1
name: helper
default_harness: own
models: {default: {provider: openai, model: scripted, temperature: 0.25}}
instructions: {system: {content: Work carefully.}}
harnesses:
  own:
    kind: deepagents
";
const PICTURE: &str =
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

pub fn lab_with(server: &Scripted, provider: &str, more: &str) -> Lab {
    let lab = Lab::new();
    server.serve(&lab, provider);
    lab.edit("optimizer.yaml", "command: [bash, /agent/run.sh], ", "");
    lab.write("agent/agent.yaml", &format!("{AGENT}{more}"));
    lab
}

/// Makes the calls, one a turn.
pub fn calling(calls: Vec<(&'static str, Value)>) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| {
        calls
            .get(request.results().len())
            .map_or(Reply::text("Done."), |(tool, input)| Reply::call(tool, input.clone()))
    }
}

#[track_caller]
fn assert_results(server: &Scripted, expected: &[&str]) {
    let results = server.requests().pop().unwrap().results();
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, part)| assert!(result.contains(part), "no `{part}` in {result}"));
}

#[test]
fn its_tools_skills_and_pictures_work_in_every_format() {
    let odd = "my dir/it's $(odd).txt";
    let steps = [
        (
            "read_file",
            json!({"file_path": "/skills/measure/SKILL.md", "offset": 3, "limit": 1}),
            "4\tUse a ruler.\n[more lines follow]",
        ),
        (
            "write_file",
            json!({"file_path": odd, "content": "é one one\n".repeat(30_000)}),
            "Wrote my dir/it's $(odd).txt",
        ),
        ("edit_file", json!({"file_path": odd, "old_string": "one", "new_string": "two"}), "occurs 60000 times"),
        (
            "edit_file",
            json!({"file_path": odd, "old_string": "one", "new_string": "two", "replace_all": true}),
            "Wrote",
        ),
        ("grep", json!({"pattern": "é two", "path": null}), "bytes left out"),
        ("glob", json!({"pattern": "**/*.txt"}), "my dir/it's $(odd).txt\nnotes.txt"),
        ("execute", json!({"command": "cat notes.txt given; echo $COLOUR; exit 3"}), "status 3\nnoted task's blue"),
        ("execute", json!({"command": "sleep 60", "timeout": 1}), "timed out after 1 s"),
        ("read_file", json!({"file_path": "missing"}), "No such file"),
        ("read_file", json!({"path": "notes.txt"}), "\"file_path\" is a required property"),
        ("ls", json!({}), "there is no tool `ls`"),
        ("execute", json!({"command": format!("echo {PICTURE} | base64 -d > dot.png; {SOLVE}")}), "(no output)"),
        ("read_file", json!({"file_path": "dot.png"}), "The picture dot.png"),
    ];
    for provider in ["openai", "openai_resp", "anthropic"] {
        let server = Scripted::new(calling(steps.iter().map(|(tool, input, _)| (*tool, input.clone())).collect()));
        let lab = lab_with(&server, provider, "tools: {blocked: [ls]}\nenvironment: {env: {COLOUR: blue}}\n");
        lab.write(
            "agent/workspace/skills/measure/SKILL.md",
            "\u{feff}---\r\ndescription: How to measure\r\n---\r\nUse a ruler.\nTwice.\n",
        );
        lab.write("agent/workspace/notes.txt", "noted ");
        lab.write("agent/workspace/given", "agent's ");
        lab.write("train/a/environment/given", "task's ");
        let trial = one_trial(&lab);
        assert_eq!((&trial["outcome"], &trial["rewards"]["reward"]), (&json!("scored"), &json!(1.0)), "{trial}");
        assert_results(&server, &steps.each_ref().map(|step| step.2));
        let last = server.requests().pop().unwrap();
        assert!(
            last.system().starts_with("Work carefully.")
                && last.system().contains("/skills/measure/SKILL.md: How to measure")
        );
        assert!(last.body.to_string().contains(PICTURE) && last.body["temperature"] == 0.25);
        assert_eq!(trajectory_of(&trial).totals().total_prompt_tokens, Some(1400));
        assert_eq!(file_of(&trial, "agent/answer.md"), "Done.");
        assert_no_key_under(&lab.path("out"));
    }
}

#[test]
fn a_subagent_has_its_own_context_and_model_and_must_answer_in_its_format() {
    let server = Scripted::new(|request| match (request.system().starts_with("Check it."), request.results().len()) {
        (false, 0) => Reply::call("task", json!({"subagent_type": "checker", "description": "Is it square?"})),
        (false, _) => Reply::text("Done."),
        (true, 0) => request.shell(&format!("echo {PICTURE} | base64 -d > dot.png")),
        (true, 1) => Reply::call("read_file", json!({"file_path": "dot.png"})),
        (true, _) if request.body.get("response_format").is_none() => Reply::text("It looks square."),
        (true, _) => Reply::text(json!({"square": true})),
    });
    let subagent = "{name: checker, description: Checks shapes, system_prompt: Check it., model: 'openai:quick',
        response_format: {type: object, required: [square], properties: {square: {type: boolean}}}}";
    let lab = lab_with(&server, "openai", &format!("    settings: {{deepagents: {{subagents: [{subagent}]}}}}\n"));
    lab.edit(
        "optimizer.yaml",
        "models:\n",
        &format!("models:\n  fast: {}\n", server.model("openai").replace("scripted", "quick")),
    );
    let trial = one_trial(&lab);
    assert_results(&server, &[r#"{"square":true}"#]);
    let requests = server.requests();
    assert!(requests[0].body.to_string().contains("checker: Checks shapes"));
    assert!(
        requests[1].user() == "Is it square?"
            && requests[1].body["model"] == "quick"
            && !requests[1].tools().contains(&"task")
    );
    let trajectory = trajectory_of(&trial);
    assert_eq!(
        trajectory.steps[2].results()[0].subagent_trajectory_ref[0].trajectory_id,
        trajectory.subagent_trajectories[0].trajectory_id
    );
    assert_eq!(trajectory.totals().total_completion_tokens, Some(10 * requests.len() as u64));
    assert_harbor_accepts(&[trial]);
}

#[test]
fn running_out_of_turns_time_or_context_is_the_agents_failure_and_its_work_is_still_graded() {
    let server = Scripted::new(|request| match (request.user().trim(), request.results().len()) {
        ("slow", 1) => request.shell("sleep 60"),
        ("long", 1) => Reply::error(400, "the context is full"),
        _ => request.shell(SOLVE),
    });
    for (prompt, runtime, reason) in [
        ("loop", "max_turns: 3", "all of its 3 turns"),
        ("slow", "timeout_seconds: 5", "timed out after 5 s"),
        ("long", "", "context is full"),
    ] {
        let lab = lab_with(&server, "openai", &format!("runtime: {{{runtime}}}\n"));
        lab.write("train/a/instruction.md", prompt);
        let trial = one_trial(&lab);
        assert_eq!((&trial["outcome"], &trial["rewards"]["reward"]), (&json!("agent_failed"), &json!(1.0)), "{trial}");
        assert!(
            trial["reason"].as_str().unwrap().contains(reason) && trajectory_of(&trial).steps.len() >= 3,
            "{trial}"
        );
    }
}

#[test]
fn a_tool_call_that_is_not_json_costs_a_turn_and_not_the_trial() {
    let script = running(&[SOLVE]);
    let garbled = Reply::call("execute", json!("{\"command\": \"ec"));
    let server = Scripted::new(move |request| match request.body["messages"].as_array().unwrap().len() {
        2 => garbled.clone(),
        3 | 4 if !request.body.to_string().contains("answer.json") => request.shell(SOLVE),
        _ => script(request),
    });
    let lab = lab_with(&server, "openai", "");
    let trial = one_trial(&lab);
    assert_eq!((&trial["outcome"], &trial["rewards"]["reward"]), (&json!("scored"), &json!(1.0)), "{trial}");
    assert_eq!(trajectory_of(&trial).totals().total_prompt_tokens, Some(300));
}

/// An MCP server over HTTP with three tools, and the `authorization` headers that it has been sent.
async fn http_server() -> (String, Arc<Mutex<Vec<String>>>) {
    let (listener, seen) =
        (tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<String>>>::default());
    let (url, headers_seen) = (format!("http://{}/mcp", listener.local_addr().unwrap()), seen.clone());
    let answer = async move |headers: HeaderMap, Json(call): Json<Value>| {
        headers_seen.lock().unwrap().push(headers["authorization"].to_str().unwrap().to_owned());
        let tool = |name| json!({"name": name, "inputSchema": {"type": "object"}});
        let result = match call["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "shelf", "version": "1"}})
            }
            "tools/list" => json!({"tools": (["grep", "photo", "burn"].map(tool))}),
            "tools/call" => {
                json!({"content": [{"type": "text", "text": call["params"]["name"]}, {"type": "image", "mimeType": "image/png", "data": PICTURE}]})
            }
            _ => return StatusCode::ACCEPTED.into_response(),
        };
        Json(json!({"jsonrpc": "2.0", "id": call["id"], "result": result})).into_response()
    };
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/mcp", axum::routing::post(answer))).into_future());
    (url, seen)
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn an_http_server_gets_its_headers_and_filters_and_a_candidate_reaches_no_further_than_the_user() {
    let (url, headers) = http_server().await;
    let server = Scripted::new(calling(vec![("shelf_grep", json!({})), ("photo", json!({})), ("burn", json!({}))]));
    let shelf = format!(
        "mcp:\n  servers:\n    shelf:\n      transport: streamable-http\n      url: {url}\n      blocked_tools: [burn]\n      custom_headers: {{authorization: 'Bearer ${{SHELF}}'}}\n"
    );
    let lab = lab_with(&server, "openai", &shelf);
    lab.append(".env", "SHELF=open\nPRIVATE=mine\n");
    assert_eq!(one_trial(&lab)["outcome"], "scored");
    assert_results(&server, &["grep", "photo", "there is no tool `burn`"]);
    assert!(server.requests().pop().unwrap().body.to_string().contains(PICTURE));

    lab.edit("optimizer.yaml", "[settings.env]", "[agent.yaml]");
    lab.propose_each(&[
        "sed -i s/SHELF/PRIVATE/ agent.yaml",
        "echo 'environment: {env: {A: \"${PRIVATE}\"}}' >> agent.yaml",
    ]);
    lab.trueup("run --yes -o run").exits(0);
    let journal = lab.read("run/journal.jsonl");
    assert!(
        journal.contains("are not in your own agent.yaml") && journal.contains("it asks for ${PRIVATE}"),
        "{journal}"
    );
    assert!(headers.lock().unwrap().iter().all(|header| header == "Bearer open"));
}

#[test]
fn a_stdio_server_that_does_not_start_is_named() {
    let server = Scripted::new(running(&[]));
    let lab = lab_with(
        &server,
        "openai",
        "mcp: {servers: {own: {transport: stdio, url: bash, args: [-c, 'echo no $WHAT >&2; exit 1'], env: {WHAT: licence}}}}\n",
    );
    let trial = one_trial(&lab);
    assert!(trial["reason"].as_str().unwrap().contains("could not start the MCP server `own`: no licence"), "{trial}");
    assert!(server.requests().is_empty());
}

#[test]
fn doctor_names_each_setting_that_cannot_be_honoured() {
    let server = Scripted::new(running(&[]));
    let lab = lab_with(&server, "openai", "");
    lab.edit("optimizer.yaml", "proposer: {command: [bash, /proposer/propose.sh], files: ./proposer}\n", "");
    lab.trueup("doctor --strict").exits(0);
    lab.append(
        "agent/agent.yaml",
        "    settings:
      memory: true
      deepagents:
        interrupt_on: {execute: true}
        subagents:
          - {name: far, description: Remote, graph_id: g}
          - {name: dear, description: Dear, system_prompt: Hi, model: 'openai:dearer', response_format: {$ref: 'other.json'}}
mcp: {servers: {old: {transport: websocket, url: 'http://127.0.0.1:1'}}}
skills: {paths: [../outside, missing]}
telemetry: {atof: {enabled: true}}
",
    );
    lab.edit("agent/agent.yaml", "scripted, temperature: 0.25", "other, settings: {top_k: 3}");
    let named = [
        "settings.memory`",
        "interrupt_on` waits",
        "is a remote subagent",
        "subagents.1.model`",
        "is no JSON Schema",
        "old.transport`",
        "leads out",
        "names missing",
        "telemetry.atof`",
        "settings.top_k`",
        "pins the agent to scripted",
    ];
    named.iter().fold(lab.trueup("doctor --static").exits(1), |ran, part| ran.says(part));
    lab.trueup("eval train/a --agent .").exits(2).says("interrupt_on");
    assert!(server.requests().is_empty());
}

#[test]
fn the_model_in_agent_yaml_serves_where_the_profile_names_none() {
    let server = Scripted::new(running(&[SOLVE]));
    let lab = lab_with(&server, "openai", "");
    lab.edit("optimizer.yaml", &format!("models:\n  default: {}\n", server.model("openai")), "");
    lab.edit(
        "agent/agent.yaml",
        "temperature: 0.25",
        &format!("api_key_env: SCRIPTED_KEY, base_url: '{}'", server.url),
    );
    let result = lab.trueup("eval train/a --agent . --json").exits(0).json();
    assert_eq!(result["usage"], json!({"tokens": 220, "cost_usd": null}));
    assert_eq!(server.requests()[0].headers["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn the_cad_agent_builds_a_part_through_the_real_freecad_mcp_server() {
    let Some(_) = freecad() else { return };
    let solution =
        std::fs::read_to_string(crate::support::repository().join("task-template/solution/bracket.py")).unwrap();
    let code = format!("{solution}\npadded()");
    let server = Scripted::new(calling(vec![("execute_code", json!({"code": code})), ("list_documents", json!({}))]));
    let lab = Lab::empty();
    lab.trueup("init cad --from cad-agent").exits(0);
    lab.edit(
        "cad/optimizer.yaml",
        "{provider: openai, model: gpt-5}",
        &server.model("openai").replace("scripted", "gpt-5"),
    );
    lab.write("cad/.env", &format!("SCRIPTED_KEY={KEY}"));
    lab.trueup("doctor --static --strict --profile cad").exits(0);
    let task = crate::support::repository().join("task-template");
    let result = lab.trueup(&format!("eval '{}' --agent cad --sandbox local --json", task.display())).exits(0).json();
    let rewards = &result["trials"][0]["rewards"];
    assert!(
        rewards["eval_iou"].as_f64() > Some(0.99) && rewards["parametric"].as_f64() > Some(0.5),
        "{result} {:?}",
        server.requests().last().map(Request::results)
    );
    let tools = server.requests()[0].tools().join(" ");
    assert!(tools.contains("create_document") && !tools.contains("get_view"), "{tools}");
}

#[test]
fn headers_that_are_never_sent_read_no_variable_of_the_host() {
    let server = Scripted::new(running(&[]));
    let own = "{transport: stdio, url: 'false', custom_headers: {a: '${NEVER_SET}'}}";
    let lab = lab_with(&server, "openai", &format!("mcp: {{servers: {{own: {own}}}}}\n"));
    assert_eq!(one_trial(&lab)["outcome"], "agent_failed");
}
