//! The screen: a few validation trials that rank candidates and drop the plainly bad. It proves nothing.

use std::collections::BTreeMap;
use std::ops::Range;

use super::belief::{Belief, Score};
use super::estimate::{Costs, Noise};
use super::lane::PLAIN_LOSS_ALPHA;
use super::plan::Allowance;
use super::sample::{ByTask, Moments};
use super::scale::{ROUNDING, Scale};
use super::state::Search;
use crate::journal::{Decision, Depth, Dropped, Mean, Purpose, TableRow, Verdict};
use crate::spec::{CandidateId, number, signed};

const BASELINE: CandidateId = CandidateId::BASELINE;
/// No candidate gets more than this many full screens.
const MOST_SCREENS: u32 = 4;
/// The benefit of the doubt, in standard errors, that earns a full screen, and that earns a second look.
const CHALLENGE: f64 = 0.3;
const SECOND_LOOK: f64 = 1.5;

/// The screen results of `agent-0` and the pool.
pub struct Screen<'a> {
    pub(super) search: &'a Search,
    pub scales: Vec<Scale>,
    pub(super) pool: Vec<CandidateId>,
    /// In rank order. In an open round, those that would survive if it closed now.
    pub(super) survivors: Vec<CandidateId>,
    /// For each metric.
    pub(super) scores: BTreeMap<CandidateId, Vec<ByTask>>,
    /// For each metric. None for a deterministic agent, whose scores need no guessing, or before any screen.
    pub(super) beliefs: Vec<Belief>,
    costs: Costs,
    most: u32,
}

impl<'a> Screen<'a> {
    pub fn new(search: &'a Search, allowance: &Allowance) -> Self {
        let (plan, scales, pool) = (&search.plan, search.scales(), search.pool());
        let scores = pool.iter().chain([&BASELINE]).map(|&member| (member, search.screened(member, &scales))).collect();
        let believe = |(metric, scale): (usize, &Scale)| {
            let scores = (0..search.lineage.next_id().0).flat_map(|number| {
                search
                    .ledger
                    .rows(CandidateId(number), Purpose::Screen)
                    .filter(move |row| !row.lacks(metric) || metric < plan.objectives.len())
                    .map(move |row| Score {
                        candidate: number as usize,
                        task: row.task,
                        score: scale.score(row.values[metric]),
                    })
            });
            Belief::fit(&scores.collect::<Vec<_>>(), &search.lineage, plan.validation_tasks, plan.selection.delta)
        };
        let noisy = !plan.deterministic && search.ledger.count(Purpose::Screen) > 0;
        let beliefs = scales.iter().enumerate().filter(|_| noisy).map(believe).collect();
        let costs = Costs::new(plan, allowance);
        let most = allowance.per_candidate(plan.validation_tasks).unwrap_or(u32::MAX);
        let mut screen =
            Self { search, scales, pool, survivors: search.survivors.clone(), scores, beliefs, costs, most };
        if search.round.open {
            screen.survivors = screen.ranked();
            screen.survivors.truncate(plan.max_survivors.max(1) as usize);
        }
        screen
    }

    /// Newcomers get a glance; then, one at a time, those that could take the lead get a full screen.
    pub fn next_depths(&self) -> Vec<Depth> {
        let Costs { glance, full, .. } = self.costs;
        let first = self.pool.iter().map(|&member| (member, if self.pool.len() == 1 { full } else { glance }));
        let mut wanted: BTreeMap<_, _> = first.chain([(BASELINE, full)]).collect();
        wanted.retain(|&member, trials| self.depth(member) < *trials && !self.pool.is_empty());
        if wanted.is_empty() {
            wanted.extend(self.challenger().map(|challenger| (challenger, full)));
        }
        wanted.into_iter().map(|(candidate, trials)| Depth { candidate, trials }).collect()
    }

    fn challenger(&self) -> Option<CandidateId> {
        let plan = &self.search.plan;
        let leader = self.survivors.iter().copied().find(|&member| self.is_full(member)).unwrap_or(BASELINE);
        let hope = |member: CandidateId| {
            let lead = |metric: usize| match self.beliefs.get(metric) {
                Some(belief) => {
                    let error = belief.lead_error(member.0 as usize, leader.0 as usize);
                    self.merit(member, metric) - self.merit(leader, metric) + CHALLENGE * error
                }
                None => {
                    let lead = self.differences(member, leader, metric).estimate();
                    lead.mean + lead.se
                }
            };
            self.objectives().map(lead).fold(f64::MIN, f64::max)
        };
        // With little noise, a round that has found nothing yet looks at everything: the gain may lie in one task.
        let quiet = self.beliefs.first().is_none_or(|belief| belief.noise.sqrt() < plan.selection.delta / 2.0);
        let thorough =
            |member| quiet && self.born(member) == self.search.round.number && self.born(member) > self.born(leader);
        let open = self.pool.iter().filter(|&&member| !self.is_full(member) && self.floor_breach(member).is_none());
        let hopeful =
            open.map(|&member| (member, hope(member))).filter(|&(member, hope)| hope > ROUNDING || thorough(member));
        hopeful.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(member, _)| member)
    }

    /// Before a noisy search ends, trials to spare go to any candidate, dropped or not, that could still be well ahead
    /// of the leader. Early screens are short, and this makes up for those that they wronged.
    pub fn second_looks(&self, spare: u32) -> Vec<Depth> {
        let (search, delta) = (self.search, self.search.plan.selection.delta);
        let leader = self.survivors.first().copied().unwrap_or(BASELINE);
        let depth = |candidate| search.ledger.depth(candidate, Purpose::Screen);
        let further =
            |candidate| Depth { candidate, trials: (depth(candidate) + self.costs.full.div_ceil(2)).min(self.most) };
        let hope = |candidate: CandidateId| {
            let leads = self.beliefs.iter().zip(self.objectives()).map(|(belief, metric)| {
                let error = belief.lead_error(candidate.0 as usize, leader.0 as usize);
                self.merit(candidate, metric) - self.merit(leader, metric) + SECOND_LOOK * error
            });
            leads.fold(f64::MIN, f64::max)
        };
        let in_reach = |candidate: CandidateId| match search.dropped.get(&candidate) {
            Some(dropped) => matches!(dropped.verdict, Verdict::NoBetter | Verdict::Undecided),
            None => candidate != leader && self.floor_breach(candidate).is_none(),
        };
        let rivals = search.lineage.proposals().map(|proposal| proposal.candidate);
        let rivals =
            rivals.filter(|&rival| in_reach(rival) && depth(rival) < self.most.min(MOST_SCREENS * self.costs.full));
        let mut rivals: Vec<_> =
            rivals.map(|rival| (rival, hope(rival))).filter(|&(_, hope)| hope > delta / 2.0).collect();
        rivals.sort_by(|a, b| b.1.total_cmp(&a.1));
        let mut looks: Vec<_> = rivals.iter().take(2).map(|&(rival, _)| further(rival)).collect();
        if looks.iter().any(|look| look.trials > depth(leader)) {
            looks.push(further(leader));
        }
        let cost: u32 = looks.iter().map(|look| look.trials - depth(look.candidate)).sum();
        if cost <= spare { looks } else { Vec::new() }
    }

    pub fn close(&self) -> Decision {
        let survivors = self.survivors.clone();
        let out = self.pool.iter().filter(|member| !survivors.contains(member));
        let drops = out.map(|&candidate| self.drop(candidate)).collect();
        let screened = self.scores.iter().filter(|&(&member, _)| self.depth(member) > 0);
        let table = screened
            .map(|(&candidate, scores)| TableRow { candidate, validation: self.search.means(scores, &self.scales) });
        Decision::RoundClosed { round: self.search.round.number, survivors, drops, table: table.collect() }
    }

    fn drop(&self, candidate: CandidateId) -> Dropped {
        let summary = self.summary(candidate);
        let ahead = self.objectives().any(|metric| self.differences(candidate, BASELINE, metric).mean > ROUNDING);
        let (verdict, reason) = match self.floor_breach(candidate) {
            Some(reason) => (Verdict::BelowFloor, reason),
            None if self.looks_better(candidate) => {
                (Verdict::Undecided, format!("{summary}, and others ranked higher."))
            }
            None if ahead => (Verdict::NoBetter, format!("{summary}, which its relatives' results suggest is luck.")),
            None => (Verdict::NoBetter, format!("{summary}.")),
        };
        Dropped { candidate, verdict, reason }
    }

    /// The start of a sentence, with the figures.
    pub fn summary(&self, candidate: CandidateId) -> String {
        let gains = self.search.plan.objectives.iter().zip(&self.scales).enumerate().map(|(index, (metric, scale))| {
            format!("{} on {}", signed(scale.units(self.differences(candidate, BASELINE, index).mean)), metric.name)
        });
        format!("Against agent-0 it scored {} {}", gains.collect::<Vec<_>>().join(" and "), self.extent(candidate))
    }

    fn extent(&self, candidate: CandidateId) -> String {
        let (trials, tasks) = (self.depth(candidate), self.search.plan.validation_tasks);
        match (self.search.plan.deterministic, trials) {
            (true, _) if tasks == 1 => "on the validation task".to_owned(),
            (true, _) if trials as usize == tasks => format!("over all {tasks} validation tasks"),
            (true, _) => format!("over {trials} of {tasks} validation tasks"),
            (false, 1) => "in a screen of one trial".to_owned(),
            (false, _) => format!("in a screen of {trials} trials"),
        }
    }

    /// Why this candidate plainly breaks a floor, if it does.
    pub(super) fn floor_breach(&self, candidate: CandidateId) -> Option<String> {
        let (plan, rows) = (&self.search.plan, self.search.ledger.rows(candidate, Purpose::Screen));
        let below = |sample: Moments, limit: f64| match plan.deterministic && self.is_full(candidate) {
            true => sample.mean < limit - ROUNDING,
            false => sample.n > 2.0 && sample.estimate().shown_below(limit - ROUNDING, PLAIN_LOSS_ALPHA),
        };
        plan.metrics().zip(&self.scales).enumerate().find_map(|(index, (metric, scale))| {
            let (name, is_floor) = (&metric.name, index >= plan.objectives.len());
            if is_floor && rows.clone().any(|row| row.lacks(index)) {
                return Some(unmeasured(name));
            }
            let (changes, margin) = (self.differences(candidate, BASELINE, index), scale.margin(metric, true));
            let scores: Moments = rows.clone().map(|row| scale.score(row.values[index])).collect();
            // With few tasks the trials stand in for them, though they then share the baseline's luck.
            let changes = match changes.n > 2.0 || plan.deterministic {
                true => changes,
                false => Moments { mean: changes.mean, scatter: 2.0 * scores.scatter, ..scores },
            };
            if is_floor && below(changes, -margin) {
                let ([loss, margin], extent) =
                    ([-changes.mean, margin].map(|it| number(scale.units(it))), self.extent(candidate));
                return Some(format!("It lost {loss} on the floor {name} {extent}; {margin} is allowed."));
            }
            let floor = metric.floor.filter(|&floor| below(scores, scale.score(Some(floor))))?;
            Some(under_absolute_floor(name, scale.value(scores.mean), floor))
        })
    }

    pub fn noise(&self) -> Noise {
        let seen = self.search.ledger.count(Purpose::Screen) >= self.costs.full + 4;
        Noise { pair_variances: self.beliefs.iter().filter(|_| seen).map(|belief| 2.0 * belief.noise).collect() }
    }

    /// The best guess at the gain over `agent-0`.
    pub fn gain(&self, candidate: CandidateId, metric: usize) -> f64 {
        let seen = || self.differences(candidate, BASELINE, metric).mean;
        self.beliefs.get(metric).map_or_else(seen, |belief| belief.gain(candidate.0 as usize))
    }

    pub fn is_full(&self, candidate: CandidateId) -> bool {
        self.depth(candidate) >= self.costs.full
    }

    pub fn depth(&self, candidate: CandidateId) -> u32 {
        self.scores.get(&candidate).map_or(0, |scores| scores[0].trials())
    }

    pub(super) fn born(&self, candidate: CandidateId) -> u32 {
        self.search.lineage.proposal(candidate).map_or(0, |proposal| proposal.round)
    }

    pub(super) fn looks_better(&self, candidate: CandidateId) -> bool {
        self.depth(candidate) > 0 && self.objectives().any(|metric| self.gain(candidate, metric) > ROUNDING)
    }

    pub(super) fn objectives(&self) -> Range<usize> {
        0..self.search.plan.objectives.len()
    }

    fn differences(&self, a: CandidateId, b: CandidateId, metric: usize) -> Moments {
        self.scores[&a][metric].differences(&self.scores[&b][metric])
    }
}

impl Search {
    /// A candidate's screen scores, for each metric.
    pub(super) fn screened(&self, candidate: CandidateId, scales: &[Scale]) -> Vec<ByTask> {
        let rows = || self.ledger.rows(candidate, Purpose::Screen);
        scales.iter().enumerate().map(|(metric, scale)| ByTask::new(rows(), metric, scale)).collect()
    }

    pub(super) fn means(&self, scores: &[ByTask], scales: &[Scale]) -> BTreeMap<String, Mean> {
        let measured = self.plan.metrics().zip(scores).zip(scales).filter(|((_, scores), _)| scores.trials() > 0);
        let mean = |scores: &ByTask, scale: &Scale| Mean { mean: scale.value(scores.mean()), n: scores.trials() };
        measured.map(|((metric, scores), scale)| (metric.name.clone(), mean(scores, scale))).collect()
    }
}

pub fn unmeasured(name: &str) -> String {
    format!("The verifier gave no {name} for a trial that it scored, and a floor that was not measured is not passed.")
}

pub fn under_absolute_floor(name: &str, mean: f64, floor: f64) -> String {
    format!("Its mean {name} of {} is worse than the floor of {floor}.", number(mean))
}
