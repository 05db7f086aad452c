//! Which failed candidate goes back to its proposer.

use crate::journal::{Candidate, Decision, Event, History, Outcome, Proposal, Purpose, Verdict};

/// The next repair, if one is due. Ask only when all of the round's smoke trials have ended, so that the repairs and
/// their names never depend on timing.
pub(super) fn send_back(history: &History) -> Option<Event> {
    let Some(Decision::RoundOpened { round, .. }) = history.decisions().last() else { return None };
    let most = history.setup.config.builder_config.max_fix_attempts as usize;
    let is_due = |candidate: &&Candidate| {
        let name = candidate.proposal.candidate;
        candidate.by_model
            && candidate.proposal.round == *round
            && has_failed(history, candidate)
            && history.repairs().all(|(failed, _)| failed != name)
            && history.failed_before(name).count() < most
    };
    let failed = history.candidates().find(is_due)?.proposal;
    let candidate = history.next_candidate();
    Some(Event::SentBack { failed: failed.candidate, proposal: Proposal { candidate, ..failed } })
}

fn has_failed(history: &History, candidate: &Candidate) -> bool {
    if let Some(dropped) = &candidate.dropped {
        return matches!(dropped.verdict, Verdict::Rejected | Verdict::Duplicate);
    }
    let own = history.trials().filter(|trial| trial.key.candidate == candidate.proposal.candidate);
    own.filter(|trial| trial.key.purpose == Purpose::Smoke).all(|trial| trial.result.outcome != Outcome::Scored)
}
