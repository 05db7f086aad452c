//! A seeded experiment that is disturbed again and again, and all that must hold of it afterwards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use trueup::sandbox::cache::{self, Lock};

use crate::analyze::{finding, shown};
use crate::proposers::writing;
use crate::scripted::{Reply, Scripted};
use crate::support::{Lab, Ran, wait_until};

pub const OUT: &str = "disk/out";
pub const JOURNAL: &str = "disk/out/journal.jsonl";
pub const RUN: &str = "run --yes --json -o disk/out";

pub struct Night {
    pub lab: Lab,
    /// How long the undisturbed run took.
    pub length: Duration,
    pub experiments: usize,
    calm: Value,
    /// What each agent that had ended printed, by its trial. It differs each time that an agent really runs.
    outputs: BTreeMap<String, String>,
    _model: Option<Scripted>,
}

/// One task in each split, and one candidate.
pub fn least_lab() -> Lab {
    let lab = Lab::new();
    for task in ["train/b", "validation/d", "validation/e"] {
        std::fs::remove_dir_all(lab.path(task)).unwrap();
    }
    lab.append("agent/run.sh", "cat /proc/sys/kernel/random/uuid\n");
    lab
}

pub fn process_ids() -> impl Iterator<Item = i32> {
    Path::new("/proc").read_dir().unwrap().flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

impl Night {
    /// Runs the experiment once, undisturbed.
    pub fn of(lab: Lab) -> Self {
        // A cache of its own tells this run's leases and containers from any other's.
        std::fs::create_dir_all(cache::dir().join("toolbox")).unwrap();
        ["cache", "disk"].iter().for_each(|dir| std::fs::create_dir(lab.path(dir)).unwrap());
        std::os::unix::fs::symlink(cache::dir().join("toolbox"), lab.path("cache/toolbox")).unwrap();
        let (outputs, length) = Default::default();
        let mut night = Self { lab, length, experiments: 0, calm: Value::Null, outputs, _model: None };
        let began = Instant::now();
        night.calm = Ran::of(night.command("run --yes --json -o calm").spawn().unwrap()).exits(0).json();
        night.length = began.elapsed();
        assert!(night.calm["winner"].is_string() && night.calm["trials"]["agent_failed"] == 0, "{:#}", night.calm);
        night
    }

    /// A noisy agent and a model as proposer, whose run has every kind of event.
    pub fn eventful() -> Self {
        let model = Scripted::new(|request| match writing(request) {
            Some(number) if request.results().is_empty() => request.shell(match number {
                1 => "echo true >> run.sh",
                2 => "echo SKILL=900 >> settings.env",
                3 => "cp /evidence/parent/* .; echo SKILL=95 >> settings.env",
                _ => "cp /evidence/parent/* .",
            }),
            Some(_) => request.finish("Changed."),
            None => {
                let evidence = json!([{"trace": shown(request)[0], "steps": [2]}]);
                Reply::text(json!({"findings": [finding("It lacks skill", "", evidence)]}))
            }
        });
        let lab = least_lab();
        lab.make_noisy();
        lab.task("test/f");
        lab.edit("agent/settings.env", "SKILL=40", "SKILL=5");
        lab.edit("optimizer.yaml", "./validation}", "./validation, test: ./test}");
        lab.edit("optimizer.yaml", "{command: [bash, /proposer/propose.sh], files: ./proposer}", "{}");
        lab.edit("optimizer.yaml", "max_candidates: 1", "max_candidates: 2");
        lab.edit(
            "optimizer.yaml",
            "regression_metrics: [{name: care, direction: maximize}]",
            "selection: {alpha: 0.2}",
        );
        lab.append("optimizer.yaml", "  builder_config: {max_fix_attempts: 1}\n");
        model.serve(&lab, "openai");
        let night = Self { _model: Some(model), ..Self::of(lab) };
        for kind in ["started", "spent", "diagnosed", "proposed", "sent_back", "decided", "unmeasurable", "stopped"] {
            assert!(!night.lab.events("calm", kind).is_empty(), "no `{kind}` event");
        }
        night
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.lab.command(arguments);
        command.env("TRUEUP_CACHE", self.lab.path("cache"));
        command
    }

    pub fn start(&self) -> Child {
        self.command(RUN).spawn().unwrap()
    }

    /// The journal's whole lines.
    pub fn lines(&self) -> Vec<String> {
        self.lab.read(JOURNAL).split_inclusive('\n').filter(|line| line.ends_with('\n')).map(str::to_owned).collect()
    }

    /// Says whether the run had ended by itself.
    pub fn kill(&mut self, mut run: Child) -> bool {
        run.kill().unwrap();
        let ran = Ran::of(run);
        assert!(matches!(ran.status, None | Some(0)), "{}", ran.stderr);
        self.take_stock();
        ran.status.is_some()
    }

    /// After each fault: no process is left, and no agent that had ended is lost or has run again.
    pub fn take_stock(&mut self) {
        // bubblewrap keeps the folder that it was started in, and ends only with all that is in its sandbox.
        let here = self.lab.path("").canonicalize().unwrap();
        let is_here = |pid: i32| std::fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|dir| dir == here);
        wait_until("the run's processes are gone", || !process_ids().any(is_here));

        let mut now = BTreeMap::new();
        for dir in self.files(&format!("{OUT}/results")).iter().filter(|file| file.ends_with("acted.json")) {
            let output = std::fs::read_to_string(dir.with_file_name("agent/output.txt")).unwrap();
            let trial = dir.parent().unwrap().to_str().unwrap().split("-try").next().unwrap().to_owned();
            assert!(now.insert(trial, output.clone()).is_none_or(|other| other == output), "{dir:?} ran twice");
        }
        for (trial, output) in &self.outputs {
            assert_eq!(now.get(trial), Some(output), "{trial} was lost or repeated");
        }
        self.outputs = now;
    }

    fn files(&self, dir: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.lab.path(dir)).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    /// Each trial that counts, with its outcome and rewards.
    fn results(&self, dir: &str) -> BTreeMap<String, Value> {
        let mut results = BTreeMap::new();
        for trial in self.lab.events(dir, "trial_ended") {
            let (key, result) = (trial["key"].to_string(), &trial["result"]);
            if result["outcome"] != "harness_failed" {
                assert_eq!(result["outcome"], "scored", "a fault was laid to the agent: {trial}");
                assert!(results.insert(key, result["rewards"].clone()).is_none(), "counted twice: {trial}");
            }
        }
        results
    }

    /// Lets the run end, holds it against the undisturbed one, and clears the folder for the next experiment.
    pub fn finish(&mut self) -> Value {
        let result = Ran::of(self.start()).exits(0).json();
        self.take_stock();
        assert_eq!(verdict(&result), verdict(&self.calm));
        assert_eq!(serde_json::from_str::<Value>(&self.lab.read(&format!("{OUT}/result.json"))).unwrap(), result);
        let (calm, disturbed) = (self.results("calm"), self.results(OUT));
        for (key, rewards) in &disturbed {
            assert!(calm.get(key).is_none_or(|calm| calm == rewards), "{key} scored {rewards}");
        }
        let counted = self.lab.events(OUT, "trial_ended");
        let counted: BTreeSet<_> =
            counted.iter().map(|trial| self.lab.path(OUT).join(trial["dir"].as_str().unwrap())).collect();
        let missing = self.outputs.keys().find(|trial| !counted.contains(&PathBuf::from(trial)));
        assert!(!disturbed.is_empty() && missing.is_none(), "{missing:?} is not in the journal");

        for lock in self.files("cache/leases").into_iter().chain([self.lab.path(OUT).join(".lock")]) {
            assert!(Lock::try_take(&lock).unwrap().is_some(), "{lock:?} is still held");
        }
        assert_eq!(self.files("cache/owners"), [] as [PathBuf; 0]);
        if self.lab.read("optimizer.yaml").contains("sandbox: docker") {
            assert_eq!(crate::sandbox::containers(&self.lab, "-a"), 0);
        }
        std::fs::remove_dir_all(self.lab.path(OUT)).unwrap();
        self.outputs.clear();
        self.experiments += 1;
        result
    }

    pub fn print(&self, faults: usize, what: &str) {
        println!("faults: {faults} {what}, in {} experiments", self.experiments);
    }
}

fn verdict(result: &Value) -> Value {
    let each =
        |candidate: &Value| json!([candidate["name"], candidate["verdict"], candidate["sha256"], candidate["gains"]]);
    let candidates: Vec<_> = result["candidates"].as_array().unwrap().iter().map(each).collect();
    json!([result["status"], result["winner"], result["test"], candidates])
}
