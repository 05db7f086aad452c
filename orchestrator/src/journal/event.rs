//! What the journal records.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Decision, Dropped, Proposal, Standings, TrialKey};
use crate::spec::{Budget, CandidateId, Citation, Role, RunConfig, SandboxKind, Scope, Split};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Started(Box<Setup>),
    Resumed {
        budget: Budget,
        n_attempts: Option<u32>,
    },
    /// Model calls that were made outside any trial.
    Spent(Spending),
    Diagnosed(Diagnosis),
    Proposed(Box<Candidate>),
    /// A candidate that was refused, or failed its smoke trial, goes back to its proposer. The repair is a new one.
    SentBack {
        failed: CandidateId,
        proposal: Proposal,
    },
    Decided(Decision),
    TrialEnded(Trial),
    /// A candidate's trial could not be graded, however often it was tried.
    Unmeasurable {
        candidate: CandidateId,
        reason: String,
    },
    Stopped(Box<Stop>),
}

/// What an experiment was started with.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Setup {
    pub trueup: String,
    pub name: String,
    /// The command that starts the same experiment, without `-o`.
    pub command: Vec<String>,
    /// The folder that the command's paths start at, from the experiment folder, so that both can move together.
    #[serde(default)]
    pub started_in: Option<PathBuf>,
    pub seed: u64,
    pub sandbox: SandboxKind,
    pub source: String,
    pub commit: Option<String>,
    pub baseline_sha256: String,
    pub config: RunConfig,
    pub scope: Scope,
    pub deterministic: bool,
    pub tasks: BTreeMap<Split, Vec<String>>,
    /// The hash of each input by its name. A resumed run must have the same.
    pub inputs: BTreeMap<String, String>,
    pub caveats: Vec<Caveat>,
    /// Two given agents are compared, with no search.
    #[serde(default)]
    pub compared: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub insight: Option<Aim>,
}

/// The Insight that a run sets out to fix, and the suite that was authored for it.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Aim {
    pub id: String,
    pub title: String,
    pub description: String,
    pub metric: String,
    pub metric_description: String,
    pub suite_sha256: String,
    /// How many of the Insight's traces the metric was shown to fail.
    pub traces: usize,
    /// The authored tasks. All are train tasks.
    pub tasks: Vec<String>,
    /// Empty when an earlier command paid for the suite.
    pub calls: Vec<ModelCall>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Spending {
    /// The candidate that was being built.
    pub candidate: CandidateId,
    pub calls: Vec<ModelCall>,
}

/// Why a parent fails on train, in a model's words.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Diagnosis {
    pub round: u32,
    pub parent: CandidateId,
    pub causes: Vec<RootCause>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RootCause {
    pub title: String,
    pub explanation: String,
    /// Checked to exist.
    pub evidence: Vec<Citation>,
}

/// A limit on what the verdict may claim.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Caveat {
    /// A task or an input file is in two splits.
    RepeatabilityOnly,
    /// The session was the user's own FreeCAD, outside any sandbox.
    IsolationUnproven,
    /// Some tests ran in the agent's own sandbox.
    SharedVerifier,
    /// An earlier run of this profile has read test tasks that this one has.
    TestReadBefore,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Candidate {
    pub proposal: Proposal,
    pub sha256: String,
    pub likeness: String,
    /// What the proposer said of its change.
    pub description: String,
    /// Whether a model wrote the description.
    #[serde(default)]
    pub by_model: bool,
    pub surfaces: Vec<String>,
    pub offences: Vec<String>,
    /// Set for a candidate that never runs.
    pub dropped: Option<Dropped>,
    pub seconds: f64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Trial {
    pub key: TrialKey,
    /// From the experiment folder.
    pub dir: PathBuf,
    pub result: TrialResult,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Scored,
    AgentFailed,
    #[default]
    HarnessFailed,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct TrialResult {
    pub outcome: Outcome,
    /// Always empty when the harness failed.
    pub rewards: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The harness failed over what the agent left, not over the machine.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ungradable: bool,
    /// What the agent did amiss that did not fail the trial. Each follows the words "the agent".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    pub agent_seconds: f64,
    pub verifier_seconds: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ModelCall>,
    /// How many actions the agent took on a desktop. Unset for a trial that had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actions: Option<u32>,
}

/// One call to a model.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ModelCall {
    #[serde(default)]
    pub role: Role,
    pub model: String,
    /// Cached tokens are included.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    /// Unset when the model's price is unknown.
    pub cost_usd: Option<f64>,
    pub seconds: f64,
    /// The provider gave no count, or the answer broke off, so the tokens come from the lengths.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub estimated: bool,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Completed,
    BudgetSpent,
    Interrupted,
    Failed,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Stop {
    pub status: Status,
    pub error: Option<String>,
    pub standings: Standings,
}
