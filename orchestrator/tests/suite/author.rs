//! From an Insight to a proven suite, and a run that has it as its objective.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::scripted::{Reply, Scripted};
use crate::support::{Lab, TASK, candidate, wait_until};

const SOUND: &str = "import json\nsteps = json.load(open('/trial/trajectory.json'))['steps']\nprint(int(any('measured' in step['message'] for step in steps if step['source'] == 'agent')))";

fn metric(code: &str) -> Value {
    let step = json!({"message": "I measured it.", "tool": "", "arguments": "", "result": "", "prompt_tokens": 1});
    json!({"name": "measures", "description": "It measures first.", "code": code, "control": {"trace": "", "steps": [step], "script": ""}})
}

fn filling(value: &str, copies: Value) -> Value {
    json!({"values": [{"placeholder": "<QUESTION>", "value": value}], "copies": copies})
}

/// Gives each answer in turn, and the last from then on.
fn answering(answers: Vec<Value>) -> Scripted {
    let asked = AtomicUsize::new(0);
    Scripted::new(move |_| Reply::text(&answers[asked.fetch_add(1, Ordering::Relaxed).min(answers.len() - 1)]))
}

/// A lab whose agent claims success, with that filed as the Insight `false-success`.
fn analysed(model: &Scripted) -> Lab {
    let lab = Lab::new();
    lab.append("agent/run.sh", "echo \"${SAYS:-Done}.\"\n");
    lab.propose("echo SAYS=measured >> settings.env");
    model.serve(&lab, "openai");
    lab.trueup("eval train --agent . -o baseline").exits(0);
    lab.trueup("analyze baseline --no-model").exits(0).says("false-success");
    lab
}

fn add_template(lab: &Lab) {
    lab.task("template");
    lab.write("template/instruction.md", "<QUESTION>\n");
    lab.write("optimizer.yaml", &format!("task_template: ./template\n{}", lab.read("optimizer.yaml")));
}

#[test]
fn a_metric_goes_back_until_it_is_proven_and_is_then_frozen() {
    let lenient_when_idle = SOUND.replace("int(any(", "int(len(steps) < 2 or any(");
    let attempts =
        ["print(1)", "print(0)", "1 / 0", &lenient_when_idle, "import random; print(random.random() / 9)", SOUND];
    let model = answering(attempts.map(metric).into());
    let lab = analysed(&model);
    let suite = lab.trueup("author --json").exits(0).json();
    assert_eq!((&suite["proof"]["empty_run"], &suite["proof"]["control"]), (&json!(0.0), &json!(1.0)));
    assert_eq!(suite["proof"]["traces"].as_object().unwrap().len(), 2);
    let faults =
        ["must give less than 0.5", "the control 0,", "ZeroDivisionError", "an empty run 1,", "the same each time"];
    for (request, fault) in model.requests()[1..].iter().zip(faults) {
        assert!(request.user().contains(fault), "no `{fault}` in {}", request.user());
    }

    let again = lab.trueup("author --json").exits(0).json();
    assert_eq!((&again["sha256"], &again["reused"], model.requests().len()), (&suite["sha256"], &json!(true), 6));
    std::fs::write(format!("{}/metric.py", suite["dir"].as_str().unwrap()), "print(1)").unwrap();
    lab.trueup("run --yes -o out").exits(2).says("has changed since it was proven");
}

#[test]
fn repairs_are_bounded_and_an_unproven_metric_is_never_used() {
    let model = answering(vec![metric("print(1)")]);
    let lab = analysed(&model);
    lab.append("optimizer.yaml", "  eval_author: {max_validation_repair_attempts: 1}\n");
    lab.trueup("run --yes --insight false-success -o out").exits(1).says("failed its proof in every attempt");
    assert_eq!(model.requests().len(), 2);
    assert!(lab.events("out", "started").is_empty());
    assert!(!lab.trueup("insights").exits(0).stdout.contains("has a suite"));
}

#[test]
fn the_metric_becomes_the_objective_and_its_tasks_join_train_alone() {
    let leak = json!([{"from": "tests/test.sh", "to": "environment/answer.sh"}]);
    let fillings = [
        filling("<EXPECTED>", json!([])),
        filling("Answer this.", leak),
        filling("Answer this.", json!([])),
        filling("Answer that.", json!([])),
    ];
    let model = answering([vec![metric(SOUND)], fillings.into()].concat());
    let lab = analysed(&model);
    add_template(&lab);
    let result = lab.trueup("run --yes --json --insight-id false-success -o out").exits(0).json();
    let requests = model.requests();
    assert!(requests[2].user().contains("instruction.md still holds <EXPECTED>"));
    assert!(requests[3].user().contains("cannot be copied"));
    assert!(requests.iter().all(|request| !request.user().contains("validation/")));

    assert_eq!(result["winner"], "agent-1");
    assert_eq!(candidate(&result, 1)["validation"]["measures"]["mean"], 1.0);
    let setup = &lab.events("out", "started")[0];
    let names =
        |list: &str| setup["config"][list].as_array().unwrap().iter().map(|it| it["name"].clone()).collect::<Vec<_>>();
    assert_eq!(
        (names("objective_function"), names("regression_metrics")),
        (vec![json!("measures")], vec![json!("reward"), json!("care")])
    );
    assert_eq!(
        setup["tasks"],
        json!({"train": ["a", "b", "authored-001", "authored-002"], "validation": ["c", "d", "e"]})
    );
    assert_eq!(result["usage_by_role"]["analyst"]["calls"], requests.len());
    assert_eq!(result["usage"]["tokens"], requests.len() * 110);
    assert_eq!((lab.path("train").read_dir().unwrap().count(), lab.read("train/a/task.toml")), (2, TASK.to_owned()));

    // The next run takes the same suite unasked, and pays nothing for it.
    let next = lab.trueup("run --yes --json -o next").exits(0).json();
    assert_eq!(
        (&next["insight"]["suite_sha256"], &next["usage"]["tokens"]),
        (&result["insight"]["suite_sha256"], &json!(0))
    );
    assert!(lab.trueup("run --yes --json --no-insight -o plain").exits(0).json()["insight"].is_null());
    assert!(lab.trueup("run --yes --json -o plain").exits(0).json()["insight"].is_null());
    lab.trueup("run --yes --no-insight -o out").exits(2).says("the Insight's suite");
    assert_eq!(model.requests().len(), requests.len());

    std::fs::rename(lab.path("train/a"), lab.path("validation/a")).unwrap();
    lab.trueup("run --yes -o moved").exits(0).says("(repeatability only)");
}

#[test]
fn a_run_that_is_killed_while_authoring_pays_for_no_answer_twice() {
    let (asked, answers) = (AtomicUsize::new(0), [metric(SOUND), filling("Answer this.", json!([]))]);
    let model = Scripted::new(move |_| match asked.fetch_add(1, Ordering::Relaxed) {
        1 => Reply { pause: std::time::Duration::from_secs(300), ..Reply::default() },
        number => Reply::text(&answers[number.min(1)]),
    });
    let lab = analysed(&model);
    add_template(&lab);
    let mut run = lab.start("run --yes --insight false-success -o out");
    wait_until("the task is asked for", || model.requests().len() == 2);
    run.kill().and_then(|()| run.wait()).unwrap();
    let result = lab.trueup("run --yes --json --insight false-success -o out").exits(0).json();
    assert_eq!(model.requests().iter().filter(|request| request.system().contains("You write a metric")).count(), 1);
    assert_eq!(result["usage_by_role"]["analyst"]["calls"], 3);
}

#[test]
fn a_metric_that_breaks_on_a_candidate_scores_nothing_and_reaches_nothing() {
    let guarded = "import glob, os, sys\nassert not glob.glob('/tests/*') and 'SCRIPTED_KEY' not in os.environ\n";
    let breaks = "if 'measured.' in open('/trial/trajectory.json').read(): sys.exit('lost')\n";
    let model = answering(vec![metric(&format!("{guarded}{breaks}{SOUND}"))]);
    let lab = analysed(&model);
    let result = lab.trueup("run --yes --json --insight false-success -o out").exits(0).json();
    assert_eq!((&result["winner"], &candidate(&result, 1)["verdict"]), (&Value::Null, &json!("broken")));
    assert!(candidate(&result, 1)["reason"].as_str().unwrap().contains("the authored metric `measures` exited"));
}

#[test]
fn an_insight_that_cites_only_held_out_traces_is_refused() {
    let model = answering(vec![metric(SOUND)]);
    let lab = analysed(&model);
    let trials = lab.trueup("eval validation --agent . -o held --json").exits(0).json();
    let trace =
        std::fs::read(format!("{}/agent/trajectory.json", trials["trials"][0]["dir"].as_str().unwrap())).unwrap();
    let id = &serde_json::from_slice::<Value>(&trace).unwrap()["session_id"];
    lab.write("own.yaml", &json!({"title": "t", "description": "d", "trace_refs": [id]}).to_string());
    lab.trueup("author --insight own.yaml --traces held").exits(2).says("none of the traces");
    assert!(model.requests().is_empty());
}

#[test]
fn the_judge_of_an_authored_task_is_counted_with_its_author() {
    let model = answering(vec![metric(SOUND), filling("Answer this.", json!([]))]);
    let lab = analysed(&model);
    add_template(&lab);
    lab.edit("template/task.toml", "artifacts", "requires_llm = true\nartifacts");
    lab.write(
        "template/tests/client.py",
        &include_str!("scripted_client.py").replace("/instruction.md", "/tests/test.sh"),
    );
    lab.write("template/tests/test.sh", &format!("python3 /tests/client.py\n{}", lab.read("template/tests/test.sh")));
    // The metric, and for each of two traces a task and its judge.
    assert_eq!(lab.trueup("author --json").exits(0).json()["usage"]["tokens"], 5 * 110);
    assert_eq!(model.requests().len(), 5);
}

#[test]
fn a_sound_trace_that_shares_its_id_with_a_cited_one_is_not_cited() {
    let model = answering(vec![metric(SOUND)]);
    let lab = Lab::new();
    model.serve(&lab, "openai");
    for (file, said, reward) in [("a", "Done.", 0), ("b", "I measured it.", 1)] {
        let steps = json!([{"step_id": 1, "source": "user", "message": "Go."}, {"step_id": 2, "source": "agent", "message": said}]);
        let trace = json!({"session_id": "same", "agent": {"name": "a"}, "steps": steps, "extra": {"reward": reward}});
        lab.write(&format!("traces/{file}.json"), &trace.to_string());
    }
    lab.trueup("analyze traces --no-model").exits(0).says("false-success");
    assert_eq!(lab.trueup("author --json").exits(0).json()["proof"]["traces"], json!({"same": 0.0}));
}
