//! Nothing that was paid for is lost or repeated.

use std::collections::BTreeSet;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::support::{Lab, Ran, wait_until};

fn noisy_lab() -> Lab {
    let lab = Lab::new();
    lab.make_noisy();
    lab.edit("optimizer.yaml", "max_rounds: 1", "max_rounds: 2");
    lab.edit("optimizer.yaml", "max_candidates: 1", "max_candidates: 2");
    lab.propose("echo SKILL=$((40 + TRUEUP_CANDIDATE * 12)) CARE=90 >> settings.env");
    // Differs each time that a trial really runs.
    lab.append("agent/run.sh", "cat /proc/sys/kernel/random/uuid\n");
    lab
}

fn lines(lab: &Lab) -> usize {
    lab.read("out/journal.jsonl").lines().count()
}

fn verdicts(result: &Value) -> Vec<Value> {
    let all = result["candidates"].as_array().unwrap();
    all.iter()
        .map(|candidate| json!([candidate["name"], candidate["verdict"], candidate["sha256"], candidate["gains"]]))
        .collect()
}

/// The output of each agent that has ended.
fn outputs(lab: &Lab) -> BTreeSet<(std::path::PathBuf, String)> {
    let files = walkdir::WalkDir::new(lab.path("out/results")).into_iter().flatten().map(walkdir::DirEntry::into_path);
    let ended = files.filter(|file| file.ends_with("acted.json")).map(|file| file.with_file_name("agent/output.txt"));
    ended.map(|file| (file.clone(), std::fs::read_to_string(file).unwrap())).collect()
}

#[test]
fn a_run_that_is_killed_again_and_again_repeats_nothing_and_reaches_the_same_verdict() {
    let lab = noisy_lab();
    let undisturbed = lab.trueup("run --yes --json -o calm").exits(0).json();
    assert!(undisturbed["winner"].is_string());

    let (mut seen, mut kills) = (BTreeSet::new(), 0);
    loop {
        let (mut run, goal) = (lab.start("run --yes -o out"), lines(&lab) + 1 + kills % 7);
        wait_until("the journal grows", || lines(&lab) > goal || run.try_wait().unwrap().is_some());
        run.kill().unwrap();
        if Ran::of(run).status == Some(0) {
            break;
        }
        seen.extend(outputs(&lab));
        kills += 1;
        if kills % 3 == 0 {
            lab.append("out/journal.jsonl", "{\"at\":\"20");
        }
    }
    assert!(kills >= 5, "only {kills} kills");
    assert_eq!(verdicts(&lab.run()), verdicts(&undisturbed));
    assert!(seen.is_subset(&outputs(&lab)), "an agent ran twice");
    let trials = lab.events("out", "trial_ended");
    assert_eq!(trials.iter().map(|trial| trial["key"].to_string()).collect::<BTreeSet<_>>().len(), trials.len());
}

#[test]
fn ctrl_c_stops_cleanly_and_says_how_to_resume() {
    let lab = noisy_lab();
    let run = lab.start("run --yes -o out");
    wait_until("a trial has ended", || !lab.events("out", "trial_ended").is_empty());
    lab.trueup("run --yes -o out").exits(2).says("in use by another trueup");
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    Ran::of(run).exits(130).says("To resume, run: trueup run --profile optimizer.yaml -o out");
    assert!(lab.read("out/result.json").contains("\"status\": \"interrupted\""));
    assert_eq!(lab.run()["status"], "completed");
}

#[test]
fn a_larger_budget_continues_the_race_and_other_changes_are_refused_by_name() {
    let lab = Lab::new();
    lab.make_noisy();
    lab.append("optimizer.yaml", "  budget: {max_trials: 14}\n");
    let short = lab
        .trueup("run --yes --json -o out")
        .exits(0)
        .says("too small to confirm")
        .says("more trials would settle it")
        .json();
    assert_eq!(
        (&short["status"], &short["winner"], &short["leader"]),
        (&json!("budget_spent"), &json!(null), &json!("agent-1"))
    );
    assert!(short["trials"]["total"].as_u64().unwrap() <= 14);

    lab.edit("optimizer.yaml", "max_trials: 14", "max_trials: 400");
    for (file, old, new, name) in [
        ("agent/settings.env", "SKILL=40", "SKILL=41", "agent_source"),
        ("validation/d/instruction.md", "Answer", "Solve", "the validation task d"),
        ("proposer/propose.sh", "70", "71", "proposer.files"),
        ("optimizer.yaml", "max_rounds: 1", "max_rounds: 2", "max_rounds"),
    ] {
        lab.edit(file, old, new);
        lab.trueup("run --yes -o out").exits(2).says(&format!("changed since it started: {name}\n"));
        lab.edit(file, new, old);
    }
    lab.trueup("run --yes -o out --seed 5").exits(2).says("--seed");

    let frozen = lab.read("out/agents/agent-1/settings.env");
    lab.write("out/agents/agent-1/settings.env", &frozen.replace("70", "99"));
    lab.trueup("run --yes -o out").exits(1).says("agent-1: has changed since the experiment hashed it");
    lab.write("out/agents/agent-1/settings.env", &frozen);
    assert_eq!(lab.run()["winner"], "agent-1");
}

#[test]
fn damage_inside_the_journal_is_reported_and_a_newer_format_is_refused() {
    let lab = Lab::new();
    lab.run();
    let whole = lab.read("out/journal.jsonl");
    let without_third: String =
        whole.split_inclusive('\n').enumerate().filter(|(index, _)| *index != 2).map(|(_, line)| line).collect();
    for (journal, message) in [
        (whole.replacen("\"reward\":0.4", "\"reward\":0.5", 1), "the journal is damaged"),
        (without_third, "journal.jsonl:3: the journal is damaged"),
        (whole.replacen("\"format\":1", "\"format\":2", 1), "upgrade trueup"),
    ] {
        lab.write("out/journal.jsonl", &journal);
        lab.trueup("status out").exits(2).says(message);
        lab.trueup("run --yes -o out").exits(2).says(message);
        assert_eq!(lab.read("out/journal.jsonl"), journal);
    }
}
