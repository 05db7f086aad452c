//! The disk that holds the experiment fills up.

use std::process::{Command, Stdio};

use rand::RngExt;

use super::night::{Night, RUN};
use super::{amount, seeded};
use crate::support::{PROGRAM, Ran};

#[test]
fn the_disk_fills_up() {
    let (mut night, mut rng, mut filled) = (Night::eventful(), seeded(), 0);
    while filled < amount(5, 40) {
        let room_kb = rng.random_range(0..60) * 4;
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "bash", "-c", include_str!("small_disk.sh"), "small_disk.sh"]);
        command.arg(room_kb.to_string()).arg(PROGRAM).args(RUN.split(' '));
        command.current_dir(night.lab.path("")).env("TRUEUP_CACHE", night.lab.path("cache"));
        let ran = Ran::of(command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
        assert!(night.lab.path("kept").exists(), "{}", ran.stderr);
        std::fs::remove_dir_all(night.lab.path("disk")).unwrap();
        std::fs::rename(night.lab.path("kept"), night.lab.path("disk")).unwrap();
        night.take_stock();
        if ran.status == Some(0) {
            night.finish();
        } else {
            ran.exits(1).says("No space left on device");
            filled += 1;
        }
    }
    night.finish();
    night.print(filled, "full disks");
}
