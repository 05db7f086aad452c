//! The user's own live FreeCAD, which runs outside any sandbox.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use globset::GlobSet;
use tempfile::TempDir;
use tokio::sync::Mutex;

use super::passage::{self, Passage, SharedPassage};
use super::{PORT, Rpc, SessionEnd, Visit};
use crate::candidate::{Manifest, copy_files, copy_source};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Bundle, Pod, Transcript};

const MAX_WORKDIR_BYTES: u64 = 4 << 30;
const RUNNING_CALL_LIMIT: Duration = Duration::from_secs(120);

pub struct Attached {
    rpc: Rpc,
    passage: SharedPassage,
    /// Holds the host's copies of the working directory and the candidate.
    stage: TempDir,
    staged: Manifest,
}

impl Attached {
    pub fn new(address: &str, held_out: &[PathBuf], routes: &mut Routes) -> Result<Self> {
        let rpc = Rpc::new(address)?;
        let (held_out, log) = (held_out.to_vec(), Transcript::default());
        let passage =
            Arc::new(Mutex::new(Passage { rpc: rpc.clone(), folders: None, held_out, log, end: SessionEnd::Sound }));
        routes.insert(PORT, passage::route(passage.clone()));
        Ok(Self { rpc, passage, stage: TempDir::with_prefix("trueup-stage-")?, staged: Manifest::default() })
    }

    fn workdir(&self) -> PathBuf {
        self.stage.path().join("work")
    }

    pub async fn begin(&mut self, pod: &Pod, visit: &Visit<'_>) -> Result<()> {
        let fetched = pod.fetch(pod.workdir(), &self.workdir(), MAX_WORKDIR_BYTES, GlobSet::empty()).await?;
        anyhow::ensure!(!fetched.too_large, "the working directory is too large to copy for the attached FreeCAD");
        fs_err::create_dir_all(self.workdir())?;
        self.staged = Manifest::of_tree(&self.workdir())?.0;
        let mut folders = vec![(pod.workdir().to_owned(), self.workdir().display().to_string())];
        if let Some(agent_dir) = visit.agent_dir {
            let copy = self.stage.path().join("candidate");
            copy_source(agent_dir, &copy)?;
            folders.push(("/agent".to_owned(), copy.display().to_string()));
        }
        let mut told = String::new();
        while let Err(error) = self.check_ready(visit).await {
            let reason = format!("waiting for FreeCAD at {}: {}", self.rpc.address, error.root_cause());
            if std::mem::replace(&mut told, reason.clone()) != reason {
                (visit.notify)(reason);
            }
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
        self.passage.lock().await.folders = Some(folders);
        Ok(())
    }

    async fn check_ready(&self, visit: &Visit<'_>) -> Result<()> {
        self.rpc.check_health().await?;
        // What an interrupted trial left open.
        self.rpc.documents_call("close_claimed()").await?;
        let open = self.rpc.documents().await?;
        // FreeCAD would give the agent's document another name, and the agent would then write into the user's.
        let delivered =
            visit.task.artifacts.iter().filter_map(|artifact| Path::new(&artifact.source).file_stem()?.to_str());
        let named = visit.task.instruction.split("document named `").skip(1).filter_map(|rest| rest.split('`').next());
        match delivered.chain(named).find(|name| open.iter().any(|own| own == name)) {
            Some(name) => anyhow::bail!("the task needs the document name `{name}`; save and close yours"),
            None => Ok(()),
        }
    }

    pub async fn end(self, pod: &Pod, visit: &Visit<'_>, log: &Path) -> Result<SessionEnd> {
        let Ok(mut passage) = tokio::time::timeout(RUNNING_CALL_LIMIT, self.passage.lock()).await else {
            (visit.notify)(format!("FreeCAD at {} is stuck in the agent's call; restart it", self.rpc.address));
            return Ok(SessionEnd::Struck("hung FreeCAD".into()));
        };
        passage.folders = None;
        fs_err::write(log, passage.log.text())?;
        let mut end = std::mem::replace(&mut passage.end, SessionEnd::Sound);
        let folder = serde_json::to_string(&self.workdir())?;
        let saved = self.rpc.documents_call(&format!("save_claimed({folder}); close_claimed()")).await;
        if let (Err(error), SessionEnd::Sound) = (saved, &end) {
            end = SessionEnd::Lost(format!("the trial's document could not be saved: {error:#}"));
        }
        // Only what FreeCAD wrote goes back, so that it does not undo what the agent did in the sandbox.
        let now = Manifest::of_tree(&self.workdir())?.0;
        let written = self.staged.differences(&now).into_iter().filter(|path| now.files.contains_key(*path));
        let changes = self.stage.path().join("changes");
        copy_files(&self.workdir(), &written.map(PathBuf::from).collect::<Vec<_>>(), &changes)?;
        let mut bundle = Bundle::default();
        bundle.copy(&changes, pod.workdir(), &changes)?;
        pod.put(bundle).await?;
        Ok(end)
    }
}
