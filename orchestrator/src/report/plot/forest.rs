//! Each candidate's gain over agent-0, with its interval and the floors.

use super::svg::{Axis, Svg, WIDTH};
use crate::journal::{Basis, Gain, History, Standings, Verdict};
use crate::report::lineage::class;
use crate::report::tasks::sign;
use crate::report::text::clipped;
use crate::spec::{CandidateId, Metric, signed};

const MOST_ROWS: usize = 50;
const MOST_PANELS: usize = 3;
const NAMES_WIDTH: f64 = 124.0;
const VALUE_WIDTH: f64 = 56.0;
const TOP: f64 = 38.0;

struct Row {
    label: String,
    verdict: Verdict,
    gains: Vec<Gain>,
}

/// One panel a metric, and as many pictures as that takes.
pub fn gains(history: &History, standings: &Standings) -> Vec<Svg> {
    let all = rows(standings);
    let rows = &all[..all.len().min(MOST_ROWS)];
    let metrics: Vec<_> = history.setup.config.metrics().filter(|_| !rows.is_empty()).collect();
    let pitch = if rows.len() > 16 { 17.0 } else { 24.0 };
    let bottom = TOP + pitch * rows.len() as f64;
    let baseline = standings.candidates.iter().find(|standing| standing.candidate == CandidateId::BASELINE);
    let picture = |metrics: &[&Metric]| {
        let mut svg = Svg::new("Each candidate's gain over agent-0".to_owned(), bottom + 58.0);
        for (index, row) in rows.iter().enumerate() {
            let look = if row.verdict == Verdict::Winner { "end bold won" } else { "end" };
            svg.text((NAMES_WIDTH - 12.0, TOP + pitch * (index as f64 + 0.5)), look, &row.label);
        }
        if all.len() > rows.len() {
            svg.text((NAMES_WIDTH - 12.0, bottom + 12.0), "end soft", &format!("and {} more", all.len() - rows.len()));
        }
        let (width, mut has_floor) = ((WIDTH - NAMES_WIDTH) / metrics.len() as f64, false);
        for (index, metric) in metrics.iter().enumerate() {
            let start = baseline.and_then(|baseline| baseline.validation.get(&metric.name));
            let absolute = metric.floor.zip(start).map(|(floor, start)| (floor - start.mean) * sign(metric));
            let is_floor = history.setup.config.regression_metrics.contains(metric);
            let left = NAMES_WIDTH + width * index as f64;
            let name = clipped(&metric.name, (width / 7.5) as usize - 15);
            svg.text((left, 20.0), "bold", &format!("Gain in {name}{}", if is_floor { " (floor)" } else { "" }));
            has_floor |=
                panel(&mut svg, rows, &metric.name, absolute, [left, left + width - VALUE_WIDTH - 20.0], pitch);
        }
        let has = |basis| rows.iter().flat_map(|row| &row.gains).any(|gain| gain.basis == basis);
        let lines = [
            (has(Basis::Race) || has(Basis::Fixed), ("thick soft", "interval")),
            (has(Basis::Screen), ("dashed soft", "screen: a guide")),
            (has_floor, ("tint faulty", "past the floor")),
        ];
        let lines: Vec<_> = lines.into_iter().filter_map(|(drawn, line)| drawn.then_some(line)).collect();
        svg.legend(&rows.iter().map(|row| row.verdict).collect::<Vec<_>>(), &lines);
        svg
    };
    metrics.chunks(if metrics.len() == 4 { 2 } else { MOST_PANELS }).map(picture).collect()
}

fn rows(standings: &Standings) -> Vec<Row> {
    let tested = standings.test.iter().map(|test| {
        let gains = test.gains.iter().map(|gain| Gain {
            metric: gain.metric.clone(),
            gain: gain.gain,
            interval: gain.these_tasks,
            margin: None,
            basis: if gain.these_tasks.is_some_and(|[low, high]| low < high) { Basis::Fixed } else { Basis::Exact },
            n: test.pairs,
        });
        Row { label: format!("{} on test", test.candidate), verdict: Verdict::Winner, gains: gains.collect() }
    });
    let validated = standings.candidates.iter().map(|standing| Row {
        label: standing.candidate.to_string(),
        verdict: standing.verdict,
        gains: standing.gains.clone(),
    });
    tested.chain(validated).filter(|row| !row.gains.is_empty()).collect()
}

/// `absolute` is the gain at which the mean would reach an absolute floor. Says whether it drew a floor.
fn panel(
    svg: &mut Svg,
    rows: &[Row],
    metric: &str,
    absolute: Option<f64>,
    [left, right]: [f64; 2],
    pitch: f64,
) -> bool {
    let gains: Vec<_> = rows.iter().map(|row| row.gains.iter().find(|gain| gain.metric == metric)).collect();
    let floor = |gain: &Gain| gain.margin.map(|margin| -margin).into_iter().chain(absolute).reduce(f64::max);
    // A screen's interval may span the whole range, and would squeeze all else into a point.
    let extent = gains.iter().flatten().flat_map(|gain| {
        let ends = gain.interval.filter(|_| gain.basis != Basis::Screen).into_iter().flatten();
        ends.chain([gain.gain]).chain(floor(gain)).chain(gain.margin)
    });
    let axis = Axis::over(extent.chain([0.0]), left, right);
    let bottom = TOP + pitch * rows.len() as f64;
    for (value, label) in axis.ticks(((right - left) / 48.0) as usize) {
        svg.line(&[(axis.at(value), TOP), (axis.at(value), bottom)], if value == 0.0 { "soft" } else { "grid" });
        svg.text((axis.at(value), bottom + 12.0), "middle soft", &label);
    }
    for (index, (row, gain)) in rows.iter().zip(&gains).enumerate() {
        let Some(gain) = gain else { continue };
        let (top, y) = (TOP + pitch * index as f64, TOP + pitch * (index as f64 + 0.5));
        if let Some(x) = floor(gain).map(|floor| axis.at(floor)) {
            svg.tint((left, top), (x, top + pitch), "faulty");
            svg.line(&[(x, top), (x, top + pitch)], "faulty");
        }
        if let Some([low, high]) = gain.interval.filter(|[low, high]| low < high) {
            let colour = class(row.verdict);
            let style = format!("{colour} {}", if gain.basis == Basis::Screen { "dashed" } else { "thick" });
            svg.line(&[(axis.at(low), y), (axis.at(high), y)], &style);
            for (is_cut, x, back) in [(low < axis.low, left, 4.0), (high > axis.high, right, -4.0)] {
                if is_cut {
                    svg.line(&[(x + back, y - 3.0), (x, y), (x + back, y + 3.0)], colour);
                }
            }
        }
        svg.marker((axis.at(gain.gain), y), row.verdict);
        let look = if row.verdict == Verdict::Winner { "end bold" } else { "end soft" };
        svg.text((right + VALUE_WIDTH - 4.0, y), look, &signed(gain.gain));
    }
    gains.iter().flatten().any(|gain| floor(gain).is_some())
}
