//! The run config's `storage`: what is published, when the agent is in git.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// Push the winner's branch and open a pull request.
    pub publish_winner: bool,
    /// Push a branch for every candidate that passed the audit.
    pub archive_candidates: bool,
    pub candidate_branch_prefix: String,
    pub pr_draft: bool,
    pub pr_labels: Vec<String>,
    /// Default: the branch that `agent_source` names, else the repository's own default.
    pub pr_base_branch: Option<String>,
    pub pr_title: Option<String>,
    /// Stands above the verdict.
    pub pr_body: Option<String>,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            publish_winner: false,
            archive_candidates: false,
            candidate_branch_prefix: "optimizer".into(),
            pr_draft: true,
            pr_labels: Vec::new(),
            pr_base_branch: None,
            pr_title: None,
            pr_body: None,
        }
    }
}

impl Storage {
    pub fn pushes(&self) -> bool {
        self.publish_winner || self.archive_candidates
    }
}
