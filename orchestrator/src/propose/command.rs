//! The user's own proposer, run in a sandbox that holds only the candidate, the evidence and its own files.

use std::path::Path;

use anyhow::Result;

use super::Workshop;
use super::build::Draft;
use super::room::{collect, furnish};
use crate::candidate::copy_source;
use crate::journal::{Proposal, fresh_dir, write_whole};
use crate::model::Ticket;
use crate::sandbox::{Exec, Mount, Pod};
use crate::spec::Role;

impl Workshop<'_> {
    /// Leaves what the command made of the parent in `to`.
    pub(super) async fn run_command(
        &self,
        command: &[String],
        proposal: &Proposal,
        scratch: &Path,
        to: &Path,
    ) -> Result<Draft> {
        let own_files = scratch.join("proposer");
        fresh_dir(&own_files)?;
        self.profile.settings.proposer.files.iter().try_for_each(|files| copy_source(files, &own_files).map(drop))?;
        let mut blueprint = self.blueprint(proposal, scratch)?;
        blueprint.mounts.push(Mount::new(own_files, "/proposer"));
        let ticket = self.gateway.serves(Role::Proposer).then(|| self.ticket(proposal)).transpose()?;
        blueprint.env.extend(ticket.iter().flat_map(Ticket::variables));
        let pod = Pod::start(self.backend, blueprint, ticket.iter().map(Ticket::route).collect()).await?;
        furnish(&pod, &self.folder.agent(proposal.parent)).await?;

        let finished = pod.run(&Exec::new(command).env(self.variables(proposal)), self.limit()).await?;
        if let Some(ticket) = &ticket {
            ticket.close().await?;
        }
        write_whole(&self.folder.audit_file(proposal.candidate, "proposer.log"), finished.log.text())?;
        let failure = finished.ending.failure().map(|failure| format!("{failure}: {}", finished.log.last_lines(3)));
        collect(&pod, to, finished.stdout.text(), failure).await
    }
}
