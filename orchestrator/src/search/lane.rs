//! One finalist in the race: its evidence on every metric, and when that confirms it or rules it out.

use super::expected::Expected;
use super::ledger::Row;
use super::sample::Moments;
use super::scale::{PLAIN_MARGIN, ROUNDING, Scale};
use super::state::Search;
use super::track::{Claim, Hindsight, Track};
use crate::journal::{Finalist, HeadStart, Purpose};
use crate::spec::CandidateId;

/// Pairs that every finalist gets before the most promising is preferred.
pub const WARM_UP: u32 = 2;
/// Up to this many tasks, stakes change and the evidence is read only between sweeps.
pub const FEW_TASKS: usize = 16;
/// Log odds below which the race gives up on showing a gain, a floor that holds, or a loss.
const HOPELESS_OBJECTIVE: f64 = -2.0;
const HOPELESS_FLOOR: f64 = -2.8;
const HOPELESS_LOSS: f64 = -3.0;
/// The level of the one test for a loss that is inside the default margin but plain to see.
pub const PLAIN_LOSS_ALPHA: f64 = 0.01;
/// Bets on a floor are sized for at least this much room, as a margin may be zero.
const LEAST_ROOM: f64 = 0.01;

/// How a finalist left the race. The numbers are metrics.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Exit {
    Confirmed,
    NoGain,
    OutsideMargin(usize),
    PlainLoss(usize),
    UnderAbsoluteFloor(usize),
    Unmeasured(usize),
    /// Only when two given agents are compared.
    ShownWorse(usize),
    Withdrawn,
}

#[derive(Clone, Debug)]
pub struct Lane {
    pub candidate: CandidateId,
    pub objective: usize,
    pub pairs: u32,
    pub exit: Option<Exit>,
    pub gauges: Vec<Gauge>,
    /// Keeps the race on the screen's favourite unless another is clearly ahead: evidence does not carry over.
    favour: f64,
    /// Whether it matters to show a loss, and not only to give up on a gain.
    two_sided: bool,
    visits: Vec<u32>,
    /// All that the race has read, paired with this finalist or not.
    pub baseline_trials: f64,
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
    /// The sum, over this finalist's pairs, of the baseline's usual score on the task.
    usual: f64,
    absolute_floor: Option<f64>,
    default_margin: bool,
}

impl Lane {
    pub fn new(search: &Search, scales: &[Scale], finalist: &Finalist) -> Self {
        let (plan, ledger) = (&search.plan, &search.ledger);
        let objective = plan.objectives.iter().position(|metric| metric.name == finalist.objective).unwrap_or(0);
        let gauges = plan.metrics().zip(scales).enumerate().map(|(index, (metric, scale))| {
            let margin = if index == objective { 0.0 } else { scale.margin(metric, false) };
            let target = if index == objective { plan.selection.delta } else { margin.max(LEAST_ROOM) };
            let head_start = finalist.head_starts.get(index).copied().unwrap_or_default();
            let claim = Claim { margin, target, alpha: finalist.alpha, head_start };
            let expected = (plan.validation_tasks <= FEW_TASKS).then(|| {
                let mut expected = Expected::new(plan.validation_tasks);
                for (side, agent) in [finalist.candidate, CandidateId::BASELINE].into_iter().enumerate() {
                    let screened = ledger.rows(agent, Purpose::Screen);
                    screened.for_each(|row| expected.add(row.task, side, scale.score(row.values[index])));
                }
                expected
            });
            let mirrored = Claim {
                margin: if index == objective { 0.0 } else { -scale.margin(metric, true) },
                target: plan.selection.delta,
                // A loss on any metric fails a comparison, so they share its chance of a false alarm.
                alpha: finalist.alpha / if search.comparing { scales.len() as f64 } else { 1.0 },
                head_start: HeadStart::default(),
            };
            Gauge {
                mirror: Track::new(mirrored, scale, expected.as_ref().map(Expected::swapped)),
                claim,
                track: Track::new(claim, scale, expected),
                own: Moments::default(),
                baseline: Moments::default(),
                usual: 0.0,
                absolute_floor: metric.floor.map(|floor| scale.score(Some(floor)) - ROUNDING),
                default_margin: index != objective && metric.margin.is_none(),
            }
        });
        Self {
            candidate: finalist.candidate,
            objective,
            pairs: 0,
            exit: None,
            gauges: gauges.collect(),
            favour: plan.selection.delta * finalist.alpha / plan.selection.alpha,
            two_sided: search.comparing,
            visits: vec![0; plan.validation_tasks],
            baseline_trials: 0.0,
        }
    }

    /// `depth` counts the pairs that are expected, too.
    pub fn priority(&self, depth: u32) -> f64 {
        let Gauge { claim, track, .. } = &self.gauges[self.objective];
        match (claim.head_start.pairs > 0.0, self.pairs) {
            (false, _) if depth < WARM_UP => f64::MAX,
            (false, 0) => 0.0,
            (false, _) => track.optimistic_mean(self.hindsight(self.objective)),
            (true, _) => self.likely_gain() + self.favour,
        }
    }

    pub fn likely_gain(&self) -> f64 {
        let gauge = &self.gauges[self.objective];
        if self.pairs == 0 {
            gauge.claim.head_start.gain
        } else {
            gauge.track.likely_gain(self.hindsight(self.objective))
        }
    }

    pub fn pairs_to_pass(&self) -> f64 {
        self.gauges.iter().map(|gauge| gauge.track.pairs_to_pass()).fold(1.0, f64::max)
    }

    /// The baseline's usual score on a task has changed by this much.
    pub fn usual_moved(&mut self, metric: usize, task: usize, by: f64) {
        self.gauges[metric].usual += f64::from(self.visits[task]) * by;
    }

    pub fn add(&mut self, own: &Row, baseline: &Row, usual: &[Moments], scales: &[Scale], patience: u32) {
        self.pairs += 1;
        let task = own.task;
        self.visits[task] += 1;
        for (metric, (gauge, scale)) in self.gauges.iter_mut().zip(scales).enumerate() {
            let (own, baseline) = (scale.score(own.values[metric]), scale.score(baseline.values[metric]));
            gauge.track.add(task, own, baseline);
            gauge.mirror.add(task, baseline, own);
            gauge.own.add(own);
            gauge.usual += usual[metric].mean;
            gauge.baseline.add(baseline);
        }
        let unmeasured = self.floors().find(|&(metric, _)| own.lacks(metric) || baseline.lacks(metric));
        self.exit = unmeasured.map(|(metric, _)| Exit::Unmeasured(metric)).or_else(|| self.judge(scales, patience));
    }

    fn hindsight(&self, metric: usize) -> Hindsight {
        let Gauge { baseline, usual, .. } = &self.gauges[metric];
        Hindsight { luck: baseline.mean - usual / baseline.n, baseline_trials: self.baseline_trials }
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
        if let Some(metric) = self.gauges.iter().position(|gauge| self.two_sided && gauge.mirror.passed) {
            return Some(Exit::ShownWorse(metric));
        }
        let none = Hindsight { luck: 0.0, baseline_trials: f64::from(self.pairs) };
        let may_show_loss = |gauge: &Gauge| !gauge.track.passed && gauge.mirror.promise(none) > HOPELESS_LOSS;
        if !swept || (self.two_sided && self.gauges.iter().any(may_show_loss)) {
            return None;
        }
        let hopeless = unproven.find(|&(metric, gauge)| gauge.track.promise(self.hindsight(metric)) < HOPELESS_FLOOR);
        let no_gain = !objective.passed && objective.promise(self.hindsight(self.objective)) < HOPELESS_OBJECTIVE;
        let exit = hopeless.map(|(metric, _)| Exit::OutsideMargin(metric)).or(no_gain.then_some(Exit::NoGain))?;
        Some(self.under_absolute_floor().unwrap_or(exit))
    }

    /// The checks that are made once, when all else is proven.
    fn last_objection(&self) -> Option<Exit> {
        let loses =
            |gauge: &Gauge| gauge.track.gain().estimate().shown_below(-PLAIN_MARGIN - ROUNDING, PLAIN_LOSS_ALPHA);
        let plain_loss = self.gauges.iter().position(|gauge| gauge.default_margin && loses(gauge));
        self.under_absolute_floor().or(plain_loss.map(Exit::PlainLoss))
    }

    fn under_absolute_floor(&self) -> Option<Exit> {
        let under = |gauge: &Gauge| gauge.absolute_floor.is_some_and(|floor| gauge.own.mean < floor);
        self.gauges.iter().position(under).map(Exit::UnderAbsoluteFloor)
    }
}
