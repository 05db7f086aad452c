//! The confirming race: finalists against `agent-0`, pair by pair, the most promising first.
//!
//! The race is one sequential process that reads the ledger in its own order and waits for the result that it wants
//! next. So its outcome cannot depend on how many trials ran at once or which ended first.

use super::ledger::{Ledger, Row};
use super::plan::Plan;
use super::sample::Moments;
use super::scale::{PLAIN_MARGIN, ROUNDING, Scale};
use super::schedule::Schedule;
use super::track::{Claim, Track};
use crate::journal::{Finalist, Purpose, RaceLimits};
use crate::spec::CandidateId;

/// Pairs that every finalist gets before the most promising is preferred.
const WARM_UP: u32 = 2;
/// No finalist is given up before one sweep, or this many tasks of a longer one: its gain may lie in a single task.
const PATIENCE: u32 = 30;
const HOPELESS_OBJECTIVE: f64 = -1.75;
const HOPELESS_FLOOR: f64 = -3.5;
/// The level of the one test for a loss that is inside the default margin but plain to see.
pub const PLAIN_LOSS_ALPHA: f64 = 0.01;
/// Bets on a floor are sized for at least this much room, as a margin may be zero.
const LEAST_ROOM: f64 = 0.01;
/// Trials may start this many pairs before the race wants them.
pub const LOOKAHEAD: u32 = 64;

/// How a finalist left the race. The numbers are metrics.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Exit {
    Confirmed,
    NoGain,
    OutsideMargin(usize),
    PlainLoss(usize),
    UnderAbsoluteFloor(usize),
    Unmeasured(usize),
    Withdrawn,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub candidate: CandidateId,
    pub objective: usize,
    pub pairs: u32,
    pub exit: Option<Exit>,
    pub gauges: Vec<Gauge>,
}

/// One finalist on one metric.
#[derive(Clone, Debug)]
pub struct Gauge {
    pub claim: Claim,
    pub track: Track,
    /// The same with the sides swapped, for the interval's upper end.
    pub mirror: Track,
    pub own: Moments,
    pub baseline: Moments,
    absolute_floor: Option<f64>,
    default_margin: bool,
}

#[derive(Clone, Debug)]
pub struct Race {
    pub lanes: Vec<Lane>,
    pub limits: RaceLimits,
    pub scales: Vec<Scale>,
    pub schedule: Schedule,
    patience: u32,
}

impl Race {
    pub fn new(plan: &Plan, scales: Vec<Scale>, finalists: &[Finalist], limits: RaceLimits) -> Self {
        let lanes = finalists.iter().map(|finalist| Lane::new(plan, &scales, finalist)).collect();
        let schedule = Schedule::new(plan.seed, Purpose::Confirm, plan.validation_tasks);
        Self { lanes, limits, scales, schedule, patience: (plan.validation_tasks as u32).clamp(WARM_UP, PATIENCE) }
    }

    /// Applies results for as long as the one that is wanted next is there.
    pub fn advance(&mut self, ledger: &Ledger) {
        while let Some(wanted) = self.wanted() {
            let lane = &mut self.lanes[wanted];
            let row = |candidate| ledger.get(candidate, Purpose::Confirm, lane.pairs);
            let (Some(own), Some(baseline)) = (row(lane.candidate), row(CandidateId::BASELINE)) else { break };
            lane.add(own, baseline, &self.scales, self.patience);
        }
        self.schedule.extend_to((self.baseline_pairs() + LOOKAHEAD) as usize);
    }

    pub fn withdraw(&mut self, candidate: CandidateId) {
        self.lanes.iter_mut().filter(|lane| lane.candidate == candidate).for_each(|l| l.exit = Some(Exit::Withdrawn));
    }

    pub fn lane(&self, candidate: CandidateId) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.candidate == candidate)
    }

    pub fn winner(&self) -> Option<CandidateId> {
        self.lanes.iter().find(|lane| lane.exit == Some(Exit::Confirmed)).map(|lane| lane.candidate)
    }

    pub fn is_settled(&self) -> bool {
        self.winner().is_some() || self.lanes.iter().all(|lane| lane.exit.is_some())
    }

    /// Every finalist that is left has used its attempts.
    pub fn is_out_of_attempts(&self) -> bool {
        !self.is_settled() && self.best(|lane| self.lanes[lane].pairs).is_none()
    }

    /// The trials that have been applied.
    pub fn trials(&self) -> u32 {
        self.lanes.iter().map(|lane| lane.pairs).sum::<u32>() + self.baseline_pairs()
    }

    pub fn baseline_pairs(&self) -> u32 {
        self.lanes.iter().map(|lane| lane.pairs).max().unwrap_or(0)
    }

    /// The pairs that the race is likely to want, as (finalist, index). The first is certain.
    pub fn forecast(&self) -> impl Iterator<Item = (CandidateId, u32)> {
        let mut depths: Vec<u32> = self.lanes.iter().map(|lane| lane.pairs).collect();
        let (mut trials, mut shared) = (self.trials(), self.baseline_pairs());
        let pairs = std::iter::from_fn(move || {
            let lane = self.best(|lane| depths[lane])?;
            let index = depths[lane];
            trials += 1 + u32::from(index == shared);
            depths[lane] += 1;
            shared = shared.max(depths[lane]);
            (trials <= self.limits.trials).then_some((self.lanes[lane].candidate, index))
        });
        pairs.take(LOOKAHEAD as usize)
    }

    fn wanted(&self) -> Option<usize> {
        let lane = self.best(|lane| self.lanes[lane].pairs)?;
        let cost = 1 + u32::from(self.lanes[lane].pairs == self.baseline_pairs());
        (self.trials() + cost <= self.limits.trials).then_some(lane)
    }

    fn best(&self, depth: impl Fn(usize) -> u32) -> Option<usize> {
        if self.winner().is_some() {
            return None;
        }
        let open =
            |&lane: &usize| self.lanes[lane].exit.is_none() && self.limits.pairs.is_none_or(|cap| depth(lane) < cap);
        let priority = |lane: usize| if depth(lane) < WARM_UP { f64::MAX } else { self.lanes[lane].priority() };
        (0..self.lanes.len()).filter(open).min_by(|&a, &b| priority(b).total_cmp(&priority(a)))
    }
}

impl Lane {
    fn new(plan: &Plan, scales: &[Scale], finalist: &Finalist) -> Self {
        let objective = plan.objectives.iter().position(|metric| metric.name == finalist.objective).unwrap_or(0);
        let gauges = plan.metrics().zip(scales).enumerate().map(|(index, (metric, scale))| {
            let margin = if index == objective { 0.0 } else { scale.margin(metric, false) };
            let target = if index == objective { plan.selection.delta } else { margin.max(LEAST_ROOM) };
            let claim = Claim { margin, target, alpha: finalist.alpha };
            Gauge {
                claim,
                track: Track::new(claim, scale),
                mirror: Track::new(Claim { margin: 0.0, target: target.max(plan.selection.delta), ..claim }, scale),
                own: Moments::default(),
                baseline: Moments::default(),
                absolute_floor: metric.floor.map(|floor| scale.score(Some(floor)) - ROUNDING),
                default_margin: index != objective && metric.margin.is_none(),
            }
        });
        Self { candidate: finalist.candidate, objective, pairs: 0, exit: None, gauges: gauges.collect() }
    }

    pub fn priority(&self) -> f64 {
        if self.pairs == 0 { 0.0 } else { self.gauges[self.objective].track.optimistic_mean() }
    }

    pub fn pairs_to_pass(&self) -> f64 {
        self.gauges.iter().map(|gauge| gauge.track.pairs_to_pass()).fold(1.0, f64::max)
    }

    fn add(&mut self, own: &Row, baseline: &Row, scales: &[Scale], patience: u32) {
        self.pairs += 1;
        for (metric, (gauge, scale)) in self.gauges.iter_mut().zip(scales).enumerate() {
            let (own, baseline) = (scale.score(own.values[metric]), scale.score(baseline.values[metric]));
            gauge.track.add(own, baseline);
            gauge.mirror.add(baseline, own);
            gauge.own.add(own);
            gauge.baseline.add(baseline);
        }
        let unmeasured = self.floors().find(|&(metric, _)| own.lacks(metric) || baseline.lacks(metric));
        self.exit = unmeasured.map(|(metric, _)| Exit::Unmeasured(metric)).or_else(|| self.judge(scales, patience));
    }

    fn floors(&self) -> impl Iterator<Item = (usize, &Gauge)> {
        self.gauges.iter().enumerate().filter(|&(metric, _)| metric != self.objective)
    }

    fn judge(&self, scales: &[Scale], patience: u32) -> Option<Exit> {
        let objective = &self.gauges[self.objective].track;
        let swept = self.pairs >= patience;
        // A baseline that only ever scores the worst value leaves nothing to lose.
        let cannot_fall = |metric: usize, gauge: &Gauge| swept && scales[metric].bounded && gauge.baseline.mean == 0.0;
        let mut unproven = self.floors().filter(|&(metric, gauge)| !gauge.track.passed && !cannot_fall(metric, gauge));
        if objective.passed && self.floors().all(|(metric, gauge)| gauge.track.passed || cannot_fall(metric, gauge)) {
            return Some(self.last_objection().unwrap_or(Exit::Confirmed));
        }
        if !swept {
            return None;
        }
        let hopeless = unproven.find(|(_, gauge)| gauge.track.promise() < HOPELESS_FLOOR);
        let no_gain = !objective.passed && objective.promise() < HOPELESS_OBJECTIVE;
        hopeless.map(|(metric, _)| Exit::OutsideMargin(metric)).or(no_gain.then_some(Exit::NoGain))
    }

    /// The checks that are made once, when all else is proven.
    fn last_objection(&self) -> Option<Exit> {
        self.gauges.iter().enumerate().find_map(|(metric, gauge)| {
            let loses = || gauge.track.gain().estimate().shown_below(-PLAIN_MARGIN - ROUNDING, PLAIN_LOSS_ALPHA);
            if gauge.absolute_floor.is_some_and(|floor| gauge.own.mean < floor) {
                Some(Exit::UnderAbsoluteFloor(metric))
            } else {
                (gauge.default_margin && loses()).then_some(Exit::PlainLoss(metric))
            }
        })
    }
}
