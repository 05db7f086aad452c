//! From a proposal to a frozen, audited candidate.

use std::path::Path;
use std::time::Instant;

use anyhow::Result;

use super::{merge, tune};
use crate::candidate::{Audit, Manifest, Offence, audit, copy_source, match_folders, sha256, unified_diff};
use crate::journal::{
    Candidate, Dropped, Folder, History, Proposal, Verdict, fresh_dir, sync_tree, write_json, write_whole,
};
use crate::model::Gateway;
use crate::sandbox::{Backend, Oddity};
use crate::spec::{CandidateId, Profile};
use crate::trial::trial_seed;

const MAX_DESCRIPTION_CHARS: usize = 4000;
const MAX_OFFENCES_IN_A_REASON: usize = 20;

pub struct Workshop<'a> {
    pub profile: &'a Profile,
    pub folder: &'a Folder,
    pub history: &'a History,
    pub backend: &'a dyn Backend,
    pub gateway: &'a Gateway,
    pub baseline: &'a Manifest,
}

/// What a proposer left, beside the files.
#[derive(Default)]
pub(super) struct Draft {
    pub description: String,
    /// To follow the words "the proposer".
    pub failure: Option<String>,
    pub oddities: Vec<Oddity>,
}

impl Workshop<'_> {
    /// The candidate's folder is on the disk when this returns. An error is the harness's, not the proposer's.
    pub async fn build(&self, proposal: &Proposal) -> Result<Candidate> {
        let (began, name) = (Instant::now(), proposal.candidate);
        let (scratch, dir) = (self.folder.scratch().join(name.to_string()), self.folder.agent(name));
        fresh_dir(&scratch)?;
        fresh_dir(&dir)?;
        fs_err::remove_dir(&dir)?;
        let draft = self.draft(proposal, &scratch, &dir).await?;
        fs_err::remove_dir_all(scratch)?;

        match_folders(&self.folder.agent(CandidateId::BASELINE), &dir)?;
        // The audit reads while the disk writes.
        let audited = std::thread::scope(|scope| {
            let flushed = scope.spawn(|| sync_tree(&dir));
            let audited = self.audit(proposal, &draft.oddities);
            flushed.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(audited)
        })?;

        let offences: Vec<String> = audited.offences.iter().map(Offence::to_string).collect();
        let dropped = match (draft.failure, self.twin(&audited.likeness)) {
            (Some(failure), _) => Some((Verdict::Broken, format!("the proposer {failure}"))),
            _ if !offences.is_empty() => {
                let (named, more) = offences.split_at(offences.len().min(MAX_OFFENCES_IN_A_REASON));
                let more = if more.is_empty() { String::new() } else { format!("; and {} more", more.len()) };
                Some((Verdict::Rejected, format!("the audit found {}{more}", named.join("; "))))
            }
            (None, twin) => twin.map(|twin| (Verdict::Duplicate, format!("it is the same as {twin}"))),
        };
        Ok(Candidate {
            proposal: *proposal,
            sha256: audited.manifest.digest(),
            likeness: audited.likeness,
            description: draft.description.trim().chars().take(MAX_DESCRIPTION_CHARS).collect(),
            by_model: self.is_by_model(proposal),
            surfaces: audited.surfaces,
            offences,
            dropped: dropped.map(|(verdict, reason)| Dropped { candidate: name, verdict, reason }),
            seconds: began.elapsed().as_secs_f64(),
        })
    }

    /// Also stores the candidate's manifest, and its diff from its parent.
    fn audit(&self, proposal: &Proposal, oddities: &[Oddity]) -> Result<Audit> {
        let name = proposal.candidate;
        let [baseline_dir, parent_dir, dir] =
            [CandidateId::BASELINE, proposal.parent, name].map(|it| self.folder.agent(it));
        let audited = audit(&baseline_dir, self.baseline, &dir, oddities, &self.profile.scope)?;
        let diff = unified_diff(&parent_dir, &self.manifest_of(proposal.parent)?, &dir, &audited.manifest)?;
        write_whole(&self.folder.audit_file(name, "change.diff"), diff)?;
        write_json(&self.folder.audit_file(name, "manifest.json"), &audited.manifest)?;
        sync_tree(&self.folder.audit_file(name, ""))?;
        Ok(audited)
    }

    async fn draft(&self, proposal: &Proposal, scratch: &Path, dir: &Path) -> Result<Draft> {
        let proposer = &self.profile.settings.proposer;
        if let (None, Some(command)) = (proposal.merge_with, &proposer.command) {
            return self.run_command(command, proposal, scratch, dir).await;
        }
        let copy_parent = || copy_source(&self.folder.agent(proposal.parent), dir);
        let described = match (proposal.merge_with, &proposer.tune) {
            (Some(other), _) => {
                copy_parent()?;
                merge::merge(&self.folder.agent(CandidateId::BASELINE), dir, &self.folder.agent(other))?;
                Ok(format!("Adds the changes of {other} to those of {}.", proposal.parent))
            }
            (None, Some(spec)) => {
                copy_parent()?;
                tune::tune(spec, dir, &self.tried(proposal), self.seed(proposal).into())
            }
            (None, None) => return self.run_model(proposal, scratch, dir).await,
        };
        Ok(match described {
            Ok(description) => Draft { description, ..Draft::default() },
            Err(error) if error.root_cause().is::<std::io::Error>() => return Err(error),
            Err(error) => Draft { failure: Some(format!("failed: {error:#}")), ..Draft::default() },
        })
    }

    /// The stored one, which saves reading every file again, unless it has been damaged.
    fn manifest_of(&self, name: CandidateId) -> Result<Manifest> {
        let recorded = self.history.hashes().find(|(other, _)| *other == name).map(|(_, hash)| hash);
        let stored = recorded.and_then(|hash| Manifest::stored(&self.folder.audit_file(name, "manifest.json"), hash));
        stored.map_or_else(|| Ok(Manifest::of_tree(&self.folder.agent(name))?.0), Ok)
    }

    /// An earlier candidate that runs and is in essence the same.
    fn twin(&self, likeness: &str) -> Option<CandidateId> {
        let mut earlier = self.history.candidates().filter(|candidate| candidate.dropped.is_none());
        let twin =
            earlier.find(|candidate| candidate.likeness == likeness).map(|candidate| candidate.proposal.candidate);
        twin.or((likeness == sha256("")).then_some(CandidateId::BASELINE))
    }

    pub(super) fn seed(&self, proposal: &Proposal) -> u32 {
        trial_seed(self.history.setup.seed, &proposal.candidate.to_string())
    }
}
