//! Which failed candidate goes back to its proposer.

use std::collections::BTreeSet;

use crate::journal::{Candidate, Decision, Event, History, Outcome, Proposal, Purpose, Verdict};

/// The next repair, if one is due. Ask only when all of the round's smoke trials have ended, so that the repairs and
/// their names never depend on timing.
pub(super) fn send_back(history: &History) -> Option<Event> {
    let Some(Decision::RoundOpened { round, .. }) = history.decisions().next_back() else { return None };
    let most = history.setup.config.builder_config.max_fix_attempts as usize;
    let smoked = history.trials().filter(|trial| trial.key.purpose == Purpose::Smoke);
    let passed = smoked.filter(|trial| trial.result.outcome == Outcome::Scored).map(|trial| trial.key.candidate);
    let settled: BTreeSet<_> = passed.chain(history.repairs().map(|(failed, _)| failed)).collect();
    let is_due = |candidate: &&Candidate| {
        let (name, verdict) = (candidate.proposal.candidate, candidate.dropped.as_ref().map(|it| it.verdict));
        candidate.by_model
            && candidate.proposal.round == *round
            && matches!(verdict, None | Some(Verdict::Rejected | Verdict::Duplicate))
            && !settled.contains(&name)
            && history.failed_before(name).count() < most
    };
    let failed = history.candidates().find(is_due)?.proposal;
    let candidate = history.next_candidate();
    Some(Event::SentBack { failed: failed.candidate, proposal: Proposal { candidate, ..failed } })
}
