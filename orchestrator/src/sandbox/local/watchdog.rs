//! Holds a local sandbox to its memory and process limits, from the inside.

use std::time::Duration;

use rustix::process::{Pid, Signal};

pub const PERIOD: Duration = Duration::from_millis(50);

/// A process's memory, and the part of it that is its own when it shares pages with others.
const RESIDENT: [&str; 3] = ["RssAnon:", "RssShmem:", "VmSwap:"];
const PROPORTIONAL: [&str; 3] = ["Pss_Anon:", "Pss_Shmem:", "SwapPss:"];

pub fn enforce(memory_mb: u64, processes: u32, sidecar: &[Pid]) {
    let (mut threads, mut resident) = (0, Vec::new());
    for pid in others() {
        let status = read(pid, "status");
        threads += sum_of(&status, &["Threads:"]).unwrap_or(0);
        resident.push((sum_of(&status, &RESIDENT).unwrap_or(0), pid));
    }
    // Threads count, as in a cgroup.
    if threads > processes.into() {
        return kill_all_but(sidecar);
    }
    let limit = memory_mb.saturating_mul(1024);
    // The cheap figure counts shared pages twice. It stands where a process keeps the exact one to itself.
    let exact = |(cheap, pid): &(u64, Pid)| sum_of(&read(*pid, "smaps_rollup"), &PROPORTIONAL).unwrap_or(*cheap);
    if resident.iter().map(|(used, _)| used).sum::<u64>() > limit
        && resident.iter().map(exact).sum::<u64>() > limit
        && let Some((_, largest)) = resident.iter().max_by_key(|(used, _)| *used)
    {
        let _ = rustix::process::kill_process(*largest, Signal::KILL);
    }
}

/// Stops processes before killing any, until no new one appears, so that forking cannot outrun it.
pub fn kill_all_but(spared: &[Pid]) {
    let mut stopped = std::collections::HashSet::new();
    loop {
        let fresh: Vec<Pid> =
            others().into_iter().filter(|pid| !spared.contains(pid) && stopped.insert(*pid)).collect();
        if fresh.is_empty() {
            break;
        }
        // Newest first: they are the ones about to fork.
        fresh.into_iter().rev().for_each(|pid| _ = rustix::process::kill_process(pid, Signal::STOP));
    }
    stopped.into_iter().for_each(|pid| _ = rustix::process::kill_process(pid, Signal::KILL));
}

fn others() -> Vec<Pid> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| Pid::from_raw(entry.file_name().to_str()?.parse().ok()?));
    pids.filter(|pid| !pid.is_init()).collect()
}

/// A process may give itself a name that is not UTF-8.
fn read(pid: Pid, file: &str) -> String {
    let bytes = std::fs::read(format!("/proc/{}/{file}", pid.as_raw_nonzero())).unwrap_or_default();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn sum_of(text: &str, fields: &[&str]) -> Option<u64> {
    let values = text.lines().filter_map(|line| fields.iter().find_map(|field| line.strip_prefix(field)));
    values.filter_map(|value| value.trim().trim_end_matches(" kB").parse().ok()).reduce(u64::saturating_add)
}
