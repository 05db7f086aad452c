//! Where every candidate stands, in figures and in words.

use std::collections::BTreeSet;

use super::estimate::confirming_pairs;
use super::lane::{Exit, Lane};
use super::plan::{Allowance, Step};
use super::race::Race;
use super::sample::{ByTask, Estimated};
use super::scale::{PLAIN_MARGIN, ROUNDING, Scale};
use super::screen::{Screen, under_absolute_floor, unmeasured};
use super::state::Search;
use crate::journal::{Basis, Gain, Purpose, Standing, Standings, TestGain, TestResult, Verdict};
use crate::spec::{CandidateId, number, signed};

const BASELINE: CandidateId = CandidateId::BASELINE;

impl Search {
    /// Works at any moment of a run.
    pub fn standings(&self, allowance: &Allowance) -> Standings {
        let screen = Screen::new(self, allowance);
        let winner = self.confirmation.as_ref().and_then(|confirmation| confirmation.winner);
        let baseline = self.screened(BASELINE, &screen.scales);
        let members = [BASELINE].into_iter().chain(self.lineage.proposals().map(|proposal| proposal.candidate));
        let mut candidates: Vec<_> = members.map(|member| self.standing(member, winner, &screen, &baseline)).collect();
        let contenders = self.contenders(&screen);
        candidates.sort_by(|a, b| {
            let place =
                |s: &Standing| contenders.iter().position(|&member| member == s.candidate).unwrap_or(usize::MAX);
            let gain = |s: &Standing| s.gains.first().map_or(f64::MIN, |gain| gain.gain);
            (tier(a.verdict), place(a)).cmp(&(tier(b.verdict), place(b))).then(gain(b).total_cmp(&gain(a)))
        });
        let leads = |s: &&Standing| {
            let mut gains = s.gains.iter().take(self.plan.objectives.len());
            contenders.contains(&s.candidate) && gains.any(|gain| gain.gain > ROUNDING)
        };
        let leader = winner.or_else(|| candidates.iter().find(leads).map(|standing| standing.candidate));
        let finished = self.confirmation.as_ref().is_some_and(|confirmation| {
            let tested = confirmation.test_pairs.is_some() && !self.has_queued_trials();
            confirmation.closed && (winner.is_none() || self.plan.test_tasks == 0 || tested)
        });
        let unsettled = leader.filter(|_| winner.is_none() && !finished);
        Standings {
            winner,
            leader,
            finished,
            budget_spent: !finished && self.next(allowance, &BTreeSet::new()) == Step::Stop,
            attempts_spent: self.race().is_some_and(Race::is_out_of_attempts),
            search_stopped: self.confirmation.as_ref().map(|confirmation| confirmation.why),
            trials_to_settle: unsettled.map(|leader| self.trials_to_settle(leader, &screen)),
            alpha: self.plan.selection.alpha,
            candidates,
            test: winner.filter(|_| finished).and_then(|winner| self.test_result(winner, &screen.scales)),
        }
    }

    /// Those still in the running, best first.
    fn contenders(&self, screen: &Screen) -> Vec<CandidateId> {
        let mut members = if self.round.open { screen.ranked() } else { self.pool() };
        if let Some(confirmation) = &self.confirmation {
            if confirmation.closed && confirmation.winner.is_none() {
                return Vec::new();
            }
            let lane = |member: CandidateId| self.race()?.lane(member);
            members.retain(|&member| lane(member).is_none_or(|lane| matches!(lane.exit, None | Some(Exit::Confirmed))));
            let merit = |member: CandidateId| lane(member).map(Lane::likely_gain);
            members.sort_by(|&a, &b| merit(b).unwrap_or(f64::MIN).total_cmp(&merit(a).unwrap_or(f64::MIN)));
        }
        members
    }

    fn trials_to_settle(&self, leader: CandidateId, screen: &Screen) -> u32 {
        match self.race().and_then(|race| race.lane(leader)).filter(|lane| lane.pairs >= 2) {
            Some(lane) => (2.0 * lane.pairs_to_pass().ceil()) as u32,
            None => {
                let gain = screen.gain(leader, screen.best_objective(leader)).max(self.plan.selection.delta / 2.0);
                let trials = confirming_pairs(&self.plan, &screen.noise(), gain).saturating_mul(2);
                trials.saturating_sub(self.ledger.count(Purpose::Confirm)).max(1)
            }
        }
    }

    fn standing(
        &self,
        candidate: CandidateId,
        winner: Option<CandidateId>,
        screen: &Screen,
        baseline: &[ByTask],
    ) -> Standing {
        let scales = &screen.scales;
        let lane = self.race().and_then(|race| race.lane(candidate)).filter(|lane| lane.pairs > 0);
        let gains = match lane {
            _ if candidate == BASELINE => Vec::new(),
            Some(lane) => self.race_gains(lane, scales),
            None => self.screen_gains(candidate, baseline, scales),
        };
        let (verdict, reason) = match (self.dropped.get(&candidate), lane) {
            _ if candidate == BASELINE => (Verdict::Baseline, "The agent as it was given.".to_owned()),
            (Some(dropped), _) => (dropped.verdict, dropped.reason.clone()),
            (None, Some(lane)) => self.race_verdict(lane, winner, &gains, scales),
            (None, None) if screen.depth(candidate) == 0 => {
                (Verdict::Undecided, "It has not run on validation.".to_owned())
            }
            (None, None) if winner == Some(candidate) => (
                Verdict::Winner,
                format!("{}, and a second sweep of both gave the same scores.", screen.summary(candidate)),
            ),
            (None, None) if self.survivors.contains(&candidate) => {
                let but =
                    if screen.keeps_other_objectives(candidate) { "" } else { ", trading one objective for another" };
                (Verdict::Survivor, format!("{}{but}.", screen.summary(candidate)))
            }
            (None, None) => (Verdict::Undecided, format!("{}; its round is not over.", screen.summary(candidate))),
        };
        // Trials that the race started on a guess and never read are left out, as they depend on timing.
        let raced = match self.race() {
            Some(race) if candidate == BASELINE => race.baseline_pairs() as usize,
            Some(_) => lane.map_or(0, |lane| lane.pairs as usize),
            None => usize::MAX,
        };
        let rows = self
            .ledger
            .rows(candidate, Purpose::Screen)
            .chain(self.ledger.rows(candidate, Purpose::Confirm).take(raced));
        let scores: Vec<_> = scales.iter().enumerate().map(|(m, scale)| ByTask::new(rows.clone(), m, scale)).collect();
        let mut validation = self.means(&scores, scales);
        for (index, metric) in self.plan.metrics().enumerate() {
            if rows.clone().all(|row| row.lacks(index)) {
                validation.remove(&metric.name);
            }
        }
        let proposal = self.lineage.proposal(candidate);
        Standing {
            candidate,
            parent: proposal.map(|proposal| proposal.parent),
            merged_with: proposal.and_then(|proposal| proposal.merge_with),
            round: proposal.map_or(0, |proposal| proposal.round),
            verdict,
            reason,
            validation,
            gains,
        }
    }

    fn screen_gains(&self, candidate: CandidateId, baseline: &[ByTask], scales: &[Scale]) -> Vec<Gain> {
        let (plan, scores) = (&self.plan, self.screened(candidate, scales));
        let gains = plan.metrics().zip(scales).enumerate().filter_map(|(index, (metric, scale))| {
            let shared = scores[index].differences(&baseline[index]).n as usize;
            let exact = plan.deterministic && shared == plan.validation_tasks;
            let gain = scores[index].gain_over(&baseline[index]);
            let gain = if exact { Estimated::exact(gain.mean) } else { gain.hedged(scores[index].trials(), scale) };
            (shared > 0).then(|| Gain {
                metric: metric.name.clone(),
                gain: scale.units(gain.mean),
                interval: gain.interval_in_units(plan.selection.alpha, scale),
                margin: (index >= plan.objectives.len()).then(|| scale.units(scale.margin(metric, plan.deterministic))),
                basis: if exact { Basis::Exact } else { Basis::Screen },
                n: scores[index].trials(),
            })
        });
        gains.collect()
    }

    fn race_gains(&self, lane: &Lane, scales: &[Scale]) -> Vec<Gain> {
        let gains =
            self.plan.metrics().zip(scales).zip(&lane.gauges).enumerate().map(|(index, ((metric, scale), gauge))| {
                let gain = gauge.track.gain().mean;
                Gain {
                    metric: metric.name.clone(),
                    gain: scale.units(gain),
                    interval: scale.interval_in_units([
                        gauge.track.lowest_gain().min(gain),
                        gain.max(-gauge.mirror.lowest_gain()),
                    ]),
                    margin: (index != lane.objective).then(|| scale.units(gauge.claim.margin)),
                    basis: Basis::Race,
                    n: lane.pairs,
                }
            });
        gains.collect()
    }

    fn race_verdict(
        &self,
        lane: &Lane,
        winner: Option<CandidateId>,
        gains: &[Gain],
        scales: &[Scale],
    ) -> (Verdict, String) {
        let figures = |metric: usize| {
            let Gain { metric, gain, interval, .. } = &gains[metric];
            let interval =
                interval.map_or(String::new(), |[low, high]| format!(" ({} to {})", signed(low), signed(high)));
            format!("{}{interval} on {metric}", signed(*gain))
        };
        let pairs = if lane.pairs == 1 { "1 fresh pair".to_owned() } else { format!("{} fresh pairs", lane.pairs) };
        let gained = format!("In {pairs} with agent-0 it scored {}", figures(lane.objective));
        match lane.exit {
            Some(Exit::Confirmed) if winner.is_some() => {
                let floors = (0..gains.len()).filter(|&metric| metric != lane.objective);
                let held = floors.map(|m| {
                    format!("; {} is within the margin of {}", figures(m), number(gains[m].margin.unwrap_or(0.0)))
                });
                (Verdict::Winner, format!("{gained}{}.", held.collect::<String>()))
            }
            Some(Exit::NoGain) => {
                let delta = number(scales[lane.objective].units(self.plan.selection.delta));
                (Verdict::NoBetter, format!("{gained}, so the gain worth finding, {delta}, is unlikely."))
            }
            Some(Exit::OutsideMargin(metric)) => {
                let margin = gains[metric].margin.unwrap_or(0.0);
                let verdict = if gains[metric].gain < -margin / 2.0 && !self.comparing {
                    Verdict::BelowFloor
                } else {
                    Verdict::Undecided
                };
                (
                    verdict,
                    format!(
                        "{gained}, but {} could not be shown within the margin of {}.",
                        figures(metric),
                        number(margin)
                    ),
                )
            }
            Some(Exit::PlainLoss(metric)) => {
                let allowed = number(scales[metric].units(PLAIN_MARGIN));
                let (name, loss) = (&gains[metric].metric, number(-gains[metric].gain));
                (
                    Verdict::BelowFloor,
                    format!(
                        "{gained}, but lost {loss} on {name}: more than {allowed}, and not by chance. Set `margin` to allow that."
                    ),
                )
            }
            Some(Exit::UnderAbsoluteFloor(metric)) => {
                let floor = self.plan.metrics().nth(metric).and_then(|metric| metric.floor).unwrap_or_default();
                let mean = scales[metric].value(lane.gauges[metric].own.mean);
                (Verdict::BelowFloor, under_absolute_floor(&gains[metric].metric, mean, floor))
            }
            Some(Exit::ShownWorse(metric)) => {
                let verdict = if metric < self.plan.objectives.len() { Verdict::NoBetter } else { Verdict::BelowFloor };
                (verdict, format!("In {pairs} with agent-0 it scored {}, which is not chance.", figures(metric)))
            }
            Some(Exit::Unmeasured(metric)) => (Verdict::BelowFloor, unmeasured(&gains[metric].metric)),
            _ => {
                let unproven = lane.gauges.iter().position(|gauge| !gauge.track.passed);
                let end = match (winner, unproven) {
                    (Some(winner), _) => format!("the race ended when {winner} was confirmed"),
                    (None, Some(floor)) if lane.gauges[lane.objective].track.passed => {
                        format!("{} is not yet shown to be within its margin", figures(floor))
                    }
                    (None, _) => "that is too little evidence to confirm it".to_owned(),
                };
                (Verdict::Undecided, format!("{gained}; {end}."))
            }
        }
    }

    fn test_result(&self, winner: CandidateId, scales: &[Scale]) -> Option<TestResult> {
        let pairs = self.confirmation.as_ref()?.test_pairs?;
        let tasks = pairs.min(self.plan.test_tasks as u32);
        let rows = |candidate| self.ledger.rows(candidate, Purpose::Test);
        let gains = self.plan.metrics().zip(scales).enumerate().filter_map(|(index, (metric, scale))| {
            let [own, baseline] = [winner, BASELINE].map(|side| ByTask::new(rows(side), index, scale));
            let across = own.differences(&baseline).estimate().hedged(tasks, scale);
            let within = match (tasks as usize == self.plan.test_tasks, self.plan.deterministic) {
                (true, true) => Estimated::exact(across.mean),
                (true, false) => own.gain_over(&baseline).hedged(pairs, scale),
                (false, _) => across,
            };
            let interval = |gain: Estimated| gain.interval_in_units(self.plan.selection.alpha, scale);
            (!rows(winner).chain(rows(BASELINE)).any(|row| row.lacks(index))).then(|| TestGain {
                metric: metric.name.clone(),
                baseline: scale.value(baseline.mean()),
                candidate: scale.value(own.mean()),
                gain: scale.units(across.mean),
                these_tasks: interval(within),
                new_tasks: interval(across),
            })
        });
        Some(TestResult { candidate: winner, tasks, pairs, gains: gains.collect() })
    }
}

fn tier(verdict: Verdict) -> u8 {
    match verdict {
        Verdict::Winner => 0,
        Verdict::Survivor | Verdict::Undecided => 1,
        Verdict::Baseline => 2,
        Verdict::NoBetter => 3,
        Verdict::BelowFloor => 4,
        Verdict::Broken | Verdict::Duplicate | Verdict::Rejected => 5,
    }
}
