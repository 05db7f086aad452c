//! Holds a local sandbox to its memory and process limits, from the inside.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::process::{Pid, Signal};

pub const PERIOD: Duration = Duration::from_millis(50);
/// Looking at every open file costs more.
pub const MEMORY_FILES_PERIOD: Duration = Duration::from_millis(500);

/// A process's memory, and the part of it that is its own when it shares pages with others. Shared memory comes last.
const RESIDENT: [&str; 3] = ["RssAnon:", "VmSwap:", "RssShmem:"];
const PROPORTIONAL: [&str; 3] = ["Pss_Anon:", "SwapPss:", "Pss_Shmem:"];

/// In kB.
struct Usage {
    pid: Pid,
    resident: u64,
    in_files: u64,
}

pub fn enforce(memory_mb: u64, processes: u32, sidecar: &[Pid]) {
    let (mut threads, mut usage) = (0, Vec::new());
    for pid in others() {
        let status = read(pid, "status");
        threads += sum_of(&status, &["Threads:"]).unwrap_or(0);
        usage.push(Usage { pid, resident: sum_of(&status, &RESIDENT).unwrap_or(0), in_files: 0 });
    }
    // Threads count, as in a cgroup.
    if threads > processes.into() {
        return kill_all_but(sidecar);
    }
    kill_largest_over(memory_mb, &usage, &PROPORTIONAL);
}

/// A memfd is in no process's figures until it is mapped. Shared memory is left out here, as it may be the same pages.
pub fn enforce_with_memory_files(memory_mb: u64) {
    let mut counted = HashSet::new();
    let usage = others().into_iter().map(|pid| {
        let open = std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|fd| fd.path());
        let memfds = open.filter(|fd| fd.read_link().is_ok_and(|name| name.to_string_lossy().starts_with("/memfd:")));
        let fresh = memfds.filter_map(|fd| fd.metadata().ok()).filter(|file| counted.insert(file.ino()));
        let in_files = fresh.map(|file| file.blocks() / 2).sum();
        Usage { pid, resident: sum_of(&read(pid, "status"), &RESIDENT[..2]).unwrap_or(0), in_files }
    });
    kill_largest_over(memory_mb, &usage.collect::<Vec<_>>(), &PROPORTIONAL[..2]);
}

fn kill_largest_over(memory_mb: u64, usage: &[Usage], exact_fields: &[&str]) {
    let limit = memory_mb.saturating_mul(1024);
    // The cheap figure counts shared pages twice. It stands where a process keeps the exact one to itself.
    let cheap = |used: &Usage| used.resident + used.in_files;
    let exact =
        |used: &Usage| sum_of(&read(used.pid, "smaps_rollup"), exact_fields).unwrap_or(used.resident) + used.in_files;
    if usage.iter().map(cheap).sum::<u64>() > limit
        && usage.iter().map(exact).sum::<u64>() > limit
        && let Some(largest) = usage.iter().max_by_key(|used| cheap(used))
    {
        let _ = rustix::process::kill_process(largest.pid, Signal::KILL);
    }
}

/// Stops processes before killing any, until no new one appears, so that forking cannot outrun it.
pub fn kill_all_but(spared: &[Pid]) {
    let mut stopped = HashSet::new();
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
