//! Two given agents and no search: is the second better, worse, or neither?

use std::collections::BTreeSet;

use serde::Serialize;

use super::lane::Exit;
use super::ledger::Row;
use super::plan::{Allowance, Observation, Plan};
use super::sample::{ByTask, Estimated};
use super::scale::{ROUNDING, Scale};
use super::screen::{under_absolute_floor, unmeasured};
use super::state::Search;
use crate::journal::{Basis, Gain, Proposal, Verdict};
use crate::spec::{CandidateId, number, signed};

const CHANGED: CandidateId = CandidateId(1);
/// Where the changed agent stands in a comparison's lineage.
pub const GIVEN: Proposal = Proposal { candidate: CHANGED, parent: CandidateId::BASELINE, merge_with: None, round: 1 };

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    /// Confirmed as a winner would be: an objective gains and every floor holds.
    Better,
    /// Shown neither better nor worse.
    Unconfirmed,
    Worse,
    BreaksFloor,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Comparison {
    pub finding: Finding,
    pub reason: String,
    /// Of the changed agent over the first: objectives, then floors.
    pub gains: Vec<Gain>,
}

impl Search {
    /// Races `agent-1`, which the caller has frozen, against `agent-0`. It proposes nothing and reads only validation.
    pub fn comparing(plan: Plan) -> Self {
        let mut search = Self::new(Plan { max_rounds: 1, max_candidates: 1, train_tasks: 0, test_tasks: 0, ..plan });
        search.comparing = true;
        search.lineage.add(GIVEN, Vec::new());
        (search.round.number, search.round.open, search.round.proposals) = (1, true, vec![GIVEN]);
        search
    }

    /// What [`Search::comparing`] has found so far.
    pub fn comparison(&self, allowance: &Allowance) -> Comparison {
        let standings = self.standings(allowance);
        let changed = standings.candidates.into_iter().find(|standing| standing.candidate == CHANGED);
        let (verdict, mut reason, gains) =
            changed.map_or((Verdict::Undecided, String::new(), vec![]), |s| (s.verdict, s.reason, s.gains));
        reason.extend(standings.trials_to_settle.map(|trials| format!(" About {trials} more trials would settle it.")));
        let exit = self.race().and_then(|race| race.lane(CHANGED)?.exit);
        let scales = self.scales();
        let exactly_worse = self.plan.objectives.iter().zip(&scales).zip(&gains).any(|((metric, scale), gain)| {
            let allowed = if verdict == Verdict::NoBetter { 0.0 } else { scale.margin(metric, true) };
            gain.basis == Basis::Exact && gain.gain < -scale.units(allowed + ROUNDING)
        });
        let finding = match (verdict, exit) {
            (Verdict::Winner, _) => Finding::Better,
            (_, Some(Exit::ShownWorse(metric))) if metric < self.plan.objectives.len() => Finding::Worse,
            // A floor that could not be measured is not passed.
            (Verdict::BelowFloor | Verdict::Broken, _) => Finding::BreaksFloor,
            _ if exactly_worse => Finding::Worse,
            _ => Finding::Unconfirmed,
        };
        Comparison { finding, reason, gains }
    }
}

/// Compares two finished sets of (task, result), on the first's tasks. It uses t tests, as the number of trials
/// was fixed beforehand and is usually too small for a bet; so unlike the race it can be fooled by rare crashes.
pub fn compare_results(
    plan: &Plan,
    baseline: &[(String, Observation)],
    changed: &[(String, Observation)],
) -> Result<Comparison, String> {
    let [first, second] =
        [baseline, changed].map(|results| results.iter().map(|(task, _)| task).collect::<BTreeSet<_>>());
    let shared: Vec<_> = first.intersection(&second).collect();
    let row = |(task, result): &(String, Observation)| Some(Row::new(plan, shared.binary_search(&&task).ok()?, result));
    let [baseline, changed] = [baseline, changed].map(|results| results.iter().filter_map(row).collect::<Vec<_>>());
    // A change must not pass by leaving out the tasks that it fails.
    if let Some(task) = first.difference(&second).next().filter(|_| !shared.is_empty()) {
        return Err(format!("the task {task} has a result here and none in the second"));
    }
    if baseline.is_empty() {
        return Err("the two results share no task".to_owned());
    }
    let (alpha, objectives) = (plan.selection.alpha, plan.objectives.len());
    let (mut gains, mut objections, mut gained, mut unproven) = (Vec::new(), Vec::new(), None, None);
    for (index, metric) in plan.metrics().enumerate() {
        let name = &metric.name;
        if baseline.iter().any(|row| row.lacks(index)) {
            return Err(format!("a scored trial has no `{name}`"));
        }
        let scale = Scale::new(metric, &baseline.iter().filter_map(|row| row.values[index]).collect::<Vec<_>>());
        let [own, other] = [&changed, &baseline].map(|rows| ByTask::new(rows.iter(), index, &scale));
        let gain = own.gain_over(&other);
        if plan.deterministic && own.0.values().chain(other.0.values()).any(|task| task.scatter > ROUNDING * ROUNDING) {
            return Err(format!("the profile declares the agent deterministic, but `{name}` differs between attempts"));
        }
        let gain = if plan.deterministic { Estimated::exact(gain.mean) } else { gain.hedged(own.trials(), &scale) };
        let (is_floor, margin) = (index >= objectives, scale.margin(metric, plan.deterministic));
        let plain = if is_floor { scale.margin(metric, true) } else { 0.0 };
        let figure = format!("{} on {name}", signed(scale.units(gain.mean)));
        if is_floor && changed.iter().any(|row| row.lacks(index)) {
            objections.push((Finding::BreaksFloor, unmeasured(name)));
        } else if let Some(floor) = metric.floor.filter(|&floor| own.mean() < scale.score(Some(floor)) - ROUNDING) {
            objections.push((Finding::BreaksFloor, under_absolute_floor(name, scale.value(own.mean()), floor)));
        } else if gain.shown_below(-plain - ROUNDING, alpha / plan.metrics().count() as f64) {
            let finding = if is_floor { Finding::BreaksFloor } else { Finding::Worse };
            objections.push((finding, format!("It scored {figure}, which is not chance.")));
        } else if !is_floor && gain.interval(alpha / objectives as f64)[0] > ROUNDING {
            gained.get_or_insert(figure);
        } else if gain.interval(alpha)[0] < -margin - ROUNDING {
            unproven.get_or_insert(format!(
                "{figure} is not shown to be within the margin of {}",
                number(scale.units(margin))
            ));
        }
        gains.push(Gain {
            metric: name.clone(),
            gain: scale.units(gain.mean),
            interval: gain.interval_in_units(alpha, &scale),
            margin: is_floor.then(|| scale.units(margin)),
            basis: if plan.deterministic { Basis::Exact } else { Basis::Fixed },
            n: own.trials(),
        });
    }
    let (finding, reason) = objections.into_iter().next().unwrap_or_else(|| match (gained, unproven) {
        (Some(gained), None) => {
            (Finding::Better, format!("It scored {gained}, which is not chance, and nothing else fell."))
        }
        (Some(gained), Some(unproven)) => (Finding::Unconfirmed, format!("It scored {gained}, but {unproven}.")),
        (None, _) => (Finding::Unconfirmed, "These trials show it to be neither better nor worse.".to_owned()),
    });
    Ok(Comparison { finding, reason, gains })
}
