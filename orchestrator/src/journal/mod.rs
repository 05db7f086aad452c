//! The events of a run.

mod decision;
mod event;
mod file;
mod folder;
mod history;

pub use decision::{
    Basis, Decision, Depth, Dropped, Finalist, Gain, HeadStart, Mean, Proposal, Purpose, RaceLimits, Standing,
    Standings, StopReason, TableRow, TestGain, TestResult, TrialKey, Verdict,
};
pub use event::{
    Aim, Candidate, Caveat, Diagnosis, Event, ModelCall, Outcome, RootCause, Setup, Spending, Status, Stop, Trial,
    TrialResult,
};
pub use file::{FORMAT, Journal, Record, read};
pub use folder::{Folder, fresh_dir, sync_tree, write_json, write_whole};
pub use history::{History, TrialCounts, Usage};
