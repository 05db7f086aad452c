//! The first screen of every report: did anything win, by how much, how surely, at what cost, and what changed.

use std::collections::BTreeMap;

use serde::Serialize;

use super::headline;
use super::lineage::descent;
use super::spending::{PerTrial, per_trial};
use super::text::{clipped, counted, duration};
use crate::journal::{Basis, Caveat, Gain, History, Standing, Standings, Status, Verdict};
use crate::search::Finding;
use crate::spec::{CandidateId, Direction, dollars, number, signed};

const MOST_PLACES: usize = 8;

/// All of it is plain text.
#[derive(Serialize)]
pub struct Brief {
    pub title: String,
    pub headline: String,
    /// See [`featured`].
    pub candidate: Option<CandidateId>,
    /// Says what the table is of.
    caption: String,
    /// The first row is its header. Empty when no candidate was measured.
    table: Vec<Vec<String>>,
    answers: Vec<(&'static str, String)>,
    caveats: Vec<(&'static str, &'static str)>,
}

impl Brief {
    /// `finding` is that of a comparison, which the standings alone do not tell.
    pub fn new(history: &History, standings: &Standings, finding: Option<Finding>) -> Self {
        let is_worse = finding == Some(Finding::Worse);
        let setup = &history.setup;
        let candidate = featured(history, standings);
        let find = |name| standings.candidates.iter().find(|standing| Some(standing.candidate) == name);
        let own = find(candidate);
        let (caption, table) = own
            .zip(find(Some(CandidateId::BASELINE)))
            .map_or_else(Default::default, |(own, baseline)| figures(history, standings, own, baseline));
        let answers = [
            ("How sure", own.map(|own| certainty(history, standings, own, is_worse))),
            ("Why not", own.is_none().then(|| fates(standings)).flatten()),
            ("Floors", own.filter(|own| !own.gains.is_empty()).map(floors)),
            ("What changed", own.and_then(|own| change(history, standings, own.candidate))),
            ("Cost", Some(cost(history, candidate))),
            ("State", state(history, standings)),
        ];
        Self {
            title: format!("{} of {}", if setup.compared { "Comparison" } else { "Optimization" }, setup.name),
            headline: match own.filter(|_| setup.compared).map(|own| own.verdict) {
                None | Some(Verdict::Winner) => headline(history, standings),
                Some(_) if is_worse => "The changed agent, agent-1, is worse.".into(),
                Some(Verdict::BelowFloor | Verdict::Broken) => "The changed agent, agent-1, breaks a floor.".into(),
                Some(_) => "The changed agent, agent-1, is not shown to be better.".into(),
            },
            candidate: own.map(|own| own.candidate),
            caption,
            table,
            answers: answers.into_iter().filter_map(|(question, answer)| Some((question, answer?))).collect(),
            caveats: setup.caveats.iter().map(|caveat| explain(*caveat)).collect(),
        }
    }
}

/// The candidate that a report is about: the leader, or the changed agent of a comparison.
pub fn featured(history: &History, standings: &Standings) -> Option<CandidateId> {
    if history.setup.compared { Some(CandidateId(1)) } else { standings.leader }
}

fn span(interval: Option<[f64; 2]>) -> String {
    match interval {
        None => "too few trials".to_owned(),
        Some([low, high]) if low == high => "exact".to_owned(),
        Some([low, high]) => format!("{} to {}", signed(low), signed(high)),
    }
}

fn figures(
    history: &History,
    standings: &Standings,
    own: &Standing,
    baseline: &Standing,
) -> (String, Vec<Vec<String>>) {
    let config = &history.setup.config;
    let label = |name: &str| {
        let is_floor = config.objective_function.iter().all(|metric| metric.name != name);
        let is_cost = config.metrics().any(|metric| metric.name == name && metric.direction == Direction::Minimize);
        let notes: Vec<_> =
            is_floor.then_some("floor").into_iter().chain(is_cost.then_some("lower is better")).collect();
        if notes.is_empty() { name.to_owned() } else { format!("{name} ({})", notes.join(", ")) }
    };
    let header = |intervals: &[&str]| {
        let name = own.candidate.to_string();
        ["Metric", "agent-0", &name, "Gain"].iter().chain(intervals).map(|word| (*word).to_owned()).collect()
    };
    if let Some(test) = standings.test.as_ref().filter(|test| !test.gains.is_empty()) {
        let rows = test.gains.iter().map(|gain| {
            let (before, after) = (number(gain.baseline), number(gain.candidate));
            vec![label(&gain.metric), before, after, signed(gain.gain), span(gain.these_tasks), span(gain.new_tasks)]
        });
        let tasks = counted(test.tasks as usize, "task");
        let caption = format!("On the test split, which this run read once ({tasks}). These are the figures to quote:");
        return (caption, [header(&["On these tasks", "On new tasks of this kind"])].into_iter().chain(rows).collect());
    }
    if own.gains.is_empty() {
        return Default::default();
    }
    let rows = own.gains.iter().map(|gain| {
        let mean = |of: &Standing| of.validation.get(&gain.metric).map_or("not measured".into(), |it| number(it.mean));
        vec![label(&gain.metric), mean(baseline), mean(own), signed(gain.gain), span(gain.interval)]
    });
    let caption = match history.setup.compared {
        true => "On validation, where agent-0 is the first agent and agent-1 the changed one:".to_owned(),
        false => format!("On validation. {} was picked for this gain, so it is optimistic:", own.candidate),
    };
    (caption, [header(&["Interval"])].into_iter().chain(rows).collect())
}

fn certainty(history: &History, standings: &Standings, own: &Standing, is_worse: bool) -> String {
    match own.gains.first().filter(|_| own.verdict == Verdict::Winner) {
        Some(Gain { basis: Basis::Exact, .. }) => {
            "The agent is declared deterministic, and a second sweep of every validation task gave the same scores."
                .into()
        }
        Some(gain) => format!(
            "Confirmed against agent-0 over {} of validation trials. The chance of confirming a candidate that is no better is at most {}% a run.",
            counted(gain.n as usize, "fresh pair"),
            (standings.alpha * 1e5).round() / 1e3,
        ),
        None if is_worse => clipped(&own.reason, 600).into_owned(),
        None => {
            let more = standings.trials_to_settle.filter(|_| history.setup.compared);
            let more = more.map_or(String::new(), |trials| format!(" About {trials} more trials would settle it."));
            format!("Not confirmed. {}{more}", clipped(&own.reason, 600))
        }
    }
}

fn fates(standings: &Standings) -> Option<String> {
    let mut counts = BTreeMap::<String, usize>::new();
    for standing in standings.candidates.iter().filter(|standing| standing.verdict != Verdict::Baseline) {
        *counts.entry(standing.verdict.to_string()).or_default() += 1;
    }
    let fates: Vec<_> = counts.iter().map(|(verdict, count)| format!("{count} {verdict}")).collect();
    (!fates.is_empty()).then(|| format!("Of {}: {}.", counted(counts.values().sum(), "candidate"), fates.join(", ")))
}

fn floors(own: &Standing) -> String {
    let describe = |gain: &Gain| {
        let interval = span(gain.interval);
        Some(format!(
            "{} {} ({interval}), where a loss of {} is allowed",
            gain.metric,
            signed(gain.gain),
            number(gain.margin?)
        ))
    };
    let floors: Vec<_> = own.gains.iter().filter_map(describe).collect();
    match own.verdict {
        _ if floors.is_empty() => "None was measured, so nothing guards against side effects.".to_owned(),
        Verdict::Winner => format!("Held on validation: {}.", floors.join("; ")),
        _ => format!("On validation: {}.", floors.join("; ")),
    }
}

fn change(history: &History, standings: &Standings, name: CandidateId) -> Option<String> {
    let surfaces = &history.candidate(name)?.surfaces;
    let mut files = BTreeMap::<&str, Vec<&str>>::new();
    for surface in surfaces.iter().take(MOST_PLACES) {
        let (file, keys) = surface.split_once('#').unwrap_or((surface, ""));
        files.entry(file).or_default().extend(keys.rsplit('.').next().filter(|key| !key.is_empty()));
    }
    let place = |(file, keys): (&str, Vec<&str>)| match keys.is_empty() {
        true => file.to_owned(),
        false => format!("{file} ({})", keys.join(", ")),
    };
    let mut text = clipped(&files.into_iter().map(place).collect::<Vec<_>>().join(", "), 600).into_owned();
    if surfaces.len() > MOST_PLACES {
        text += &format!(" and {} more", surfaces.len() - MOST_PLACES);
    }
    let steps = descent(standings, name).len().saturating_sub(1);
    let steps = if steps > 1 { format!(", in {steps} steps from agent-0") } else { String::new() };
    let audit = if history.setup.compared { "" } else { " It passed the audit." };
    (!text.is_empty()).then(|| format!("{text}{steps}.{audit}"))
}

fn cost(history: &History, candidate: Option<CandidateId>) -> String {
    let trials = counted(history.counts.total as usize, "trial");
    let actions = history.trials().filter_map(|trial| trial.result.actions).map(u64::from).reduce(|a, b| a + b);
    let actions = actions.map_or(String::new(), |actions| format!(", {}", counted(actions as usize, "desktop action")));
    let mut text = format!("The run took {trials}{actions} and {}", duration(history.elapsed));
    text += &match history.usage.tokens {
        0 => ", and trueup saw no model call.".to_owned(),
        tokens => {
            format!("; its model calls used {tokens} tokens, and their cost is {}.", dollars(history.usage.cost_usd))
        }
    };
    let means = per_trial(history);
    let mean = |name| Some((name, means.get(&name).map(PerTrial::to_string)?));
    if let Some(((name, own), (_, baseline))) = candidate.and_then(mean).zip(mean(CandidateId::BASELINE)) {
        text += &format!(" On average {name} takes {own} for a task; agent-0 takes {baseline}.");
    }
    text
}

fn state(history: &History, standings: &Standings) -> Option<String> {
    let stop = history.stop();
    match stop.map_or(Status::Interrupted, |stop| stop.status) {
        Status::Completed => None,
        Status::Interrupted => Some("The run has not ended.".to_owned()),
        Status::Failed => {
            Some(format!("The run failed: {}", clipped(stop?.error.as_deref().unwrap_or_default(), 1000)))
        }
        Status::BudgetSpent if standings.attempts_spent => Some("The cap on attempts, n_attempts, was reached.".into()),
        Status::BudgetSpent => Some("The budget ran out.".to_owned()),
    }
}

fn explain(caveat: Caveat) -> (&'static str, &'static str) {
    match caveat {
        Caveat::RepeatabilityOnly => (
            "Repeatability only",
            "A task or an input file is in two splits, so the verdict says nothing about unseen tasks.",
        ),
        Caveat::IsolationUnproven => (
            "Isolation unproven",
            "The agent's code ran in an attached FreeCAD, outside any sandbox. Its calls were scanned for held-out paths.",
        ),
        Caveat::TestReadBefore => (
            "Test read before",
            "An earlier run of this profile read these test tasks. If its figures guided this run, the test gain is optimistic too.",
        ),
        Caveat::SharedVerifier => {
            ("Shared verifier", "Some tests ran in the agent's own sandbox, where it could have tampered with them.")
        }
    }
}
