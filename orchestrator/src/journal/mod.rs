//! The events of a run.

mod decision;
mod disk;
mod event;
mod file;
mod folder;
mod history;

pub use decision::{
    Basis, Decision, Depth, Dropped, Finalist, Gain, HeadStart, Mean, Proposal, Purpose, RaceLimits, Standing,
    Standings, StopReason, TableRow, TestGain, TestResult, TrialKey, Verdict,
};
pub use disk::{copy_tree, fresh_dir, link_tree, sync_tree, write_json, write_whole};
pub use event::{
    Aim, Candidate, Caveat, Diagnosis, Event, ModelCall, Outcome, RootCause, Setup, Spending, Status, Stop, Trial,
    TrialResult,
};
pub use file::{FORMAT, Journal, Record, read};
pub use folder::Folder;
pub use history::{History, TrialCounts, Usage};
