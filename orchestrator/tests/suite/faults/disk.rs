//! The disk that holds the experiment, or Docker's containers, fills up.

use std::process::{Command, Stdio};
use std::time::Duration;

use rand::RngExt;

use super::night::{Night, RUN, process_ids};
use super::{amount, seeded};
use crate::support::{Lab, PROGRAM, Ran, has_docker, wait_until};
use crate::tools::succeed;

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

/// trueup sees a small tmpfs in place of the engine's folder, and the test fills it while the first agent works.
fn eval_while_dockers_disk_fills(written: &str) -> Option<(Ran, String)> {
    has_docker().then_some(())?;
    let folder = succeed(Command::new("docker").args(["info", "--format", "{{.DockerRootDir}}"]));
    let (lab, folder, mark) = (Lab::new(), folder.trim(), format!("working-{}", rand::random::<u32>()));
    let wait = format!("truncate -s {written} /large; (exec -a {mark} sleep 5)");
    lab.append("agent/settings.env", &format!("BEFORE='{wait}'\n"));
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", r#"mount -t tmpfs -o size=136m tmpfs "$0" && exec "$@""#]);
    command.args([folder, PROGRAM]).args("eval train/a --agent . --sandbox docker --json -o out".split(' '));
    let run = command.current_dir(lab.path("")).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let is_working = || {
        let command_of = |pid| std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        process_ids().any(|pid| command_of(pid).starts_with(mark.as_bytes()))
    };
    wait_until("the agent works", is_working);
    let ballast = format!("/proc/{}/root{folder}/ballast", run.id());
    std::fs::write(&ballast, vec![0; 16 << 20]).unwrap();
    let tries = || {
        walkdir::WalkDir::new(lab.path("out")).into_iter().flatten().filter(|file| file.file_name() == "result.json")
    };
    wait_until("the first try ends", || tries().next().is_some());
    let first = tries().next().unwrap().into_path();
    // Longer than all of a trial's pauses.
    std::thread::sleep(Duration::from_secs(6));
    std::fs::remove_file(ballast).unwrap();
    Some((Ran::of(run), std::fs::read_to_string(first).unwrap()))
}

#[test]
fn a_trial_during_which_dockers_disk_fills_up_waits_for_room_and_is_tried_again() {
    for (written, cause) in [("1M", "containers filled up"), ("2G", "wrote 2048 MiB, and filled the disk")] {
        let Some((ran, first)) = eval_while_dockers_disk_fills(written) else { return };
        assert!(first.contains("harness_failed") && first.contains(cause), "{first}");
        let trial = ran.exits(0).says("containers is full").json()["trials"][0].take();
        assert_eq!((trial["outcome"].as_str(), trial["rewards"]["reward"].as_f64()), (Some("scored"), Some(0.4)));
    }
}
