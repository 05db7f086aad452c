//! The X server's process and the app's, and the files that the app starts with.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions};

use super::calm::{Running, descendants};
use crate::session::desktop::protocol::Launch;

/// Outside the folders that a reset empties.
const FONT_SETTINGS: &str = "/var/tmp/fonts.conf";
const X_SOCKETS: &str = ".X11-unix";

pub struct Server {
    pub display: String,
    child: Child,
}

impl Server {
    pub fn start(pack: &Path, [width, height]: [u16; 2]) -> Result<Self> {
        // Whatever the app leaves running then stays this process's to watch and to end.
        rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
        let mut child = Command::new(pack.join("bin/Xvfb"))
            .args(["-screen", "0", &format!("{width}x{height}x24"), "-dpi", "96", "-displayfd", "1"])
            // No key repeats by itself, however late its release comes, and the screen never blanks.
            .args(["-nolisten", "tcp", "-noreset", "-r", "-s", "0"])
            // Its usual folder is a link, which the installer may have left out for a folder of the same name.
            .arg("-xkbdir")
            .arg(pack.join("share/xkeyboard-config-2"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start Xvfb")?;
        let mut number = String::new();
        BufReader::new(child.stdout.as_mut().context("Xvfb has no output")?).read_line(&mut number)?;
        anyhow::ensure!(!number.is_empty(), "Xvfb did not start");
        Ok(Self { display: format!(":{}", number.trim()), child })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
    }
}

pub struct App {
    pub launch: Launch,
    /// Set once it has ended by itself.
    pub status: Option<i32>,
    server: Pid,
    child: Option<Child>,
    env: BTreeMap<&'static str, OsString>,
    /// The working directory as it was, in a file with no name.
    seed: File,
}

impl App {
    pub fn new(launch: Launch, pack: &Path, server: &Server) -> Result<Self> {
        // The pack's fonts alone, so that the screen is the same on every machine.
        let fonts = include_str!("fonts.conf").replace("PACK", &pack.to_string_lossy().replace('&', "&amp;"));
        fs_err::write(FONT_SETTINGS, fonts)?;
        let mut env =
            BTreeMap::from([("DISPLAY", (&server.display).into()), ("FONTCONFIG_FILE", FONT_SETTINGS.into())]);
        if launch.own_gl {
            env.insert("LD_LIBRARY_PATH", pack.join("lib").into());
        }
        let mut seed = tar::Builder::new(tempfile::tempfile()?);
        seed.follow_symlinks(false);
        seed.append_dir_all(".", ".")?;
        Ok(Self {
            launch,
            status: None,
            server: Pid::from_child(&server.child),
            child: None,
            env,
            seed: seed.into_inner()?,
        })
    }

    pub fn start(&mut self) -> Result<()> {
        for (path, text) in &self.launch.files {
            Path::new(path).parent().map(fs_err::create_dir_all).transpose()?;
            fs_err::write(path, text)?;
        }
        let (program, arguments) = self.launch.command.split_first().context("the app has no command")?;
        let mut command = Command::new(program);
        command.args(arguments).envs(&self.env).envs(&self.launch.env).stdin(Stdio::null()).stdout(io::stderr());
        (self.child, self.status) = (Some(command.spawn().with_context(|| format!("cannot start {program}"))?), None);
        Ok(())
    }

    pub fn says_ready(&self) -> bool {
        self.launch.ready_file.as_ref().is_none_or(|file| Path::new(file).exists())
    }

    /// Its status, if it has ended by itself and left nothing running.
    pub fn check(&mut self) -> Result<Option<i32>> {
        if let Some(ended) = self.child.as_mut().map(Child::try_wait).transpose()?.flatten() {
            let status = ended.code().unwrap_or(128 + ended.signal().unwrap_or(0));
            self.status = Some(status).filter(|status| *status != 0 || self.processes().is_empty());
        }
        Ok(self.status)
    }

    fn processes(&self) -> Vec<Running> {
        descendants().into_iter().filter(|process| process.pid != self.server && !process.has_ended).collect()
    }

    pub fn stop(&mut self) -> Result<()> {
        self.child = None;
        loop {
            let all = descendants().into_iter().filter(|process| process.pid != self.server);
            // An ended process may still have threads at work, so each is waited for until it is reaped.
            let pids: Vec<_> = all.map(|process| process.pid).collect();
            if pids.is_empty() {
                return Ok(());
            }
            for pid in pids {
                let _ = rustix::process::kill_process(pid, Signal::KILL);
                let _ = rustix::process::waitpid(Some(pid), WaitOptions::NOHANG);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Brings back the working directory, and empties the places where an app keeps its state.
    pub fn restore(&mut self) -> Result<()> {
        let home = std::env::var_os("HOME").map(PathBuf::from);
        let workdir = std::env::current_dir()?;
        for folder in [workdir.clone(), std::env::temp_dir()].into_iter().chain(home) {
            for entry in fs_err::read_dir(folder)? {
                match entry? {
                    entry if entry.file_name() == X_SOCKETS || workdir.starts_with(entry.path()) => {}
                    entry if entry.file_type()?.is_dir() => fs_err::remove_dir_all(entry.path())?,
                    entry => fs_err::remove_file(entry.path())?,
                }
            }
        }
        self.seed.rewind()?;
        Ok(tar::Archive::new(&self.seed).unpack(workdir)?)
    }
}
