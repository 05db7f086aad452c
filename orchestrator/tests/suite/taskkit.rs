//! `task new`, `lint` and `selftest`, and `regrade`.

use crate::support::{Lab, freecad, repository};

/// Graded by a script that passes the answer on as the rows' scores, so it needs no FreeCAD.
fn scripted_task(lab: &Lab) {
    let settings = r#"artifacts = ["answer"]
entrypoint = "tests/grade.sh"
[metadata.weights]
a = 2
b = 1
[metadata.examples]
adversarial_no_a = {breaks = "a", description = "-"}
adversarial_no_b = {breaks = "b", description = "-"}
alternative_same = {description = "-"}
[verifier]
environment_mode = "separate"
"#;
    lab.write("t/task.toml", settings);
    lab.write("t/instruction.md", "Write `answer`.");
    lab.write("t/tests/test.sh", "trueup verify rubric");
    lab.write(
        "t/tests/grade.sh",
        "read -r a b < answer; echo \"{\\\"rows\\\": {\\\"a\\\": ${a:-0}, \\\"b\\\": ${b:-0}}}\"",
    );
    for (dir, scores) in [
        ("solution", "1 1"),
        ("examples/adversarial_no_a", "0 1"),
        ("examples/adversarial_no_b", "1 0"),
        ("examples/alternative_same", "1.0 1"),
    ] {
        lab.write(&format!("t/{dir}/solve.sh"), &format!("echo {scores} > answer"));
    }
}

type Mistake = fn(&Lab);

#[test]
fn the_self_test_names_each_breach() {
    let cases: &[(Mistake, &str)] = &[
        (
            |lab| lab.edit("t/solution/solve.sh", "1 1", "1 0.9"),
            "reference should get full marks, but gets 0.900 on `b`",
        ),
        (
            |lab| lab.edit("t/examples/alternative_same/solve.sh", "1.0", "0.5"),
            "alternative_same should get full marks",
        ),
        (|lab| lab.edit("t/tests/grade.sh", "b:-0", "b:-1"), "before should get nothing, but gets 1.000 on `b`"),
        (|lab| lab.edit("t/examples/adversarial_no_a/solve.sh", "0 1", "1 1"), "adversarial_no_a should lose marks"),
        (
            |lab| lab.edit("t/examples/adversarial_no_a/solve.sh", "0 1", "0 0.5"),
            "should lose only its own row, but gets 0.500 on `b`",
        ),
        (
            |lab| lab.append("t/examples/adversarial_no_a/solve.sh", "; false"),
            "adversarial_no_a: the agent exited with status 1",
        ),
        (|lab| lab.edit("t/task.toml", "a = 2", "a = 1"), "adversarial_no_a and adversarial_no_b tie at 0.500"),
        (|lab| lab.edit("t/task.toml", "breaks = \"b\"", "breaks = \"a\""), "no example fails the row `b`"),
        (|lab| lab.write("t/examples/adverserial_x/solve.sh", ""), "adverserial_x: is a misnamed example"),
        (|lab| lab.edit("t/task.toml", "adversarial_no_b", "adversarial_nob"), "did you mean `adversarial_no_b`?"),
    ];
    let lab = Lab::empty();
    scripted_task(&lab);
    lab.trueup("task selftest t --sandbox local").exits(0).says("adversarial_no_a   *0.00    1.00   0.333");
    for (mistake, message) in cases {
        let lab = Lab::empty();
        scripted_task(&lab);
        mistake(&lab);
        lab.trueup("task selftest t --sandbox local -o out").exits(1).says(message);
    }
}

#[test]
fn lint_names_each_mistake() {
    let cases: &[(Mistake, &str)] = &[
        (|lab| lab.edit("t/instruction.md", "model.FCStd", "it"), "does not name the deliverable, model.FCStd"),
        (|lab| lab.edit("t/task.toml", "/app/model.FCStd", "/app/other.FCStd"), "never reaches the verifier"),
        (|lab| lab.edit("t/task.toml", "/app/model.FCStd", "/app"), "so the agent could replace it"),
        (|lab| lab.edit("t/tests/rubric.toml", "\ntidy = ", "\nneat = "), "the row `tidy` has no weight"),
        (|lab| lab.edit("t/task.toml", "breaks = \"tidy\"", "breaks = \"tidi\""), "did you mean `tidy`?"),
        (|lab| lab.edit("t/tests/rubric.toml", "part.obj", "mesh.obj"), "the input mesh.obj is not in environment/"),
        (|lab| lab.edit("t/tests/rubric.toml", "measure = \"iou\"", "measure = \"iuo\""), "rubric.toml"),
        (|lab| std::fs::remove_file(lab.path("t/solution/solve.sh")).unwrap(), "solve.sh: is missing"),
        (
            |lab| lab.append("t/instruction.md", "Match at least 97% of it."),
            "gives away the line 0.97 of the row `shape`",
        ),
        (|lab| std::os::unix::fs::symlink("none", lab.path("t/environment/gone")).unwrap(), "t: cannot be read"),
        (|lab| lab.write("t/environment/NOTES.txt", "Use at most 40 faces."), "NOTES.txt:1: gives away the face limit"),
        (|lab| lab.append("t/instruction.md", "See `/tests/rubric.toml`."), "points the agent at /tests/"),
        (
            |lab| lab.write("t/environment/hint", &lab.read("t/solution/solve.sh")),
            "gives the agent a copy of solution/solve.sh",
        ),
    ];
    for (mistake, message) in cases {
        let lab = Lab::empty();
        lab.trueup("task new t").exits(0);
        mistake(&lab);
        lab.trueup("task lint t").exits(1).says(message);
    }
}

#[test]
fn a_new_task_passes_its_self_test_on_freecad() {
    let Some(_) = freecad() else { return };
    let lab = Lab::empty();
    lab.trueup("task new t").exits(0);
    lab.trueup("task new t").exits(2).says("is not empty");
    lab.trueup("task lint --strict t").exits(0);
    lab.trueup("task selftest t --sandbox local").exits(0).says("1 of 1 tasks pass");
}

#[test]
fn the_bundled_tasks_pass_lint() {
    let all = repository().join("datasets");
    let tasks = walkdir::WalkDir::new(&all).into_iter().flatten().filter(|file| file.file_name() == "task.toml");
    let linted = Lab::empty().trueup(&format!("task lint --json '{}'", all.display())).exits(0).json();
    assert_eq!(linted["tasks"], tasks.count());
    for dataset in all.read_dir().unwrap() {
        Lab::empty().trueup(&format!("task lint --strict '{}'", dataset.unwrap().path().display())).exits(0);
    }
}

#[test]
fn regrade_scores_stored_work_with_the_new_verifier_and_changes_nothing() {
    let lab = Lab::new();
    lab.run();
    let journal = lab.read("out/journal.jsonl");
    std::fs::remove_dir_all(lab.path("agent")).unwrap();
    for task in ["c", "d", "e"] {
        lab.write(
            &format!("validation/{task}/tests/test.sh"),
            "sed 's/\"reward\": 70/\"reward\": 10/' answer.json > /logs/verifier/reward.json",
        );
    }
    lab.trueup("regrade out --sandbox local")
        .exits(0)
        .says("agent-1-validation reward: 0.700 -> 0.100")
        .says("agent-0-validation reward: 0.400 -> 0.400");
    assert_eq!(lab.read("out/journal.jsonl"), journal);

    std::fs::create_dir(lab.path("moved")).unwrap();
    ["train", "validation"]
        .iter()
        .for_each(|split| std::fs::rename(lab.path(split), lab.path("moved").join(split)).unwrap());
    lab.trueup("regrade out --sandbox local").exits(2).says("--tasks");
    lab.write("moved/validation/c/tests/test.sh", "true");
    lab.trueup("regrade out --sandbox local --tasks moved").exits(1).says("wrote neither reward.json nor reward.txt");
    lab.edit("moved/validation/c/task.toml", "answer.json\"", "answer.json\", \"/app/more\"");
    lab.trueup("regrade out --sandbox local --tasks moved").exits(2).says("/app/more, which the trials did not save");
}
