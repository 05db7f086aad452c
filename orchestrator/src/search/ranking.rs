//! From the screen's results: the order of the survivors, the next parents, and the finalists.

use std::cmp::Ordering;

use statrs::distribution::{ContinuousCDF, Normal};

use super::scale::ROUNDING;
use super::screen::Screen;
use crate::journal::{Finalist, HeadStart};
use crate::spec::{CandidateId, Metric};

const BASELINE: CandidateId = CandidateId::BASELINE;
/// How many noisy trials on one task it takes to half trust that a candidate is unusually good or bad at it.
const TASK_DOUBT: f64 = 6.0;
/// The least share of `alpha` that is worth a place in the race.
const LEAST_SHARE: f64 = 0.1;

struct Placed {
    name: CandidateId,
    /// For each objective.
    merits: Vec<f64>,
    total: f64,
    /// 0 if no other beats it, else one more than the last front that does.
    front: usize,
    /// It gains on one objective at the cost of another.
    trades: bool,
}

impl Screen<'_> {
    /// Those that look better than `agent-0` and break no floor: the fully screened first, front by front.
    pub fn ranked(&self) -> Vec<CandidateId> {
        let fit = |member: &CandidateId| self.looks_better(*member) && self.floor_breach(*member).is_none();
        let (full, partial): (Vec<_>, Vec<_>) = self.pool.iter().copied().filter(fit).partition(|&m| self.is_full(m));
        let in_order = |members: Vec<CandidateId>| {
            let mut placed = self.placed(&members);
            placed.sort_by(|a, b| {
                (a.front, a.trades)
                    .cmp(&(b.front, b.trades))
                    .then(b.total.total_cmp(&a.total))
                    .then(a.name.cmp(&b.name))
            });
            placed.into_iter().map(|member| member.name)
        };
        in_order(full).chain(in_order(partial)).collect()
    }

    /// One member beats another if it is as good on every objective. Of two that are equal, the older counts.
    fn placed(&self, members: &[CandidateId]) -> Vec<Placed> {
        let place = |&name: &CandidateId| {
            let merits: Vec<_> = self.objectives().map(|metric| self.merit(name, metric)).collect();
            Placed { name, total: merits.iter().sum(), merits, front: 0, trades: !self.keeps_other_objectives(name) }
        };
        let mut placed: Vec<_> = members.iter().map(place).collect();
        // In this order, all that beat a member come before it. Adding zero makes -0 equal to 0.
        placed.sort_by(|a, b| {
            let by_merit = b.merits.iter().zip(&a.merits).map(|(b, a)| (b + 0.0).total_cmp(&(a + 0.0)));
            by_merit.fold(Ordering::Equal, Ordering::then).then(a.name.cmp(&b.name))
        });
        for index in 0..placed.len() {
            let beats = |other: &&Placed| other.merits.iter().zip(&placed[index].merits).all(|(its, own)| its >= own);
            placed[index].front = placed[..index].iter().filter(beats).map(|other| other.front + 1).max().unwrap_or(0);
        }
        placed
    }

    /// The gain, discounted by the chance that a floor will fail the race. This keeps the search from building on a
    /// reward hacker whose loss is not yet plain.
    pub(super) fn merit(&self, candidate: CandidateId, objective: usize) -> f64 {
        let plan = &self.search.plan;
        let floors = plan.metrics().zip(&self.scales).zip(&self.beliefs).skip(plan.objectives.len());
        let holds = floors.map(|((metric, scale), belief)| {
            let (number, margin) = (candidate.0 as usize, scale.margin(metric, false));
            Normal::standard()
                .cdf((belief.gain(number) + margin / 2.0) / belief.gain_variance(number).sqrt().max(ROUNDING))
        });
        let gain = self.gain(candidate, objective);
        gain.min(gain * holds.product::<f64>())
    }

    /// Whether the last `rounds` rounds put anything on the front that is clearly ahead of its older ancestor.
    pub fn progressed_within(&self, rounds: u32) -> bool {
        let search = self.search;
        let Some(before) = search.round.number.checked_sub(rounds) else { return true };
        let clearly = if search.plan.deterministic { f64::MIN } else { search.plan.selection.delta / 10.0 };
        let front = self.placed(&self.full_survivors()).into_iter().filter(|member| member.front == 0);
        front.map(|member| member.name).filter(|&member| self.born(member) > before).any(|member| {
            let mut line = std::iter::successors(Some(member), |&child| Some(search.lineage.proposal(child)?.parent));
            let older = line.find(|&ancestor| self.born(ancestor) <= before).unwrap_or(BASELINE);
            let beliefs = || self.beliefs.iter().take(search.plan.objectives.len());
            self.beliefs.is_empty()
                || beliefs().any(|belief| belief.gain(member.0 as usize) - belief.gain(older.0 as usize) > clearly)
        })
    }

    /// One parent for each proposal: the leader first, then the survivors by the number of tasks that each leads on.
    pub fn parents(&self, count: usize) -> Vec<CandidateId> {
        let survivors = self.full_survivors();
        let mut leads = vec![0.0; survivors.len()];
        for metric in self.objectives() {
            for &task in self.scores[&BASELINE][metric].0.keys() {
                let score = |place: usize| self.on_task(survivors[place], metric, task);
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

    /// The mean of its trials on this task, trusted as far as their number allows: one lucky trial leads no task.
    fn on_task(&self, candidate: CandidateId, metric: usize, task: usize) -> f64 {
        let seen = self.scores[&candidate][metric].0.get(&task).copied().unwrap_or_default();
        let Some(belief) = self.beliefs.get(metric) else { return seen.mean };
        let expected = belief.expected(candidate.0 as usize, task);
        let discount = self.gain(candidate, metric) - self.merit(candidate, metric);
        expected + (seen.mean - expected) * seen.n / (seen.n + TASK_DOUBT) - discount
    }

    pub fn meets_targets(&self, candidate: CandidateId) -> bool {
        let reached = |(index, metric): (usize, &Metric)| {
            let target = self.scales[index].score(Some(metric.target?));
            let tasks = self.scores[&candidate][index].0.keys();
            let sum: f64 = tasks.clone().map(|&task| self.on_task(candidate, index, task)).sum();
            let level = sum / tasks.len() as f64 + self.gain(candidate, index) - self.merit(candidate, index);
            // A guess never quite reaches the end of the range, so a screen with no miss at all counts too.
            let flawless = self.scores[&candidate][index].0.values().all(|task| task.mean >= target - ROUNDING);
            Some(level >= target - ROUNDING || flawless)
        };
        let targets = || self.search.plan.objectives.iter().enumerate().filter_map(reached);
        self.is_full(candidate) && targets().reduce(|a, b| a && b).unwrap_or(false)
    }

    /// Each gets a share of `alpha` that follows its chance of being the best. Shares are fixed before the race.
    pub fn finalists(&self) -> Vec<Finalist> {
        let plan = &self.search.plan;
        let screened = self.depth(BASELINE) > 0 && (plan.deterministic || !self.search.comparing);
        let mut chosen = if screened { self.full_survivors() } else { self.search.survivors.clone() };
        chosen.retain(|&member| !screened || self.keeps_other_objectives(member));
        let chance = |member: CandidateId| {
            let (leader, metric) = (chosen[0], self.best_objective(member));
            let Some(belief) = self.beliefs.get(metric) else { return f64::from(!screened || member == leader) };
            let lead = self.merit(member, metric) - self.merit(leader, metric);
            let beats = Normal::standard().cdf(lead / belief.lead_error(member.0 as usize, leader.0 as usize));
            if member == leader { 1.0 } else { beats / 2.0 }
        };
        let shares = chosen.iter().map(|&member| (member, chance(member))).filter(|&(_, chance)| chance >= LEAST_SHARE);
        let shares: Vec<_> = shares.collect();
        let total: f64 = shares.iter().map(|(_, chance)| chance).sum();
        let finalist = |(candidate, chance): (CandidateId, f64)| Finalist {
            candidate,
            objective: plan.objectives[self.best_objective(candidate)].name.clone(),
            alpha: plan.selection.alpha * chance / total,
            head_starts: self
                .beliefs
                .iter()
                .filter(|_| screened)
                .map(|belief| {
                    let number = candidate.0 as usize;
                    HeadStart {
                        gain: belief.gain(number),
                        pairs: 2.0 * belief.noise / belief.gain_variance(number).max(ROUNDING),
                    }
                })
                .collect(),
        };
        shares.into_iter().map(finalist).collect()
    }

    /// The objective on which this candidate gained most.
    pub fn best_objective(&self, candidate: CandidateId) -> usize {
        self.objectives().min_by(|&a, &b| self.gain(candidate, b).total_cmp(&self.gain(candidate, a))).unwrap_or(0)
    }

    /// Whether the objectives that it would not be confirmed on seem to hold as floors.
    pub fn keeps_other_objectives(&self, candidate: CandidateId) -> bool {
        let plan = &self.search.plan;
        plan.objectives.iter().zip(&self.scales).enumerate().all(|(index, (metric, scale))| {
            self.gain(candidate, index) >= -scale.margin(metric, plan.deterministic) - ROUNDING
        })
    }

    fn full_survivors(&self) -> Vec<CandidateId> {
        let screened = |member| {
            self.is_full(member) || (!self.search.plan.deterministic && Some(&member) == self.survivors.first())
        };
        self.survivors.iter().copied().filter(|&member| screened(member)).collect()
    }
}
