//! The page and the report, as Chromium shows them. `in_chromium.py` does the looking.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::hostile::{Served, experiment, first_trial};
use crate::support::{freecad, repository, skip};
use crate::tools::{installed_once, succeed, venv};

const INSTALL_CHROMIUM: &str =
    "apt-get update -q && apt-get install -qy --no-install-recommends chromium fonts-liberation";
/// Its wheel holds a build of Mermaid, which is all that is wanted of it.
const MERMAID: &str = "nicegui==3.18.0";

/// Only CI's own machine is changed to get one.
fn chromium() -> Option<PathBuf> {
    let find = || ["chromium", "chromium-browser", "google-chrome"].iter().find_map(|name| which::which(name).ok());
    if find().is_none() && std::env::var("CI").as_deref() == Ok("true") {
        succeed(Command::new("bash").args(["-c", INSTALL_CHROMIUM]).env("DEBIAN_FRONTEND", "noninteractive"));
    }
    let found = find();
    if found.is_none() {
        skip("Chromium is not installed");
    }
    found
}

fn mermaid(tools: &Path) -> PathBuf {
    let install = |dir: &Path| {
        let mut pip = Command::new(tools.join("bin/pip"));
        succeed(
            pip.args(["install", "--quiet", "--no-compile", "--no-deps", "--upgrade", MERMAID, "--target"]).arg(dir),
        );
    };
    installed_once(&[MERMAID, "alone"], install).join("nicegui/elements/mermaid/dist")
}

#[test]
fn chromium_shows_every_page_and_runs_nothing_that_an_agent_wrote() {
    let Some(chromium) = freecad().and_then(|_| chromium()) else { return };
    let tools = venv(&["playwright==1.65.2", "cmarkgfm==2025.10.22"]).unwrap();
    let lab = experiment();
    lab.trueup("report out").exits(0);
    lab.trueup("report out --html saved.html").exits(0);
    let served = Served::new(&lab, "out");
    let mut python = Command::new(tools.join("bin/python"));
    python.arg(repository().join("orchestrator/tests/suite/review/in_chromium.py"));
    succeed(python.args([chromium, mermaid(&tools), lab.path("")]).args([&served.url, &first_trial(&lab)]));
}
