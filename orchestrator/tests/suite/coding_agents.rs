//! The real Codex, Claude Code and mini-swe-agent, in a sandbox with no network, against a scripted model.

use serde_json::{Value, json};

use crate::gateway_trials::{assert_no_key_under, file_of, running};
use crate::scripted::{KEY, KEY_VARIABLE, Scripted};
use crate::support::{Lab, Ran};
use crate::traces::{assert_harbor_accepts, trajectory_of};

/// The agent earns `reward`. Gives what `eval` printed.
fn attempt(agent: &str, path: &str, reward: f64, flags: &str) -> Value {
    let build = format!("echo '{{\"reward\": {reward}}}' > answer.json; echo built > part.txt");
    let server = Scripted::new(running(&["env; echo looked", &build]));
    let lab = Lab::new();
    lab.write("train/a/instruction.md", "--Build it, \"as $(asked)\".\n");
    if flags.contains("--no-verify") {
        std::fs::remove_dir_all(lab.path("train/a/tests")).unwrap();
    }
    let model = format!("--model scripted --base-url {} --api-key-env {KEY_VARIABLE} --prices 10,20,5", server.url);
    let mut command =
        lab.command(&format!("eval train/a --agent {agent} {model} --sandbox local --json -o out {flags}"));
    let result = Ran::of(command.env(KEY_VARIABLE, KEY).spawn().unwrap()).exits(0).json();

    let (trial, requests) = (&result["trials"][0], server.requests());
    assert_eq!(trial["outcome"], "scored", "{trial}");
    assert!(requests.iter().all(|request| request.path == path && request.body["model"] == "scripted"));
    assert!(requests[0].user().contains("--Build it, \"as $(asked)\"."));
    assert_eq!((requests.len(), &result["usage"]), (3, &json!({"tokens": 330, "cost_usd": 0.003})));
    assert_eq!([file_of(trial, "workdir/part.txt"), file_of(trial, "agent/answer.md")], ["built\n", "Done."]);
    let trajectory = trajectory_of(trial);
    let results: Vec<_> =
        trajectory.steps.iter().flat_map(|step| step.results()).map(|result| result.content.text()).collect();
    assert!(results.len() == 2 && results[0].contains("looked") && results[0].contains("TRUEUP_SEED"), "{results:?}");
    assert_eq!(trajectory.steps.iter().filter(|step| step.message.text().contains("--Build it")).count(), 1);
    assert_no_key_under(&lab.path("out"));
    assert_harbor_accepts(std::slice::from_ref(trial));
    result
}

#[test]
fn codex_finds_a_task_too_easy() {
    let result = attempt("codex", "/v1/responses", 0.7, "");
    assert_eq!(result["difficulty"], json!([{"task": "a", "score": 0.7, "trials": 1, "verdict": "too_easy"}]));
}

#[test]
fn claude_finds_a_task_ideal() {
    assert_eq!(attempt("claude", "/v1/messages", 0.1, "")["difficulty"][0]["verdict"], "ideal");
}

#[test]
fn mini_swe_agent_tries_a_task_that_has_no_grader_yet() {
    assert_eq!(attempt("mini-swe-agent", "/v1/chat/completions", 1.0, "--no-verify")["difficulty"], json!([]));
}

#[test]
fn a_missing_model_or_key_is_named_before_anything_is_installed() {
    let lab = Lab::new();
    lab.trueup("eval train/a --agent codex").exits(2).says("add --model NAME");
    let model = "--model m --base-url http://127.0.0.1:1 --api-key-env NO_SUCH_KEY";
    lab.trueup(&format!("eval train/a --agent claude {model}")).exits(2).says("NO_SUCH_KEY");
    lab.trueup(&format!("eval train/a --agent . {model}")).exits(2).says("does not go with a profile");
}
