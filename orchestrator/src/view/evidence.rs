//! Links Insights and root causes to the trials and steps that they cite.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::Snapshot;
use super::steps::Page;
use crate::candidate::sha256;
use crate::report::{TrialRow, clipped, without_figures};
use crate::spec::{Citation, Insight, InsightStatus, Split};

const MOST_CITATIONS: usize = 50;

#[derive(Serialize)]
pub struct Finding<'a> {
    /// Where it comes from.
    origin: String,
    title: String,
    explanation: String,
    pub evidence: Vec<Link<'a>>,
}

#[derive(Serialize)]
pub struct Link<'a> {
    trace: &'a str,
    steps: &'a [u64],
    /// Unset when the trace is not in this folder.
    pub dir: Option<&'a str>,
}

impl<'a> Finding<'a> {
    fn new(
        origin: String,
        words: [&str; 2],
        cited: &'a [Citation],
        find: impl Fn(&str) -> Option<&'a TrialRow>,
    ) -> Self {
        let link = |cited: &'a Citation| Link {
            trace: &cited.trace_id,
            steps: &cited.steps,
            dir: find(&cited.trace_id).map(|row| &row.dir[..]),
        };
        let [title, explanation] = words.map(|text| without_figures(&clipped(text, 4000)));
        Self { origin, title, explanation, evidence: cited.iter().take(MOST_CITATIONS).map(link).collect() }
    }
}

/// The Insights that this folder has to do with, then the run's root causes.
pub fn findings<'a>(snapshot: &'a Snapshot, insights: &'a [Insight]) -> Vec<Finding<'a>> {
    let mut by_name = HashMap::<&str, Vec<&TrialRow>>::new();
    for row in snapshot.rows.iter().filter(|row| row.split.is_none_or(|split| split == Split::Train)) {
        by_name.entry(row.dir.rsplit('/').next().unwrap_or_default()).or_default().push(row);
    }
    let named = |name: &str| by_name.get(name).into_iter().flatten().copied();
    // `analyze` names a trace by its folder and the start of its session's hash.
    let analyzed = |id: &str| {
        let (name, hash) = id.rsplit_once('-')?;
        let session =
            |row: &TrialRow| Some(Page::read(&snapshot.trial_dir(&row.dir)?, Path::new(""), 0..0)?.session_id);
        named(name).find(|row| session(row).is_some_and(|session| sha256(session)[..6] == *hash))
    };
    let history = snapshot.run.as_ref().map(|(history, _)| history);
    let aim = history.and_then(|history| history.setup.insight.as_ref());

    let (mut findings, mut has_aim) = (Vec::new(), false);
    for insight in insights.iter().filter(|insight| insight.status != InsightStatus::Deleted) {
        let is_aim = aim.is_some_and(|aim| (&aim.id, &aim.title) == (&insight.id, &insight.title));
        let origin = if is_aim { "This run's Insight".to_owned() } else { format!("Insight, {}", insight.status) };
        let finding = Finding::new(origin, [&insight.title, &insight.description], &insight.evidence, analyzed);
        has_aim |= is_aim;
        findings.extend(Some(finding).filter(|found| is_aim || found.evidence.iter().any(|link| link.dir.is_some())));
    }
    if let Some(aim) = aim.filter(|_| !has_aim) {
        findings
            .insert(0, Finding::new("This run's Insight".to_owned(), [&aim.title, &aim.description], &[], analyzed));
    }
    for diagnosis in history.into_iter().flat_map(|history| history.diagnoses()) {
        let parent = diagnosis.parent.to_string();
        findings.extend(diagnosis.causes.iter().map(|cause| {
            let origin = format!("Root cause in {parent}, round {}", diagnosis.round);
            let find = |id: &str| named(id).find(|row| row.candidate == parent);
            Finding::new(origin, [&cause.title, &cause.explanation], &cause.evidence, find)
        }));
    }
    findings
}
