//! Runs the functions of tests/fixtures.

use std::path::Path;
use std::process::Command;

use trueup_verifier::capture::find_freecad;

/// Ends the test, or fails it in CI, where there is no FreeCAD.
macro_rules! needs_freecad {
    () => {
        if let Err(why) = trueup_verifier::capture::find_freecad() {
            assert!(std::env::var("CI").as_deref() != Ok("true"), "{why}");
            println!("skipped: FreeCAD is not installed");
            return;
        }
    };
}
pub(super) use needs_freecad;

/// Each item is a function, such as `mugs.honest`, and the file in `folder` that it writes.
pub fn build(folder: &Path, files: &[(&str, &str)]) {
    let calls: String = files.iter().map(|(function, file)| format!("; {function}('{file}')")).collect();
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
    let script = format!("import sys; sys.dont_write_bytecode = True; import faults, mugs, parts{calls}");
    let home = tempfile::tempdir().unwrap();
    let mut command = Command::new(find_freecad().unwrap());
    command.args(["-P", fixtures, "-c", &script]).current_dir(folder).env("FREECAD_USER_HOME", home.path());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
