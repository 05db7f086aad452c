//! Holds a local sandbox to its memory and process limits, from the inside.

use std::time::Duration;

use rustix::process::{Pid, Signal};

pub const PERIOD: Duration = Duration::from_millis(50);

pub fn enforce(memory_mb: u64, processes: u32, sidecar: &[Pid]) {
    let pids = others();
    if pids.len() > processes as usize {
        return kill_all_but(sidecar);
    }
    let use_of = |file, field| pids.iter().map(move |pid| (kilobytes(*pid, file, field), *pid));
    let over = |file, field| use_of(file, field).map(|(used, _)| used).sum::<u64>() > memory_mb * 1024;
    // The first figure is cheap, and counts pages twice that forked processes share. The second does not.
    if over("status", "RssAnon:")
        && over("smaps_rollup", "Pss_Anon:")
        && let Some((_, largest)) = use_of("status", "RssAnon:").max_by_key(|(used, _)| *used)
    {
        let _ = rustix::process::kill_process(largest, Signal::KILL);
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

fn kilobytes(pid: Pid, file: &str, field: &str) -> u64 {
    let text = std::fs::read_to_string(format!("/proc/{}/{file}", pid.as_raw_nonzero())).unwrap_or_default();
    let line = text.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.trim().trim_end_matches(" kB").parse().ok()).unwrap_or(0)
}
