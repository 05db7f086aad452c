//! FreeCAD is killed or frozen from outside.

use std::collections::BTreeSet;
use std::process::Child;

use rand::RngExt;
use rustix::process::{Pid, Signal, kill_process};

use super::night::{Night, least_lab, process_ids};
use super::{amount, seeded};
use crate::support::{Lab, Ran, freecad, repository, wait_until};

/// Shows, by a file that holds its seed, whether it is between calls or in one.
const CLIENT: &str = r#"
import os, time, xmlrpc.client
cad = xmlrpc.client.ServerProxy('http://127.0.0.1:9875', allow_none=True)
phase = "import os, time; open('/tmp/{0}', 'w').write('{1}'); time.sleep(0.2); os.remove('/tmp/{0}'); time.sleep(0.1)"
exec(phase.format('idle', os.environ['TRUEUP_SEED']))
assert cad.execute_code(phase.format('busy', os.environ['TRUEUP_SEED']))['success']
"#;

fn stat(pid: i32) -> Option<(String, i32)> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
    Some((name.to_owned(), rest.split_whitespace().nth(1)?.parse().ok()?))
}

/// Only those that descend from the test's own child.
fn freecads_of(run: &Child) -> Vec<i32> {
    let parents = |pid| std::iter::successors(Some(pid), |pid| Some(stat(*pid)?.1));
    let freecads =
        process_ids().filter(|pid| stat(*pid).is_some_and(|(name, _)| name.eq_ignore_ascii_case("freecadcmd")));
    freecads.filter(|pid| parents(*pid).any(|parent| parent == run.id() as i32)).collect()
}

#[test]
fn a_session_is_killed_or_frozen_in_a_call_and_between_calls() {
    let Some(_) = freecad() else { return };
    let lab = least_lab();
    lab.append("optimizer.yaml", "session: {app: freecad}\n");
    lab.write("agent/client.py", CLIENT);
    lab.edit("agent/run.sh", "RANDOM=$TRUEUP_SEED", "python3 /agent/client.py || exit 1; RANDOM=$TRUEUP_SEED");
    let (mut night, mut blows, goal) = (Night::of(lab), 0, amount(4, 12));
    let kinds = [("busy", Signal::KILL), ("busy", Signal::STOP), ("idle", Signal::KILL), ("idle", Signal::STOP)];
    while blows < goal {
        let (mut run, mut struck) = (night.start(), BTreeSet::new());
        while blows < goal && run.try_wait().unwrap().is_none() {
            let (phase, signal) = kinds[blows % kinds.len()];
            for pid in freecads_of(&run) {
                let seed = std::fs::read_to_string(format!("/proc/{pid}/root/tmp/{phase}")).unwrap_or_default();
                // A trial whose FreeCAD is killed twice is taken to be the cause.
                if !seed.is_empty() && struck.insert(seed) {
                    blows += usize::from(kill_process(Pid::from_raw(pid).unwrap(), signal).is_ok());
                }
            }
            std::thread::sleep(std::time::Duration::from_millis(40));
        }
        Ran::of(run).exits(0);
        night.finish();
    }
    night.print(blows, "sessions killed or frozen");
}

#[test]
fn a_graders_freecad_is_killed() {
    let Some(_) = freecad() else { return };
    let (lab, mut rng, mut kills) = (Lab::empty(), seeded(), 0);
    let model = repository().join("datasets/cad-edits/mounting-plate/environment/before.FCStd");
    std::fs::copy(model, lab.path("model.FCStd")).unwrap();
    let (grade, began) = ("verify model model.FCStd --json", std::time::Instant::now());
    let (calm, length) = (lab.trueup(grade), began.elapsed());
    calm.json();
    while kills < amount(2, 10) {
        let mut run = lab.start(grade);
        wait_until("FreeCAD starts", || !freecads_of(&run).is_empty() || run.try_wait().unwrap().is_some());
        std::thread::sleep(length.mul_f64(rng.random_range(0.2..0.9)));
        freecads_of(&run).into_iter().for_each(|pid| _ = kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL));
        let ran = Ran::of(run);
        if ran.stdout != calm.stdout {
            assert!(ran.stdout.is_empty() && ran.stderr.contains("error: FreeCAD"), "the kill was scored: {ran:?}");
            kills += 1;
        }
    }
    println!("faults: {kills} kills of the grader's FreeCAD");
}
