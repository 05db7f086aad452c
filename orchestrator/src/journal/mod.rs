//! The events of a run.

mod decision;

pub use decision::{
    Basis, Decision, Depth, Dropped, Finalist, Gain, Mean, Proposal, Purpose, RaceLimits, Standing, Standings,
    StopReason, TableRow, TestGain, TestResult, TrialKey, Verdict,
};
