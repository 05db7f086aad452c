//! Which candidates may be promoted.

use crate::journal::{History, Standings};
use crate::spec::{CandidateId, Problem};

/// The candidates that passed the audit and differ from all earlier ones.
pub fn audited(history: &History) -> impl Iterator<Item = CandidateId> {
    history.candidates().filter(|built| built.dropped.is_none()).map(|built| built.proposal.candidate)
}

/// The one that was asked for, else the winner. `agent-0` stands for undoing a promotion.
pub fn choose(
    history: &History,
    standings: &Standings,
    asked: Option<CandidateId>,
    unconfirmed: bool,
) -> Result<CandidateId, Problem> {
    if history.setup.compared {
        let hint = "give the folder of a `trueup run`";
        return Err(Problem::new("compares two agents that you already have, so there is nothing to promote", hint));
    }
    let Some(name) = asked.or(standings.winner).or(standings.leader.filter(|_| unconfirmed)) else {
        let hint = match standings.leader {
            Some(leader) => format!("resume the run with a larger budget, or take {leader} anyway with --unconfirmed"),
            None => "read OPTIMIZATION.md; to take a candidate anyway, name it and pass --unconfirmed".to_owned(),
        };
        return Err(Problem::new("has no confirmed winner", hint));
    };
    if name == CandidateId::BASELINE || Some(name) == standings.winner {
        return Ok(name);
    }
    let Some(built) = history.candidate(name) else {
        return Err(Problem::new(format!("has no {name}"), "`trueup status` lists its candidates"));
    };
    if let Some(dropped) = &built.dropped {
        let cause = format!("{name} never ran, and cannot be promoted. {}", dropped.reason);
        return Err(Problem::new(cause, "choose a candidate that passed the audit"));
    }
    let reason = standings.candidates.iter().find(|standing| standing.candidate == name).map_or("", |it| &it.reason);
    let cause = format!("{name} is not a confirmed winner. {reason}");
    unconfirmed.then_some(name).ok_or_else(|| Problem::new(cause, "pass --unconfirmed to take it anyway"))
}
