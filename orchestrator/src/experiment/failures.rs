//! What becomes of a trial that the harness fails. It is read from the journal, so that no kill earns another try.

use std::collections::{BTreeMap, BTreeSet};

use crate::journal::{Event, Folder, History, Outcome, Trial, TrialKey};
use crate::spec::CandidateId;
use crate::trial::{Record, TRIES};

#[derive(Default)]
pub(super) struct Failures {
    /// Of each trial that has no result yet.
    tries: BTreeMap<TrialKey, Vec<Trial>>,
    dropped: BTreeSet<CandidateId>,
}

impl Failures {
    pub fn of(history: &History) -> Self {
        let mut failures = Self::default();
        history.events.iter().for_each(|event| failures.note(event));
        failures
    }

    pub fn note(&mut self, event: &Event) {
        match event {
            Event::TrialEnded(trial) if trial.result.outcome == Outcome::HarnessFailed => {
                self.tries.entry(trial.key).or_default().push(trial.clone());
            }
            Event::TrialEnded(trial) => drop(self.tries.remove(&trial.key)),
            Event::Unmeasurable { candidate, .. } => drop(self.dropped.insert(*candidate)),
            _ => {}
        }
    }

    pub fn tries(&self, key: TrialKey) -> &[Trial] {
        self.tries.get(&key).map_or(&[], Vec::as_slice)
    }

    /// Whether the trial cannot be graded because of what its candidate left. The baseline's stop the run instead.
    pub fn is_candidates_fault(&self, key: TrialKey, folder: &Folder) -> bool {
        let tries = self.tries(key);
        let latest = tries.chunks(TRIES).last().unwrap_or_default();
        // The verifier gave rewards, and the run refused them. Another try would only give the same.
        let was_refused = |last: &Trial| {
            Record::read(&folder.0.join(&last.dir)).is_some_and(|kept| kept.trueup.outcome != Outcome::HarnessFailed)
        };
        let always_ungradable = latest.len() == TRIES && latest.iter().all(|trial| trial.result.ungradable);
        key.candidate != CandidateId::BASELINE
            && (always_ungradable || tries.last().is_some_and(|last| last.result.ungradable && was_refused(last)))
    }

    /// Drops the next candidate that has such a trial. Skipping the trial would let a candidate choose its tasks, and
    /// stopping would let it end the run.
    pub fn next_to_drop(&self, folder: &Folder) -> Option<Event> {
        let mut open = self.tries.iter().filter(|(key, _)| !self.dropped.contains(&key.candidate));
        let (key, tries) = open.find(|(key, _)| self.is_candidates_fault(**key, folder))?;
        let reason = tries.last()?.result.reason.as_deref().unwrap_or_default();
        let reason = format!("a {} trial could not be graded: {reason}", key.split);
        Some(Event::Unmeasurable { candidate: key.candidate, reason })
    }
}
