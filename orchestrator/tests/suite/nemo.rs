//! Profiles written for NeMo's Experimentalist, as they are.

use serde_json::{Value, json};

use crate::proposers::writing;
use crate::scripted::{KEY, KEY_VARIABLE, Reply, Request, Scripted};
use crate::support::{Lab, candidate, freecad};

const PROFILE: &str = "\
agent: cup-maker
agent_source: ./agent_source
task_template: ./task_template
datasets: {train: ./dataset/train, validation: ./dataset/val}
";

const CONFIG: &str = "\
max_rounds: 1
max_candidates: 1
objective_function: [{name: eval_iou, direction: maximize}]
trajectory_scorer: null
outcome_evaluator_config: {n_attempts: 1, n_concurrent_trials: 1, import_path: 'harbor_wrapper:WrappedAgent'}
";

const ETHOS: &str = "\
---
name: cup-maker
author: trueup's tests
created_timestamp: 2026-01-01T00:00:00Z
schema_version: 1
---
## Role
Turns a mesh into a FreeCAD model.
## Change Scope
- System prompt (`instructions.system.content`): yes
- Model and sampling: no
- MCP servers: with-approval
- The harness, the task and its scorer: no
## Open Questions
_(none)_
";

const AGENT: &str = "\
config_format: nemo-agents-spec-v1
name: cup-maker
default_harness: deepagents
harnesses: {deepagents: {kind: deepagents}}
models: {default: MODEL}
instructions: {system: {content: You model parts., mode: replace}}
mcp:
  servers:
    freecad: {transport: stdio, url: /opt/homebrew/bin/uvx, args: [freecad-mcp@0.1.28]}
environment: {workspace: ./workspace}
";

const TASK: &str = r#"schema_version = "1.4"
[task]
name = "tests/cup"
[agent]
timeout_sec = 900
[environment]
image = "python:3.12-slim"
"#;

const READ_SPAN: &str = r#"
import json, os, pathlib
assert not os.path.exists("/agent"), "the tests must not run in the agent's sandbox"
exports = [json.loads(file.read_text()) for file in pathlib.Path(os.environ["TRACE_DIR"]).glob("*.jsonl")]
spans = [span for export in exports for scope in export["resourceSpans"][0]["scopeSpans"] for span in scope["spans"]]
[iou] = [item["value"]["stringValue"] for span in spans for item in span["attributes"] if item["key"] == "eval.iou"]
called = any(span["name"] == "execute_code" for span in spans)
pathlib.Path("/logs/verifier/reward.json").write_text(json.dumps({"eval_iou": float(iou), "called": int(called)}))
"#;

fn block([x, y, z]: [u32; 3]) -> String {
    let corners: String = (0..8).map(|at| format!("v {} {} {}\n", at % 2 * x, at / 2 % 2 * y, at / 4 * z)).collect();
    corners + "f 1 3 4 2\nf 5 6 8 7\nf 1 2 6 5\nf 3 7 8 4\nf 1 5 7 3\nf 2 4 8 6\n"
}

/// The example's layout: the profile in harness/, and the meshes beside that.
fn example(model: &str) -> Lab {
    let lab = Lab::empty();
    lab.write("harness/optimizer.yaml", PROFILE);
    lab.write("harness/run.yaml", CONFIG);
    lab.write("harness/.env", &format!("{KEY_VARIABLE}={KEY}\n"));
    lab.write("ETHOS.md", ETHOS);
    lab.write("harness/agent_source/agent.yaml", &AGENT.replace("MODEL", model));
    lab.write("harness/agent_source/harbor_wrapper.py", "raise SystemExit('this needs the NeMo platform')\n");
    lab.write("harness/agent_source/workspace/skills/.gitkeep", "");
    lab.write("meshes/reference_mug.obj", &block([30, 30, 40]));
    lab.write("meshes/tall.obj", &block([10, 12, 50]));
    for (task, mesh, document) in [
        ("dataset/train/cup", "@MESH_PATH@", "Cup"),
        ("dataset/val/tall", "@MESH_PATH:tall.obj@", "2nd cup"),
        ("task_template", "@MESH_PATH@", "@DOCUMENT_NAME@"),
    ] {
        let write = |file: &str, text: &str| lab.write(&format!("harness/{task}/{file}"), text);
        write("task.toml", TASK);
        write("instruction.md", &format!("Rebuild the mesh at `{mesh}` in a new document\nnamed `{document}`.\n"));
        write("environment/Dockerfile", "FROM python:3.12-slim\n");
        write("tests/test.sh", "python3 /tests/read_span.py\n");
        write("tests/read_span.py", READ_SPAN);
    }
    lab
}

/// It builds half of the height, until its prompt says otherwise. It never saves.
fn script(request: &Request) -> Reply {
    if writing(request).is_some() {
        let change = "sed -i 's/You model parts./You model parts at full height./' agent.yaml";
        return if request.results().is_empty() { request.shell(change) } else { request.finish("Says how high.") };
    }
    if request.system().contains("You study the traces") {
        return Reply::text(json!({"findings": []}));
    }
    if !request.results().is_empty() {
        return Reply::text("Built.");
    }
    let user = request.user();
    let [_, mesh, _, document, _] = user.split('`').collect::<Vec<_>>()[..] else { panic!("{user}") };
    let share = if request.system().contains("full height") { 1.0 } else { 0.5 };
    let code = format!(
        "import Mesh\nsize = Mesh.Mesh({mesh:?}).BoundBox\ndocument = App.newDocument({document:?})\nbox = document.addObject('Part::Box')\n\
         box.Length, box.Width, box.Height = size.XLength, size.YLength, size.ZLength * {share}\ndocument.recompute()"
    );
    Reply::call("execute_code", json!({"code": code}))
}

#[test]
fn a_folder_like_the_mug_example_runs_with_the_built_in_agent() {
    let Some(_) = freecad() else { return };
    let model = Scripted::new(script);
    let lab = example(&format!(
        "{{provider: openai, model: scripted, base_url: '{}', api_key_env: {KEY_VARIABLE}}}",
        model.url
    ));
    let flags = "--profile harness/optimizer.yaml --config harness/run.yaml --agent harness/agent_source --ethos ETHOS.md \
        --train-dataset harness/dataset/train --validation-dataset harness/dataset/val --task-template harness/task_template \
        --workspace default --base-url http://platform.invalid --framework-skills skills --no-insight --experiment-dir out";
    let ran = lab.trueup(&format!("run {flags} --sandbox local --yes --json")).exits(0);
    let result = ran
        .says("--workspace has no effect")
        .says("the built-in agent runs agent.yaml")
        .says("--ethos ETHOS.md")
        .json();

    let mean = |number, metric: &str| candidate(&result, number)["validation"][metric]["mean"].as_f64().unwrap();
    assert!((mean(0, "eval_iou") - 0.5).abs() < 0.01 && mean(1, "eval_iou") > 0.99, "{result}");
    assert_eq!((&result["leader"], &result["trials"]["scored"]), (&"agent-1".into(), &4.into()));
    assert!(lab.events("out", "trial_ended").iter().all(|trial| trial["result"]["rewards"]["called"] == 1.0));
    let asked: Vec<String> = model.requests().iter().map(Request::user).collect();
    assert!(
        ["`/app/reference_mug.obj`", "`/app/tall.obj`"].iter().all(|path| asked.iter().any(|text| text.contains(path)))
    );

    lab.write("meshes/tall.obj", &block([10, 12, 60]));
    lab.trueup(&format!("run {flags} --sandbox local --yes"))
        .exits(2)
        .says("changed since it started: the mesh tall.obj");
}

#[test]
fn a_mesh_is_found_only_by_its_name_among_the_meshes() {
    let lab = example("{provider: openai, model: any}");
    let doctor = || lab.trueup("doctor --profile harness --static --insight-id any --base-url http://platform.invalid");
    let doctor_without_insight = || lab.trueup("doctor --profile harness --static");
    doctor().exits(1).says("--base-url has no effect").says("Insight");
    let mention = |text: &str| {
        lab.write("harness/dataset/val/tall/instruction.md", &format!("The mesh at `{text}`, a document named `A`."))
    };
    lab.write("private.obj", &block([1, 1, 1]));
    for missing in ["@MESH_PATH:short.obj@", "@MESH_PATH:../private.obj@", "@MESH_PATH:../ETHOS.md@"] {
        mention(missing);
        doctor_without_insight().exits(1).says("val/tall/instruction.md").says("which was not found");
    }
    for same in ["@MESH_PATH@", "/Users/someone/example/meshes/reference_mug.obj"] {
        mention(same);
        doctor_without_insight().exits(0).says("has the same input file").says("repeatability only");
    }
    lab.append("harness/.env", "CAD_REFERENCE_MESH=../ETHOS.md\n");
    doctor_without_insight().exits(1).says("CAD_REFERENCE_MESH").says("not a mesh");
}

#[test]
fn a_held_out_mesh_of_the_hosts_may_not_be_in_the_agent() {
    let lab = example("{provider: openai, model: any}");
    lab.write("harness/agent_source/part.obj", &lab.read("meshes/tall.obj"));
    lab.trueup("doctor --profile harness --static").exits(1).says("tall.obj of the validation task tall");
}

/// Every key of NeMo 0.6.0's run config but `storage`, with a value that is not its default.
const EVERY_CONFIG_KEY: &str = "
max_rounds: 2
min_rounds_before_stopping: 2
max_candidates: 2
max_survivors: 2
max_train_batch_tasks: 1
train_batch_seed: 5
max_trajectory_tasks: 4
max_summary_tokens: 9000
model_catalog_path: models.yaml
objective_function: [{name: eval_iou, direction: maximize, target: 0.9}]
regression_metrics: [{name: called, direction: minimize, target: 0.5}]
strategy: evolutionary
proposer: code-change
builder: code-edit
selector: pareto-diversity
analyzer: null
terminator: null
trajectory_scorer: null
outcome_evaluator: harbor-runner
source: {clone_depth: 1, source_path: src, entrypoint: main.py}
eval_author: {max_traces: 3, max_validation_repair_attempts: 1, max_summary_tokens: 9000}
selector_config: {objectives: [train], max_summary_tokens: 9000}
builder_config: {max_fix_attempts: 1, max_architecture_doc_iterations: 5, model_catalog_path: m.yaml, max_summary_tokens: 9000}
analyzer_config: {max_trials: 1, max_divergent_pairs: 1, max_summary_tokens: 9000, rationalizer: {max_summary_tokens: 9000}, trace_analyzer: {max_summary_tokens: 9000}}
trajectory_scorer_config: {max_depth: 1, max_initial_depth: 1, min_initial_nodes: 1, max_initial_nodes: 1}
proposer_config: {max_summary_tokens: 9000}
terminator_config: {}
outcome_evaluator_config:
  n_attempts: 2
  n_concurrent_trials: 3
  quiet: true
  force_rerun: true
  import_path: harbor_wrapper:WrappedAgent
  trace_dir: /app/spans
  trace_format: atif
  artifacts: [/app/more]
  jobs_dir: jobs
  job_name: mine
  agent_timeout_multiplier: 2.0
  verifier_timeout_multiplier: 3.0
  agent_setup_timeout_multiplier: 2.0
  environment_build_timeout_multiplier: 2.0
  timeout_multiplier: 2.0
  max_retries: 1
  retry: {max_retries: 1, include_exceptions: [A], exclude_exceptions: [B], wait_multiplier: 2, min_wait_sec: 2, max_wait_sec: 9}
";

/// The dotted path and value of each key that holds no mapping with keys of its own.
fn leaves(value: &Value, path: &str) -> Vec<(String, Value)> {
    let below = |step: &str, value| leaves(value, format!("{path}.{step}").trim_start_matches('.'));
    match value {
        Value::Object(map) if !map.is_empty() => map.iter().flat_map(|(key, value)| below(key, value)).collect(),
        Value::Array(items) if items.first().is_some_and(Value::is_object) => below("0", &items[0]),
        _ => vec![(path.to_owned(), value.clone())],
    }
}

fn is_named(report: &str, key: &str) -> bool {
    let mut tables = key.match_indices('.').map(|(at, _)| &key[..at]).chain([key]);
    tables.any(|table| report.contains(&format!("`{table}` has no effect")))
}

#[test]
fn every_key_of_the_run_config_and_the_profile_works_or_is_named() {
    let lab = example("{provider: openai, model: any}");
    lab.write("harness/run.yaml", EVERY_CONFIG_KEY);
    lab.edit("harness/optimizer.yaml", "/val}", "/val, registry_url: 'https://registry.invalid'}");
    lab.append(
        "harness/optimizer.yaml",
        "ethos: ../ETHOS.md\nexperiment_config: run.yaml\nframework_skills: [skills]\nworkspace: mine\n",
    );
    let report = lab.trueup("doctor --profile harness --static").exits(0).stdout;
    assert!(
        ["datasets.registry_url", "framework_skills", "workspace"].iter().all(|key| is_named(&report, key)),
        "{report}"
    );

    let profile =
        trueup::spec::Profile::read(&lab.path("harness/optimizer.yaml"), None, &mut Default::default()).unwrap();
    assert_eq!((profile.name().as_str(), profile.ethos.unwrap().scope.len()), ("cup-maker", 4));
    let taken = serde_json::to_value(profile.config).unwrap();
    for (key, value) in leaves(&yaml_serde::from_str(EVERY_CONFIG_KEY).unwrap(), "") {
        let is_taken = taken.pointer(&format!("/{}", key.replace('.', "/"))) == Some(&value);
        assert!(is_named(&report, &key) || (is_taken && key != "regression_metrics.0.target"), "{key} in\n{report}");
    }
    for old in
        ["curator", "evaluator", "evaluation", "evaluation_config", "coder", "goal_config", "disable_convergence_check"]
    {
        lab.write("harness/run.yaml", &format!("{old}: {{}}\n"));
        lab.trueup("doctor --profile harness --static").exits(1).says("this is an old spelling");
    }
}

/// builtin.rs runs the keys that work.
#[test]
fn every_other_key_of_agent_yaml_is_named() {
    let lab = example("{provider: openai, model: any}");
    let doctor = |agent: &str| {
        lab.write("harness/agent_source/agent.yaml", &agent.replace("MODEL", "{provider: openai, model: any}"));
        lab.trueup("doctor --profile harness --static")
    };
    let idle = json!({
        "environment": {"provider": "far", "artifacts": "out", "control_location": "a", "ownership": "b", "settings": {"c": 1}, "connection": {"d": 1}, "metadata": {"e": 1}},
        "telemetry": {"enabled": false, "provider": "relay", "output_dir": "t", "project": "p", "atif": {"enabled": true}, "atof": {}, "opentelemetry": {}},
    });
    let tables = format!("environment: {}\ntelemetry: {}", idle["environment"], idle["telemetry"]);
    let agent = AGENT.replace("environment: {workspace: ./workspace}", &tables);
    let report = doctor(&agent.replace("transport:", "exposure: fabric_managed, custom_headers: {A: b}, transport:"))
        .exits(0)
        .stdout;
    let of_server = ["exposure", "custom_headers"].map(|key| format!("mcp.servers.freecad.{key}"));
    for key in leaves(&idle, "").into_iter().map(|(key, _)| key).chain(of_server) {
        assert!(is_named(&report, &key), "{key} in\n{report}");
    }

    // These would change what the agent does, so they are errors.
    let deep = |settings: &str| format!("kind: deepagents, settings: {{deepagents: {settings}}}");
    for (harness, key) in [
        ("kind: hermes".to_owned(), "harnesses.deepagents.kind"),
        (deep("{interrupt_on: {execute: {allowed_decisions: [approve]}}}"), "deepagents.interrupt_on"),
        (deep("{subagents: [{name: a, description: b, graph_id: c}]}"), "deepagents.subagents.0"),
    ] {
        doctor(&AGENT.replace("kind: deepagents", &harness)).exits(1).says(&format!("{key}`"));
    }
    doctor(&format!("{AGENT}prompts: {{a: b}}\n")).exits(1).says("`prompts` is not supported");
}
