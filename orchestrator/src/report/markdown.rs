//! OPTIMIZATION.md.

use std::collections::BTreeMap;

use anyhow::Result;
use minijinja::context;
use minijinja::value::Serde;
use serde::Serialize;

use super::{Summary, headline, templates};
use crate::journal::{Folder, History, Outcome, Purpose, Standings, write_json, write_whole};
use crate::spec::CandidateId;

const MOST_DIFF_LINES: usize = 200;
const MOST_FAILURES: usize = 30;

#[derive(Default, Serialize)]
struct Spent {
    trials: u32,
    agent_seconds: f64,
    verifier_seconds: f64,
}

/// Writes result.json and OPTIMIZATION.md.
pub fn write_reports(folder: &Folder, history: &History, standings: &Standings) -> Result<()> {
    let summary = Summary::new(history, standings);
    write_json(&folder.result(), &summary)?;

    let mut spent = BTreeMap::<Purpose, Spent>::new();
    for trial in history.trials() {
        let spent = spent.entry(trial.key.purpose).or_default();
        spent.trials += 1;
        spent.agent_seconds += trial.result.agent_seconds;
        spent.verifier_seconds += trial.result.verifier_seconds;
    }
    let failures: Vec<_> =
        history.trials().filter(|trial| trial.result.outcome != Outcome::Scored).take(MOST_FAILURES).collect();
    let diffs: BTreeMap<_, _> =
        history.candidates().map(|built| (built.proposal.candidate, diff(folder, built.proposal.candidate))).collect();
    let setup = &history.setup;
    let page = context! {
        headline => headline(history, standings),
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
        failures => Serde(failures),
        diffs => Serde(diffs),
    };
    let page = templates()?.render_named_str("OPTIMIZATION.md", include_str!("templates/OPTIMIZATION.md"), page)?;
    write_whole(&folder.report(), page)
}

fn diff(folder: &Folder, candidate: CandidateId) -> String {
    let whole = std::fs::read_to_string(folder.audit_file(candidate, "change.diff")).unwrap_or_default();
    let mut lines: Vec<String> =
        whole.lines().take(MOST_DIFF_LINES).map(|line| line.chars().take(400).collect()).collect();
    let more = whole.lines().count() - lines.len();
    lines.extend((more > 0).then(|| format!("... {more} more lines in audit/{candidate}/change.diff")));
    lines.join("\n")
}
