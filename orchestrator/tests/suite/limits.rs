//! Past each limit of docs/limits.md, a refusal that names it. Those on meshes and saved files are in the verifier's tests.

use serde_json::{Value, json};
use trueup::model::schema;

use crate::gateway_trials::one_trial;
use crate::support::{Lab, candidate};

/// It takes no room on the disk.
fn grow(lab: &Lab, file: &str, mib: u64) {
    lab.append(file, "");
    std::fs::File::options().write(true).open(lab.path(file)).unwrap().set_len((mib << 20) + 1).unwrap();
}

#[test]
fn files_that_are_too_large() {
    for file in ["optimizer.yaml", "ETHOS.md", ".env", "train/a/task.toml", "train/a/instruction.md"] {
        let lab = Lab::new();
        grow(&lab, file, 16);
        lab.trueup("doctor --static").exits(1).says(&format!("{file}: is larger than 16 MiB"));
    }
    let lab = Lab::empty();
    grow(&lab, "trace.json", 256);
    lab.trueup("analyze trace.json --no-model").exits(2).says("is larger than 256 MiB");
    grow(&lab, "insights.yaml", 16);
    lab.trueup("insights --insight insights.yaml").exits(2).says("is larger than 16 MiB");
    grow(&lab, "tests/task.toml", 16);
    lab.trueup("verify rubric --tests tests --work . -o out").exits(1).says("larger than 16 MiB");
    grow(&lab, "large.step", 512);
    lab.trueup("verify iou large.step large.step").exits(2).says("more than 512 MB");
}

#[test]
fn nesting_and_aliases() {
    let doubling: String = (1..40).map(|n| format!("x-{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect();
    let unknown: String = (0..5000).map(|n| format!("key{n}: 1\n")).collect();
    for (file, text, said) in [
        ("optimizer.yaml", format!("a: {}", "[".repeat(1_000_000)), "1000 brackets"),
        ("optimizer.yaml", format!("a: {}{}", "[".repeat(200), "]".repeat(200)), "recursion limit"),
        ("optimizer.yaml", "- ".repeat(10_000), "recursion limit"),
        ("optimizer.yaml", format!("x-0: &a0 [a]\n{doubling}"), "repetition limit"),
        ("optimizer.yaml", format!("a: &a {}\nb: [{}]", "a".repeat(100_000), "*a,".repeat(1000)), "over 64 MiB"),
        ("optimizer.yaml", unknown, "unknown key `key0`"),
        ("train/a/task.toml", format!("a = {}{}", "[".repeat(100_000), "]".repeat(100_000)), "recurs"),
        ("ETHOS.md", format!("## Change Scope\n{}", "- Skills: yes\n".repeat(1001)), "more than 1000 rules"),
        ("ETHOS.md", format!("## Change Scope\n- {}", ":".repeat(100_000)), "cannot be read"),
    ] {
        let lab = Lab::new();
        lab.write(file, &text);
        lab.trueup("doctor --static").exits(1).says(file).says(said);
    }
    let lab = Lab::empty();
    lab.write("trace.json", &"[".repeat(1_000_000));
    lab.trueup("analyze trace.json --no-model").exits(2).says("recursion limit");
}

#[test]
fn a_long_task_file_or_witness_is_not_read_again_for_each_line() {
    let lab = Lab::new();
    lab.append("train/a/task.toml", &(0..5000).map(|n| format!("key{n} = 1\n")).collect::<String>());
    assert_eq!(lab.trueup("task lint train/a").exits(0).stdout.matches("is not a task key").count(), 20);
    lab.write("train/b/solution/witness.yaml", &format!("steps:\n{}- klick\n", "- screenshot\n".repeat(20_000)));
    lab.trueup("task lint train/b").exits(1).says("witness.yaml:20002: there is no action `klick`");
}

#[test]
fn a_time_limit_too_long_to_count() {
    let lab = Lab::new();
    lab.append("train/a/task.toml", "timeout_sec = 1e19\n[agent]\ntimeout_sec = 1e19\n");
    let multipliers = "agent_timeout_multiplier: 4, verifier_timeout_multiplier: 4";
    lab.append("optimizer.yaml", &format!("  outcome_evaluator_config: {{{multipliers}}}\n"));
    assert_eq!(one_trial(&lab)["outcome"], "scored");
    lab.edit("optimizer.yaml", "multiplier: 4", "multiplier: 1.0e30");
    lab.trueup("doctor --static").exits(1).says("at most a million");
}

#[test]
fn a_candidates_yaml_cannot_exhaust_the_host() {
    let lab = Lab::new();
    lab.write("agent/c.yaml", "open: 1\n");
    lab.edit("optimizer.yaml", "[settings.env]", "['c.yaml#open']");
    lab.propose(r#"python3 -c 'print("open: [&a " + "a" * 100000 + ", *a" * 2000 + "]")' > c.yaml"#);
    assert_eq!(candidate(&lab.run(), 1)["verdict"], "rejected");
}

#[test]
fn what_an_agent_prints_and_leaves() {
    let lab = Lab::new();
    lab.append("agent/run.sh", "echo first; head -c 9000000 /dev/zero; echo last; truncate -s 257M /logs/agent/large");
    let trial = one_trial(&lab);
    let output = crate::gateway_trials::file_of(&trial, "agent/output.txt");
    assert!(output.starts_with("first") && output.contains("bytes left out") && output.ends_with("last\n"));
    assert!(trial["outcome"] == "scored" && output.len() < (2 << 20) + (257 << 10));
    assert!(!std::path::Path::new(trial["dir"].as_str().unwrap()).join("agent/large").exists());

    let deep = "cd /logs/artifacts; mkdir -p $(printf 'folder%.0s/' {1..400})";
    for script in ["truncate -s 1025M /logs/artifacts/large", deep] {
        lab.write("agent/run.sh", script);
        assert!(one_trial(&lab)["reason"].as_str().unwrap().contains("over the limit of 1 GiB or 200,000 files"));
    }
    if crate::faults::amount(0, 1) == 1 {
        lab.write("agent/run.sh", "cd /logs/artifacts; seq 200001 | xargs touch");
        assert_eq!(one_trial(&lab)["outcome"], "agent_failed");
    }
    let lab = Lab::new();
    lab.propose("truncate -s 4097M settings.env");
    assert!(candidate(&lab.run(), 1)["reason"].as_str().unwrap().contains("over 4 GiB"));
}

#[test]
fn a_request_to_the_gateway() {
    let model = crate::scripted::Scripted::new(|_| unreachable!());
    let lab = crate::gateway_trials::lab_calling(&model);
    let post = r#"
import http.client, os
link = http.client.HTTPConnection(os.environ['OPENAI_BASE_URL'].split('/')[2])
link.request('POST', '/v1/chat/completions', b' ' * ((64 << 20) + 1), {'x-api-key': os.environ['OPENAI_API_KEY']})
exit(link.getresponse().read().decode())"#;
    lab.write("agent/client.py", post);
    assert!(one_trial(&lab)["reason"].as_str().unwrap().contains("the request is over 64 MiB"));
}

#[test]
fn a_schema_is_enforced_whole_and_reaches_nothing_outside_itself() {
    let form = json!({"properties": {"code": {"pattern": "^[A-Z]+$"}, "tags": {"uniqueItems": true}}});
    schema::read::<Value>(r#"{"code": "AB", "tags": [1, 2]}"#, &form).unwrap();
    assert!(schema::read::<Value>(r#"{"code": "ab"}"#, &form).unwrap_err().contains("/code"));
    assert!(schema::read::<Value>(r#"{"tags": [1, 1]}"#, &form).is_err());

    let lab = Lab::empty();
    lab.write("other.json", "{}");
    let other = url::Url::from_file_path(lab.path("other.json")).unwrap();
    assert!(schema::fault(&json!({"$ref": other.as_str()})).is_some());
    let circular = json!({"anyOf": [{"$ref": "#"}, {"$ref": "#"}], "type": "string"});
    assert!(schema::read::<Value>("1", &circular).is_err());
}

#[test]
fn an_iou_gains_nothing_by_its_own_error() {
    let assured = trueup_verifier::iou::assured;
    assert_eq!([assured(0.9, 0.001), assured(0.1, 0.5)], [0.9, 0.0]);
    assert!((assured(0.9, 0.051) - 0.85).abs() < 1e-12);
}
