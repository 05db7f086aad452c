//! One trial's services, which are taken down when this is dropped or the process dies.

use std::ffi::OsString;
use std::process::Stdio;

use anyhow::{Context, Result};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{ChildStdin, ChildStdout};
use tokio_util::task::TaskTracker;

use super::{Model, Own};
use crate::sandbox::Transcript;
use crate::sandbox::docker::cli;

const ENDED: &str = "trueup-ended ";
/// Starts the services named on each line of its input, and cleans up when the input ends, however trueup did.
/// It has a process group of its own, so `kill 0` stops only a start that is under way.
const KEEPER: &str = r#"
scratch=$1; shift; trap '' PIPE
while read -r services; do
    { trap : TERM; docker "$@" up --wait $services 2>&1; echo "trueup-ended $?"; } &
done
trap : TERM; kill 0; wait
exec >/dev/null
down() { docker "$@" down --volumes --remove-orphans --timeout 0; }
down "$@"
rm -rf "$scratch/files" || { docker "$@" run --rm -T trueup-cleaner; down "$@"; }
rm -rf "$scratch"
"#;

pub struct Project {
    name: String,
    orders: ChildStdin,
    said: Lines<BufReader<ChildStdout>>,
}

impl Project {
    /// Nothing runs until `up`.
    pub async fn open(model: &Model, own: &Own, removals: &TaskTracker) -> Result<Self> {
        let turn = if model.has_fixed_subnet() { Some(model.turn.clone().lock_owned().await) } else { None };
        let name = format!("trueup-{}", uuid::Uuid::new_v4().simple());
        let scratch = tempfile::TempDir::with_prefix("trueup-compose-")?;
        // Its files hold the values of variables.
        fs_err::set_permissions(scratch.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        let arguments = model.write(&model.for_trial(own, scratch.path())?, scratch.path(), &name)?;
        let script: [OsString; 4] = ["-c".into(), KEEPER.into(), "trueup".into(), scratch.path().into()];
        let mut command = cli::command("sh", script.into_iter().chain(arguments));
        let mut keeper = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (orders, said) = keeper.stdin.take().zip(keeper.stdout.take()).context("`sh` has no pipes")?;
        let _ = scratch.keep();
        removals.spawn(async move { drop((keeper.wait().await, turn)) });
        Ok(Self { name, orders, said: BufReader::new(said).lines() })
    }

    /// Starts one service, or all, and waits until each runs or is healthy.
    pub async fn up(&mut self, service: Option<&str>) -> Result<()> {
        self.orders.write_all(format!("{}\n", service.unwrap_or_default()).as_bytes()).await?;
        let mut said = Transcript::default();
        while let Some(line) = self.said.next_line().await? {
            match line.strip_prefix(ENDED) {
                Some("0") => return Ok(()),
                Some(_) => break,
                None => said.push(format!("{}\n", line.replace(&format!("{}-", self.name), "")).as_bytes()),
            }
        }
        anyhow::bail!("the Compose services did not start: {}", said.last_lines(3))
    }

    /// The name of a service's container.
    pub fn container(&self, service: &str) -> String {
        format!("{}-{service}-1", self.name)
    }
}
