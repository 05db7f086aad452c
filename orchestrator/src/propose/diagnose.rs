//! The root-cause analysis of a parent, made once a round, before a model proposes changes to it.

use anyhow::Result;

use super::Workshop;
use crate::insight::{Analyst, Asker, Finding, signals};
use crate::journal::{Diagnosis, Proposal, RootCause};
use crate::model::Refused;

impl Workshop<'_> {
    pub fn needs_diagnosis(&self, proposal: &Proposal) -> bool {
        self.is_by_model(proposal) && self.diagnosis(proposal).is_none()
    }

    pub(super) fn diagnosis(&self, proposal: &Proposal) -> Option<&Diagnosis> {
        self.history.diagnoses().find(|found| (found.round, found.parent) == (proposal.round, proposal.parent))
    }

    pub async fn diagnose(&self, proposal: &Proposal) -> Result<Diagnosis> {
        let (config, traces) = (&self.profile.config, self.parents_traces(proposal)?);
        let rules = signals(&traces, &config.metrics().cloned().collect::<Vec<_>>());
        let asker =
            Asker { ticket: self.ticket(proposal)?, memo: self.folder.audit_file(proposal.candidate, "analysis") };
        let ethos = self.profile.ethos.as_ref().map_or("", |ethos| &ethos.text);
        let background = format!(
            "Find the root causes that hold this agent's objective back. Report one that the rules found too, if it is one.\n\n{}\n## What the agent is for\n{ethos}",
            self.goal()?
        );
        let analyst = Analyst { asker: &asker, max_tokens: config.max_summary_tokens, background, known: &[] };
        let found = match analyst.find(&traces, &rules).await {
            Err(error) if error.is::<Refused>() => Vec::new(),
            found => found?,
        };
        let cause =
            |Finding { title, description, evidence, .. }| RootCause { title, explanation: description, evidence };
        let causes = if found.is_empty() { rules } else { found };
        Ok(Diagnosis {
            round: proposal.round,
            parent: proposal.parent,
            causes: causes.into_iter().map(cause).collect(),
        })
    }
}
