//! A confined `freecadcmd` that answers requests.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::confine::{self, Closed, Limits};
use super::{Error, Measured};
use crate::words::last_line;

macro_rules! scripts {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("freecad_pass/", $name)))),*] };
}

const SCRIPTS: [(&str, &str); 10] = scripts!(
    "__init__.py",
    "attribution.py",
    "dimensions.py",
    "document.py",
    "errors.py",
    "geometry.py",
    "machine.py",
    "measures.py",
    "serve.py",
    "simulation.py"
);
const START: &str =
    "import sys; sys.path.insert(0, '.'); from freecad_pass import serve; sys.path.pop(0); serve.main()";
const START_LIMIT: Duration = Duration::from_secs(120);
/// For a FreeCAD that uses no CPU time, as when it was stopped. In a trial the verifier's own limit comes first.
const SILENCE_LIMIT: Duration = Duration::from_secs(3600);
/// The unit of the times in /proc.
const TICKS_A_SECOND: f64 = 100.0;
/// A disk with fewer bytes free than this counts as full.
const LEAST_ROOM: usize = 1 << 20;
const READY: &str = "trueup-ready ";
const LOG: &str = "freecad.log";

/// The `freecadcmd` of `TRUEUP_FREECAD`, else the one on `PATH`.
pub fn find_freecad() -> Result<PathBuf, Error> {
    let folders = match env::var_os("TRUEUP_FREECAD").filter(|prefix| !prefix.is_empty()) {
        Some(prefix) => vec![Path::new(&prefix).join("bin")],
        None => env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect(),
    };
    folders.iter().find_map(|folder| folder.join("freecadcmd").canonicalize().ok()).ok_or(Error::NoFreeCad)
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Reply<T> {
    Done(T),
    Failed(String),
    Missing(String),
    Fault(String),
}

pub(super) struct Process {
    child: Child,
    lines: Receiver<String>,
    scratch: PathBuf,
    pub version: String,
    /// False once FreeCAD has crashed, hung or lost its place in the exchange.
    pub is_sound: bool,
    _closed: Closed,
}

impl Process {
    pub fn start(scratch: &Path, hidden: &[PathBuf]) -> Result<Self, Error> {
        let program = find_freecad()?;
        let prefix = program.ancestors().nth(2).ok_or(Error::NoFreeCad)?;
        let log = prepare(scratch).map_err(Error::io(scratch))?;
        let mut command = Command::new(&program);
        command
            .args(["-c", START])
            .current_dir(scratch)
            .env_clear()
            .env("PATH", format!("{}/bin:/usr/local/bin:/usr/bin:/bin", prefix.display()))
            .envs([("HOME", scratch), ("TMPDIR", scratch)])
            .envs([("LC_ALL", "C.UTF-8"), ("OMP_NUM_THREADS", "1"), ("OPENBLAS_NUM_THREADS", "1")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(log)
            .process_group(0);
        let (mut child, closed) = confine::spawn(&mut command, &Limits { prefix, scratch, hidden })?;

        let (sender, lines) = mpsc::sync_channel(1);
        if let Some(stdout) = child.stdout.take() {
            thread::spawn(move || {
                BufReader::new(stdout).lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
            });
        }
        let mut process =
            Self { child, lines, scratch: scratch.to_owned(), version: String::new(), is_sound: true, _closed: closed };
        process.version = std::iter::from_fn(|| process.lines.recv_timeout(START_LIMIT).ok())
            .find_map(|line| line.strip_prefix(READY).map(str::to_owned))
            .ok_or_else(|| Error::Start { program, why: last_words(&scratch.join(LOG)) })?;
        Ok(process)
    }

    /// Adds the CPU seconds that it took to `cpu_used`.
    pub fn call<T: DeserializeOwned>(
        &mut self,
        request: &Value,
        cpu_seconds: u32,
        cpu_used: &mut f64,
    ) -> Result<Measured<T>, Error> {
        let before = self.cpu_seconds();
        if let Some(stdin) = &mut self.child.stdin {
            // A broken pipe shows below, as a reply that never comes.
            let _ = stdin.write_all(format!("[{request}, {cpu_seconds}]\n").as_bytes());
        }
        let reply = self.lines.recv_timeout(SILENCE_LIMIT);
        *cpu_used += (self.cpu_seconds() - before).max(0.0);
        require_room(&self.scratch)?;
        let why = match reply.map(|line| serde_json::from_str(&line)) {
            Ok(Ok(Reply::Done(value))) => return Ok(Ok(value)),
            Ok(Ok(Reply::Failed(why))) => return Ok(Err(why)),
            Ok(Ok(Reply::Missing(program))) => return Err(Error::MissingProgram(program)),
            Ok(Ok(Reply::Fault(why))) => return Err(Error::Machine(why)),
            Ok(Err(error)) => format!("FreeCAD gave an unreadable answer ({error})"),
            Err(RecvTimeoutError::Timeout) => return Err(Error::Interrupted("gave no answer for an hour")),
            Err(RecvTimeoutError::Disconnected) if self.was_killed() => return Err(Error::Interrupted("was killed")),
            Err(RecvTimeoutError::Disconnected) => format!("FreeCAD crashed, or used over {cpu_seconds} CPU seconds"),
        };
        self.is_sound = false;
        Ok(Err(why))
    }

    /// Its own and its ended children's: the 14th to 17th fields, which follow the name in brackets.
    fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id())).unwrap_or_default();
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
        fields.skip(11).take(4).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / TICKS_A_SECOND
    }

    /// By a signal that neither a crash nor the CPU limit sends.
    fn was_killed(&mut self) -> bool {
        let signal = self.child.wait().ok().and_then(|status| status.signal());
        [Signal::KILL, Signal::TERM, Signal::INT, Signal::HUP, Signal::QUIT]
            .iter()
            .any(|outside| Some(outside.as_raw()) == signal)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        let _ = self.child.wait();
    }
}

/// FreeCAD, Gmsh and CalculiX cut a file short without a word, so no answer from a full disk is believed.
fn require_room(scratch: &Path) -> Result<(), Error> {
    match tempfile::tempfile_in(scratch).and_then(|mut file| file.write_all(&vec![0; LEAST_ROOM])) {
        Err(error) if matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded) => {
            Err(Error::Machine(format!("{}: {error}", scratch.display())))
        }
        _ => Ok(()),
    }
}

/// Writes the scripts, and returns the file for FreeCAD's own output.
fn prepare(scratch: &Path) -> std::io::Result<fs::File> {
    let package = scratch.join("freecad_pass");
    fs::create_dir(&package)?;
    for (name, text) in SCRIPTS {
        fs::write(package.join(name), text)?;
    }
    fs::File::create(scratch.join(LOG))
}

fn last_words(log: &Path) -> String {
    last_line(&fs::read(log).unwrap_or_default()).unwrap_or_else(|| "it printed nothing".to_owned())
}
