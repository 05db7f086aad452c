//! The sandbox that a proposer works in.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::Workshop;
use super::build::Draft;
use crate::journal::{Proposal, fresh_dir};
use crate::sandbox::{Blueprint, Bundle, Mount, Pod};

const DEFAULT_LIMIT_SEC: u32 = 1800;
const MAX_CANDIDATE_BYTES: u64 = 4 << 30;

impl Workshop<'_> {
    /// Writes the evidence below `scratch`, and mounts it.
    pub(super) fn blueprint(&self, proposal: &Proposal, scratch: &Path) -> Result<Blueprint> {
        let evidence = scratch.join("evidence");
        self.write_evidence(proposal, &evidence)?;
        Ok(Blueprint {
            workdir: Some("/candidate".into()),
            mounts: vec![Mount::new(evidence, "/evidence")],
            with_trueup: false,
            ..Blueprint::toolbox(false)
        })
    }

    pub(super) fn variables(&self, proposal: &Proposal) -> BTreeMap<String, String> {
        let variables = [
            ("TRUEUP_CANDIDATE", proposal.candidate.0),
            ("TRUEUP_PARENT", proposal.parent.0),
            ("TRUEUP_ROUND", proposal.round),
            ("TRUEUP_SEED", self.seed(proposal)),
            // Importing the agent to try it must not leave bytecode for the audit to find.
            ("PYTHONDONTWRITEBYTECODE", 1),
        ];
        variables.into_iter().map(|(name, value)| (name.to_owned(), value.to_string())).collect()
    }

    pub(super) fn limit(&self) -> Duration {
        Duration::from_secs(self.profile.settings.proposer.timeout_sec.map_or(DEFAULT_LIMIT_SEC, u32::from).into())
    }
}

pub(super) async fn furnish(pod: &Pod, start: &Path) -> Result<()> {
    let mut files = Bundle::default();
    files.copy(start, "/candidate", start)?;
    pod.put(files).await
}

/// Copies the candidate out to `to`.
pub(super) async fn collect(pod: &Pod, to: &Path, description: String, failure: Option<String>) -> Result<Draft> {
    let fetched = pod.fetch("/candidate", to, MAX_CANDIDATE_BYTES, Default::default()).await?;
    let lost = (!to.is_dir()).then(|| "removed /candidate, or put over 4 GiB there".to_owned());
    if lost.is_some() {
        let _ = std::fs::remove_file(to);
        fresh_dir(to)?;
    }
    Ok(Draft { description, failure: failure.or(lost), oddities: fetched.oddities })
}
