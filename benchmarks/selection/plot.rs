//! The true gain that each budget buys, as an SVG with a panel for each made-up agent.

use std::ops::Range;

use crate::runs::{Runs, WORLDS, mean, world_name};
use crate::tables::gepa_rows;

const PANEL: f64 = 290.0;
const OURS: &str = "#0b62a4";
const THEIRS: &str = "#c4570b";

pub fn plot(seeds: Range<u64>) -> String {
    let (gepa, mut svg) = (gepa_rows(), String::new());
    let text = |x: f64, y: f64, anchor: &str, text: &str| {
        format!("<text x='{x:.0}' y='{y:.0}' text-anchor='{anchor}'>{text}</text>\n")
    };
    let line = |points: &[(f64, f64)], colour: &str, dashed: bool| {
        let points: Vec<_> = points.iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        let (width, dashes) = (if colour == "#ddd" { 1 } else { 2 }, if dashed { "5 4" } else { "none" });
        format!(
            "<polyline points='{}' fill='none' stroke='{colour}' stroke-width='{width}' stroke-dasharray='{dashes}'/>\n",
            points.join(" ")
        )
    };
    for (panel, (noise, proposals)) in (0..).zip(WORLDS) {
        let (name, left) = (world_name(noise, proposals), 60.0 + f64::from(panel) * PANEL);
        let at = |budget: u32, gain: f64| (left + 245.0 * f64::from(budget / 100).log10(), 270.0 - 400.0 * gain);
        svg += &text(left + 122.0, 20.0, "middle", &name);
        for gain in (0..=6).map(|tenths| f64::from(tenths) / 10.0) {
            svg += &line(&[at(100, gain), at(1000, gain)], "#ddd", false);
            svg += &text(left - 6.0, at(100, gain).1 + 4.0, "end", &format!("{gain:.1}"));
        }
        let budgets = [100, 300, 1000];
        svg.extend(budgets.map(|budget| text(at(budget, 0.0).0, 288.0, "middle", &budget.to_string())));
        let ours = budgets.map(|budget| {
            let runs = Runs { noise, proposals, by_default: false, budget, seeds: seeds.clone() }.outcomes();
            (budget, mean(&runs, |run| run.true_gain), mean(&runs, |run| run.claimed))
        });
        let theirs = gepa.iter().filter(|row| row.world == name && row.setting == "default");
        let theirs: Vec<_> = theirs.map(|row| (row.budget, row.true_gain, row.claimed)).collect();
        for (rows, colour) in [(&theirs[..], THEIRS), (&ours[..], OURS)] {
            svg += &line(&rows.iter().map(|row| at(row.0, row.1)).collect::<Vec<_>>(), colour, false);
            svg += &line(&rows.iter().map(|row| at(row.0, row.2)).collect::<Vec<_>>(), colour, true);
        }
    }
    let keys = [
        ("trueup, true", OURS, false),
        ("trueup, claimed", OURS, true),
        ("GEPA, true", THEIRS, false),
        ("GEPA, claimed", THEIRS, true),
    ];
    for (place, (name, colour, dashed)) in (0..).zip(keys) {
        let x = 180.0 + 160.0 * f64::from(place);
        svg += &(line(&[(x, 331.0), (x + 28.0, 331.0)], colour, dashed) + &text(x + 34.0, 335.0, "start", name));
    }
    svg += &text(472.0, 310.0, "middle", "Budget in trials");
    svg += &format!(
        "<g transform='rotate(-90)'>{}</g>\n",
        text(-150.0, 20.0, "middle", "Gain of the agent returned").trim()
    );
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='915' height='350' font-family='sans-serif' font-size='13'>\n\
         <rect width='915' height='350' fill='white'/>\n{svg}</svg>\n"
    )
}
