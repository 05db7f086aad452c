//! What CI jobs, shells and editors use: the workflow, help, completions and schemas.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::{Lab, PROGRAM, Ran, repository};
use crate::tools::{conda, succeed};

fn yaml(text: &str) -> Value {
    yaml_serde::from_str(text).unwrap()
}

#[test]
fn the_workflow_passes_actionlint_and_its_steps_write_the_summary() {
    let file = repository().join("docs/trueup.yml");
    succeed(Command::new(conda(&["gh 2.*", "actionlint 1.7.*"]).join("bin/actionlint")).arg(&file));
    let workflow = yaml(&std::fs::read_to_string(file).unwrap());
    let lab = Lab::new();
    let path =
        format!("{}:{}", std::path::Path::new(PROGRAM).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let step = |job: &str| {
        let steps = workflow["jobs"][job]["steps"].as_array().unwrap();
        let script = steps.iter().find(|step| step["id"] == job).unwrap()["run"].as_str().unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-eo", "pipefail", "-c", script]).current_dir(lab.path("")).env("PATH", &path);
        shell
            .envs([("PROFILE", "."), ("AGENT", "agent"), ("GITHUB_STEP_SUMMARY", job)])
            .env("RUNNER_TEMP", lab.path("temp"));
        shell.stdout(std::process::Stdio::piped()).stderr(std::process::Stdio::piped());
        Ran::of(shell.spawn().unwrap())
    };
    lab.write("temp/baseline/agent/run.sh", &lab.read("agent/run.sh"));
    lab.write("temp/baseline/agent/settings.env", "SKILL=70\nCARE=80\nNOISE=0\n");
    step("compare").exits(1).says("is worse");
    assert!(lab.read("compare").contains("-0.300"), "{}", lab.read("compare"));

    step("doctor").exits(0);
    lab.append("optimizer.yaml", "'<img src=x>|': 1\n");
    step("doctor").exits(1);
    assert!(
        lab.read("doctor").contains("0 errors") && lab.read("doctor").contains("&lt;img src=x>\\|"),
        "{}",
        lab.read("doctor")
    );
}

#[test]
fn every_command_has_an_example_that_parses() {
    fn check(whole: &clap::Command, command: &clap::Command, name: &str) {
        let inner: Vec<_> = command.get_subcommands().filter(|inner| !inner.is_hide_set()).collect();
        inner.iter().for_each(|inner| check(whole, inner, &format!("{name} {}", inner.get_name())));
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().filter_map(|line| Some(&line[line.find(name)?..])).collect();
        assert!(!examples.is_empty() || !inner.is_empty(), "`{name} --help` has no example");
        for example in examples {
            let words = shlex::split(example.split([')', '>', '#', '|']).next().unwrap()).unwrap();
            whole.clone().try_get_matches_from(words).unwrap_or_else(|error| panic!("{example}: {error}"));
        }
    }
    let whole = trueup::cli::command();
    check(&whole, &whole, "trueup");
}

#[test]
fn bash_completes_commands_and_flags() {
    let script = r#"source <("$0" completions bash)
        try() { COMP_WORDS=(trueup "$@"); COMP_CWORD=$#; _trueup trueup "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}"; }
        try prom; try promote --unc"#;
    assert_eq!(succeed(Command::new("bash").args(["-c", script, PROGRAM])), "promote\n--unconfirmed\n");
}

#[test]
fn the_schemas_take_what_trueup_takes_and_catch_slips() {
    let lab = Lab::new();
    let schema =
        |file: &str| jsonschema::validator_for(&lab.trueup(&format!("schema {file}")).exits(0).json()).unwrap();
    let (profile, config) = (schema("profile"), schema("config"));
    let bundled =
        repository().join("profiles").read_dir().unwrap().map(|entry| entry.unwrap().path().join("optimizer.yaml"));
    for file in bundled.chain([lab.path("optimizer.yaml")]) {
        profile
            .validate(&yaml(&std::fs::read_to_string(&file).unwrap()))
            .unwrap_or_else(|error| panic!("{file:?}: {error}"));
    }
    let datasets = json!({"train": "a", "validation": "b"});
    assert!(
        profile.is_valid(&json!({"datasets": datasets, "experiment_config": "run.yaml", "runner": {"env": {"N": 5}}}))
    );
    assert!(config.is_valid(
        &json!({"strategy": "evolutionary", "outcome_evaluator_config": {"quiet": true}, "terminator": null})
    ));
    assert!(!profile.is_valid(&json!({"datasets": datasets, "sandbox": "dokcer"})));
    assert!(!profile.is_valid(&json!({"datasets": datasets, "experiment_config": {"max_round": 3}})));
    assert!(
        !config.is_valid(&json!({"max_rounds": 0}))
            && !config.is_valid(&json!({"objective_function": [{"name": "x"}]}))
    );
}
