//! The rubric format and its arithmetic, which need no FreeCAD.

use std::fs;

use super::task::Task;

const TEXT: &str = "deliverable = 'answer.txt'";

fn prints(value: f64, lines: &str) -> String {
    format!("measure = 'command', run = ['echo', '{value}'], {lines}, note = 'any'")
}

fn scores(task: &Task) -> Vec<f64> {
    task.grade().unwrap().rows.iter().map(|row| row.score).collect()
}

#[test]
fn a_ramp_runs_either_way_and_around_a_target() {
    let (rising, falling, around) = ("pass = 10, fail = 6", "pass = 6, fail = 10", "target = 12, pass = 1, fail = 3");
    let cases = [
        (11.0, rising, 1.0),
        (7.0, rising, 0.25),
        (5.0, rising, 0.0),
        (7.0, falling, 0.75),
        (10.0, around, 0.5),
        (14.0, around, 0.5),
        (12.1, "target = 12, pass = 0.1, fail = 3", 1.0),
    ];
    let task = Task::of_checks(TEXT, &cases.map(|(value, lines, _)| prints(value, lines)));
    assert_eq!(scores(&task), cases.map(|(_, _, score)| score));
}

#[test]
fn a_row_scores_its_lowest_check_and_a_guard_no_more_than_the_requested_change() {
    let ramp = |value| prints(value, "pass = 1, fail = 0");
    let graded = |lowest| {
        let task = Task::new(&format!(
            "{TEXT}\n[[row]]\nname = 'change'\ncheck = [{{ {} }}, {{ {} }}]\n\
             [[row]]\nname = 'rest'\nguard = true\ncheck = [{{ {} }}]",
            ramp(1.0),
            ramp(lowest),
            ramp(0.5)
        ));
        task.write("task.toml", "max_score = 100\n[metadata.weights]\nchange = 3\nrest = 1");
        task.grade().unwrap().reward
    };
    assert_eq!([graded(0.0), graded(0.25), graded(1.0)], [0.0, 25.0, 87.5]);
}

#[test]
fn file_checks_and_commands_see_the_work_folder() {
    let checks = [
        "measure = 'file', kind = 'file_present', file = 'answer.txt'",
        "measure = 'command', run = ['sh', '{tests}/check.sh']",
    ];
    let task = Task::of_checks(TEXT, &checks);
    task.write("check.sh", "test -f answer.txt || { echo '<b>no|answer'; exit 1; }");
    assert_eq!(scores(&task), [0.0, 0.0]);
    assert!(task.output("report.md").unwrap().contains(r"\<b\>no\|answer"));
    fs::write(task.folders.work.join("answer.txt"), "").unwrap();
    assert_eq!(scores(&task), [1.0, 1.0]);
    assert_eq!(task.output("reward.json").unwrap().trim(), r#"{"reward":1.0}"#);

    task.write("check.sh", "no-such-program");
    assert!(task.grade().is_err());
    assert_eq!(task.output("reward.json"), None, "the earlier reward must not stand");
}

#[test]
fn an_entrypoint_replaces_the_rubric() {
    let task = Task::new("");
    task.write("task.toml", "entrypoint = 'tests/grade.sh'\n[metadata]\nmax_score = 10\nweights = { a = 1, b = 4 }");
    let graded = |json: &str| {
        task.write("grade.sh", &format!("echo working; echo '{json}'"));
        task.grade().map(|report| report.reward).map_err(|error| error.to_string())
    };
    assert_eq!(graded(r#"{"rows": {"a": 1, "b": 0.5}, "parametric": 0.5}"#), Ok(3.0));
    assert!(graded(r#"{"rows": {"a": 1}}"#).unwrap_err().contains("exactly the rows"));
    assert!(graded(r#"{"rows": {"a": 1, "b": 2}}"#).unwrap_err().contains("from 0 to 1"));
    assert!(graded(r#"{"rows": {"a": 1, "b": 1}, "eval_iou": 97}"#).unwrap_err().contains("from 0 to 1"));
    assert!(graded("done").unwrap_err().contains("last line"));
}

#[test]
fn mistakes_in_a_rubric_are_named() {
    let model = "deliverable = 'model.FCStd'";
    let ramp = |check: &str| format!("{check}, pass = 0, fail = 1, note = 'any'");
    let reversed_case = "measure = 'deflection', case = { youngs_modulus = 1, poisson_ratio = 0, force = [0, 0, 1], \
        fixed = { min = [0, 9, 0], max = [0, 0, 9] }, loaded = { min = [9, 0, 0], max = [9, 9, 9] }, element_size = 1 }";
    let cases = [
        (model, ramp("measure = 'volum'"), "unknown variant `volum`"),
        (model, ramp("measure = 'volume', prat = 'Body'"), "unknown field `prat`"),
        (model, ramp("measure = 'rebuild_errors', part = 'Body'"), "unknown field `part`"),
        (model, "measure = 'volume'".into(), "needs `pass`, `fail` and `note`"),
        (model, "measure = 'volume', pass = 0, fail = 1".into(), "add a `note`"),
        (model, "measure = 'volume', pass = 1, fail = 1, note = 'any'".into(), "different numbers"),
        (model, ramp("measure = 'drives', name = 'Width'"), "takes no `pass`"),
        (model, ramp("measure = 'faces', with = { Width = 1 }"), "takes no `with`"),
        (model, "measure = 'model', check = 'compact-model'".into(), "needs `max_faces`"),
        (model, ramp("measure = 'iou'"), "needs the top-level key `mesh`"),
        (model, ramp("measure = 'unchanged'"), "a row that is no guard"),
        (model, "measure = 'model', check = 'mesh-fidelity', min_iou = 90".into(), "from 0 to 1"),
        (model, ramp("measure = 'mass', density = nan"), "`density` must hold finite numbers"),
        (model, ramp("measure = 'volume', with = { Width = inf }"), "`with` must hold finite numbers"),
        (model, ramp("measure = 'hole_count', diameter = [8, 6]"), "the smaller first"),
        (model, ramp("measure = 'overlap', parts = ['A', 'B', 'A']"), "`parts` once"),
        (model, ramp("measure = 'clearance', parts = ['A', 'A']"), "two different"),
        (model, ramp(reversed_case), "no coordinate of `min`"),
        (TEXT, ramp("measure = 'volume'"), "FCStd or STEP"),
        ("deliverable = 'a.stl'\nmesh = 'b.stl'", "measure = 'command', run = ['true']".into(), "FCStd or STEP"),
        ("deliverable = 'a.FCStd'\nmesh = '../solution/a.stl'", ramp("measure = 'iou'"), "within the work folder"),
        ("deliverable = 'a.FCStd'\nbefore = 'a.FCStd'", ramp("measure = 'volume'"), "overwrite an input"),
    ];
    for (head, check, message) in cases {
        let error = Task::of_checks(head, &[&check]).grade().unwrap_err().to_string();
        assert!(error.contains("rubric.toml") && error.contains(message), "{check}: {error}");
    }
}

#[test]
fn a_file_that_the_judge_could_never_read_is_a_mistake_in_the_rubric() {
    let task = Task::new(&format!(
        "{TEXT}\n[[row]]\nname = 'notes'\njudge = {{ question = 'Clear?', files = ['../notes.md'] }}\n\
         check = [{{ measure = 'command', run = ['true'] }}]"
    ));
    let error = task.grade().unwrap_err().to_string();
    assert!(error.contains("the judge cannot read `../notes.md`"), "{error}");
}

#[test]
fn weights_must_match_the_rows() {
    let task = Task::of_checks(TEXT, &["measure = 'command', run = ['true']"]);
    task.write("task.toml", "[metadata.weights]\nother = 1");
    let error = task.grade().unwrap_err().to_string();
    assert!(error.contains("`r0` has no weight") && error.contains("`other`, which is no row"), "{error}");
}

#[test]
fn files_saved_on_windows_read_the_same() {
    let task = Task::of_checks(TEXT, &[prints(0.5, "pass = 1, fail = 0")]);
    for name in ["task.toml", "rubric.toml"] {
        let text = fs::read_to_string(task.folders.tests.join(name)).unwrap();
        task.write(name, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    assert_eq!(scores(&task), [0.5]);
}

#[test]
fn a_rubric_with_its_own_weights_needs_no_task_file_and_may_not_contradict_one() {
    let task = Task::of_checks(TEXT, &[prints(0.5, "pass = 1, fail = 0")]);
    let rubric = fs::read_to_string(task.folders.tests.join("rubric.toml")).unwrap();
    task.write("rubric.toml", &format!("max_score = 10\nweights.r0 = 2\n{rubric}"));
    assert!(task.grade().unwrap_err().to_string().contains("remove [metadata.weights]"));
    task.write("task.toml", "max_score = 100");
    assert!(task.grade().unwrap_err().to_string().contains("the same max_score"));
    fs::remove_file(task.folders.tests.join("task.toml")).unwrap();
    assert_eq!(task.grade().unwrap().reward, 5.0);
}

#[test]
fn a_deliverable_is_not_reached_through_a_linked_folder() {
    let task = Task::of_checks("deliverable = 'out/model.FCStd'", &["measure = 'drives', name = 'Width'"]);
    task.write("model.FCStd", "the grader's own");
    std::os::unix::fs::symlink(&task.folders.tests, task.folders.work.join("out")).unwrap();
    let failure = task.grade().unwrap().failure.unwrap();
    assert!(failure.contains("outside the working folder"), "{failure}");
}
