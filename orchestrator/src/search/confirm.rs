//! After the search: the finalists, the race or the check of determinism, and the test.

use std::collections::{BTreeMap, BTreeSet};

use super::estimate::Costs;
use super::plan::{Allowance, Step};
use super::race::Race;
use super::scale::ROUNDING;
use super::screen::Screen;
use super::state::{Confirmation, Search};
use crate::journal::{Decision, Purpose, RaceLimits, StopReason, TrialKey};
use crate::spec::CandidateId;

/// As a share of the range. Meshing a model again moves its IoU by far less.
const GRADER_JITTER: f64 = 1e-3;

impl Search {
    pub(super) fn open_confirmation(&self, why: StopReason, screen: &Screen, allowance: &Allowance) -> Decision {
        Decision::ConfirmationOpened { why, finalists: screen.finalists(), limits: self.limits(allowance) }
    }

    /// `None` when nothing more can be done now.
    pub(super) fn confirm(
        &self,
        state: &Confirmation,
        allowance: &Allowance,
        running: &BTreeSet<TrialKey>,
    ) -> Option<Step> {
        if state.closed {
            let untested = state.winner.is_some() && state.test_pairs.is_none();
            let (left, tasks) = (self.trials_left(allowance) / 2, self.plan.test_tasks as u32);
            let whole_sweeps = if left > tasks { left - left % tasks.max(1) } else { left };
            let pairs = Costs::new(&self.plan, allowance).most_test_pairs.min(whole_sweeps);
            return (untested && pairs > 0).then_some(Step::Decide(Decision::TestOpened { pairs }));
        }
        let Some(race) = &state.race else { return Some(self.check_determinism(state)) };
        let limits = self.limits(allowance);
        if race.is_settled() {
            Some(Step::Decide(Decision::ConfirmationClosed { winner: race.winner() }))
        } else if limits != race.limits {
            Some(Step::Decide(Decision::LimitsChanged { limits }))
        } else {
            self.race_trial(race, allowance, running).map(Step::Trial)
        }
    }

    /// The trial that the race waits for, or else one that it will probably want. Guesses are limited to the trials
    /// set aside for them, so a wrong guess never takes a trial from the race.
    fn race_trial(&self, race: &Race, allowance: &Allowance, running: &BTreeSet<TrialKey>) -> Option<TrialKey> {
        let started =
            |key: &TrialKey| running.contains(key) || self.ledger.get(key.candidate, key.purpose, key.index).is_some();
        let mut forecast = race.forecast().filter_map(|(candidate, index)| {
            let task = race.schedule.task(index)?;
            Some([CandidateId::BASELINE, candidate].map(|side| self.key(side, Purpose::Confirm, index, task)))
        });
        let wanted = forecast.next().filter(|_| self.can_start(allowance, running))?;
        if let Some(key) = wanted.into_iter().find(|key| !started(key)) {
            return Some(key);
        }
        let certain = 1 + u32::from(wanted[0].index == race.baseline_pairs());
        let guesses =
            (self.ledger.count(Purpose::Confirm) + running.len() as u32).saturating_sub(race.trials() + certain);
        let room = guesses < Costs::new(&self.plan, allowance).guesses;
        forecast.take_while(|_| room).flatten().find(|key| !started(key))
    }

    /// The baseline and any finalist have now run every validation task twice. The exact means stand only if no score
    /// moved by more than a grader's arithmetic can, nor by enough to account for the gain.
    fn check_determinism(&self, state: &Confirmation) -> Step {
        let finalist = state.finalists.first().filter(|finalist| !self.dropped.contains_key(&finalist.candidate));
        let (winner, scales) = (finalist.map(|finalist| finalist.candidate), self.scales());
        for (index, (metric, scale)) in self.plan.metrics().zip(&scales).enumerate() {
            let total =
                |side| self.ledger.rows(side, Purpose::Confirm).map(|row| scale.score(row.values[index])).sum::<f64>();
            let claimed = finalist.filter(|finalist| finalist.objective == metric.name);
            let gain = claimed
                .map(|it| (total(it.candidate) - total(CandidateId::BASELINE)) / self.plan.validation_tasks as f64);
            let slack = gain.map_or(GRADER_JITTER, |gain| (gain / 2.0).clamp(ROUNDING, GRADER_JITTER));
            for candidate in [CandidateId::BASELINE].into_iter().chain(winner) {
                let first: BTreeMap<_, _> =
                    self.ledger.rows(candidate, Purpose::Screen).map(|row| (row.task, row)).collect();
                for second in self.ledger.rows(candidate, Purpose::Confirm) {
                    let Some(first) = first.get(&second.task) else { continue };
                    let values = [first.values[index], second.values[index]];
                    let moved = (scale.score(values[0]) - scale.score(values[1])).abs() > slack;
                    if moved || (second.lacks(index) && values[0].is_some()) {
                        let [a, b] = values.map(|value| value.map_or("nothing".to_owned(), |value| value.to_string()));
                        return Step::Fail(format!(
                            "the agent is declared deterministic, but {candidate} scored {a} and then {b} for `{}` on \
                             validation task {} (in name order); remove `deterministic: true` from `runner` and start \
                             a new run",
                            metric.name,
                            second.task + 1
                        ));
                    }
                }
            }
        }
        Step::Decide(Decision::ConfirmationClosed { winner })
    }

    fn limits(&self, allowance: &Allowance) -> RaceLimits {
        let costs = Costs::new(&self.plan, allowance);
        let searched = self.ledger.total() - self.ledger.count(Purpose::Confirm);
        let trials = allowance.max_trials.saturating_sub(searched + costs.guesses + 2 * costs.test_pairs);
        RaceLimits { trials, pairs: allowance.per_candidate(self.plan.validation_tasks) }
    }

    /// What the budget still allows. Wrong guesses are paid from their own share, so this is the same for any number
    /// of workers.
    pub(super) fn trials_left(&self, allowance: &Allowance) -> u32 {
        let unused = self.race().map_or(0, |race| self.ledger.count(Purpose::Confirm) - race.trials());
        let spent = self.ledger.total() - unused + Costs::new(&self.plan, allowance).guesses;
        allowance.max_trials.saturating_sub(spent).min(allowance.affordable_trials.unwrap_or(u32::MAX))
    }
}
