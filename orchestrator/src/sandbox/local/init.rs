//! The first process of a local sandbox. It starts commands, reaps them, and takes them all with it when the host goes.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use rustix::process::{Pid, Resource, Rlimit, WaitOptions};
use tokio::io::Interest;
use tokio::signal::unix::{SignalKind, signal};
use walkdir::WalkDir;

use super::protocol::{self, Request};
use super::watchdog;

struct Child {
    reply: File,
    sidecar: bool,
}

/// Serves the control socket on stdin. It must run on a single thread, so that reaping never races a spawn.
pub async fn serve(memory_mb: u64, processes: u32) -> Result<()> {
    anyhow::ensure!(rustix::process::getpid().is_init(), "this runs only as the first process of a sandbox");
    let most =
        Some(u64::from(processes) + 16).min(rustix::process::getrlimit(Resource::Nproc).maximum.or(Some(u64::MAX)));
    rustix::process::setrlimit(Resource::Nproc, Rlimit { current: most, maximum: most })?;
    rustix::process::setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control.set_nonblocking(true)?;
    let control = tokio::net::UnixStream::from_std(control)?;
    let mut ended = signal(SignalKind::child())?;
    let mut tick = tokio::time::interval(watchdog::PERIOD);
    let mut slow_tick = tokio::time::interval(watchdog::MEMORY_FILES_PERIOD);
    let mut children: HashMap<Pid, Child> = HashMap::new();
    loop {
        let sidecar: Vec<Pid> = children.iter().filter(|(_, child)| child.sidecar).map(|(pid, _)| *pid).collect();
        tokio::select! {
            received = control.async_io(Interest::READABLE, || protocol::receive(&control)) => match received? {
                Some(descriptors) => children.extend(handle(descriptors, &sidecar)?),
                None => return Ok(()),
            },
            _ = ended.recv() => while let Ok(Some((pid, status))) = rustix::process::wait(WaitOptions::NOHANG) {
                if let Some(child) = children.remove(&pid) {
                    answer(child.reply, status.exit_status().unwrap_or(128 + status.terminating_signal().unwrap_or(0)));
                }
            },
            _ = tick.tick() => watchdog::enforce(memory_mb, processes, &sidecar),
            _ = slow_tick.tick() => watchdog::enforce_with_memory_files(memory_mb),
        }
    }
}

fn answer(mut reply: File, status: i32) {
    // The host may have stopped listening.
    let _ = reply.write_all(&status.to_be_bytes());
}

fn handle(descriptors: [OwnedFd; 4], sidecar: &[Pid]) -> Result<Option<(Pid, Child)>> {
    let [reply, stdin, stdout, stderr] = descriptors.map(File::from);
    let Ok(request) = serde_json::from_reader(BufReader::new(&reply)) else { return Ok(None) };
    let transfer: Box<dyn FnOnce() -> io::Result<()> + Send> = match request {
        Request::Spawn { argv, env, workdir, sidecar } => {
            return Ok(match spawn(&argv, &env, &workdir, sidecar, [stdin, stdout, stderr.try_clone()?]) {
                Ok(pid) => Some((pid, Child { reply, sidecar })),
                Err(error) => {
                    let _ = writeln!(&stderr, "{}: {error}", argv.join(" "));
                    answer(reply, 127);
                    None
                }
            });
        }
        Request::KillMain => {
            watchdog::kill_all_but(sidecar);
            answer(reply, 0);
            return Ok(None);
        }
        Request::Unpack => Box::new(move || unpack(stdin)),
        Request::Pack(path) => Box::new(move || pack(Path::new(&path), stdout)),
    };
    // At the process limit there may be no thread to be had. That fails the request, and not the sandbox.
    let _ = std::thread::Builder::new().spawn(move || {
        let failed = transfer().map_err(anyhow::Error::from).inspect_err(|error| drop(writeln!(&stderr, "{error:#}")));
        answer(reply, failed.is_err().into());
    });
    Ok(None)
}

fn spawn(
    argv: &[String],
    env: &BTreeMap<String, String>,
    workdir: &str,
    sidecar: bool,
    stdio: [File; 3],
) -> io::Result<Pid> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // The program need not be mounted for the sidecar to run it.
    let program = if sidecar && program == "trueup" { "/proc/self/exe" } else { program };
    let [stdin, stdout, stderr] = stdio;
    let mut command = Command::new(program);
    command.args(arguments).env_clear().envs(env).current_dir(workdir).process_group(0);
    Ok(Pid::from_child(&command.stdin(stdin).stdout(stdout).stderr(stderr).spawn()?))
}

fn unpack(tar: File) -> io::Result<()> {
    let mut archive = tar::Archive::new(BufReader::new(tar));
    archive.set_preserve_permissions(true);
    archive.unpack("/")?;
    io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop)
}

/// What cannot be read is left out: that is the doing of whatever ran here.
fn pack(path: &Path, tar: File) -> io::Result<()> {
    let mut builder = tar::Builder::new(BufWriter::new(tar));
    builder.follow_symlinks(false);
    builder.sparse(false);
    for entry in WalkDir::new(path).follow_root_links(false).sort_by_file_name().into_iter().flatten() {
        let name = entry.path().strip_prefix(path.parent().unwrap_or(path)).map_err(io::Error::other)?;
        let Ok(metadata) = entry.metadata() else { continue };
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&metadata);
        if metadata.is_file() {
            let Ok(file) = File::open(entry.path()) else { continue };
            // A file that is still being written must not change length under its header.
            let exact = io::Read::take(io::Read::chain(file, io::repeat(0)), metadata.len());
            builder.append_data(&mut header, name, exact)?;
        } else if metadata.is_symlink() {
            builder.append_link(&mut header, name, std::fs::read_link(entry.path())?)?;
        } else if !metadata.file_type().is_socket() {
            builder.append_data(&mut header, name, io::empty())?;
        }
    }
    builder.into_inner()?.flush()
}
