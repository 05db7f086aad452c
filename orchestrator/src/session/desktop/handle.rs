//! The host's hold on a desktop.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;

use super::launch::launch;
use super::log::Log;
use super::protocol::{Reply, Request, picture_size};
use crate::sandbox::toolbox::{DESKTOP_VARIABLE, Pack};
use crate::sandbox::{Backend, Blueprint, Exec, Mount, Pod, Transcript};
use crate::session::{KILLED, SessionEnd};
use crate::spec::{Action, Cue, DesktopSpec, Image, Problem, Witness};
use crate::trace::{self, Trajectory};

/// Longer than the driver's own limits, so it is met only when the driver is stuck.
const ANSWER_LIMIT: Duration = Duration::from_secs(900);
const MAX_LINE_BYTES: u64 = 1 << 20;
const MAX_ATTACHED_BYTES: usize = 1 << 30;

type Answer = (Reply, Vec<u8>);
type Asked = (String, oneshot::Sender<Result<Answer>>);

/// Clones share one desktop, which stops with the last of them. An `Err` is always the harness's failure.
#[derive(Clone)]
pub struct Desktop(Arc<Shared>);

struct Shared {
    pod: Pod,
    size: [u16; 2],
    asks: mpsc::UnboundedSender<Asked>,
    log: Mutex<Log>,
    stderr: Box<dyn Fn() -> Transcript + Send + Sync>,
    _link: AbortOnDropHandle<()>,
}

/// What came of an action.
#[derive(Clone, Debug, Default)]
pub struct Seen {
    pub text: String,
    pub picture: Option<trace::Image>,
    pub refused: bool,
}

impl Seen {
    pub fn refusal(why: impl AsRef<str>) -> Self {
        Self { text: format!("Error: {}", why.as_ref()), picture: None, refused: true }
    }
}

impl Desktop {
    /// Turns the blueprint of a task's sandbox into that of its desktop.
    pub fn equip(spec: &DesktopSpec, backend: &dyn Backend, blueprint: &mut Blueprint) -> Result<(), Problem> {
        if spec.is_freecad() {
            blueprint.image = Image::Toolbox { freecad: true };
        }
        if backend.assembles_toolbox() {
            let prefix = Pack::Desktop.require()?;
            blueprint.env.insert(DESKTOP_VARIABLE.into(), prefix.display().to_string());
            blueprint.mounts.push(Mount::new(&prefix, &prefix));
        }
        Ok(())
    }

    /// Returns once the app is ready. What the working directory holds now is what a reset brings back.
    pub async fn start(pod: Pod, spec: &DesktopSpec) -> Result<Self> {
        let (connection, stderr) = pod.spawn(&Exec::new(["trueup", "inside", "desktop"])).await?.into_connection();
        let (asks, asked) = mpsc::unbounded_channel();
        let _link = AbortOnDropHandle::new(tokio::spawn(link(connection, asked)));
        let (size, stderr) = (picture_size(spec.size), Box::new(stderr));
        let desktop = Self(Arc::new(Shared { pod, size, asks, log: Mutex::default(), stderr, _link }));
        desktop.ask(&launch(spec)).await.context("the desktop did not start")?;
        Ok(desktop)
    }

    /// Where the app's files are.
    pub fn pod(&self) -> &Pod {
        &self.0.pod
    }

    /// Of a screenshot, in whose pixels all points are given.
    pub fn size(&self) -> [u16; 2] {
        self.0.size
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.0.log.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn ask(&self, request: &impl serde::Serialize) -> Result<Answer> {
        let (tell, told) = oneshot::channel();
        // If the link has ended, `told` says so.
        let _ = self.0.asks.send((serde_json::to_string(request)? + "\n", tell));
        let answer = told.await.context("it has stopped").flatten();
        answer.map_err(|error| anyhow::anyhow!("the desktop failed, as {error}: {}", (self.0.stderr)().last_lines(5)))
    }

    async fn see(&self, request: &Request) -> Result<Seen> {
        let (reply, png) = self.ask(request).await?;
        if reply.refused {
            return Ok(Seen::refusal(reply.text));
        }
        let base64 = (!png.is_empty()).then(|| base64::engine::general_purpose::STANDARD.encode(png));
        let picture = base64.map(|base64| trace::Image { media_type: "image/png".into(), base64 });
        Ok(Seen { text: reply.text, picture, refused: false })
    }

    /// Starts the recording.
    pub async fn begin(&self) -> Result<()> {
        let (reply, _) = self.ask(&Request::Record).await?;
        self.log().started_at = Some(reply.text.parse()?);
        Ok(())
    }

    /// Does one action, and waits until the app has dealt with it. With `look`, it gives the screen afterwards.
    pub async fn act(&self, action: Action, look: bool) -> Result<Seen> {
        let (name, arguments) = action.parts();
        let begun = self.log().begin(&name, arguments);
        let step = match begun {
            Ok(step) => step,
            Err(why) => return Ok(Seen::refusal(why)),
        };
        let seen = self.see(&Request::Act { action, look }).await?;
        self.log().end(step, &seen);
        Ok(seen)
    }

    /// An action as a tool call, which always shows its result.
    pub async fn call(&self, name: &str, arguments: Value) -> Result<Seen> {
        match Action::named(name, arguments) {
            Ok(action) => self.act(action, true).await,
            Err(why) => Ok(Seen::refusal(why)),
        }
    }

    /// A screenshot that the agent did not ask for, and so is no action.
    pub async fn look(&self) -> Result<Seen> {
        self.see(&Request::Act { action: Action::Screenshot {}, look: true }).await
    }

    pub async fn follow(&self, cue: Cue) -> Result<Seen> {
        match cue {
            Cue::Act(action) => self.act(action, false).await,
            Cue::Window(title) => self.see(&Request::Window(title)).await,
            Cue::Reset => self.see(&Request::Reset).await,
        }
    }

    /// Says how it failed, if it did, to follow the words "the agent".
    pub async fn play(&self, witness: Witness) -> Result<Option<String>> {
        let mut failure = None;
        for (cue, place) in witness.0 {
            let seen = self.follow(cue).await?;
            if seen.refused {
                failure = Some(format!("stopped at {}", place.blame(seen.text)));
                break;
            }
        }
        let last = self.look().await?;
        self.log().conclude(&last);
        Ok(failure)
    }

    pub fn actions(&self) -> u32 {
        self.log().actions()
    }

    /// The agent's trajectory, with the actions put in if it shows no calls of its own.
    pub fn traced(&self, own: Option<Trajectory>, instruction: &str) -> Option<Trajectory> {
        self.log().merge_into(own, instruction)
    }

    /// Ends the app, and writes the recording and the app's output to `logs`. The files stay in `pod`.
    pub async fn end(&self, logs: &Path) -> Result<SessionEnd> {
        let finished = self.ask(&Request::Finish).await;
        fs_err::write(logs.join("session.txt"), (self.0.stderr)().text())?;
        let (reply, video) = match finished {
            Ok(finished) => finished,
            Err(error) => return Ok(SessionEnd::Lost(error.to_string())),
        };
        let started_at = self.log().started_at;
        if let Some(started_at) = started_at.filter(|_| !video.is_empty()) {
            fs_err::write(logs.join("recording.mp4"), video)?;
            fs_err::write(logs.join("recording.json"), json!({"started_at": format!("{started_at:.3}")}).to_string())?;
        }
        Ok(match reply.app_status {
            None | Some(0) => SessionEnd::Sound,
            Some(status) if self.actions() == 0 => {
                SessionEnd::Lost(format!("the desktop's app ended by itself, with status {status}"))
            }
            Some(status) if KILLED.contains(&status) => SessionEnd::Struck("killed the desktop's app".into()),
            Some(status) => SessionEnd::KilledByAgent(format!("crashed the desktop's app, with status {status}")),
        })
    }
}

/// A task of its own, so that a caller who gives up leaves no half-read reply behind.
async fn link(connection: impl AsyncRead + AsyncWrite + Unpin, mut asked: mpsc::UnboundedReceiver<Asked>) {
    let mut connection = BufReader::new(connection);
    while let Some((request, tell)) = asked.recv().await {
        if tell.is_closed() {
            continue;
        }
        let exchange = async {
            connection.write_all(request.as_bytes()).await?;
            connection.flush().await?;
            let mut line = String::new();
            anyhow::ensure!((&mut connection).take(MAX_LINE_BYTES).read_line(&mut line).await? > 0, "it has stopped");
            let reply: Reply = serde_json::from_str(&line)?;
            anyhow::ensure!(reply.attached_bytes <= MAX_ATTACHED_BYTES, "it sent over 1 GiB");
            let mut attached = vec![0; reply.attached_bytes];
            connection.read_exact(&mut attached).await?;
            Ok((reply, attached))
        };
        let answer = tokio::time::timeout(ANSWER_LIMIT, exchange).await.context("it stopped answering").flatten();
        let is_broken = answer.is_err();
        let _ = tell.send(answer);
        if is_broken {
            return;
        }
    }
}
