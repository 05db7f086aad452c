//! `trueup compare`, and what a profile's earlier runs tell the next.

use serde_json::json;

use crate::support::Lab;

fn with_changed(lab: &Lab, settings: &str) {
    lab.write("changed/run.sh", &lab.read("agent/run.sh"));
    lab.write("changed/settings.env", &(lab.read("agent/settings.env") + settings));
}

#[test]
fn two_folders_are_raced_and_the_exit_status_gates() {
    let lab = Lab::new();
    for (out, (settings, flags, status, finding)) in [
        ("SKILL=70\n", "--require better", 0, "better"),
        ("SKILL=30\n", "", 1, "worse"),
        ("SKILL=70 CARE=70\n", "", 1, "breaks_floor"),
        ("OTHER=1\n", "--require better", 1, "unconfirmed"),
        ("", "", 0, "unconfirmed"),
    ]
    .into_iter()
    .enumerate()
    {
        with_changed(&lab, settings);
        let found = lab.trueup(&format!("compare agent changed --yes --json -o {out} {flags}")).exits(status).json();
        assert_eq!(found["finding"], finding, "{found}");
        assert_eq!(lab.read(&format!("{out}/OPTIMIZATION.md")).contains("agent-1, is worse"), finding == "worse");
    }
    assert!(lab.events("4", "trial_ended").is_empty());
    assert!(lab.events("0", "trial_ended").iter().all(|trial| trial["key"]["split"] == "validation"));
    lab.trueup("compare agent changed --yes -o 0").exits(2).says("the changed agent");
}

#[test]
fn a_noisy_loss_is_shown_even_in_a_pinned_file_and_is_not_run_twice() {
    let lab = Lab::new();
    lab.make_noisy();
    with_changed(&lab, "");
    lab.edit("changed/run.sh", "SKILL + noise", "SKILL - 35 + noise");
    lab.trueup("compare agent changed --yes -o out").exits(1).says("changed is worse");
    let trials = lab.events("out", "trial_ended").len();
    lab.trueup("compare agent changed --yes -o out").exits(1).says("changed is worse");
    assert_eq!(lab.events("out", "trial_ended").len(), trials);
    lab.trueup("report out --summary").exits(0).says("agent-1, is worse");
    lab.trueup("audit out").exits(0);
}

#[test]
fn stored_results_are_compared_without_a_trial() {
    let lab = Lab::empty();
    let store = |file: &str, tasks: usize, reward: fn(f64) -> f64| {
        let trial =
            |task| json!({"task": format!("t{task}"), "outcome": "scored", "rewards": {"reward": reward(task as f64)}});
        lab.write(file, &format!("\u{feff}{}\r\n", json!({"trials": (0..tasks).map(trial).collect::<Vec<_>>()})));
    };
    store("a.json", 7, |task| 0.3 + task / 20.0);
    store("up.json", 7, |task| 0.55 + task / 25.0);
    store("mixed.json", 7, |task| 0.61 - task / 20.0);
    store("few.json", 5, |_| 1.0);
    store("large.json", 7, |_| 7.0);
    lab.write("cut.json", "{\"trials\": [");
    lab.write("agent/run.sh", "");
    lab.trueup("compare a.json up.json --require better").exits(0).says("up.json is better");
    lab.trueup("compare up.json a.json").exits(1).says("a.json is worse");
    lab.trueup("compare a.json mixed.json").exits(0).says("not shown");
    lab.trueup("compare a.json mixed.json --require better").exits(1);
    lab.trueup("compare a.json few.json").exits(2).says("task t5");
    lab.trueup("compare a.json large.json").exits(2).says("`range: ");
    lab.trueup("compare a.json cut.json").exits(2).says("cut.json");
    lab.trueup("compare a.json agent").exits(2).says("two stored results");
    lab.trueup("compare a.json absent").exits(2).says("does not exist");
}

#[test]
fn the_folders_that_eval_writes_are_stored_results() {
    let lab = Lab::new();
    lab.trueup("eval validation --agent . -o before").exits(0);
    lab.append("agent/settings.env", "SKILL=70 CARE=60\n");
    lab.write("after.json", &lab.trueup("eval validation --agent . -o after --json").exits(0).stdout);
    for after in ["after", "after.json"] {
        lab.trueup(&format!("compare before {after}")).exits(1).says("breaks a floor").says("-0.200 on care");
    }
}

#[test]
fn a_second_run_knows_the_pace_and_records_that_the_test_was_read_before() {
    let lab = Lab::new();
    lab.task("test/f");
    lab.edit("optimizer.yaml", "./validation}", "./validation, test: ./test}");
    assert!(!lab.trueup("doctor --static").exits(0).stdout.contains("pace"));
    assert_eq!(lab.run()["caveats"], json!([]));
    lab.trueup("doctor --static").exits(0).says("at the last run's pace");
    assert_eq!(lab.trueup("run --yes --json -o again").exits(0).json()["caveats"], json!(["test_read_before"]));
    assert!(lab.read("again/OPTIMIZATION.md").contains("Test read before"));
}

#[test]
fn a_range_with_no_end_survives_the_journal() {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "direction: maximize}", "direction: minimize, range: [0, .inf]}");
    lab.edit("agent/settings.env", "CARE=80", "CARE=8000");
    assert_eq!(lab.run()["winner"], "agent-1");
    assert_eq!(lab.run()["winner"], "agent-1");
}
