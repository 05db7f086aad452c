//! The built-in proposer and the coding agents. Both get the same sandbox and the same brief.

use std::path::Path;

use anyhow::Result;
use minijinja::value::Serde;

use super::Workshop;
use super::build::Draft;
use super::room::{collect, furnish};
use crate::agent::Coder;
use crate::journal::{Proposal, write_whole};
use crate::model::Ticket;
use crate::report::templates;
use crate::spec::{Role, Surface};

/// In a candidate's audit folder: each model call that went into it, written as it ends.
pub const CALLS_FILE: &str = "calls.jsonl";

impl Workshop<'_> {
    pub(super) fn is_by_model(&self, proposal: &Proposal) -> bool {
        let proposer = &self.profile.settings.proposer;
        proposal.merge_with.is_none() && proposer.command.is_none() && proposer.tune.is_none()
    }

    pub(super) fn ticket(&self, proposal: &Proposal) -> Result<Ticket> {
        fs_err::create_dir_all(self.folder.audit_file(proposal.candidate, ""))?;
        Ok(self.gateway.ticket(Role::Proposer)?.logged_to(&self.folder.audit_file(proposal.candidate, CALLS_FILE)))
    }

    /// Leaves what the model made in `to`. A repair starts from the candidate that failed.
    pub(super) async fn run_model(&self, proposal: &Proposal, scratch: &Path, to: &Path) -> Result<Draft> {
        let coder = Coder { program: self.profile.settings.proposer.coding_agent, ticket: self.ticket(proposal)? };
        let pod = coder.start(self.backend, self.blueprint(proposal, scratch)?).await?;
        let start = self.history.failed_before(proposal.candidate).next().unwrap_or(proposal.parent);
        furnish(&pod, &self.folder.agent(start)).await?;

        let mut brief = self.brief(proposal);
        (brief["goal"], brief["surface"]) = (self.goal()?.into(), self.surface(proposal).into());
        let prompt = templates()?.render_named_str("change.txt", include_str!("prompts/change.txt"), Serde(brief))?;
        let system = include_str!("prompts/system.md");
        let mut worked = coder.work(&pod, system, &prompt, self.variables(proposal), self.limit()).await?;
        worked.trajectory.write(&self.folder.audit_file(proposal.candidate, "proposer"))?;
        write_whole(&self.folder.audit_file(proposal.candidate, "proposer.log"), &worked.text)?;
        collect(&pod, to, worked.text, worked.failure).await
    }

    pub(super) fn goal(&self) -> Result<String> {
        Ok(templates()?.render_named_str("goal.txt", include_str!("prompts/goal.txt"), Serde(self.aims()))?)
    }

    /// Candidates take the surfaces in turn, so that a round's changes differ in kind. A repair keeps its surface.
    fn surface(&self, proposal: &Proposal) -> Option<String> {
        let dir = self.folder.agent(proposal.parent);
        let is_there = |surface: &&Surface| {
            !surface.is_keyed() || surface.literal_file().is_none_or(|file| dir.join(file).is_file())
        };
        let mut surfaces: Vec<String> = Vec::new();
        for surface in self.profile.scope.open().filter(is_there).map(Surface::to_string) {
            surfaces.extend((!surfaces.contains(&surface)).then_some(surface));
        }
        let first = self.history.failed_before(proposal.candidate).last().unwrap_or(proposal.candidate);
        let earlier = self.history.candidates().filter(|built| built.by_model).map(|built| built.proposal.candidate);
        let turn = earlier.filter(|name| *name < first && self.history.failed_before(*name).next().is_none()).count();
        (surfaces.len() > 1).then(|| surfaces.swap_remove(turn % surfaces.len()))
    }
}
