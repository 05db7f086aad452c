//! The shared session, on real FreeCAD.

use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::support::{Lab, Ran, freecad, has_docker, repository, skip, wait_until};

const CONNECT: &str =
    "import os, time, xmlrpc.client\ncad = xmlrpc.client.ServerProxy('http://127.0.0.1:9875', allow_none=True)\n";
/// Builds a box whose length is in an input file, and never saves it.
const BUILD: &str = r#"
assert cad.create_document('model')['document_name'] == 'model'
made = cad.execute_code("FreeCAD.getDocument('model').addObject('Part::Box', 'Box').Length = float(open('/app/length').read())")
assert made['success'], made
"#;

fn lab_with_agent(session: &str, agent: &str) -> Lab {
    let lab = Lab::new();
    lab.edit("optimizer.yaml", "[bash, /agent/run.sh]", "[python3, /agent/main.py]");
    lab.append("optimizer.yaml", &format!("session: {session}\n"));
    lab.write("agent/main.py", &format!("{CONNECT}{agent}"));
    lab.edit("train/a/task.toml", "answer.json", "model.FCStd");
    lab.write("train/a/environment/length", "37.5");
    let verifier =
        "python3 -c \"import zipfile; assert b'37.5' in zipfile.ZipFile('model.FCStd').read('Document.xml')\"
        echo $((! $?)) > /logs/verifier/reward.txt";
    lab.write("train/a/tests/test.sh", verifier);
    lab
}

fn trials(ran: Ran) -> Vec<Value> {
    ran.exits(0).json()["trials"].as_array().unwrap().clone()
}

fn all_pass(trials: &[Value]) {
    assert!(
        trials.iter().all(|trial| trial["outcome"] == "scored" && trial["rewards"]["reward"] == 1.0),
        "{trials:#?}"
    );
}

fn output(trial: &Value) -> String {
    std::fs::read_to_string(Path::new(trial["dir"].as_str().unwrap()).join("agent/output.txt")).unwrap()
}

#[test]
fn no_package_beside_freecad_has_overwritten_a_library_that_python_needs() {
    let Some(prefix) = freecad() else { return };
    let load = "import bz2, ctypes, curses, hashlib, lzma, pyexpat, readline, sqlite3, ssl, uuid, zlib";
    crate::tools::succeed(std::process::Command::new(prefix.join("bin/python")).args(["-c", load]));
    for lost in walkdir::WalkDir::new(prefix.join("__clobbers__")).into_iter().flatten() {
        assert!(!lost.file_name().to_string_lossy().contains(".so"), "{lost:?} was overwritten");
    }
}

#[test]
fn the_document_is_saved_for_grading_and_nothing_reaches_the_next_trial() {
    let Some(_) = freecad() else { return };
    let traces = r#"
assert cad.list_documents() == [] and not cad.execute_code('left_behind')['success'] and not os.path.exists('/tmp/mark')
assert cad.execute_code("left_behind = open('/tmp/mark', 'x'); print(chr(27))")['success']
"#;
    let lab = lab_with_agent("{app: freecad}", &format!("{traces}{BUILD}"));
    for sandbox in ["local", "docker"].into_iter().filter(|sandbox| *sandbox == "local" || has_docker()) {
        all_pass(&trials(lab.trueup(&format!("eval train/a --agent . -k 2 --json --sandbox {sandbox}"))));
    }
}

#[test]
fn a_freecad_that_the_agent_crashes_or_hangs_is_its_failure_and_is_replaced() {
    let Some(_) = freecad() else { return };
    let agent = format!("try: cad.execute_code(open('/instruction.md').read())\nexcept OSError: exit()\n{BUILD}");
    let lab = lab_with_agent("{call_timeout_sec: 5}", &agent);
    for (name, code) in [("a", "import os; os.abort()"), ("b", "import time; time.sleep(600)"), ("c", "pass")] {
        for file in ["task.toml", "tests/test.sh", "environment/length"] {
            lab.write(&format!("train/{name}/{file}"), &lab.read(&format!("train/a/{file}")));
        }
        lab.write(&format!("train/{name}/instruction.md"), code);
    }
    let ran = trials(lab.trueup("eval train --agent . --json"));
    assert_eq!([&ran[0]["reason"], &ran[1]["reason"]], ["the agent crashed FreeCAD", "the agent hung FreeCAD"]);
    assert!(ran[..2].iter().all(|trial| trial["outcome"] == "agent_failed" && trial["rewards"]["reward"] == 0.0));
    all_pass(&ran[2..]);
}

#[test]
fn trials_are_serial_across_processes_unless_there_are_more_slots() {
    let Some(_) = freecad() else { return };
    let overlap = |session, hold: &str, runs: &[&str]| {
        let lab =
            lab_with_agent(session, &format!("print(time.time()); cad.ping(); time.sleep({hold}); print(time.time())"));
        // Other tests' trials would hold the usual leases.
        std::fs::create_dir(lab.path("cache")).unwrap();
        std::os::unix::fs::symlink(trueup::sandbox::cache::dir().join("toolbox"), lab.path("cache/toolbox")).unwrap();
        let started: Vec<_> =
            runs.iter().map(|run| lab.command(run).env("TRUEUP_CACHE", lab.path("cache")).spawn().unwrap()).collect();
        let ran = started.into_iter().flat_map(|child| trials(Ran::of(child)));
        let mut spans: Vec<Vec<f64>> =
            ran.map(|trial| output(&trial).lines().map(|time| time.parse().unwrap()).collect()).collect();
        spans.sort_by(|a, b| a[0].total_cmp(&b[0]));
        spans.windows(2).any(|pair| pair[1][0] < pair[0][1])
    };
    let twice = "eval train/a --agent . -k 2 --no-verify --json";
    assert!(!overlap("{count: 1}", "0.5", &[twice, twice]));
    assert!(overlap("{count: 2}", "3", &[twice]));
}

#[test]
fn the_unmodified_freecad_mcp_server_works_against_the_session() {
    let Some(_) = freecad() else { return };
    let lab = lab_with_agent("{app: freecad}", "");
    lab.write("agent/main.py", include_str!("mcp_client.py"));
    lab.edit("optimizer.yaml", "deterministic: true", "setup: [pip, install, freecad-mcp==0.1.28]");
    all_pass(&trials(lab.trueup("eval train/a --agent . --json")));
}

/// A FreeCAD on the host, outside any sandbox, as a user's would be.
struct Live {
    child: Child,
    port: u16,
}

impl Live {
    fn start(prefix: &Path, port: u16) -> Self {
        let server = repository().join("orchestrator/src/session/python");
        let script = format!("import sys; sys.path.insert(0, {server:?}); import server; server.serve({port}, 90)");
        let mut command = Command::new(prefix.join("bin/freecadcmd"));
        command
            .args(["-c", &script])
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let live = Self { child: command.spawn().unwrap(), port };
        wait_until("FreeCAD listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        live
    }

    fn call(&self, prefix: &Path, expression: &str) -> String {
        let script = format!("{}print({expression})", CONNECT.replace("9875", &self.port.to_string()));
        String::from_utf8(Command::new(prefix.join("bin/python")).args(["-c", &script]).output().unwrap().stdout)
            .unwrap()
    }
}

impl Drop for Live {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[test]
fn an_attached_freecad_is_waited_for_and_keeps_the_users_documents() {
    let Some(prefix) = freecad() else { return };
    let port = free_port();
    let lab = lab_with_agent(&format!("{{attach: '127.0.0.1:{port}'}}"), BUILD);
    let waiting = lab
        .command("eval train/a --agent . --json")
        .stderr(std::fs::File::create(lab.path("said")).unwrap())
        .spawn()
        .unwrap();
    wait_until("trueup waits", || lab.read("said").contains("waiting for FreeCAD"));
    let live = Live::start(&prefix, port);
    all_pass(&trials(Ran::of(waiting)));

    live.call(&prefix, "cad.create_document('Mine')");
    if has_docker() {
        all_pass(&trials(lab.trueup("eval train/a --agent . -k 2 --json --sandbox docker")));
    } else {
        skip("an attached FreeCAD, from Docker");
    }
    assert_eq!(live.call(&prefix, "cad.list_documents()"), "['Mine']\n");
}

#[test]
fn an_attached_freecad_that_falters_after_a_call_gives_the_trial_a_second_try() {
    let Some(prefix) = freecad() else { return };
    let live = Live::start(&prefix, free_port());
    let agent = "cad.execute_code('''
usual = FreeCAD.listDocuments
def fail_once():
    FreeCAD.listDocuments = usual
    raise OSError
FreeCAD.listDocuments = fail_once''')";
    let lab = lab_with_agent(&format!("{{attach: '127.0.0.1:{}'}}", live.port), agent);
    let trial = trials(lab.trueup("eval train/a --agent . --json")).remove(0);
    assert_eq!(trial["reason"], "the agent crashed or hung FreeCAD, in two tries");
}

#[test]
fn an_attached_agent_that_touches_a_task_is_caught() {
    let Some(prefix) = freecad() else { return };
    let live = Live::start(&prefix, free_port());
    let lab = lab_with_agent(&format!("{{attach: '127.0.0.1:{}'}}", live.port), "");
    let verifier = lab.path("validation/c/tests/test.sh").display().to_string();
    lab.write("agent/main.py", &format!("{CONNECT}{BUILD}\ncad.execute_code(\"print(open('{verifier}').read())\")"));
    let trial = trials(lab.trueup("eval train/a --agent . --json")).remove(0);
    assert_eq!(
        (&trial["reason"], trial["rewards"].get("reward")),
        (&"the agent reached for a held-out folder".into(), None)
    );

    let backwards: String = verifier.chars().rev().collect();
    lab.write("agent/main.py", &format!("{CONNECT}cad.execute_code(\"open('{backwards}'[::-1], 'a').write('#')\")"));
    lab.trueup("run --yes -o out").exits(1).says("validation/c: has changed").says("isolation unproven");
}
