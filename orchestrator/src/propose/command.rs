//! The user's own proposer, run in a sandbox that holds only the candidate, the evidence and its own files.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Workshop;
use super::build::Draft;
use crate::candidate::copy_source;
use crate::journal::{Proposal, fresh_dir, write_whole};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Blueprint, Bundle, Exec, Mount, Pod};

const DEFAULT_LIMIT_SEC: u32 = 1800;
const MAX_CANDIDATE_BYTES: u64 = 4 << 30;

impl Workshop<'_> {
    /// Leaves what the command made of the parent in `to`.
    pub(super) async fn run_command(
        &self,
        command: &[String],
        proposal: &Proposal,
        scratch: &Path,
        to: &Path,
    ) -> Result<Draft> {
        let settings = &self.profile.settings.proposer;
        let (evidence, own_files) = (scratch.join("evidence"), scratch.join("proposer"));
        self.write_evidence(proposal, &evidence)?;
        fresh_dir(&own_files)?;
        settings.files.iter().try_for_each(|files| copy_source(files, &own_files).map(drop))?;
        let blueprint = Blueprint {
            workdir: Some("/candidate".into()),
            mounts: vec![Mount::new(evidence, "/evidence"), Mount::new(own_files, "/proposer")],
            with_trueup: false,
            ..Blueprint::toolbox(false)
        };
        let pod = Pod::start(self.backend, blueprint, Routes::new()).await?;
        let (mut files, parent) = (Bundle::default(), self.folder.agent(proposal.parent));
        files.copy(&parent, "/candidate", &parent)?;
        pod.put(files).await?;

        let exec = Exec::new(command).env([
            ("TRUEUP_CANDIDATE", proposal.candidate.0.to_string()),
            ("TRUEUP_PARENT", proposal.parent.0.to_string()),
            ("TRUEUP_ROUND", proposal.round.to_string()),
            ("TRUEUP_SEED", self.seed(proposal).to_string()),
            // Importing the agent to try it must not leave bytecode for the audit to find.
            ("PYTHONDONTWRITEBYTECODE", "1".to_owned()),
        ]);
        let limit = Duration::from_secs(settings.timeout_sec.map_or(DEFAULT_LIMIT_SEC, u32::from).into());
        let finished = pod.run(&exec, limit).await?;
        write_whole(&self.folder.audit_file(proposal.candidate, "proposer.log"), finished.log.text())?;
        let fetched = pod.fetch("/candidate", to, MAX_CANDIDATE_BYTES, Default::default()).await?;
        let failure = finished.ending.failure().map(|failure| format!("{failure}: {}", finished.log.last_lines(3)));
        let lost = (!to.is_dir()).then(|| "removed /candidate, or put over 4 GiB there".to_owned());
        if lost.is_some() {
            let _ = std::fs::remove_file(to);
            fresh_dir(to)?;
        }
        Ok(Draft { description: finished.stdout.text(), failure: failure.or(lost), oddities: fetched.oddities })
    }
}
