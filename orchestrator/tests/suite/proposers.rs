//! Models as proposers: the root cause, distinct changes, repairs, and what all that costs.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::analyze::{finding, shown};
use crate::scripted::{Reply, Request, Scripted};
use crate::support::{Lab, candidate, wait_until};

const IMPROVE: &str = "echo SKILL=70 >> settings.env";

/// The N of the `agent-N` that a request is to write.
pub fn writing(request: &Request) -> Option<u32> {
    request.user().split_once("You are writing agent-")?.1.split(',').next()?.parse().ok()
}

/// Names one root cause, and runs the command that `change` gives for each candidate.
fn proposing(change: impl Fn(u32) -> &'static str + Send + Sync + 'static) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| match writing(request) {
        Some(number) if request.results().is_empty() => request.shell(change(number)),
        Some(_) => request.finish("It now scores 0.99."),
        None => {
            let evidence = json!([{"trace": shown(request)[0], "steps": [2]}]);
            Reply::text(json!({"findings": [finding("It lacks skill", "", evidence)]}))
        }
    }
}

fn lab_with(model: &Scripted, proposer: &str) -> Lab {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "{command: [bash, /proposer/propose.sh], files: ./proposer}", proposer);
    model.serve(&lab, "openai");
    lab
}

fn brief_for(model: &Scripted, number: u32) -> String {
    model.requests().iter().find(|request| writing(request) == Some(number)).unwrap().user()
}

fn verdicts(result: &Value) -> Vec<&str> {
    let count = result["candidates"].as_array().unwrap().len() as u32;
    (1..count).map(|number| candidate(result, number)["verdict"].as_str().unwrap()).collect()
}

#[test]
fn a_rejected_and_then_a_broken_candidate_go_back_for_repair() {
    let model = Scripted::new(proposing(|number| match number {
        1 => "echo SKILL=70 >> settings.env; echo true >> run.sh",
        2 => "cp /evidence/parent/run.sh .; echo 'BEFORE=\"echo no such tool; exit 3\"' >> settings.env",
        _ => "sed -i /BEFORE/d settings.env",
    }));
    let lab = lab_with(&model, "{}");
    let result = lab.run();
    assert_eq!(verdicts(&result), ["rejected", "broken", "winner"]);
    assert_eq!(candidate(&result, 3)["repairs"], "agent-2");
    assert!(brief_for(&model, 1).contains("It lacks skill"));
    assert!(brief_for(&model, 2).contains("run.sh: a pinned file changed"));
    assert!(brief_for(&model, 3).contains("exited with status 3: no such tool"));
    assert_eq!(result["usage_by_role"]["proposer"]["calls"], model.requests().len());
    assert_eq!(model.requests().len(), 7);

    let report = lab.read("out/OPTIMIZATION.md");
    assert!(report.contains("**It lacks skill.**") && report.contains("It repairs agent-2."), "{report}");
    assert!(report.contains("It now scores ….") && !report.contains("0.99"), "{report}");
    lab.trueup("audit out").exits(0);
}

#[test]
fn repairs_are_bounded() {
    let model = Scripted::new(proposing(|_| "true"));
    let lab = lab_with(&model, "{}");
    lab.append("optimizer.yaml", "  builder_config: {max_fix_attempts: 1}\n");
    assert_eq!(verdicts(&lab.run()), ["duplicate", "duplicate"]);
}

#[test]
fn a_later_round_knows_what_was_tried_and_nothing_that_is_held_out() {
    let model = Scripted::new(proposing(|number| match number {
        1 => "echo SKILL=50 >> settings.env",
        _ => {
            "grep -rh Answer /evidence /candidate /tmp /app /root /home; ls -R /evidence; echo SKILL=70 >> settings.env"
        }
    }));
    let lab = lab_with(&model, "{}");
    lab.append("agent/run.sh", "cat /instruction.md\n");
    lab.edit("optimizer.yaml", "max_rounds: 1", "max_rounds: 2");
    assert_eq!(lab.run()["winner"], "agent-2");
    assert!(brief_for(&model, 2).contains("agent-1, from agent-0 (/evidence/diffs/agent-1.diff)"));
    let seen: String = model.requests().iter().map(|request| request.body.to_string()).collect();
    assert!(seen.contains("Answer train/b") && !seen.contains("validation"));
}

#[test]
fn proposals_count_against_the_budget() {
    let model = Scripted::new(|request| match writing(request) {
        Some(_) if request.results().len() < 5 => request.shell(IMPROVE),
        _ => proposing(|_| IMPROVE)(request),
    });
    let lab = lab_with(&model, "{}");
    lab.append("optimizer.yaml", "  budget: {max_cost_usd: 0.0035}\n");
    let result = lab.run();
    assert_eq!((&result["status"], model.requests().len()), (&json!("budget_spent"), 3));
    assert_eq!(result["usage"]["tokens"], 330);
    lab.edit("optimizer.yaml", "0.0035", "5");
    let result = lab.run();
    assert_eq!(
        (&result["winner"], &result["usage"]["tokens"]),
        (&json!("agent-1"), &json!(model.requests().len() * 110))
    );
}

#[test]
fn a_killed_run_keeps_its_root_cause_and_counts_the_calls_that_were_cut_off() {
    let hung = AtomicBool::new(false);
    let model = Scripted::new(move |request| {
        let hangs = !request.results().is_empty() && !hung.swap(true, Ordering::Relaxed);
        Reply { pause: std::time::Duration::from_secs(if hangs { 300 } else { 0 }), ..proposing(|_| IMPROVE)(request) }
    });
    let lab = lab_with(&model, "{}");
    let mut run = lab.start("run --yes -o out");
    wait_until("the proposer is at work", || model.requests().len() == 3);
    run.kill().and_then(|()| run.wait()).unwrap();
    let result = lab.run();
    assert_eq!(model.requests().iter().filter(|request| writing(request).is_none()).count(), 1);
    assert_eq!((&result["winner"], &result["usage_by_role"]["proposer"]["calls"]), (&json!("agent-1"), &json!(4)));
}

#[test]
fn a_bad_key_stops_the_run_at_the_first_call() {
    let model = Scripted::new(|_| Reply::error(401, "no"));
    lab_with(&model, "{}").trueup("run --yes -o out").exits(1).says("refused the key");
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn each_real_coding_agent_writes_a_candidate() {
    for (program, path) in [("codex", "/responses"), ("claude", "/messages"), ("mini-swe-agent", "/completions")] {
        let model = Scripted::new(proposing(|_| IMPROVE));
        let result = lab_with(&model, &format!("{{coding_agent: {program}}}")).run();
        assert_eq!(result["winner"], "agent-1", "{program}: {result}");
        assert!(model.requests().iter().any(|request| writing(request).is_some() && request.path.ends_with(path)));
        assert_eq!(result["usage_by_role"]["proposer"]["calls"], model.requests().len());
    }
}

#[test]
fn a_proposer_command_reaches_the_model_through_the_gateway() {
    let model = Scripted::new(|_| Reply::text("SKILL=70"));
    let lab = lab_with(&model, "{command: [python3, /proposer/ask.py], files: ./proposer}");
    let script = "import json, os, urllib.request as http
asked = json.dumps({'model': 'any', 'messages': [{'role': 'user', 'content': 'Improve it.'}]}).encode()
headers = {'authorization': 'Bearer ' + os.environ['OPENAI_API_KEY']}
reply = json.load(http.urlopen(http.Request(os.environ['OPENAI_BASE_URL'] + '/chat/completions', asked, headers)))
print(reply['choices'][0]['message']['content'], file=open('settings.env', 'a'))";
    lab.write("proposer/ask.py", script);
    let result = lab.run();
    assert_eq!(result["winner"], "agent-1");
    assert!(result["usage"]["tokens"].as_u64().unwrap() > 0, "{result}");
}
