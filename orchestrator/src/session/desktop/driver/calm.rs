//! Waits until the app has dealt with its input, however little of the machine it gets.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::Pid;
use x11rb::wrapper::ConnectionExt;

use super::recorder::ENCODER;
use super::serve::Driver;

const SAMPLE: Duration = Duration::from_millis(20);
/// The screen is compared at every so many samples, and always before the wait ends.
const SAMPLES_A_CAPTURE: u32 = 3;
/// An idle app's own timers use up a clock tick now and then.
const IDLE_TICKS: u64 = 1;
/// On a machine so busy that the app hardly runs.
const WALL_LIMIT: Duration = Duration::from_secs(180);

#[derive(Clone, Copy)]
pub struct Patience {
    /// How long nothing must happen. Longer than the timers with which an app puts off its redrawing.
    quiet: Duration,
    /// When to give up on an app that never rests. The time that it waits for a processor does not count.
    limit: Duration,
}

impl Patience {
    pub const START: Self = Self { quiet: Duration::from_millis(400), limit: Duration::from_secs(20) };
    pub const ACTION: Self = Self { quiet: Duration::from_millis(200), limit: Duration::from_secs(5) };
    /// Between the parts of one action.
    pub const PART: Self = Self { quiet: Duration::from_millis(20), limit: Duration::from_secs(1) };
}

pub struct Running {
    pub pid: Pid,
    pub has_ended: bool,
    parent: i32,
    /// Of processor time, with that of the children that it has reaped.
    ticks: u64,
}

/// `false` if the app was still busy when patience ran out.
pub fn wait(driver: &mut Driver, patience: Patience) -> Result<bool> {
    // After this, the server has passed all input on, and whatever must read it has been woken.
    driver.x.sync()?;
    let ticks = |processes: &[Running]| processes.iter().map(|process| process.ticks).sum::<u64>();
    let tick = Duration::from_secs(1) / rustix::param::clock_ticks_per_second() as u32;
    let (began, first_ticks) = (Instant::now(), ticks(&descendants()));
    let (mut quiet_since, mut quiet_ticks, mut version) = (began, first_ticks, driver.screen.version);
    let mut rested = Duration::ZERO;
    for sample in 1.. {
        std::thread::sleep(SAMPLE);
        let is_due = quiet_since.elapsed() >= patience.quiet;
        let processes = descendants();
        let is_busy = processes.iter().any(has_work);
        // The windows and the screen come after the processes, so that they show all that those did before resting.
        if sample % SAMPLES_A_CAPTURE == 0 || (is_due && !is_busy) {
            driver.screen.capture(&driver.x)?;
        }
        let (stirred, now) = (driver.tick()?, ticks(&processes));
        if stirred || driver.screen.version != version || now.abs_diff(quiet_ticks) > IDLE_TICKS {
            (quiet_since, quiet_ticks, version) = (Instant::now(), now, driver.screen.version);
        } else if is_due && !is_busy {
            return Ok(true);
        }
        rested += if is_busy { Duration::ZERO } else { SAMPLE };
        if rested + tick * now.saturating_sub(first_ticks) as u32 > patience.limit || began.elapsed() > WALL_LIMIT {
            break;
        }
    }
    Ok(false)
}

/// Whether any thread is running, waiting for a processor, or waiting for the disk.
fn has_work(process: &Running) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.pid)).into_iter().flatten().flatten();
    threads.filter_map(|thread| stat(&thread.path())).any(|(_, fields)| fields.starts_with(['R', 'D']))
}

/// The name, and the fields after it, which proc_pid_stat(5) numbers from 3.
fn stat(folder: &Path) -> Option<(String, String)> {
    let text = String::from_utf8_lossy(&std::fs::read(folder.join("stat")).ok()?).into_owned();
    let (name, fields) = text.split_once('(')?.1.rsplit_once(") ")?;
    Some((name.to_owned(), fields.to_owned()))
}

/// The X server, the app and all that it started.
pub fn descendants() -> Vec<Running> {
    let own = rustix::process::getpid().as_raw_pid();
    let read = |entry: std::fs::DirEntry| {
        let number: i32 = entry.file_name().to_str()?.parse().ok()?;
        let (name, fields) = stat(&entry.path())?;
        let fields: Vec<&str> = fields.splitn(16, ' ').collect();
        let parent = fields.get(1)?.parse().ok().filter(|parent| *parent != own || name != ENCODER)?;
        let ticks = fields.get(11..15)?.iter().filter_map(|ticks| ticks.parse::<u64>().ok()).sum();
        Some((number, Running { pid: Pid::from_raw(number)?, has_ended: fields[0] == "Z", parent, ticks }))
    };
    let all: BTreeMap<_, _> = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read).collect();
    let ancestors =
        |pid: i32| std::iter::successors(Some(pid), |pid| Some(all.get(pid)?.parent)).skip(1).take(all.len());
    let ours: Vec<i32> = all.keys().copied().filter(|pid| ancestors(*pid).any(|ancestor| ancestor == own)).collect();
    all.into_iter().filter(|(pid, _)| ours.contains(pid)).map(|(_, process)| process).collect()
}
