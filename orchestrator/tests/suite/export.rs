//! `trueup export`. The script runs on the real Deep Agents.

use std::process::Command;

use serde_json::{Value, json};

use crate::scripted::{KEY, KEY_VARIABLE, Reply, Scripted};
use crate::support::Lab;
use crate::tools::succeed;

const AGENT: &str = r#"config_format: nemo-agents-spec-v1
name: helper
instructions: {system: {content: "Say \"\"\" and {braces} as they are. See /skills."}}
default_harness: main
harnesses:
  main:
    kind: deepagents
    settings:
      deepagents:
        subagents:
          - {name: ../Checker, description: "Checks: parts", system_prompt: You check., response_format: {type: object, properties: {ok: {type: boolean}}}}
models: {default: {provider: openai, model: scripted, temperature: 0.25}}
mcp: {servers: {counter: {transport: stdio, url: PYTHON, args: [counter.py], env: {STEP: "${STEP:-2}"}, allowed_tools: [count]}}}
tools: {blocked: [write_file]}
runtime: {max_turns: 9}
"#;

const COUNTER: &str = "import os
from mcp.server.fastmcp import FastMCP
server, total = FastMCP(), []
@server.tool()
def count() -> str:
    total.append(int(os.environ['STEP']))
    return f'total {sum(total)}'
@server.tool()
def reset() -> None: ...
server.run()
";

fn exported(model: &Scripted, python: &str) -> (Lab, Value) {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "runner: {command: [bash, /agent/run.sh], deterministic: true}", "");
    lab.write("agent/agent.yaml", &AGENT.replace("PYTHON", &json!(python).to_string()));
    lab.write("agent/workspace/counter.py", COUNTER);
    lab.write("agent/workspace/skills/sums/SKILL.md", "---\nname: sums\ndescription: Adding up\n---\nCarry the one.\n");
    model.serve(&lab, "openai");
    let printed = lab.trueup("export --to out --json").exits(0).json();
    crate::gateway_trials::assert_no_key_under(&lab.path("out"));
    (lab, printed)
}

#[test]
fn the_script_runs_with_the_prompt_skills_servers_subagents_and_blocks() {
    let Some(python) = crate::serve::python() else { return };
    let model = Scripted::new(|request| match (request.system().starts_with("You check."), request.results().len()) {
        (true, _) => Reply::call("answer", json!({"ok": true})),
        (_, 0 | 1) => Reply::call("count", json!({})),
        (_, 2) => Reply::call("read_file", json!({"file_path": "/skills/sums/SKILL.md"})),
        (_, 3) => Reply::call("task", json!({"subagent_type": "../Checker", "description": "Check it."})),
        (_, 4) => Reply::call("write_file", json!({"file_path": "/made.txt", "content": "x"})),
        _ => Reply::text(request.results().join("|")),
    });
    let (lab, _) = exported(&model, python.to_str().unwrap());
    let said =
        succeed(Command::new(python).arg(lab.path("out/deepagents/run_agent.py")).arg("Count.").env(KEY_VARIABLE, KEY));
    assert!(["total 2|total 4|", "Carry the one.", r#""ok": true"#].iter().all(|part| said.contains(part)), "{said}");
    assert!(!lab.path("out/deepagents/workspace/made.txt").exists());
    let requests = model.requests();
    let system = requests[0].system();
    assert!(system.starts_with("Say \"\"\" and {braces} as they are.") && system.contains("Adding up"), "{system}");
    assert_eq!(requests[0].body["temperature"], 0.25);
    assert!(
        requests
            .iter()
            .flat_map(|request| request.tools())
            .all(|tool| !["write_file", "reset", "execute"].contains(&tool))
    );
}

#[test]
fn each_project_folder_says_what_it_could_not_carry() {
    let (lab, printed) = exported(&Scripted::new(|_| Reply::default()), "python3");
    let read = |file: &str| serde_json::from_str::<Value>(&lab.read(&format!("out/{file}"))).unwrap();
    assert_eq!(read("dcode/.deepagents/.mcp.json")["mcpServers"]["counter"]["allowedTools"], json!(["count"]));
    assert_eq!(read("claude/.claude/settings.json")["permissions"]["deny"], json!(["Write"]));
    assert_eq!(read("claude/.mcp.json")["mcpServers"]["counter"]["env"]["STEP"], "${STEP:-2}");
    for file in ["dcode/.deepagents/agents/checker/AGENTS.md", "claude/.claude/agents/checker.md"] {
        assert!(lab.read(&format!("out/{file}")).contains("description: 'Checks: parts'\n---\n\nYou check."), "{file}");
    }
    for (index, losses) in [
        (1, &["write_file", "turns", "response_format"][..]),
        (2, &["allowed_tools", "scripted", "temperature", "/skills"]),
    ] {
        let target = &printed["targets"][index];
        let page = lab.read(&format!("{}/EXPORTED.md", target["dir"].as_str().unwrap()));
        assert!(
            losses.iter().all(|loss| page.contains(loss) && target["not_carried"].to_string().contains(loss)),
            "{page}"
        );
    }
    lab.trueup("export --to out").exits(2).says("not empty");
    Lab::new().trueup("export --to out").exits(2).says("a program of its own");
}

#[test]
fn a_key_in_a_models_address_is_left_out() {
    let (lab, _) = exported(&Scripted::new(|_| Reply::default()), "python3");
    lab.edit("optimizer.yaml", "http://", "http://me:hunter2@");
    lab.trueup("export --to again").exits(0).says("The login and the query");
    for file in ["deepagents/agent.json", "dcode/.dcode-home/config.toml"] {
        assert_eq!(lab.read(&format!("again/{file}")), lab.read(&format!("out/{file}")), "{file}");
    }
}

#[test]
fn a_subagents_skill_does_not_overwrite_the_agents_of_the_same_name() {
    let (lab, _) = exported(&Scripted::new(|_| Reply::default()), "python3");
    lab.edit("agent/agent.yaml", "system_prompt: You check.", "system_prompt: You check., skills: [/more]");
    lab.write("agent/workspace/more/sums/SKILL.md", "---\nname: sums\ndescription: Checking\n---\nCast out nines.\n");
    lab.trueup("export --to again").exits(0);
    assert!(lab.read("again/claude/.claude/skills/sums/SKILL.md").contains("Carry the one."));
    assert!(lab.read("again/claude/EXPORTED.md").contains("A second skill named sums"));
}

#[test]
fn a_workspaces_file_whose_place_is_taken_is_kept_aside() {
    let (lab, _) = exported(&Scripted::new(|_| Reply::default()), "python3");
    let clashes = [("claude", "CLAUDE.md"), ("claude", ".mcp.json"), ("dcode", "run.sh"), ("dcode", "EXPORTED.md")];
    for (_, file) in clashes {
        lab.write(&format!("agent/workspace/{file}"), "mine");
    }
    lab.trueup("export --to again").exits(0);
    for (target, file) in clashes {
        assert_eq!(lab.read(&format!("again/{target}/from-workspace/{file}")), "mine");
        assert_ne!(lab.read(&format!("again/{target}/{file}")), "mine");
        assert!(lab.read(&format!("again/{target}/EXPORTED.md")).contains(&format!("from-workspace/{file}")));
    }
    assert_eq!(lab.read("again/claude/run.sh"), "mine");
}
