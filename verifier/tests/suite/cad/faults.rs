//! A fault of the machine fails the grader, and is never held against the model.

use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

use serde_json::Value;
use trueup_verifier::capture::{Error, Pass, Setup};

use super::fixtures::{build, needs_freecad};

/// Set for the copy of a test that runs with a small disk as its temporary folder.
const MODEL: &str = "TRUEUP_TEST_SMALL_DISK_MODEL";

#[test]
fn a_killed_mesher_or_solver_is_the_machines_fault_and_a_crashed_one_the_models() {
    needs_freecad!();
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), &[("faults.replies_by_ending", "replies.json")]);
    let replies: Value = serde_json::from_slice(&fs::read(folder.path().join("replies.json")).unwrap()).unwrap();
    for (program, advice) in [("gmsh", "Gmsh cannot mesh"), ("ccx", "CalculiX finds no solution")] {
        let reply = |ending: &str| &replies[format!("{program}: {ending}")];
        for ending in ["kill -KILL $$", "kill -TERM $$"] {
            assert_eq!(reply(ending)["fault"], format!("{program} was killed"), "{replies:#}");
        }
        for ending in ["kill -XCPU $$", "kill -SEGV $$", "exit 1"] {
            assert!(reply(ending)["failed"].as_str().is_some_and(|why| why.contains(advice)), "{replies:#}");
        }
    }
}

#[test]
fn a_disk_that_fills_under_freecad_fails_the_grader() {
    needs_freecad!();
    if let Some(model) = env::var_os(MODEL) {
        let (mut pass, _) = Pass::open(Path::new(&model), &Setup::default()).unwrap().unwrap();
        let mut filler = tempfile::tempfile().unwrap();
        io::copy(&mut io::Read::take(io::repeat(0), 32 << 20), &mut filler).unwrap_err();
        assert!(matches!(pass.mesh(), Err(Error::Machine(_))));
        return;
    }
    let (folder, disk) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let on_a_small_disk = |program: &Path| {
        let mut command = Command::new("unshare");
        let script = r#"mount -t tmpfs -o size=16m tmpfs "$TMPDIR" && exec "$@""#;
        command.args(["--map-root-user", "--mount", "sh", "-c", script, "sh"]).arg(program).env("TMPDIR", disk.path());
        command
    };
    if !on_a_small_disk(Path::new("true")).status().is_ok_and(|status| status.success()) {
        println!("skipped: no mount namespace can be made");
        return;
    }
    build(folder.path(), &[("parts.plate", "model.FCStd")]);
    let output = on_a_small_disk(&env::current_exe().unwrap())
        .args(["--exact", "cad::faults::a_disk_that_fills_under_freecad_fails_the_grader"])
        .env(MODEL, folder.path().join("model.FCStd"))
        .output()
        .unwrap();
    let printed = String::from_utf8_lossy(&output.stdout);
    assert!(printed.contains(" 1 passed"), "{printed}");
}
