//! Runs a command with a user, variables and a working directory, none of which Kubernetes' exec has.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use tokio::io::AsyncWriteExt;

use super::channel::{Outputs, Sender, outputs};
use super::job::{Health, Job};
use super::marker::Scanner;
use crate::sandbox::{Exec, Output, Process};

const RUN: &str = include_str!("shell/run.sh");
/// The status with which that script says that it could not become the user.
const NO_SUCH_USER: i32 = 999;
pub const KILLED: i32 = 137;
/// How long output that may be the start of the marker is kept from a reader who waits for it.
const HOLD: Duration = Duration::from_millis(200);

pub async fn spawn(job: &Arc<Job>, container: &'static str, workdir: &str, exec: &Exec) -> Result<Process> {
    let marker = uuid::Uuid::new_v4().simple().to_string();
    let order = order(&marker, workdir, exec)?;
    let Process { mut stdin, output: mut raw } = match job.exec(container, RUN).await {
        Ok(process) => process,
        Err(_) if job.health(container).await? == Health::OverLimit => return Ok(killed()),
        Err(error) => return Err(error),
    };
    // If this fails, the reason is in the output.
    let _ = stdin.write_all(order.as_bytes()).await;
    let ((sender, output), job, user) = (outputs(), Arc::downgrade(job), user_of(exec).to_owned());
    tokio::spawn(async move {
        let ended = tokio::select! {
            ended = forward(&mut raw, &marker, &sender) => ended,
            () = sender.closed() => return,
        };
        let status = confirm(ended, &job, container, &user).await;
        let _ = sender.send(status.map(Output::Exit).map_err(|error| io::Error::other(format!("{error:#}")))).await;
        drop(sender);
        // A server that the command left running must not die of a closed pipe.
        while raw.next().await.is_some() {}
    });
    Ok(Process { stdin, output })
}

fn user_of(exec: &Exec) -> &str {
    exec.user.as_deref().unwrap_or("0")
}

/// What the script reads first.
fn order(marker: &str, workdir: &str, exec: &Exec) -> Result<String> {
    let variables = exec.env.iter().map(|(name, value)| format!("{name}={value}"));
    let words = [marker, workdir, user_of(exec), &exec.env.len().to_string()].map(str::to_owned).into_iter();
    let words: Vec<String> = words.chain(variables).chain(exec.argv.iter().cloned()).collect();
    anyhow::ensure!(!words.iter().any(|word| word.contains('\0')), "a command or variable holds a NUL character");
    Ok(format!("{}\0{}\0", words.len(), words.join("\0")))
}

fn killed() -> Process {
    Process { stdin: Box::pin(tokio::io::sink()), output: futures::stream::iter([Ok(Output::Exit(KILLED))]).boxed() }
}

/// Passes output on up to the markers, and gives the exit status.
async fn forward(raw: &mut Outputs, marker: &str, sender: &Sender) -> Result<i32> {
    let (mut stdout, mut stderr) = (Scanner::new(marker), Scanner::new(marker));
    loop {
        if let Some((status, _)) = stdout.status.zip(stderr.status) {
            return Ok(status);
        }
        let next = tokio::select! {
            biased;
            next = raw.try_next() => Some(next?.context("the connection to the pod closed")?),
            () = tokio::time::sleep(HOLD), if stdout.is_holding() => None,
        };
        let (bytes, wrap): (_, fn(Bytes) -> Output) = match next {
            Some(Output::Stdout(bytes)) => (stdout.push(bytes), Output::Stdout),
            Some(Output::Stderr(bytes)) => (stderr.push(bytes), Output::Stderr),
            // The script itself was killed.
            Some(Output::Exit(status)) => return Ok(status.max(KILLED)),
            None => (stdout.release(), Output::Stdout),
        };
        if !bytes.is_empty() {
            sender.send(Ok(wrap(bytes))).await?;
        }
    }
}

/// A pod that is taken away kills its commands, and that is no result of theirs. Passing a limit is.
async fn confirm(ended: Result<i32>, job: &Weak<Job>, container: &'static str, user: &str) -> Result<i32> {
    match ended {
        Ok(NO_SUCH_USER) => anyhow::bail!("cannot run as `{user}`: the image needs that user, and GNU chroot"),
        Ok(..128) => ended,
        _ => match job.upgrade().context("the sandbox was removed")?.health(container).await? {
            Health::OverLimit => Ok(KILLED),
            Health::Sound => ended,
        },
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::fs::PermissionsExt;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn variables_arrive_whole_and_are_on_no_command_line() {
        let dir = tempfile::tempdir().unwrap();
        let (spy, folder) = (dir.path().join("env"), dir.path().to_str().unwrap());
        std::fs::write(&spy, "#!/bin/bash\necho \"$@\" > \"$0.words\"; exec /usr/bin/env \"$@\"").unwrap();
        std::fs::set_permissions(&spy, PermissionsExt::from_mode(0o755)).unwrap();
        let plain = [("KEY", "(s3cret) $HOME\n=é"), ("marker", "s3cret"), ("EMPTY", "")];
        let variables = plain.into_iter().chain([("my.key", "1"), ("UID", "2"), ("A+", "4")]);
        let exec = Exec::new(["/bin/cat", "/proc/self/environ"]).env(variables);

        let mut bash = Command::new("bash");
        bash.args(["-c", RUN]).env("PATH", format!("{folder}:/usr/bin:/bin"));
        let mut bash = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        bash.stdin.take().unwrap().write_all(order("end", folder, &exec).unwrap().as_bytes()).unwrap();
        let seen = String::from_utf8_lossy(&bash.wait_with_output().unwrap().stdout).into_owned();
        for (name, value) in &exec.env {
            assert!(seen.split('\0').any(|pair| pair == format!("{name}={value}")), "no {name} in {seen:?}");
        }
        let words = std::fs::read_to_string(dir.path().join("env.words")).unwrap();
        assert!(seen.ends_with("end000") && !words.contains("s3cret"), "{words}");
    }
}
