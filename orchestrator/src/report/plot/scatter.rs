//! The first objective against the round, and against cost.

use std::collections::BTreeMap;

use super::svg::{Axis, LETTER_WIDTH, Point, Svg, WIDTH};
use crate::journal::{Decision, History, Standing, Standings, Verdict};
use crate::report::spending::{PerTrial, per_trial};
use crate::report::tasks::sign;
use crate::report::text::clipped;
use crate::spec::{CandidateId, Direction, Metric};

const HEIGHT: f64 = 340.0;
const LEFT: f64 = 64.0;
const RIGHT: f64 = WIDTH - 24.0;
const TOP: f64 = 40.0;
const BOTTOM: f64 = HEIGHT - 72.0;
/// With more candidates than this, only those that matter are named.
const MOST_NAMED: usize = 12;

struct Dot<'a> {
    of: &'a Standing,
    x: f64,
    y: f64,
}

fn dots<'a>(standings: &'a Standings, metric: &Metric, x: impl Fn(&Standing) -> Option<f64>) -> Vec<Dot<'a>> {
    let dot = |of: &'a Standing| Some(Dot { of, x: x(of)?, y: of.validation.get(&metric.name)?.mean });
    standings.candidates.iter().filter_map(dot).collect()
}

pub fn progress(history: &History, standings: &Standings) -> Option<Svg> {
    let metric = history.setup.config.objective_function.first().filter(|_| !history.setup.compared)?;
    let mut dots = dots(standings, metric, |standing| Some(standing.round.into()));
    let mut rounds = BTreeMap::<u32, Vec<&mut Dot>>::new();
    dots.iter_mut().for_each(|dot| rounds.entry(dot.of.round).or_default().push(dot));
    let last = *rounds.keys().last().filter(|last| **last > 0)?;
    for siblings in rounds.values_mut() {
        siblings.sort_by_key(|dot| dot.of.candidate);
        let (count, spread) = (siblings.len() as f64, (0.06 * f64::from(last)).min(0.5));
        siblings.iter_mut().zip(0..).for_each(|(dot, n)| dot.x += spread * ((f64::from(n) + 0.5) / count - 0.5));
    }
    let leaders = history.decisions().filter_map(|decision| match decision {
        Decision::RoundClosed { survivors, .. } => survivors.first().copied(),
        _ => None,
    });
    let mut path: Vec<_> = [CandidateId::BASELINE].into_iter().chain(leaders).collect();
    path.dedup();
    let x = Axis::over([0.0, last.into()], LEFT, RIGHT);
    let mut ticks = x.ticks(20);
    ticks.retain(|(round, _)| (round - round.round()).abs() < 1e-9 && (0.0..=last.into()).contains(round));
    ticks.iter_mut().for_each(|(round, label)| *label = format!("{round:.0}"));
    Some(draw(metric, "by round", (&x, ticks, "Round in which it was proposed"), &dots, (&path, "best survivor")))
}

pub fn cost(history: &History, standings: &Standings) -> Option<Svg> {
    let (metric, means) = (history.setup.config.objective_function.first()?, per_trial(history));
    type Measure = (&'static str, fn(&PerTrial) -> Option<f64>);
    let measures: [Measure; 3] = [
        ("USD a trial", |mean| mean.cost_usd),
        ("Tokens a trial", |mean| Some(mean.tokens)),
        ("The agent's seconds a trial", |mean| Some(mean.seconds)),
    ];
    let is_known = |(_, of): &Measure| means.values().map(of).sum::<Option<f64>>().is_some_and(|sum| sum > 0.0);
    let (unit, measure) = measures.into_iter().find(is_known)?;
    let dots = dots(standings, metric, |standing| measure(means.get(&standing.candidate)?));

    let mut sound: Vec<_> =
        dots.iter().filter(|dot| !matches!(dot.of.verdict, Verdict::BelowFloor | Verdict::Broken)).collect();
    sound.sort_by(|a, b| a.x.total_cmp(&b.x).then((b.y * sign(metric)).total_cmp(&(a.y * sign(metric)))));
    let mut best = f64::NEG_INFINITY;
    sound.retain(|dot| {
        let is_better = dot.y * sign(metric) > best;
        best = best.max(dot.y * sign(metric));
        is_better
    });
    let front: Vec<_> = sound.iter().map(|dot| dot.of.candidate).collect();
    // From zero, so that a small difference in cost looks small.
    let mut x = Axis::over(dots.iter().map(|dot| dot.x).chain([0.0]), LEFT, RIGHT);
    x.low = 0.0;
    (dots.len() > 1)
        .then(|| draw(metric, "against cost", (&x, x.ticks(10), unit), &dots, (&front, "best for its cost")))
}

/// `path` is the candidates that a line joins, and what it means.
fn draw(
    metric: &Metric,
    subject: &str,
    (x, ticks, unit): (&Axis, Vec<(f64, String)>, &str),
    dots: &[Dot],
    (path, meaning): (&[CandidateId], &str),
) -> Svg {
    let sense = if metric.direction == Direction::Minimize { " (lower is better)" } else { "" };
    let title = format!("Validation {} {subject}{sense}", clipped(&metric.name, 60));
    let mut svg = Svg::new(title.clone(), HEIGHT);
    svg.text((16.0, 20.0), "bold", &title);
    let y = Axis::over(dots.iter().map(|dot| dot.y), BOTTOM, TOP);
    for (value, label) in y.ticks(7) {
        svg.line(&[(LEFT, y.at(value)), (RIGHT, y.at(value))], "grid");
        svg.text((LEFT - 8.0, y.at(value)), "end soft", &label);
    }
    svg.line(&[(LEFT, BOTTOM), (RIGHT, BOTTOM)], "soft");
    for (value, label) in ticks {
        svg.line(&[(x.at(value), BOTTOM), (x.at(value), BOTTOM + 4.0)], "soft");
        svg.text((x.at(value), BOTTOM + 14.0), "middle soft", &label);
    }
    svg.text(((LEFT + RIGHT) / 2.0, BOTTOM + 32.0), "middle soft", unit);

    let places: BTreeMap<_, _> = dots.iter().map(|dot| (dot.of.candidate, (x.at(dot.x), y.at(dot.y)))).collect();
    if let Some((_, level)) = places.get(&CandidateId::BASELINE) {
        svg.line(&[(LEFT, *level), (RIGHT, *level)], "dashed soft");
    }
    svg.line(&path.iter().filter_map(|name| places.get(name).copied()).collect::<Vec<_>>(), "kept");
    dots.iter().rev().for_each(|dot| svg.marker(places[&dot.of.candidate], dot.of.verdict));

    let is_key = |dot: &&Dot| matches!(dot.of.verdict, Verdict::Winner | Verdict::Baseline);
    let is_named = |dot: &&Dot| !is_key(dot) && (dots.len() <= MOST_NAMED || path.contains(&dot.of.candidate));
    let mut taken: Vec<Area> = places.values().map(|&(x, y)| Area { centre: (x, y), reach: (5.0, 5.0) }).collect();
    for dot in dots.iter().filter(is_key).chain(dots.iter().filter(is_named).take(MOST_NAMED)) {
        let name = dot.of.candidate.to_string();
        let mut spots = Area::around(places[&dot.of.candidate], &name);
        let forced = spots.clone().next().filter(|_| is_key(&dot));
        if let Some(spot) = spots.find(|spot| !taken.iter().any(|other| other.meets(spot))).or(forced) {
            let look = if dot.of.verdict == Verdict::Winner { "middle halo bold won" } else { "middle halo" };
            svg.text(spot.centre, look, &name);
            taken.push(spot);
        }
    }
    let verdicts: Vec<_> = dots.iter().map(|dot| dot.of.verdict).collect();
    svg.legend(&verdicts, &[("kept", meaning), ("dashed soft", "agent-0")]);
    svg
}

#[derive(Clone)]
struct Area {
    centre: Point,
    reach: Point,
}

impl Area {
    /// The places for a dot's label, the likeliest first.
    fn around((x, y): Point, label: &str) -> impl Iterator<Item = Self> + Clone + use<> {
        let reach = (label.len() as f64 * LETTER_WIDTH / 2.0, 6.0);
        let aside = reach.0 + 9.0;
        let offsets =
            [(0.0, -15.0), (aside, 0.0), (-aside, 0.0), (0.0, 15.0), (6.0 - aside, -14.0), (aside - 6.0, 14.0)];
        let spots = offsets.into_iter().map(move |(across, down)| Self { centre: (x + across, y + down), reach });
        spots.filter(|spot| spot.centre.0 + spot.reach.0 < WIDTH && spot.centre.0 - spot.reach.0 > LEFT)
    }

    fn meets(&self, other: &Self) -> bool {
        (self.centre.0 - other.centre.0).abs() < self.reach.0 + other.reach.0
            && (self.centre.1 - other.centre.1).abs() < self.reach.1 + other.reach.1
    }
}
