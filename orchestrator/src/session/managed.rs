//! A fresh FreeCAD with no GUI, in the trial's sidecar.

use std::path::Path;
use std::pin::Pin;
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use futures::stream::BoxStream;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{KILLED, PORT, SessionEnd};
use crate::sandbox::{Exec, Output, Pod, Transcript};
use crate::spec::SessionSpec;

pub(super) const DOCUMENTS: &str = include_str!("python/documents.py");
const MODULES: [(&str, &str); 3] = [
    ("documents", DOCUMENTS),
    ("objects", include_str!("python/objects.py")),
    ("server", include_str!("python/server.py")),
];
const LOADER: &str = include_str!("python/loader.py");
/// A stopped FreeCAD cannot enforce its own limit on a call, and would keep the agent waiting until its time ran out.
const KILL_IF_STOPPED: &str = r#"while sleep 1 && read -r _ _ state _ < /proc/$$/stat; do
    [ "$state" = T ] && kill -9 $$
done >/dev/null 2>&1 & exec "$@""#;
const START_LIMIT: Duration = Duration::from_secs(120);
const DEFAULT_CALL_LIMIT_SEC: u32 = 90;

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Starting,
    Idle,
    Busy,
    Saved,
}

pub struct Managed {
    stdin: Pin<Box<dyn AsyncWrite + Send>>,
    state: watch::Receiver<State>,
    follower: AbortOnDropHandle<Result<(Transcript, i32)>>,
    call_limit: Duration,
}

impl Managed {
    pub async fn start(pod: &Pod, spec: &SessionSpec) -> Result<Self> {
        let call_limit = spec.call_timeout_sec.map_or(DEFAULT_CALL_LIMIT_SEC, u32::from);
        // With `-c`, unlike with a script's path, FreeCAD runs the code once and fails if it raises. It must be short.
        let exec = Exec::new([
            "bash",
            "-c",
            KILL_IF_STOPPED,
            "trueup",
            "freecadcmd",
            "-c",
            "import os; exec(os.environ.pop('TRUEUP_LOADER'))",
        ])
        .env([(
            "TRUEUP_LOADER",
            format!("{LOADER}\nload({}).serve({PORT}, {call_limit})", serde_json::to_string(&MODULES)?),
        )]);
        let process = pod.spawn(&exec.in_sidecar()).await?;
        let (sender, mut state) = watch::channel(State::Starting);
        let follower = AbortOnDropHandle::new(tokio::spawn(follow(process.output, sender)));
        let started = tokio::time::timeout(START_LIMIT, state.wait_for(|state| *state != State::Starting)).await;
        match started.map(|alive| alive.is_ok()) {
            Ok(true) => {
                Ok(Self { stdin: process.stdin, state, follower, call_limit: Duration::from_secs(call_limit.into()) })
            }
            Ok(false) => anyhow::bail!("FreeCAD did not start: {}", follower.await??.0.last_lines(5)),
            Err(_) => anyhow::bail!("FreeCAD did not start within {} s", START_LIMIT.as_secs()),
        }
    }

    pub async fn end(mut self, log: &Path) -> Result<SessionEnd> {
        // It fails only if FreeCAD has gone, which the state below tells.
        let _ = self.stdin.write_all(b"save\n").await;
        let _ = self.stdin.flush().await;
        // A call that is still running, then the saving, may each take up to the limit.
        let (transcript, status) =
            match tokio::time::timeout(self.call_limit * 2 + Duration::from_secs(5), self.follower).await {
                Ok(ended) => Some(ended??),
                Err(_) => None,
            }
            .unzip();
        let text = transcript.as_ref().map(Transcript::text).unwrap_or_default();
        fs_err::write(log, &text)?;
        Ok(match (*self.state.borrow(), transcript) {
            (State::Saved, _) => SessionEnd::Sound,
            (State::Busy, _) if status.is_none_or(|status| KILLED.contains(&status)) => {
                SessionEnd::Struck("killed or froze FreeCAD".into())
            }
            (State::Busy, Some(_)) if !text.contains("Timeout (") => {
                SessionEnd::KilledByAgent("crashed FreeCAD".into())
            }
            (State::Busy, _) => SessionEnd::KilledByAgent("hung FreeCAD".into()),
            (_, Some(transcript)) => {
                SessionEnd::Lost(format!("FreeCAD ended between calls: {}", transcript.last_lines(3)))
            }
            (_, None) => SessionEnd::Lost("FreeCAD stopped answering between calls".into()),
        })
    }
}

async fn follow(
    mut output: BoxStream<'static, std::io::Result<Output>>,
    state: watch::Sender<State>,
) -> Result<(Transcript, i32)> {
    let (mut log, mut line) = (Transcript::default(), Vec::new());
    while let Some(output) = output.try_next().await? {
        match output {
            Output::Stderr(bytes) => log.push(&bytes),
            Output::Exit(status) => return Ok((log, status)),
            Output::Stdout(bytes) => {
                for byte in bytes {
                    if byte != b'\n' {
                        line.extend((line.len() < 16).then_some(byte));
                        continue;
                    }
                    match &std::mem::take(&mut line)[..] {
                        b"ready" | b"idle" => drop(state.send_replace(State::Idle)),
                        b"busy" => drop(state.send_replace(State::Busy)),
                        b"saved" => {
                            state.send_replace(State::Saved);
                            return Ok((log, 0));
                        }
                        _ => {}
                    }
                }
            }
        }
    }
    anyhow::bail!("the sandbox stopped under FreeCAD")
}
