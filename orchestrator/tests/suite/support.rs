//! A small experiment in a temporary folder, run through the real program.

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_trueup");

/// Scores what settings.env says, plus seeded noise of up to NOISE hundredths.
const AGENT: &str = r#"
. /agent/settings.env
eval "${BEFORE:-}"
RANDOM=$TRUEUP_SEED
noise='RANDOM % (2 * NOISE + 1) - NOISE'
echo "{\"reward\": $((SKILL + noise))e-2, \"care\": $((CARE + noise))e-2}" > /app/answer.json
"#;

pub const TASK: &str = r#"artifacts = ["/app/answer.json"]
[environment]
network_mode = "no-network"
[verifier]
environment_mode = "separate"
"#;

const PROFILE: &str = "\
agent_source: ./agent
datasets: {train: ./train, validation: ./validation}
sandbox: local
runner: {command: [bash, /agent/run.sh], deterministic: true}
proposer: {command: [bash, /proposer/propose.sh], files: ./proposer}
editable: [settings.env]
experiment_config:
  max_rounds: 1
  max_candidates: 1
  regression_metrics: [{name: care, direction: maximize}]
";

/// Says that a test is left out, for `test.sh` to list. In CI nothing may be.
pub fn skip(why: &str) {
    assert!(std::env::var("CI").as_deref() != Ok("true"), "a skip is a failure in CI: {why}");
    println!("skipped: {why}");
}

pub fn has_docker() -> bool {
    let answers = Command::new("docker").arg("info").output().is_ok_and(|output| output.status.success());
    if !answers {
        skip("no Docker engine answers");
    }
    answers
}

/// FreeCAD's install prefix, which `test.sh` provides.
pub fn freecad() -> Option<PathBuf> {
    let prefix = std::env::var_os("TRUEUP_FREECAD").map(PathBuf::from);
    if prefix.is_none() {
        skip("TRUEUP_FREECAD is not set; run ./test.sh");
    }
    prefix
}

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub struct Lab(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, Some(status), "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text) || self.stderr.contains(text),
            "no `{text}` in\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error} in\n{}\n{}", self.stdout, self.stderr))
    }
}

/// A candidate's entry in result.json.
#[track_caller]
pub fn candidate(result: &Value, number: u32) -> &Value {
    let all = result["candidates"].as_array().unwrap();
    all.iter().find(|candidate| candidate["name"] == format!("agent-{number}")).unwrap()
}

impl Lab {
    pub fn empty() -> Self {
        Self(TempDir::with_prefix("trueup lab é ").unwrap())
    }

    /// Two train and three validation tasks, a deterministic agent that scores 0.40, and a proposer that raises it.
    pub fn new() -> Self {
        let lab = Self::empty();
        lab.write("optimizer.yaml", PROFILE);
        lab.write("agent/run.sh", AGENT);
        lab.write("agent/settings.env", "SKILL=40\nCARE=80\nNOISE=0\n");
        lab.propose("echo SKILL=70 >> settings.env; echo more skill");
        for task in ["train/a", "train/b", "validation/c", "validation/d", "validation/e"] {
            lab.task(task);
        }
        lab
    }

    pub fn task(&self, dir: &str) {
        self.write(&format!("{dir}/task.toml"), TASK);
        self.write(&format!("{dir}/instruction.md"), &format!("Answer {dir}.\n"));
        let verifier = "cp /app/answer.json /logs/verifier/reward.json || echo '{\"reward\": 0, \"care\": 0}' > /logs/verifier/reward.json\n";
        self.write(&format!("{dir}/tests/test.sh"), verifier);
        self.write(&format!("{dir}/solution/solve.sh"), "echo '{\"reward\": 1, \"care\": 1}' > /app/answer.json\n");
    }

    pub fn propose(&self, script: &str) {
        self.write("proposer/propose.sh", script);
    }

    /// One candidate for each script.
    pub fn propose_each(&self, scripts: &[&str]) {
        let cases: String =
            scripts.iter().zip(1..).map(|(script, number)| format!("{number}) {script}\n;;\n")).collect();
        self.propose(&format!("case $TRUEUP_CANDIDATE in\n{cases}esac"));
        self.edit("optimizer.yaml", "max_candidates: 1", &format!("max_candidates: {}", scripts.len()));
    }

    pub fn make_noisy(&self) {
        self.edit("optimizer.yaml", ", deterministic: true", "");
        self.edit("agent/settings.env", "NOISE=0", "NOISE=5");
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    pub fn write(&self, file: &str, text: &str) {
        std::fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        std::fs::write(self.path(file), text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        std::fs::read_to_string(self.path(file)).unwrap_or_default()
    }

    pub fn append(&self, file: &str, text: &str) {
        self.write(file, &(self.read(file) + text));
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        assert!(self.read(file).contains(old), "no `{old}` in {file}");
        self.write(file, &self.read(file).replace(old, new));
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.args(shlex::split(arguments).unwrap()).current_dir(self.path(""));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments).spawn().unwrap()
    }

    pub fn trueup(&self, arguments: &str) -> Ran {
        Ran::of(self.start(arguments))
    }

    /// Runs the experiment into `out`, and gives result.json.
    #[track_caller]
    pub fn run(&self) -> Value {
        self.trueup("run --yes --json -o out").exits(0).json()
    }

    /// The journal's events of one kind.
    pub fn events(&self, dir: &str, kind: &str) -> Vec<Value> {
        let journal = self.read(&format!("{dir}/journal.jsonl"));
        let records = journal.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        records.filter_map(|record| record["event"].get(kind).cloned()).collect()
    }
}
