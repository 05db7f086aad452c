//! What the class may ask of the task's sandbox. No path in a call is ever one of the host's.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::sandbox::{Bundle, Ending, Exec, Pod};

const MAX_TRANSFER_BYTES: u64 = 1 << 30;
/// The trial's own limit comes long before.
const NO_LIMIT: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Deserialize)]
pub struct Request {
    id: u64,
    #[serde(flatten)]
    pub call: Call,
}

#[derive(Deserialize)]
#[serde(tag = "call", rename_all = "snake_case")]
pub enum Call {
    /// `setup` is over, and the agent's time starts.
    Begin,
    Exec {
        command: String,
        cwd: Option<String>,
        env: BTreeMap<String, String>,
        timeout_sec: Option<f64>,
        user: Option<String>,
    },
    Upload {
        source: String,
        target: String,
    },
    Download {
        source: String,
        target: String,
    },
}

pub struct Environment<'a> {
    pub task: &'a Pod,
    pub own: &'a Pod,
    /// The trial's variables, which each command gets.
    pub env: BTreeMap<String, String>,
}

impl Environment<'_> {
    /// An error is the class's to handle. A sandbox that has died shows when the trial collects from it.
    pub async fn answer(&self, Request { id, call }: Request) -> Value {
        match self.carry_out(call).await {
            Ok(result) => json!({"id": id, "result": result}),
            Err(error) => json!({"id": id, "error": format!("{error:#}")}),
        }
    }

    async fn carry_out(&self, call: Call) -> Result<Value> {
        match call {
            Call::Begin => Ok(Value::Null),
            Call::Upload { source, target } => copy(self.own, &source, self.task, &target).await,
            Call::Download { source, target } => copy(self.task, &source, self.own, &target).await,
            Call::Exec { command, cwd, env, timeout_sec, user } => {
                let folder = cwd.unwrap_or_else(|| self.task.workdir().to_owned());
                let exec = Exec::new(["bash", "-c", r#"cd -- "$1" && exec bash -c "$2""#, "bash", &folder, &command]);
                let exec = exec.env(self.env.clone()).env(env).user(user.as_deref());
                let limit =
                    timeout_sec.filter(|seconds| *seconds > 0.0).map(Duration::try_from_secs_f64).transpose()?;
                // As with Harbor on Docker, both streams come as one, and a command that times out is left running.
                let finished = self.task.spawn(&exec).await?.finish(limit.unwrap_or(NO_LIMIT).min(NO_LIMIT)).await?;
                match finished.ending {
                    Ending::Exited(status) => Ok(json!({"stdout": finished.log.text(), "return_code": status})),
                    Ending::TimedOut(limit) => anyhow::bail!("Command timed out after {} seconds", limit.as_secs_f64()),
                }
            }
        }
    }
}

/// A file, or what a folder holds.
async fn copy(from: &Pod, source: &str, to: &Pod, target: &str) -> Result<Value> {
    let scratch = tempfile::TempDir::with_prefix("trueup-transfer-")?;
    let (copy, target) = (scratch.path().join("copy"), to.absolute(target));
    let fetched = from.fetch(source, &copy, MAX_TRANSFER_BYTES, Default::default()).await?;
    anyhow::ensure!(fetched.found, "{source} is not a file or folder");
    anyhow::ensure!(!fetched.too_large, "{source} is over 1 GiB or 200,000 files");
    let mut files = Bundle::default();
    files.copy(&copy, &target, &copy)?;
    for (path, points_to) in fetched.links {
        files.link(Path::new(&target).join(path), &points_to)?;
    }
    to.put(files).await.map(|()| Value::Null)
}
