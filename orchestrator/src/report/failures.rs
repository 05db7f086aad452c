//! Failed trials, grouped so that no candidate's trouble is crowded out by another's.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::journal::{History, Outcome, Trial};
use crate::spec::CandidateId;

const MOST_REASONS_EACH: usize = 3;

#[derive(Serialize)]
pub(super) struct Failure<'a> {
    first: &'a Trial,
    /// How many of the candidate's trials ended so.
    count: usize,
}

/// Each candidate's commonest reasons.
pub(super) fn failures(history: &History) -> Vec<Failure<'_>> {
    let mut groups = BTreeMap::<CandidateId, BTreeMap<Option<&str>, Failure>>::new();
    for trial in history.trials().filter(|trial| trial.result.outcome != Outcome::Scored) {
        let reasons = groups.entry(trial.key.candidate).or_default();
        reasons.entry(trial.result.reason.as_deref()).or_insert(Failure { first: trial, count: 0 }).count += 1;
    }
    let commonest = groups.into_values().flat_map(|reasons| {
        let mut reasons: Vec<_> = reasons.into_values().collect();
        reasons.sort_by_key(|failure| std::cmp::Reverse(failure.count));
        reasons.into_iter().take(MOST_REASONS_EACH)
    });
    commonest.collect()
}

#[derive(Serialize)]
pub(super) struct Remark<'a> {
    words: &'a str,
    first: &'a Trial,
    count: usize,
}

/// What each candidate did amiss without failing by it.
pub(super) fn remarks(history: &History) -> Vec<Remark<'_>> {
    let mut groups = BTreeMap::new();
    for trial in history.trials() {
        for words in &trial.result.remarks {
            // Those that differ only in a count are one.
            let kind = words.replace(|letter: char| letter.is_ascii_digit(), "");
            groups.entry((trial.key.candidate, kind)).or_insert(Remark { words, first: trial, count: 0 }).count += 1;
        }
    }
    groups.into_values().collect()
}
