//! A task in a temporary folder.

use std::fs;

use tempfile::TempDir;
use trueup_verifier::rubric::{Error, Folders, Report, grade};

pub struct Task {
    pub folders: Folders,
    _root: TempDir,
}

impl Task {
    /// Every row of `rubric` weighs 1.
    pub fn new(rubric: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let [tests, work, output] = ["tests", "work", "output"].map(|name| root.path().join(name));
        fs::create_dir(&tests).unwrap();
        fs::create_dir(&work).unwrap();
        let task = Self { folders: Folders { tests, work, output }, _root: root };
        let names = rubric.lines().filter_map(|line| line.trim().strip_prefix("name = "));
        let weights: String = names.map(|name| format!("{name} = 1\n")).collect();
        task.write("task.toml", &format!("[metadata.weights]\n{weights}"));
        task.write("rubric.toml", rubric);
        task
    }

    /// One row for each check, which is the inside of an inline table.
    pub fn of_checks(head: &str, checks: &[impl AsRef<str>]) -> Self {
        let row = |(index, check): (usize, &str)| format!("[[row]]\nname = \"r{index}\"\ncheck = [{{ {check} }}]\n");
        Self::new(&format!("{head}\n{}", checks.iter().map(AsRef::as_ref).enumerate().map(row).collect::<String>()))
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.folders.tests.join(name), text).unwrap();
    }

    pub fn grade(&self) -> Result<Report, Error> {
        grade(&self.folders, None)
    }

    pub fn output(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folders.output.join(name)).ok()
    }
}
