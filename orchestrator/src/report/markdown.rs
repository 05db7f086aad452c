//! OPTIMIZATION.md.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Value, context};
use serde::Serialize;

use super::changes::ShortDiff;
use super::failures::{failures, remarks};
use super::lineage::Lineage;
use super::tasks::TaskTable;
use super::{Brief, NextStep, Summary, TrialRow, gallery, plots, templates};
use crate::journal::{Folder, History, Purpose, Standings, write_json, write_whole};
use crate::search::Finding;

pub(super) const FIGURES: &str = "figures";

#[derive(Default, Serialize)]
struct Spent {
    trials: u32,
    agent_seconds: f64,
    verifier_seconds: f64,
}

/// The report's first screen, with no images or links, for a pull request or a CI job's summary.
pub fn summary(history: &History, standings: &Standings, finding: Option<Finding>) -> Result<String> {
    first_screen(&Brief::new(history, standings, finding))
}

fn first_screen(brief: &Brief) -> Result<String> {
    let page = context!(brief => Serde(brief));
    Ok(templates()?.render_named_str("summary.md", include_str!("templates/summary.md"), page)?)
}

/// Writes result.json, OPTIMIZATION.md and its figures.
pub fn write_reports(
    folder: &Folder,
    history: &History,
    standings: &Standings,
    finding: Option<Finding>,
) -> Result<()> {
    let summary = Summary::new(history, standings);
    write_json(&folder.result(), &summary)?;

    let mut spent = BTreeMap::<Purpose, Spent>::new();
    for trial in history.trials() {
        let spent = spent.entry(trial.key.purpose).or_default();
        spent.trials += 1;
        spent.agent_seconds += trial.result.agent_seconds;
        spent.verifier_seconds += trial.result.verifier_seconds;
    }
    let (setup, brief, rows) = (&history.setup, Brief::new(history, standings, finding), TrialRow::of_run(history));
    let objective = setup.config.objective_function.first();

    let (plots, figures) = (plots(history, standings), folder.0.join(FIGURES));
    plots.iter().try_for_each(|plot| write_whole(&figures.join(&plot.file), &plot.svg))?;
    let mut shapes = objective.map_or_else(Vec::new, |metric| gallery(&folder.0, &rows, metric, brief.candidate));
    shapes.retain(|shape| {
        let file = figures.join(&shape.file);
        file.exists() || shape.picture(&folder.0).is_some_and(|png| write_whole(&file, png).is_ok())
    });
    remove_stale(
        folder,
        plots.iter().map(|plot| &plot.file[..]).chain(shapes.iter().map(|shape| &shape.file[..])).collect(),
    );

    let page = context! {
        first_screen => Value::from_safe_string(first_screen(&brief)?),
        next => Serde(NextStep::new(history, standings, &folder.0)),
        featured => Serde(brief.candidate),
        whole_change => Serde(brief.candidate.and_then(|name| ShortDiff::whole_change(folder, name))),
        plots => Serde(&plots),
        shapes => Serde(&shapes),
        by_task => Serde(objective.map(|metric| TaskTable::new(&rows, metric, standings))),
        lineage => Serde(Lineage::of(standings)),
        result => Serde(&summary),
        standings => Serde(standings),
        stop_reason => standings.search_stopped.map(|reason| reason.to_string()),
        setup => Serde(setup),
        budget => Serde(history.budget),
        metrics => Serde(setup.config.metrics().map(|metric| &metric.name).collect::<Vec<_>>()),
        decisions => Serde(history.decisions().collect::<Vec<_>>()),
        started => history.started.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        command => shlex::try_join(setup.command.iter().map(String::as_str))?,
        spent => Serde(spent.into_iter().collect::<Vec<_>>()),
        failures => Serde(failures(history)),
        remarks => Serde(remarks(history)),
        diffs => Serde(ShortDiff::of_each(folder, standings)),
    };
    let page = templates()?.render_named_str("OPTIMIZATION.md", include_str!("templates/OPTIMIZATION.md"), page)?;
    write_whole(&folder.report(), page)
}

/// Removes the figures of an earlier report, and nothing that a user put beside them.
fn remove_stale(folder: &Folder, current: BTreeSet<&str>) {
    let is_ours = |name: &str| {
        (name.starts_with("shape-") && name.ends_with(".png")) || (name.starts_with("plot-") && name.ends_with(".svg"))
    };
    let entries = super::inside(&folder.0, FIGURES).and_then(|dir| dir.read_dir().ok());
    for entry in entries.into_iter().flatten().flatten() {
        if entry.file_name().to_str().is_some_and(|name| is_ours(name) && !current.contains(name)) {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
