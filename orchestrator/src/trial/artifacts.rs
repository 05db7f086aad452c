//! What a trial saves from the agent's sandbox, and hands to a separate verifier.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use super::traces::TRACE_DIR;
use crate::journal::write_json;
use crate::sandbox::{Bundle, Exec, Pod};
use crate::spec::{Artifact, Collect, Task};

const MAX_ARTIFACT_BYTES: u64 = 1 << 30;
const MAX_LOG_BYTES: u64 = 256 << 20;
pub const TOO_LARGE: &str = "over the limit of 1 GiB or 200,000 files";
const ALWAYS_SAVED: &str = "/logs/artifacts";

/// An item of `artifacts/manifest.json`, in Harbor's format.
#[derive(Deserialize, Serialize)]
struct Saved {
    source: String,
    destination: PathBuf,
    #[serde(rename = "type")]
    kind: String,
    status: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    service: Option<String>,
    /// Why something that was there was not saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

/// Runs the collect commands and saves the artifacts. Gives the first that was too large to save, if there is one.
/// `last_use` says that nothing more will run in the sandbox.
pub async fn collect(pod: &Pod, task: &Task, dir: &Path, last_use: bool) -> Result<Option<String>> {
    let always = Artifact { source: ALWAYS_SAVED.to_owned(), ..Artifact::default() };
    let mut wanted: Vec<(String, PathBuf, &Artifact)> = Vec::new();
    for artifact in [&always].into_iter().chain(&task.artifacts) {
        let source = pod.absolute(&artifact.source);
        let destination =
            Path::new("artifacts").join(artifact.destination.as_deref().unwrap_or(source.trim_start_matches('/')));
        // One that lies inside an earlier one is saved with it. Another service's takes the place of the agent's.
        if !wanted.iter().any(|(_, taken, other)| destination.starts_with(taken) && other.service == artifact.service) {
            wanted.push((source, destination, artifact));
        }
    }
    let (own, others): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|(.., artifact)| artifact.service.is_none());
    run_collect_commands(pod, task, true, dir).await?;
    let saving = futures::future::try_join_all(own.into_iter().map(|wanted| save(pod, wanted, dir)));
    let (mut manifest, ()) = tokio::try_join!(saving, fetch_logs(pod, "agent", dir))?;
    // What the agent left running could go on changing the other services.
    if last_use && task.services_named().next().is_some() {
        pod.kill_processes().await?;
    }
    run_collect_commands(pod, task, false, dir).await?;
    for (source, destination, artifact) in others {
        let target = dir.join(&destination);
        let _ = std::fs::remove_dir_all(&target).or_else(|_| std::fs::remove_file(&target));
        target.ancestors().filter(|above| above.is_file()).try_for_each(fs_err::remove_file)?;
        let service = pod.service(artifact.service.as_deref().unwrap_or_default()).await?;
        manifest.push(save(&service, (source, destination, artifact), dir).await?);
    }
    write_json(&dir.join("artifacts/manifest.json"), &manifest)?;
    Ok(manifest.into_iter().find(|saved| saved.note.as_deref() == Some(TOO_LARGE)).map(|saved| saved.source))
}

async fn save(pod: &Pod, (source, destination, artifact): (String, PathBuf, &Artifact), dir: &Path) -> Result<Saved> {
    let exclude = GlobSet::new(artifact.exclude.iter().filter_map(|pattern| Glob::new(pattern).ok()))?;
    let target = dir.join(&destination);
    let fetched = pod.fetch(&source, &target, MAX_ARTIFACT_BYTES, exclude).await?;
    let note = match (fetched.too_large, fetched.links.len()) {
        (true, _) => Some(TOO_LARGE.to_owned()),
        (false, 0) => None,
        (false, links) => Some(format!("symbolic links were left out: {links}")),
    };
    let empty = target.read_dir().is_ok_and(|mut entries| entries.next().is_none());
    let status = if empty {
        "empty"
    } else if target.exists() {
        "ok"
    } else {
        "failed"
    }
    .to_owned();
    let kind = if target.is_dir() { "directory" } else { "file" }.to_owned();
    Ok(Saved { source, destination, kind, status, service: artifact.service.clone(), note })
}

/// One that fails is only logged: what it should have made is then missing, which the verifier can tell.
async fn run_collect_commands(pod: &Pod, task: &Task, in_main: bool, dir: &Path) -> Result<()> {
    for Collect { command, service, timeout, user } in &task.collect {
        if service.is_none() != in_main {
            continue;
        }
        let running = async {
            let process = match service {
                Some(name) => {
                    pod.service(name).await?.spawn(&Exec::new(["sh", "-c", command]).user(user.as_deref())).await?
                }
                None => pod.spawn(&Exec::bash(command).user(user.as_deref())).await?,
            };
            process.finish(*timeout).await
        };
        let said = running.await.map_or_else(
            |error| format!("{error:#}"),
            |finished| finished.log.text() + &finished.ending.failure().unwrap_or_default(),
        );
        let mut log = fs_err::OpenOptions::new().append(true).create(true).open(dir.join("collect.txt"))?;
        writeln!(log, "$ {command}\n{said}")?;
    }
    Ok(())
}

/// Copies `/logs/NAME` to the folder `NAME` of the trial, which exists afterwards whatever the sandbox held.
pub async fn fetch_logs(pod: &Pod, name: &str, dir: &Path) -> Result<()> {
    let logs = dir.join(name);
    let _ = std::fs::remove_dir_all(&logs);
    pod.fetch(&format!("/logs/{name}"), &logs, MAX_LOG_BYTES, GlobSet::empty()).await?;
    let _ = std::fs::remove_file(&logs);
    Ok(fs_err::create_dir_all(logs)?)
}

/// Where a trial keeps the file that the task's `artifacts` name as `source`, if the agent made it.
pub fn saved_file(dir: &Path, source: &str) -> Result<Option<PathBuf>> {
    let source = Path::new(source.trim_start_matches("./"));
    let within = |saved: Saved| match source.strip_prefix(&saved.source) {
        Ok(rest) if !rest.as_os_str().is_empty() => Some(saved.destination.join(rest)),
        _ => Path::new(&saved.source).ends_with(source).then_some(saved.destination),
    };
    Ok(manifest(dir)?.into_iter().filter_map(within).map(|file| dir.join(file)).find(|file| file.is_file()))
}

/// What was saved only in part, to follow the words "the agent".
pub fn left_out(dir: &Path) -> Result<Vec<String>> {
    let remark = |Saved { source, note, .. }| {
        Some(format!("left {source}, of which {}", note.filter(|note| note != TOO_LARGE)?))
    };
    Ok(manifest(dir)?.into_iter().filter_map(remark).collect())
}

/// Saves the whole working directory, for a task that does not say yet what is to be graded.
pub async fn collect_workdir(pod: &Pod, dir: &Path) -> Result<()> {
    pod.fetch(pod.workdir(), &dir.join("workdir"), MAX_LOG_BYTES, GlobSet::empty()).await.map(drop)
}

fn manifest(dir: &Path) -> Result<Vec<Saved>> {
    Ok(serde_json::from_slice(&fs_err::read(dir.join("artifacts/manifest.json"))?)?)
}

/// Adds the saved artifacts to `files`, each at its own path. A folder replaces all that was there.
pub async fn deliver(pod: &Pod, dir: &Path, files: &mut Bundle, limit: Duration) -> Result<()> {
    let mut manifest = manifest(dir)?;
    manifest.retain(|saved| saved.status != "failed");
    let is_folder = |saved: &&Saved| saved.source != ALWAYS_SAVED && saved.kind == "directory";
    let folders: Vec<&str> = manifest.iter().filter(is_folder).map(|saved| saved.source.as_str()).collect();
    if !folders.is_empty() {
        pod.put(std::mem::take(files)).await?;
        let empty = "shopt -s dotglob; for at; do rm -rf -- \"$at\"/*; [ -d \"$at\" ] || rm -f -- \"$at\"; mkdir -p -- \"$at\"; done
            mkdir -p -m 777 /logs/verifier";
        let exec = Exec::new(["bash", "-c", empty, "trueup"].into_iter().chain(folders)).user(Some("0"));
        pod.run(&exec, limit).await?.check("emptying the artifact folders")?;
    }
    for saved in &manifest {
        // Nothing of the agent's may land among the tests, the rewards or the trace.
        let reserved = |at: &Path| ["/tests", "/logs/verifier", TRACE_DIR].iter().any(|ours| at.starts_with(ours));
        files.copy_except(&dir.join(&saved.destination), &saved.source, dir, reserved)?;
    }
    Ok(())
}
