//! The tables of docs/method.md, as Markdown.

use std::error::Error;
use std::ops::Range;
use std::path::Path;

use serde::Deserialize;

use crate::decision::{Cell, GOOD, HACKER, HACKERS, NULL, Scenario, Tally};
use crate::evolving::{FIXES, HACKS, MIXED, ONE_FIX, USELESS};
use crate::rivals::{self, Fixed, Tapes};
use crate::runs::{Outcome, Runs, WORLDS, mean, world_name};
use crate::stress::STRESSES;
use crate::through_cli::{CHANGES, agreement, real, simulated};
use crate::world::{BINARY, CRASH, HIGH, LOW, Noise};

const NOISES: [Noise; 4] = [HIGH, CRASH, BINARY, LOW];

fn table(header: &str, rows: impl IntoIterator<Item = String>) -> String {
    let rule = vec!["---"; header.split('|').count()].join("|");
    format!("| {header} |\n|{rule}|\n{}", rows.into_iter().map(|row| format!("| {row} |\n")).collect::<String>())
}

pub fn decision(seeds: Range<u64>) -> String {
    let rows = NOISES.into_iter().flat_map(|noise| {
        let cell = Cell { noise, candidates: 4, tasks: 7, seeds: seeds.clone() };
        let row = |rule: &str, run: &dyn Fn(Scenario) -> Tally| {
            let [null, good, hacker, hackers] = [NULL, GOOD, HACKER, HACKERS].map(run);
            let rates = [null.any, good.first, hacker.first, hackers.any].map(|rate| format!("{rate:.1}")).join(" | ");
            format!(
                "{} | {rule} | {rates} | {:+.3} | {:.0} / {:.0}",
                noise.name,
                good.claimed - 0.10,
                null.trials,
                good.trials
            )
        };
        let fixed = |rule: &str, shared_floor: bool| {
            let test = Fixed::new(cell.candidates, shared_floor, cell.fixed_size(shared_floor));
            let last = |tapes: &mut Tapes| test.choices(tapes).last().expect("the size is at least 2");
            row(rule, &|scenario| cell.rival(scenario, last))
        };
        let size = cell.fixed_size(false);
        [
            row("two attempts", &|scenario| cell.rival(scenario, rivals::two_attempts)),
            row("minibatch", &|scenario| cell.rival(scenario, rivals::minibatch)),
            row("Wilcoxon pruner", &|scenario| cell.rival(scenario, |tapes| rivals::wilcoxon_pruner(tapes, size))),
            fixed("fixed, lax floor", false),
            fixed("fixed", true),
            row("paired race", &|scenario| cell.paired_race(scenario)),
            row("**trueup**", &|scenario| cell.trueup(scenario)),
        ]
    });
    table("Noise | Rule | False % | Power % | 1 hacker % | 4 hackers % | Bias | Trials", rows)
}

pub fn cost(seeds: Range<u64>) -> String {
    let cells = NOISES.into_iter().flat_map(|noise| [1, 2, 4, 8].map(|candidates| (noise, candidates)));
    let rows = cells.map(|(noise, candidates)| {
        let cell = Cell { noise, candidates, tasks: 7, seeds: seeds.clone() };
        let [null, good, hacker] = [NULL, GOOD, HACKER].map(|scenario| cell.trueup(scenario));
        let against = |shared_floor: bool| {
            let trials = (cell.fixed_size(shared_floor) * (candidates + 1)) as f64;
            format!("{:.2} / {:.2}", null.trials / trials, good.trials / trials)
        };
        let rates = format!("{:.1} | {:.1} | {:.1}", null.any, good.first, hacker.first);
        format!(
            "{} | {candidates} | {rates} | {:.0} / {:.0} | {} | {}",
            noise.name,
            null.trials,
            good.trials,
            against(true),
            against(false)
        )
    });
    table("Noise | Candidates | False % | Power % | Hacker % | Trials | Of fixed | Of fixed, lax floor", rows)
}

pub fn stress(seeds: Range<u64>) -> String {
    let rows = STRESSES.map(|stress| {
        let (null, good) = (stress.measure(4, 0.0, 0.0, seeds.clone()), stress.measure(1, 0.10, 0.0, seeds.clone()));
        let hackers =
            stress.has_floor().then(|| format!("{:.1}", stress.measure(4, 0.20, 0.08, seeds.clone()).winners));
        let rates =
            format!("{:.1} | {:.1} | {} | {:.1}", null.winners, good.winners, hackers.unwrap_or_default(), good.missed);
        format!("{} | {rates} | {:.0} / {:.0}", stress.name, null.trials, good.trials)
    });
    table("Case | False % | Power % | 4 hackers % | Interval misses % | Trials", rows)
}

pub fn runs(seeds: Range<u64>) -> String {
    let worlds =
        [USELESS, HACKS, ONE_FIX, FIXES, MIXED].into_iter().flat_map(|p| [HIGH, CRASH, BINARY].map(|n| (n, p)));
    let rows = worlds.map(|(noise, proposals)| {
        let all = Runs { noise, proposals, by_default: true, budget: 400, seeds: seeds.clone() }.outcomes();
        let percent =
            |holds: &dyn Fn(&Outcome) -> bool| 100.0 * mean(&all, |run| f64::from(run.confirmed && holds(run)));
        let winners: Vec<_> = all.iter().filter(|run| run.confirmed).collect();
        let quoted = match winners.len() {
            ..100 => " | ".to_owned(),
            _ => format!(
                "{:+.3} | {:.0}",
                mean(&winners, |run| run.claimed - run.true_gain),
                100.0 * mean(&winners, |run| f64::from(run.covered == Some(true)))
            ),
        };
        let rates = format!("{:.1} | {:.1}", percent(&|_| true), percent(&Outcome::is_false));
        format!("{} | {} | {rates} | {quoted} | {:.0}", proposals.name, noise.name, mean(&all, |run| run.trials))
    });
    table("Proposals | Noise | Winner % | False % | Test gain less true | New-task interval holds % | Trials", rows)
}

pub fn cli(program: &Path, seeds: Range<u64>) -> Result<String, Box<dyn Error>> {
    let mut rows = Vec::new();
    for (name, change) in CHANGES {
        let [winners, trials] = agreement(&real(program, change, seeds.clone())?, &simulated(change, 0..10_000));
        let cells = [winners.map(|share| 100.0 * share), trials]
            .map(|[real, expected, error]| format!("{real:.1} | {expected:.1} ± {error:.1}"));
        rows.push(format!("{name} | {}", cells.join(" | ")));
    }
    Ok(table("agent-1 | Winner %, real | Simulated | Validation trials, real | Simulated", rows))
}

/// A row of gepa.json, which run_gepa.py writes.
#[derive(Deserialize)]
pub struct Gepa {
    pub world: String,
    pub setting: String,
    pub budget: u32,
    pub true_gain: f64,
    pub claimed: f64,
}

pub fn gepa_rows() -> Vec<Gepa> {
    #[derive(Deserialize)]
    struct File {
        rows: Vec<Gepa>,
    }
    serde_json::from_str::<File>(include_str!("gepa.json")).expect("run_gepa.py wrote it").rows
}

pub fn gepa(seeds: Range<u64>) -> String {
    let gepa = gepa_rows();
    let cells = WORLDS.into_iter().flat_map(|world| [100, 300, 1000].map(|budget| (world, budget)));
    let rows = cells.map(|((noise, proposals), budget)| {
        let name = world_name(noise, proposals);
        let [default, merging] = ["default", "merge"].map(|setting| {
            let mut rows = gepa.iter().filter(|row| row.world == name && row.budget == budget);
            rows.find(|row| row.setting == setting)
        });
        let (default, merging) = (default.expect("every cell was run"), merging.map_or(f64::NAN, |row| row.true_gain));
        let [full, half] = [budget, budget / 2]
            .map(|budget| Runs { noise, proposals, by_default: false, budget, seeds: seeds.clone() }.outcomes());
        let gains = [default.true_gain, merging, mean(&full, |run| run.true_gain), mean(&half, |run| run.true_gain)];
        let gaps = [default.claimed - default.true_gain, mean(&full, |run| run.claimed - run.true_gain)];
        let confirmed = 100.0 * mean(&full, |run| f64::from(run.confirmed));
        let (gains, gaps) = (
            gains.map(|gain| if gain.is_nan() { "raises".to_owned() } else { format!("{gain:.3}") }),
            gaps.map(|gap| format!("{gap:+.3}")),
        );
        format!("{name} | {budget} | {} | {} | {confirmed:.0}", gains.join(" | "), gaps.join(" | "))
    });
    table(
        "Agent | Budget | GEPA | GEPA, merging | trueup | trueup, half the budget | GEPA overclaims | trueup overclaims | Confirmed %",
        rows,
    )
}
