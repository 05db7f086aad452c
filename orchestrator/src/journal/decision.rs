//! What the search decided. Its state is a fold over these, the proposals and the trials' results.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::spec::{CandidateId, Split};

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// A parent on train tasks, for the proposer to read.
    Train,
    /// Does a new candidate run at all?
    Smoke,
    /// Validation trials that rank candidates and prove nothing.
    Screen,
    /// Fresh validation trials that decide whether there is a winner.
    Confirm,
    Test,
}

impl Purpose {
    pub fn split(self) -> Split {
        match self {
            Self::Train | Self::Smoke => Split::Train,
            Self::Screen | Self::Confirm => Split::Validation,
            Self::Test => Split::Test,
        }
    }
}

impl fmt::Display for Purpose {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Train => "train",
            Self::Smoke => "smoke",
            Self::Screen => "screen",
            Self::Confirm => "confirm",
            Self::Test => "test",
        })
    }
}

/// Names one trial. No two trials of a run share a key.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub struct TrialKey {
    pub candidate: CandidateId,
    pub split: Split,
    /// Index in the split's sorted tasks.
    pub task: usize,
    pub purpose: Purpose,
    /// Rounds count from 1. Confirmation and test carry the last round's number.
    pub round: u32,
    /// Place in this candidate's schedule for that purpose.
    pub index: u32,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Proposal {
    pub candidate: CandidateId,
    pub parent: CandidateId,
    /// A survivor whose changes are to be added to the parent's, in place of a new idea.
    pub merge_with: Option<CandidateId>,
    pub round: u32,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Baseline,
    Winner,
    Survivor,
    Undecided,
    NoBetter,
    BelowFloor,
    Rejected,
    Duplicate,
    Broken,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Baseline => "baseline",
            Self::Winner => "winner",
            Self::Survivor => "survivor",
            Self::Undecided => "undecided",
            Self::NoBetter => "no better",
            Self::BelowFloor => "below floor",
            Self::Rejected => "rejected",
            Self::Duplicate => "duplicate",
            Self::Broken => "broken",
        })
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "decision", rename_all = "snake_case")]
pub enum Decision {
    /// The parents run the train sample, where they have not yet; then the proposals are built and smoke-tested.
    RoundOpened {
        round: u32,
        parents: Vec<CandidateId>,
        train_sample: Vec<usize>,
        proposals: Vec<Proposal>,
    },
    /// Each of these is screened until it has that many trials.
    Screening {
        round: u32,
        depths: Vec<Depth>,
    },
    /// `survivors` are in rank order. `table` is empty when the round had no screen.
    RoundClosed {
        round: u32,
        survivors: Vec<CandidateId>,
        drops: Vec<Dropped>,
        table: Vec<TableRow>,
    },
    /// The search is over. With no finalist, so is the run.
    ConfirmationOpened {
        why: StopReason,
        finalists: Vec<Finalist>,
        limits: RaceLimits,
    },
    /// The run was resumed with another budget or `n_attempts`.
    LimitsChanged {
        limits: RaceLimits,
    },
    ConfirmationClosed {
        winner: Option<CandidateId>,
    },
    /// The winner and `agent-0` each run this many test trials, fixed before any is seen.
    TestOpened {
        pairs: u32,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Depth {
    pub candidate: CandidateId,
    pub trials: u32,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Dropped {
    pub candidate: CandidateId,
    pub verdict: Verdict,
    pub reason: String,
}

/// A candidate's screen results when a round closed, by metric.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TableRow {
    pub candidate: CandidateId,
    pub validation: BTreeMap<String, Mean>,
}

/// In the metric's own units, with every task weighted alike.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Mean {
    pub mean: f64,
    pub n: u32,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Finalist {
    pub candidate: CandidateId,
    /// The objective that it must improve. Any other acts as a floor.
    pub objective: String,
    /// Its share of the run's `alpha`.
    pub alpha: f64,
    /// For each metric, objectives first. Empty when there was no screen.
    pub head_starts: Vec<HeadStart>,
}

/// What the screen suggests. It steers the race, and is no part of the evidence.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct HeadStart {
    /// As a share of the metric's range.
    pub gain: f64,
    /// How many pairs of trials the guess is worth.
    pub pairs: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct RaceLimits {
    /// For the whole race, the baseline's trials included.
    pub trials: u32,
    /// For each finalist, from `n_attempts`.
    pub pairs: Option<u32>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum StopReason {
    Target,
    Plateau,
    Budget,
    MaxRounds,
    /// Two given agents were compared.
    NoSearch,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Target => "the target was reached",
            Self::Plateau => "recent rounds found nothing better",
            Self::Budget => "the rest of the budget was needed for confirmation",
            Self::MaxRounds => "max_rounds was reached",
            Self::NoSearch => "two given agents were compared",
        })
    }
}

/// Where a run stands: all that a report says about the candidates.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Standings {
    pub winner: Option<CandidateId>,
    /// The winner, else the best-looking candidate that is still in the running. Never `agent-0`.
    pub leader: Option<CandidateId>,
    /// Nothing is left to do, whatever the budget.
    pub finished: bool,
    /// The run cannot go on without a larger budget or `n_attempts`.
    pub budget_spent: bool,
    /// `n_attempts` is what holds the race back.
    pub attempts_spent: bool,
    pub search_stopped: Option<StopReason>,
    /// About how many more trials would settle an unconfirmed leader.
    pub trials_to_settle: Option<u32>,
    /// Each end of an interval holds with chance `1 - alpha`.
    pub alpha: f64,
    /// Best first, `agent-0` among them.
    pub candidates: Vec<Standing>,
    pub test: Option<TestResult>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Standing {
    pub candidate: CandidateId,
    pub parent: Option<CandidateId>,
    pub merged_with: Option<CandidateId>,
    pub round: u32,
    pub verdict: Verdict,
    pub reason: String,
    /// Over its screen and confirmation trials.
    pub validation: BTreeMap<String, Mean>,
    /// Objectives, then floors. A winner's are optimistic, since it was picked for them: quote the test's.
    pub gains: Vec<Gain>,
}

/// Against `agent-0`, in the metric's own units. Positive is better, also for a minimised metric.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Gain {
    pub metric: String,
    pub gain: f64,
    /// Unset when there are too few trials to give one.
    pub interval: Option<[f64; 2]>,
    /// The loss that is allowed, when the metric acts as a floor.
    pub margin: Option<f64>,
    pub basis: Basis,
    /// The candidate's trials behind the figure.
    pub n: u32,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    /// Trials that the search chose by. The interval is a guide, with no guarantee.
    Screen,
    /// Fresh trials. The interval allows for early stopping and for the other finalists.
    Race,
    /// Every task, with an agent that is declared deterministic.
    Exact,
    /// A number of trials that was fixed beforehand.
    Fixed,
}

impl fmt::Display for Basis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Screen => "screen",
            Self::Race => "race",
            Self::Exact => "exact",
            Self::Fixed => "fixed sample",
        })
    }
}

/// The winner against `agent-0` on the test split.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TestResult {
    pub candidate: CandidateId,
    pub tasks: u32,
    pub pairs: u32,
    pub gains: Vec<TestGain>,
}

/// Units and sign as in [`Gain`].
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TestGain {
    pub metric: String,
    pub baseline: f64,
    pub candidate: f64,
    pub gain: f64,
    pub these_tasks: Option<[f64; 2]>,
    /// Clustered by task: for other tasks of the same kind.
    pub new_tasks: Option<[f64; 2]>,
}
