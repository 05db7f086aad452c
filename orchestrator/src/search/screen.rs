//! The screen: a few validation trials that rank candidates and drop the plainly bad. It proves nothing.

use std::collections::BTreeMap;

use super::estimate::{Costs, Noise};
use super::plan::Allowance;
use super::race::PLAIN_LOSS_ALPHA;
use super::sample::{ByTask, Moments};
use super::scale::{ROUNDING, Scale};
use super::state::Search;
use crate::journal::{Decision, Depth, Dropped, Mean, Purpose, TableRow, Verdict};
use crate::spec::{CandidateId, Metric};

const BASELINE: CandidateId = CandidateId::BASELINE;

/// The screen results of `agent-0` and the pool.
pub struct Screen<'a> {
    search: &'a Search,
    pub scales: Vec<Scale>,
    pool: Vec<CandidateId>,
    scores: BTreeMap<CandidateId, Vec<ByTask>>,
    glance: u32,
    full: u32,
}

impl<'a> Screen<'a> {
    pub fn new(search: &'a Search, allowance: &Allowance) -> Self {
        let (scales, pool) = (search.scales(), search.pool());
        let scores = pool.iter().chain([&BASELINE]).map(|&member| (member, search.screened(member, &scales))).collect();
        let Costs { glance, full, .. } = Costs::new(&search.plan, allowance, &Noise::default());
        Self { search, scales, pool, scores, glance, full }
    }

    /// Newcomers get a glance; then, one at a time, those that could take the lead get a full screen.
    pub fn next_depths(&self) -> Vec<Depth> {
        let glance = if self.pool.len() == 1 { self.full } else { self.glance };
        let wanted = self.pool.iter().map(|&member| (member, glance)).chain([(BASELINE, self.full)]);
        let short = wanted.filter(|&(member, trials)| self.depth(member) < trials && !self.pool.is_empty());
        let mut depths: Vec<_> = short.map(|(candidate, trials)| Depth { candidate, trials }).collect();
        if depths.is_empty() {
            depths.extend(self.challenger().map(|candidate| Depth { candidate, trials: self.full }));
        }
        depths
    }

    fn challenger(&self) -> Option<CandidateId> {
        let leader = self.ranked().into_iter().find(|&member| self.is_full(member)).unwrap_or(BASELINE);
        let hope = |member: CandidateId| {
            let differences = self.objectives().map(|metric| self.differences(member, leader, metric).estimate());
            differences.map(|difference| difference.mean + difference.se).fold(f64::MIN, f64::max)
        };
        // With no noise, a round that has found nothing yet looks at everything: the gain may lie in one task.
        let born = |member| self.search.lineage.proposal(member).map_or(0, |proposal| proposal.round);
        let thorough = self.search.plan.deterministic && born(leader) < self.search.round.number;
        let open = self.pool.iter().filter(|&&member| !self.is_full(member) && self.floor_breach(member).is_none());
        let hopeful = open.map(|&member| (member, hope(member)));
        let hopeful = hopeful.filter(|&(member, hope)| hope > ROUNDING || (thorough && born(member) > born(leader)));
        hopeful.min_by(|a, b| b.1.total_cmp(&a.1)).map(|(member, _)| member)
    }

    pub fn close(&self) -> Decision {
        let mut survivors = self.ranked();
        survivors.truncate(self.search.plan.max_survivors.max(1) as usize);
        let out = self.pool.iter().filter(|member| !survivors.contains(member));
        let drops = out.map(|&candidate| self.drop(candidate)).collect();
        let screened = self.scores.keys().filter(|&&member| self.depth(member) > 0);
        let row =
            |&candidate| TableRow { candidate, validation: self.search.means(&self.scores[&candidate], &self.scales) };
        Decision::RoundClosed { round: self.search.round.number, survivors, drops, table: screened.map(row).collect() }
    }

    fn drop(&self, candidate: CandidateId) -> Dropped {
        let (verdict, reason) = match self.floor_breach(candidate) {
            Some(reason) => (Verdict::BelowFloor, reason),
            None if self.looks_better(candidate) => {
                (Verdict::Undecided, format!("{}, but others ranked higher.", self.summary(candidate)))
            }
            None => (Verdict::NoBetter, format!("{}.", self.summary(candidate))),
        };
        Dropped { candidate, verdict, reason }
    }

    /// The start of a sentence, with the figures.
    pub fn summary(&self, candidate: CandidateId) -> String {
        let gains = self.objectives().map(|metric| {
            let gain = self.scales[metric].units(self.gain(candidate, metric));
            format!("{gain:+.3} on {}", self.metric(metric).name)
        });
        format!("It gained {} over agent-0 {}", gains.collect::<Vec<_>>().join(" and "), self.extent(candidate))
    }

    fn extent(&self, candidate: CandidateId) -> String {
        let (trials, tasks) = (self.depth(candidate), self.search.plan.validation_tasks);
        match self.search.plan.deterministic {
            true => format!("on {trials} of {tasks} validation tasks"),
            false => format!("in a screen of {trials} trials"),
        }
    }

    /// Why this candidate plainly breaks a floor, if it does.
    fn floor_breach(&self, candidate: CandidateId) -> Option<String> {
        let plan = &self.search.plan;
        let exact = plan.deterministic && self.is_full(candidate);
        plan.metrics().zip(&self.scales).enumerate().find_map(|(index, (metric, scale))| {
            let (name, is_floor) = (&metric.name, index >= plan.objectives.len());
            if is_floor && self.search.ledger.rows(candidate, Purpose::Screen).any(|row| row.lacks(index)) {
                return Some(unmeasured(name));
            }
            let below = |sample: Moments, limit: f64| match exact {
                true => sample.mean < limit - ROUNDING,
                false => sample.n > 2.0 && sample.estimate().shown_below(limit - ROUNDING, PLAIN_LOSS_ALPHA),
            };
            let (own, baseline) = (&self.scores[&candidate][index], &self.scores[&BASELINE][index]);
            let rows = self.search.ledger.rows(candidate, Purpose::Screen);
            let scores = rows.map(|row| (scale.score(row.values[index]), baseline.0.get(&row.task)));
            let losses: Moments = scores.clone().filter_map(|(own, baseline)| Some(own - baseline?.mean)).collect();
            let margin = scale.margin(metric, true);
            if is_floor && below(losses, -margin) {
                let (loss, margin, extent) = (scale.units(-losses.mean), scale.units(margin), self.extent(candidate));
                return Some(format!("It lost {loss:.3} on the floor {name} {extent}; {margin:.3} is allowed."));
            }
            let floor = metric.floor.filter(|&floor| below(scores.map(|s| s.0).collect(), scale.score(Some(floor))))?;
            Some(under_absolute_floor(name, scale.value(own.mean()), floor))
        })
    }

    /// Those that look better than `agent-0` and break no floor: the fully screened first, front by front.
    pub fn ranked(&self) -> Vec<CandidateId> {
        let fit = |member: &CandidateId| self.looks_better(*member) && self.floor_breach(*member).is_none();
        let (full, partial): (Vec<_>, Vec<_>) = self.pool.iter().copied().filter(fit).partition(|&m| self.is_full(m));
        let mut ranked = Vec::new();
        for mut rest in [full, partial] {
            while !rest.is_empty() {
                let mut front: Vec<_> = self.front(&rest).collect();
                let total = |member| self.objectives().map(|metric| self.gain(member, metric)).sum::<f64>();
                front.sort_by(|&a, &b| total(b).total_cmp(&total(a)).then(a.cmp(&b)));
                rest.retain(|member| !front.contains(member));
                ranked.append(&mut front);
            }
        }
        ranked
    }

    /// The members that no other beats on every objective. Of two that are equal, the older counts.
    pub fn front(&self, members: &[CandidateId]) -> impl Iterator<Item = CandidateId> {
        let beats = |a: CandidateId, b: CandidateId| {
            let leads = || self.objectives().map(|metric| self.gain(a, metric) - self.gain(b, metric));
            let comparable = self.is_full(a) || !self.is_full(b);
            comparable && leads().all(|lead| lead >= 0.0) && (a < b || leads().any(|lead| lead > 0.0))
        };
        let any_full = members.iter().any(|&member| self.is_full(member));
        let unbeaten = move |&member: &CandidateId| !members.iter().any(|&other| beats(other, member));
        members.iter().copied().filter(move |&member| self.is_full(member) || !any_full).filter(unbeaten)
    }

    /// One parent for each proposal, shared out by the number of tasks that each survivor leads on.
    pub fn parents(&self, count: usize) -> Vec<CandidateId> {
        let survivors: Vec<_> = self.search.survivors.iter().copied().filter(|&member| self.is_full(member)).collect();
        let mut leads = vec![0.0; survivors.len()];
        for metric in self.objectives() {
            for task in self.scores[&BASELINE][metric].0.keys() {
                let score =
                    |place: usize| self.scores[&survivors[place]][metric].0.get(task).map_or(f64::MIN, |t| t.mean);
                if let Some(best) = (0..survivors.len()).min_by(|&a, &b| score(b).total_cmp(&score(a))) {
                    leads[best] += 1.0;
                }
            }
        }
        let mut children = vec![0.0; survivors.len()];
        let pick = |turn: usize| {
            let claim =
                |place: usize| if turn + place == 0 { f64::MAX } else { leads[place] / (children[place] + 1.0) };
            let best = (0..survivors.len()).min_by(|&a, &b| claim(b).total_cmp(&claim(a)));
            best.inspect(|&place| children[place] += 1.0).map_or(BASELINE, |place| survivors[place])
        };
        (0..count).map(pick).collect()
    }

    pub fn meets_targets(&self, candidate: CandidateId) -> bool {
        let reached = |metric: usize| {
            let target = self.scales[metric].score(Some(self.metric(metric).target?));
            Some(self.scores[&candidate][metric].mean() >= target - ROUNDING)
        };
        self.is_full(candidate) && self.objectives().filter_map(reached).reduce(|a, b| a && b).unwrap_or(false)
    }

    /// The objective on which this candidate gained most.
    pub fn best_objective(&self, candidate: CandidateId) -> usize {
        self.objectives().min_by(|&a, &b| self.gain(candidate, b).total_cmp(&self.gain(candidate, a))).unwrap_or(0)
    }

    /// Whether the objectives that it would not be confirmed on hold as floors, going by the means.
    pub fn keeps_other_objectives(&self, candidate: CandidateId) -> bool {
        let margin = |metric: usize| self.scales[metric].margin(self.metric(metric), self.search.plan.deterministic);
        self.objectives().all(|metric| self.gain(candidate, metric) >= -margin(metric) - ROUNDING)
    }

    pub fn noise(&self) -> Noise {
        let variance = |metric: usize| {
            let differences = self.pool.iter().map(|&member| self.differences(member, BASELINE, metric));
            let (scatter, freedom) =
                differences.fold((0.0, 0.0), |(s, f), d| (s + d.scatter, f + (d.n - 1.0).max(0.0)));
            (freedom >= 4.0).then(|| scatter / freedom)
        };
        Noise { pair_variances: (0..self.scales.len()).map(variance).collect() }
    }

    pub fn gain(&self, candidate: CandidateId, metric: usize) -> f64 {
        self.differences(candidate, BASELINE, metric).mean
    }

    pub fn is_full(&self, candidate: CandidateId) -> bool {
        self.depth(candidate) >= self.full
    }

    pub fn depth(&self, candidate: CandidateId) -> u32 {
        self.scores.get(&candidate).map_or(0, |scores| scores[0].trials())
    }

    fn looks_better(&self, candidate: CandidateId) -> bool {
        self.objectives().any(|metric| self.gain(candidate, metric) > ROUNDING)
    }

    fn differences(&self, a: CandidateId, b: CandidateId, metric: usize) -> Moments {
        self.scores[&a][metric].differences(&self.scores[&b][metric])
    }

    fn objectives(&self) -> std::ops::Range<usize> {
        0..self.search.plan.objectives.len()
    }

    fn metric(&self, objective: usize) -> &Metric {
        &self.search.plan.objectives[objective]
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
    format!("Its mean {name} of {mean:.3} is worse than the floor of {floor}.")
}
