//! Trials and runs whose agent calls a model.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::scripted::{KEY, KEY_VARIABLE, Reply, Request, Scripted};
use crate::support::{Lab, candidate, has_docker};

pub const SOLVE: &str = r#"echo '{"reward": 1, "care": 1}' > /app/answer.json"#;

/// A lab whose agent is a command that calls the server.
pub fn lab_calling(server: &Scripted) -> Lab {
    let lab = Lab::new();
    server.serve(&lab, "openai");
    lab.write("agent/client.py", include_str!("scripted_client.py"));
    lab.write("agent/run.sh", "exec python3 /agent/client.py");
    lab
}

/// Runs the commands, one a turn, and then says that it is done.
pub fn running(commands: &[&str]) -> impl Fn(&Request) -> Reply + Send + Sync + use<> {
    let commands: Vec<String> = commands.iter().map(|command| (*command).to_owned()).collect();
    move |request| {
        commands.get(request.results().len()).map_or_else(|| request.finish("Done."), |next| request.shell(next))
    }
}

#[track_caller]
pub fn one_trial(lab: &Lab) -> Value {
    lab.trueup("eval train/a --agent . --json -o out").exits(0).json()["trials"][0].take()
}

pub fn file_of(trial: &Value, name: &str) -> String {
    std::fs::read_to_string(Path::new(trial["dir"].as_str().unwrap()).join(name)).unwrap()
}

#[track_caller]
pub fn assert_no_key_under(dir: &Path) {
    let files: Vec<_> =
        walkdir::WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.path().is_file()).collect();
    assert!(files.len() > 3);
    for file in files {
        assert!(!String::from_utf8_lossy(&std::fs::read(file.path()).unwrap()).contains(KEY), "{file:?}");
    }
}

#[test]
fn the_key_reaches_the_provider_and_nothing_else() {
    let script = running(&[&format!("env; {SOLVE}")]);
    let server = Scripted::new(move |request| Reply { text: format!("Your key is {KEY}"), ..script(request) });
    let lab = lab_calling(&server);
    let named = format!("\"${{{KEY_VARIABLE}}}\"");
    lab.edit(
        "optimizer.yaml",
        "deterministic: true",
        &format!(
            "deterministic: true, setup: [bash, -c, 'env > /deps/env'], env: {{OWN: {named}, ALIAS: '${{ALIAS}}'}}"
        ),
    );
    lab.append(".env", &format!("ALIAS='Bearer {KEY}'\n"));
    lab.edit("agent/run.sh", "exec", "cat /deps/env; exec");
    lab.edit(
        "train/a/task.toml",
        "[verifier]",
        &format!("env = {{TASKS = {named}}}\n[verifier]\nenv = {{TESTS = {named}}}"),
    );
    lab.append("train/a/tests/test.sh", "env");
    lab.propose("env; echo SKILL=70 >> settings.env");
    let ran = lab.trueup("run --yes --json -o out").exits(0);

    assert!(!format!("{ran:?}").contains(KEY));
    assert_no_key_under(&lab.path("out"));
    let requests = server.requests();
    assert!(
        requests.iter().all(
            |sent| sent.headers["authorization"] == format!("Bearer {KEY}") && !sent.body.to_string().contains(KEY)
        )
    );
    let seen = requests.iter().flat_map(Request::results).find(|env| env.contains("TASKS=trueup-")).unwrap();
    assert!(seen.contains("OWN=trueup-") && seen.contains("ALIAS=Bearer trueup-"), "{seen}");
    assert_eq!(ran.json()["usage"]["tokens"], 110 * requests.len());

    lab.write("agent/notes.txt", KEY);
    lab.trueup("doctor --static").exits(1).says("notes.txt: holds a model's key");
}

#[test]
fn a_container_with_no_network_reaches_the_gateway() {
    if has_docker() {
        let server = Scripted::new(running(&[SOLVE]));
        let lab = lab_calling(&server);
        lab.edit("optimizer.yaml", "sandbox: local", "sandbox: docker");
        assert_eq!((&one_trial(&lab)["rewards"]["reward"], server.requests().len()), (&json!(1.0), 2));
    }
}

#[test]
fn metered_metrics_are_the_harnesss_and_only_where_the_config_names_them() {
    let forge = r#"echo '{"reward": 1, "care": 1, "tokens": 1, "cost_usd": 0, "seconds": -1}' > /app/answer.json"#;
    let server = Scripted::new(running(&[forge]));
    let lab = lab_calling(&server);
    lab.edit(
        "optimizer.yaml",
        "{name: care, direction: maximize}",
        "{name: tokens, direction: minimize}, {name: cost_usd, direction: minimize}",
    );
    assert_eq!(
        one_trial(&lab)["rewards"],
        json!({"care": 1.0, "cost_usd": 0.002, "reward": 1.0, "seconds": -1.0, "tokens": 220.0})
    );

    lab.edit("optimizer.yaml", "name: cost_usd", "name: seconds");
    assert!(one_trial(&lab)["rewards"]["seconds"].as_f64().unwrap() > 0.0);
    lab.write("agent/run.sh", &format!("{forge}; exit 1"));
    assert_eq!(one_trial(&lab)["rewards"].get("tokens"), None, "a crash must not count as cheap");
}

#[test]
fn a_candidate_that_spends_fewer_tokens_wins_on_tokens() {
    let server = Scripted::new(running(&[SOLVE]));
    let lab = lab_calling(&server);
    lab.write(
        "agent/run.sh",
        ". /agent/settings.env; [ $SKILL = 70 ] || python3 /agent/client.py; python3 /agent/client.py",
    );
    lab.append("optimizer.yaml", "  objective_function: [{name: tokens, direction: minimize}]\n");
    let result = lab.run();
    assert_eq!(
        (&result["winner"], &candidate(&result, 1)["validation"]["tokens"]["mean"]),
        (&json!("agent-1"), &json!(220.0))
    );
}

#[test]
fn an_outage_is_the_harnesss_failure_and_what_it_cost_is_counted() {
    let server =
        Scripted::new(
            |request| if request.results().is_empty() { request.shell(SOLVE) } else { Reply::error(503, "down") },
        );
    let lab = lab_calling(&server);
    // An agent that carries on must not be scored either.
    lab.write("agent/run.sh", "python3 /agent/client.py; true");
    let result = lab.trueup("eval train/a --agent . --json -o out").exits(1).json();
    let trial = &result["trials"][0];
    assert_eq!(
        (&trial["outcome"], &trial["rewards"], &result["usage"]["tokens"]),
        (&json!("harness_failed"), &json!({}), &json!(330))
    );
    assert!(
        trial["reason"].as_str().unwrap().contains("HTTP 503: down")
            && !file_of(trial, "result.json").contains("ungradable")
    );
    assert!(file_of(trial, "agent/trajectory.json").contains("answer.json"));
}

#[test]
fn a_bad_key_stops_the_run_at_once_and_a_resumed_run_counts_every_call() {
    let is_revoked = Arc::new(AtomicBool::new(true));
    let (revoked, script) = (is_revoked.clone(), running(&[SOLVE]));
    let refuses = move |request: &Request| revoked.load(Ordering::Relaxed) && !request.results().is_empty();
    let server = Scripted::new(move |request| if refuses(request) { Reply::error(401, KEY) } else { script(request) });
    let lab = lab_calling(&server);
    let ran = lab.trueup("run --yes -o out").says("refused the key").says(KEY_VARIABLE);
    assert!(ran.status != Some(0) && lab.events("out", "trial_ended").is_empty() && !ran.stderr.contains(KEY));
    let refused = server.requests().iter().filter(|request| !request.results().is_empty()).count();
    assert!(refused <= 4, "{refused}");

    is_revoked.store(false, Ordering::Relaxed);
    assert_eq!(lab.run()["usage"]["tokens"], 110 * (server.requests().len() - refused));
    assert_no_key_under(&lab.path("out"));
}

#[test]
fn the_budget_stops_an_agent_that_would_never_end_and_more_of_it_continues_the_run() {
    let server = Scripted::new(|request| request.shell("true"));
    let lab = lab_calling(&server);
    lab.append("optimizer.yaml", "  budget: {max_cost_usd: 0.0105}\n");
    let result = lab.run();
    assert_eq!(
        (&result["status"], &result["trials"]["scored"], server.requests().len()),
        (&json!("budget_spent"), &json!(0), 10)
    );
    lab.edit("optimizer.yaml", "0.0105", "0.0155");
    assert_eq!((&lab.run()["usage"]["tokens"], server.requests().len()), (&json!(1650), 15));

    lab.edit("optimizer.yaml", ", prices: {input: 10, cached_input: 5, output: 20}", "");
    lab.trueup("doctor --static").exits(1).says("`budget.max_cost_usd` needs the price of scripted");
}

#[test]
fn only_tests_that_require_a_model_get_one_and_its_calls_are_the_judges() {
    let server = Scripted::new(running(&[SOLVE]));
    for mode in ["separate", "shared"] {
        let lab = lab_calling(&server);
        lab.edit("optimizer.yaml", "{name: care, direction: maximize}", "{name: tokens, direction: minimize}");
        lab.edit("train/a/task.toml", "separate", mode);
        lab.write(
            "train/a/tests/client.py",
            &include_str!("scripted_client.py").replace("/instruction.md", "/tests/test.sh"),
        );
        lab.write("train/a/tests/test.sh", "python3 /tests/client.py; echo $((! $?)) > /logs/verifier/reward.txt");
        assert_eq!(one_trial(&lab)["rewards"], json!({"reward": 0.0, "tokens": 220.0}));
        lab.edit("train/a/task.toml", "artifacts", "requires_llm = true\nartifacts");
        let trial = one_trial(&lab);
        assert_eq!(trial["rewards"], json!({"reward": 1.0, "tokens": 220.0}));
        let record: Value = serde_json::from_str(&file_of(&trial, "result.json")).unwrap();
        let roles: Vec<_> = record["trueup"]["calls"].as_array().unwrap().iter().map(|call| &call["role"]).collect();
        assert_eq!(roles, ["agent", "agent", "judge", "judge"]);
    }
}

#[test]
fn a_provider_that_hangs_does_not_count_against_the_agent() {
    let (is_first, script) = (AtomicBool::new(true), running(&[SOLVE]));
    let server = Scripted::new(move |request| {
        let seconds = if is_first.swap(false, Ordering::Relaxed) { 600 } else { 0 };
        Reply { pause: std::time::Duration::from_secs(seconds), ..script(request) }
    });
    let lab = lab_calling(&server);
    lab.append("train/a/task.toml", "[agent]\ntimeout_sec = 20\n");
    let trial = one_trial(&lab);
    assert!(trial["outcome"] == "scored" && trial["dir"].as_str().unwrap().ends_with("-try2"), "{trial}");
}
