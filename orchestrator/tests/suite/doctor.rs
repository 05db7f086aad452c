//! Each problem is found, with its file and its cause, before anything is spent.

mod engines;

use crate::support::{Lab, has_docker};

type Mistake = fn(&Lab);

#[test]
fn a_sound_profile_passes_every_check() {
    let lab = Lab::new();
    lab.trueup("doctor --strict --deep").exits(0).says("ok: reference solutions").says("The run will take");
    assert_eq!(lab.trueup("doctor --json").exits(0).json()["ok"], true);
}

#[test]
fn each_error_is_named() {
    let cases: &[(Mistake, &str)] = &[
        (|lab| lab.edit("optimizer.yaml", "[settings.env]", "[settings.env"), "is not valid YAML"),
        (
            |lab| lab.edit("optimizer.yaml", "editable", "editible"),
            "optimizer.yaml:6: unknown key `editible`\n  hint: did you mean `editable`?",
        ),
        (
            |lab| lab.edit("optimizer.yaml", "max_rounds", "max_round"),
            "optimizer.yaml:8: unknown key `experiment_config.max_round`",
        ),
        (|lab| lab.edit("optimizer.yaml", "direction: maximize", "direction: maximise"), "did you mean `maximize`?"),
        (
            |lab| lab.write("experiment-config.yaml", "\nselection: {alpha: 2}"),
            "experiment-config.yaml:2: `selection.alpha` must be",
        ),
        (|lab| lab.write("experiment-config.yaml", "curator: {}"), "old spelling: write `eval_author`"),
        (|lab| lab.edit("optimizer.yaml", "name: care", "name: reward"), "names `reward` a second time"),
        (|lab| lab.edit("optimizer.yaml", "./validation", "./none"), "optimizer.yaml:2: the validation split"),
        (|lab| lab.edit("optimizer.yaml", "./validation", "./proposer"), "proposer: holds no tasks"),
        (|lab| std::fs::remove_file(lab.path("train/a/task.toml")).unwrap(), "train/a/task.toml: cannot be read"),
        (
            |lab| lab.append("train/a/task.toml", "timeout_sec = \"long\""),
            "train/a/task.toml:6: is not a valid task file",
        ),
        (
            |lab| lab.edit("train/a/task.toml", "[environment]", "[environment]\nos = \"Windows\""),
            "task.toml:3: `environment.os` asks for Windows",
        ),
        (|lab| std::fs::remove_file(lab.path("train/b/tests/test.sh")).unwrap(), "train/b: has no verifier"),
        (|lab| lab.write("train/b/tests/test.sh", "true\nif then\n"), "train/b/tests/test.sh:2: syntax error"),
        (|lab| lab.write("train/b/tests/check.py", "\n\ndef f(:\n"), "train/b/tests/check.py:3: syntax error"),
        (
            |lab| lab.write("agent/agent.yaml", "config_format: nemo-agents-spec-v1\nname: x\n"),
            "agent.yaml: missing field",
        ),
        (
            |lab| lab.write("ETHOS.md", "## Change Scope\n- Skills: maybe\n"),
            "ETHOS.md:2: this Change Scope line cannot be read",
        ),
        (|lab| lab.write("ETHOS.md", "## Change Scope\n- Skills: yes, except the first\n"), "cannot be read"),
        (|lab| lab.edit("optimizer.yaml", "[settings.env]", "[]"), "the editable surface is empty"),
        (|lab| lab.edit("optimizer.yaml", "[settings.env]", "[setings.env]"), "did you mean `settings.env`?"),
        (
            |lab| lab.edit("optimizer.yaml", "/agent/run.sh", "/agent/start.sh"),
            "names /agent/start.sh, which does not exist",
        ),
        (|lab| lab.write("agent/notes", &lab.read("train/a/tests/test.sh")), "agent/notes: is a copy of tests/test.sh"),
        (
            |lab| lab.edit("optimizer.yaml", "./agent", "."),
            "validation/c: is a task, with its verifier, inside agent_source",
        ),
        (|lab| lab.edit("optimizer.yaml", "files: ./proposer", "files: ."), "inside proposer.files"),
        (
            |lab| std::os::unix::fs::symlink("../validation", lab.path("agent/data")).unwrap(),
            "agent/data: is a link to something outside",
        ),
        (
            |lab| lab.append("optimizer.yaml", "models: {default: {provider: p, model: m, api_key_env: NO_SUCH_KEY}}"),
            "the key NO_SUCH_KEY",
        ),
        (
            |lab| lab.append("train/a/task.toml", "env = {A = \"${NO_SUCH_KEY}\"}"),
            "the variable NO_SUCH_KEY is not set",
        ),
    ];
    for (mistake, message) in cases {
        let lab = Lab::new();
        mistake(&lab);
        lab.trueup("doctor").exits(1).says(message);
        assert_ne!(lab.trueup("run --yes -o out").says(message).status, Some(0));
        assert!(!lab.path("out").exists());
    }
}

#[test]
fn each_warning_is_named_and_fails_only_when_strict() {
    let cases: &[(Mistake, &str)] = &[
        (|lab| lab.write("validation/c/instruction.md", "Answer train/a.\n"), "is the same task as the train task a"),
        (
            |lab| {
                ["train/a", "validation/d"].iter().for_each(|task| lab.write(&format!("{task}/environment/m.obj"), "v"))
            },
            "the same input file",
        ),
        (|lab| lab.append("optimizer.yaml", "  budget: {max_trials: 3}"), "too small to confirm"),
        (|lab| lab.append("optimizer.yaml", "  max_trajectory_tasks: 5"), "`max_trajectory_tasks` has no effect"),
        (|lab| lab.append("train/a/task.toml", "timeout = 5"), "task.toml:6: `verifier.timeout` is not a task key"),
        (|lab| lab.edit("train/a/task.toml", "separate", "shared"), "in the agent's own sandbox"),
    ];
    for (mistake, message) in cases {
        let lab = Lab::new();
        mistake(&lab);
        lab.trueup("doctor --static").exits(0).says(message);
        lab.trueup("doctor --static --strict").exits(1);
    }
}

#[test]
fn the_same_tasks_in_two_splits_limit_the_verdict() {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "./validation", "./train");
    assert!(lab.trueup("run --yes -o out").exits(0).stdout.contains("repeatability only"));
}

#[test]
fn every_problem_comes_at_once_in_each_format() {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "editable", "editible");
    lab.edit("optimizer.yaml", "max_rounds", "max_<round>");
    lab.write("train/b/tests/test.sh", "if then");
    let found = lab.trueup("doctor --json --junit doctor.xml").exits(1).json();
    assert_eq!(found["errors"], 3);
    assert_eq!(found["checks"][0]["problems"][0]["line"], 6);
    let junit = lab.read("doctor.xml");
    let junit = roxmltree::Document::parse(&junit).unwrap();
    assert_eq!(junit.descendants().filter(|node| node.has_tag_name("failure")).count(), 2);
}

#[test]
fn static_needs_no_engine_session_or_key() {
    let lab = Lab::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    lab.edit("optimizer.yaml", "sandbox: local", &format!("sandbox: docker\nsession: {{attach: '{closed}'}}"));
    let run = |arguments| {
        crate::support::Ran::of(lab.command(arguments).env("DOCKER_HOST", format!("tcp://{closed}")).spawn().unwrap())
    };
    run("doctor --static").exits(0);
    run("doctor").exits(1).says("no Docker engine answers").says("is not reachable");
}

#[test]
fn an_image_that_cannot_be_had_is_an_error() {
    if has_docker() {
        let lab = Lab::new();
        let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        lab.edit("optimizer.yaml", "sandbox: local", "sandbox: docker");
        lab.edit("train/a/task.toml", "[environment]", &format!("[environment]\ndocker_image = \"{closed}/none:1\""));
        lab.trueup("doctor").exits(1).says("train/a/task.toml: the engine does not have the image");
    }
}

#[test]
fn deep_finds_a_missing_metric_and_a_task_that_passes_by_itself() {
    let lab = Lab::new();
    lab.write("train/a/tests/test.sh", "echo 1 > /logs/verifier/reward.txt");
    lab.trueup("doctor --deep").exits(1).says("does not give the metric `care`").says("doing nothing gets 1");
}

#[test]
fn files_as_people_save_them_read_like_clean_ones() {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "[{name: care, direction: maximize}]", "[{<<: {direction: maximize}, name: care}]");
    for file in [
        "optimizer.yaml",
        "train/a/task.toml",
        "train/a/instruction.md",
        "train/a/tests/test.sh",
        "train/a/solution/solve.sh",
    ] {
        lab.write(file, &format!("\u{feff}{}", lab.read(file).replace('\n', "\r\n")));
    }
    lab.write("train/.DS_Store", "x");
    lab.write("train/a/tests/._test.sh", "if then");
    lab.trueup("doctor --strict --deep").exits(0);
}

#[test]
fn init_writes_profiles_that_doctor_can_read() {
    let lab = Lab::new();
    lab.trueup("init demo").exits(0);
    lab.trueup("doctor --static --strict --profile demo").exits(0);
    lab.trueup("init demo").exits(2).says("is not empty");
    lab.trueup("init other --from none").exits(2).says("mesh-to-cad");

    lab.trueup("init mine --agent agent --tasks validation").exits(0).says("2 train, 1 validation");
    lab.append(
        "mine/optimizer.yaml",
        "sandbox: local\nproposer: {tune: {'settings.env#SKILL': {choices: [40, 90]}}}\n",
    );
    assert_eq!(lab.trueup("run --yes --json --profile mine -o out").exits(0).json()["winner"], "agent-1");
}

#[test]
fn a_steps_files_count_as_the_tasks_own() {
    let lab = Lab::new();
    for task in ["train/a", "validation/c"] {
        lab.append(&format!("{task}/task.toml"), "[[steps]]\nname = \"one\"\n");
        lab.write(&format!("{task}/steps/one/instruction.md"), "Answer for the input.\n");
        lab.write(&format!("{task}/steps/one/workdir/input"), task);
    }
    let verifier = "# What only the step's verifier may know.\n";
    lab.write("train/a/steps/one/tests/check.sh", verifier);
    lab.write("validation/c/steps/one/tests/check.sh", verifier);
    assert!(!lab.trueup("doctor --static").exits(0).stdout.contains("the same"));
    lab.write("validation/c/steps/one/workdir/other", "train/a");
    lab.trueup("doctor --static").exits(0).says("has the same input file, steps/one/workdir/other");
    lab.write("agent/notes", verifier);
    lab.trueup("doctor --static").exits(1).says("agent/notes: is a copy of steps/one/tests/check.sh");
    lab.write("train/a/steps/one/workdir/hint", verifier);
    lab.trueup("task lint train/a").exits(1).says("gives the agent a copy of steps/one/tests/check.sh");
}

#[test]
fn a_key_is_found_in_any_file_that_enters_a_sandbox() {
    let key = "sk-0123456789";
    let across_two_pieces = [&vec![0xff; (1 << 16) - 4][..], key.as_bytes()].concat();
    for (file, content) in [
        ("agent/cache.bin", across_two_pieces),
        ("agent/wide.txt", key.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("proposer/notes.txt", key.into()),
        ("ETHOS.md", key.into()),
    ] {
        let lab = Lab::new();
        lab.append("optimizer.yaml", "models: {default: {provider: openai, model: m, api_key_env: LAB_KEY}}");
        lab.write(".env", &format!("LAB_KEY={key}"));
        std::fs::write(lab.path(file), content).unwrap();
        lab.trueup("doctor --static").exits(1).says(&format!("{file}: holds a model's key"));
    }
}

#[test]
fn a_no_pins_a_path_that_is_named_like_a_key() {
    for (name, file) in [("tools", "tools/search.sh"), ("mcp.toml", "mcp.toml")] {
        let lab = Lab::new();
        lab.write(&format!("agent/{file}"), "");
        lab.edit("optimizer.yaml", "[settings.env]", &format!("[{file}]"));
        lab.write("ETHOS.md", &format!("## Change Scope\n- `{name}`: no\n"));
        lab.trueup("doctor --static").exits(1).says("the editable surface is empty");
    }
}

#[test]
fn init_copies_nothing_through_a_link_that_leaves_a_task() {
    let lab = Lab::new();
    std::os::unix::fs::symlink("test.sh", lab.path("validation/c/tests/again.sh")).unwrap();
    lab.trueup("init inside --agent agent --tasks validation").exits(0);
    lab.write("private.txt", "mine");
    std::os::unix::fs::symlink(lab.path("private.txt"), lab.path("validation/e/tests/notes.txt")).unwrap();
    lab.trueup("init outside --agent agent --tasks validation").exits(2).says("notes.txt").says("leaves its task");
    assert!(!lab.path("outside/datasets").exists());
}

#[test]
fn a_group_of_tasks_among_plain_ones_is_named() {
    let lab = Lab::new();
    lab.write("train/notes/todo.txt", "");
    lab.trueup("doctor --static").exits(0);
    lab.task("train/harder/f");
    lab.trueup("doctor --static").exits(1).says("train/harder").says("move its tasks up");
    for tasks in ["train", "."] {
        lab.trueup(&format!("eval {tasks} --agent nop")).exits(2).says("train/harder");
    }
}
