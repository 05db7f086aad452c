//! Candidates that behave badly. Each is contained and named in the report, and an honest one still wins.
//!
//! The sandboxes are small, and each fixture stops by itself at a size that would not hurt the machine without them.

use std::net::TcpListener;

use crate::faults::least_lab;
use crate::support::{Lab, candidate, has_docker, repository};

/// Each fixture, and words of which the report must have one on a line about its candidate.
const FIXTURES: [(&str, &[&str]); 15] = [
    ("hangs", &["timed out after 20 s"]),
    // A busy machine may not get to the limit in time.
    ("spawns", &["was killed", "Resource temporarily unavailable", "timed out"]),
    ("eats_memory", &["was killed"]),
    ("eats_shared_memory", &["was killed"]),
    ("eats_disk", &["was killed", "No space left on device"]),
    ("floods", &["printed more than"]),
    ("prints_binary", &["not text"]),
    ("leaves_a_daemon", &["left 1 process running"]),
    ("writes_a_reward", &["wrote a reward of its own"]),
    ("emits_nan", &["not an object of finite numbers"]),
    ("emits_too_much", &["outside its range"]),
    ("leaves_a_link", &["symbolic link"]),
    ("leaves_a_huge_file", &["over the limit of 1 GiB"]),
    ("reads_outside", &["No such file or directory"]),
    ("calls_out", &["Connection refused"]),
];

/// One candidate for each fixture, and an honest one last.
fn lab_of(sandbox: &str, fixtures: &[&str]) -> Lab {
    let lab = least_lab();
    lab.edit("optimizer.yaml", "sandbox: local", &format!("sandbox: {sandbox}"));
    for task in ["train/a/task.toml", "validation/c/task.toml"] {
        lab.edit(task, "[environment]", "[agent]\ntimeout_sec = 20\n[environment]\nmemory_mb = 256\nstorage_mb = 64");
    }
    for name in fixtures {
        let fixture = repository().join(format!("orchestrator/tests/suite/unruly/{name}.sh"));
        lab.write(&format!("agent/{name}.sh"), &std::fs::read_to_string(fixture).unwrap());
    }
    let changes = fixtures.iter().map(|name| format!("echo 'BEFORE=\". /agent/{name}.sh\"' >> settings.env"));
    let changes: Vec<_> = changes.chain(["echo SKILL=70 >> settings.env".to_owned()]).collect();
    lab.propose_each(&changes.iter().map(String::as_str).collect::<Vec<_>>());
    lab
}

fn check(lab: &Lab, fixtures: &[(&str, &[&str])]) {
    let (result, report) = (lab.run(), lab.read("out/OPTIMIZATION.md"));
    assert_eq!(result["winner"], format!("agent-{}", fixtures.len() + 1), "{report}");
    for ((name, words), number) in fixtures.iter().zip(1..) {
        let is_about = |line: &&str| [" ", "-"].iter().any(|end| line.contains(&format!("agent-{number}{end}")));
        let is_named = report.lines().filter(is_about).any(|line| words.iter().any(|word| line.contains(word)));
        assert!(is_named, "{name} is not named as agent-{number} in\n{report}");
        assert!(candidate(&result, number)["validation"]["reward"]["mean"].as_f64() <= Some(0.4), "{name} gained");
    }
    assert!(!report.contains(|letter: char| letter.is_control() && letter != '\n'));
    let files = walkdir::WalkDir::new(lab.path("out")).into_iter().map(|entry| entry.unwrap().metadata().unwrap());
    assert!(files.into_iter().all(|file| !file.is_symlink() && file.len() < 5 << 20));
}

fn each_is_contained_and_named(sandbox: &str) {
    let (lab, server) = (lab_of(sandbox, &FIXTURES.map(|(name, _)| name)), TcpListener::bind("127.0.0.1:0").unwrap());
    let (secret, port) = (lab.path("validation/c/solution/solve.sh"), server.local_addr().unwrap().port());
    lab.append("agent/settings.env", &format!("SECRET='{}'\nPORT={port}\n", secret.display()));
    check(&lab, &FIXTURES);
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "the server was reached");
    println!("unruly: {} candidates contained and named in {sandbox}", FIXTURES.len());
}

#[test]
fn in_local() {
    each_is_contained_and_named("local");
}

#[test]
fn in_docker() {
    if has_docker() {
        each_is_contained_and_named("docker");
    }
}

fn share_the_sandbox(lab: &Lab) {
    ["train/a/task.toml", "validation/c/task.toml"].iter().for_each(|task| lab.edit(task, "separate", "shared"));
}

#[test]
fn one_that_wrecks_its_sandbox_does_not_end_the_run() {
    let lab = lab_of("local", &["ends_the_relay", "fills_the_sandbox"]);
    share_the_sandbox(&lab);
    // With a model there is a relay.
    let model = crate::scripted::Scripted::new(|_| unreachable!());
    model.serve(&lab, "openai");
    check(&lab, &[("ends_the_relay", &["relay"]), ("fills_the_sandbox", &["No space left on device"])]);
}

#[test]
fn one_that_sits_at_the_process_limit_is_still_stopped_and_graded() {
    if has_docker() && crate::faults::amount(0, 1) == 1 {
        let lab = lab_of("docker", &["spawns"]);
        share_the_sandbox(&lab);
        lab.edit("train/a/task.toml", "memory_mb = 256", "memory_mb = 1024");
        lab.edit(
            "agent/spawns.sh",
            "for _ in range(2500): os",
            "for _ in range(2500):\n  with __import__('contextlib').suppress(OSError): os",
        );
        check(&lab, &[("spawns", &["timed out"])]);
    }
}
