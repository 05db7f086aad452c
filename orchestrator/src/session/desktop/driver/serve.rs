//! The driver's loop. One thread answers the host, manages the windows and samples the screen.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use x11rb::connection::Connection;
use x11rb::rust_connection::RustConnection;

use super::app::{App, Server};
use super::calm::{self, Patience};
use super::keys::Keyboard;
use super::recorder::Recorder;
use super::screen::Screen;
use super::windows::Windows;
use crate::sandbox::toolbox::DESKTOP_VARIABLE;
use crate::session::desktop::protocol::{Launch, Reply, Request};

/// How long an app that asks for a window may be kept waiting between actions.
const IDLE_TICK: Duration = Duration::from_millis(25);
const START_LIMIT: Duration = Duration::from_secs(300);
/// For a window that a witness expects, counted only while the app has nothing to do.
const WINDOW_TRIES: u32 = 10;

pub(super) struct Driver {
    pub x: RustConnection,
    pub root: u32,
    pub screen: Screen,
    pub windows: Windows,
    pub keyboard: Keyboard,
    pub app: App,
    pub recorder: Option<Recorder>,
    /// When a button was last pressed, and where.
    pub last_click: Option<(Instant, [i16; 2])>,
    pack: PathBuf,
    _server: Server,
}

/// The request was wrong. Any other error ends the driver.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Refusal(pub String);

pub fn serve() -> Result<()> {
    let (sender, lines) = mpsc::channel();
    std::thread::spawn(move || io::stdin().lock().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    let mut driver = Driver::new(serde_json::from_str(&lines.recv()?)?)?;
    driver.start_app()?;
    send(Reply::default(), &[])?;
    loop {
        let request = match lines.recv_timeout(IDLE_TICK) {
            Ok(line) => serde_json::from_str(&line)?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
            Err(RecvTimeoutError::Timeout) => {
                driver.tick()?;
                continue;
            }
        };
        let is_last = matches!(request, Request::Finish);
        let ((text, attached), refused) = match driver.answer(request) {
            Ok(answer) => (answer, false),
            Err(error) => ((error.downcast::<Refusal>()?.0, Vec::new()), true),
        };
        send(Reply { text, refused, app_status: driver.app.status, attached_bytes: attached.len() }, &attached)?;
        if is_last {
            return Ok(());
        }
    }
}

fn send(reply: Reply, attached: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    writeln!(stdout, "{}", serde_json::to_string(&reply)?)?;
    stdout.write_all(attached)?;
    Ok(stdout.flush()?)
}

impl Driver {
    fn new(launch: Launch) -> Result<Self> {
        let pack = std::env::var_os(DESKTOP_VARIABLE).map(PathBuf::from);
        let pack = pack.context("this toolbox has no X server; build it again with `trueup setup --image`")?;
        let server = Server::start(&pack, launch.size)?;
        let (x, number) = RustConnection::connect(Some(&server.display))?;
        let root = x.setup().roots[number].root;
        Ok(Self {
            screen: Screen::new(&x, root, launch.size)?,
            windows: Windows::manage(&x, root, launch.size)?,
            keyboard: Keyboard::new(&x)?,
            app: App::new(launch, &pack, &server)?,
            recorder: None,
            last_click: None,
            _server: server,
            x,
            root,
            pack,
        })
    }

    /// Does what is due. Says whether a window came, went or moved.
    pub fn tick(&mut self) -> Result<bool> {
        let stirred = self.windows.handle_events(&self.x)?;
        if self.recorder.as_ref().is_some_and(Recorder::is_due) {
            self.screen.capture(&self.x)?;
            let pointer = self.pointer()?;
            self.recorder.iter_mut().for_each(|recorder| recorder.offer(&self.screen, pointer));
        }
        Ok(stirred)
    }

    /// Lets time pass, with the windows and the recording looked after.
    pub fn pause(&mut self, length: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = length.checked_sub(began.elapsed()) {
            self.tick()?;
            std::thread::sleep(left.min(IDLE_TICK));
        }
        Ok(())
    }

    fn start_app(&mut self) -> Result<()> {
        // In a corner the pointer lights nothing up, so every start looks the same.
        self.move_to(self.screen.size.map(|side| side as i16 - 1))?;
        self.app.start()?;
        let (began, wanted) = (Instant::now(), self.app.launch.window.clone());
        loop {
            self.tick()?;
            let titles = self.windows.titles(&self.x);
            if self.app.says_ready() && titles.iter().any(|title| title.contains(&wanted)) {
                return calm::wait(self, Patience::START).map(drop);
            }
            // A launcher may end and leave the app running.
            if let Some(status) = self.app.check()? {
                anyhow::bail!("the app ended, with status {status}, before a window had `{wanted}` in its title");
            }
            anyhow::ensure!(
                began.elapsed() < START_LIMIT,
                "no window has `{wanted}` in its title; there are {titles:?}"
            );
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    fn answer(&mut self, request: Request) -> Result<(String, Vec<u8>)> {
        let done = || ("OK".to_owned(), Vec::new());
        match request {
            Request::Act { action, look } => self.act(&action, look),
            Request::Window(wanted) => {
                let mut front = String::new();
                for _ in 0..WINDOW_TRIES {
                    front = self.windows.titles(&self.x).pop().unwrap_or_default();
                    if front.contains(&wanted) {
                        return Ok(done());
                    }
                    calm::wait(self, Patience::ACTION)?;
                }
                Err(Refusal(format!("the window in front is `{front}`, not `{wanted}`")).into())
            }
            Request::Reset => {
                self.app.stop()?;
                self.release_buttons()?;
                self.windows.forget(&self.x)?;
                self.app.restore()?;
                self.start_app().map(|()| done())
            }
            Request::Record => {
                self.recorder = Some(Recorder::start(&self.pack, self.screen.size)?);
                let started_at = jiff::Timestamp::now();
                self.tick().map(|_| (started_at.to_string(), Vec::new()))
            }
            Request::Finish => {
                // A save that is under way must end before the files are collected.
                calm::wait(self, Patience::ACTION)?;
                self.app.check()?;
                let pointer = self.pointer()?;
                let video = self.recorder.take().map(|recorder| recorder.finish(&self.screen, pointer)).transpose()?;
                self.app.stop()?;
                Ok((String::new(), video.unwrap_or_default()))
            }
        }
    }
}
