//! Other people's programs that tests run, installed into the cache once.

use std::path::{Path, PathBuf};
use std::process::Command;

use indicatif::{MultiProgress, ProgressDrawTarget};
use trueup::candidate::sha256;
use trueup::sandbox::cache;
use trueup::sandbox::toolbox::install_packages;

use crate::support::freecad;

/// The folder that `install` fills, named by `packages`. Other tests and processes wait for it.
pub fn installed_once(packages: &[&str], install: impl FnOnce(&Path)) -> PathBuf {
    let dir = cache::dir().join("test-tools").join(&sha256(packages.join(" "))[..16]);
    std::fs::create_dir_all(dir.parent().unwrap()).unwrap();
    let lock = std::fs::File::create(dir.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !dir.with_extension("done").exists() {
        install(&dir);
        std::fs::write(dir.with_extension("done"), packages.join("\n")).unwrap();
    }
    lock.unlock().unwrap();
    dir
}

/// A prefix with these packages from conda-forge, each as `NAME VERSION`.
pub fn conda(packages: &[&str]) -> PathBuf {
    installed_once(packages, |prefix| {
        let quiet = MultiProgress::with_draw_target(ProgressDrawTarget::hidden());
        // On a thread of its own, as the test may be inside a runtime.
        let install = || tokio::runtime::Runtime::new().unwrap().block_on(install_packages(prefix, packages, quiet));
        std::thread::scope(|scope| scope.spawn(install).join()).unwrap().unwrap();
    })
}

/// A virtual environment with these packages from PyPI, on FreeCAD's Python 3.12.
pub fn venv(packages: &[&str]) -> Option<PathBuf> {
    let python = freecad()?.join("bin/python");
    Some(installed_once(packages, |dir| {
        succeed(Command::new(python).args(["-m", "venv", "--clear"]).arg(dir));
        succeed(Command::new(dir.join("bin/pip")).args(["install", "--quiet", "--no-compile"]).args(packages));
    }))
}

/// Gives what the command printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    assert!(output.status.success(), "{command:?} failed:\n{stdout}\n{stderr}");
    stdout
}
