//! A model reads traces in batches, and then merges what it found, in as many stages as that takes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::asker::{list, record, text};
use super::digest::{CHARS_IN_A_TOKEN, digest, pack};
use super::{Asker, Trace, clip};
use crate::spec::{Citation, Insight};

const MOST_FINDINGS: usize = 8;
const CALLS_AT_ONCE: usize = 4;
const TITLE_CHARS: usize = 160;
const DESCRIPTION_CHARS: usize = 2000;
/// A trace is shortened until it takes at most this part of a batch, so that several can be compared.
const LEAST_TRACES_IN_A_BATCH: usize = 4;

#[derive(Clone, Debug)]
pub struct Finding {
    /// The Insight that it is a case of, where that is known.
    pub id: Option<String>,
    pub title: String,
    pub description: String,
    /// Every step here exists.
    pub evidence: Vec<Citation>,
    pub by_model: bool,
}

pub struct Analyst<'a> {
    pub asker: &'a Asker,
    pub max_tokens: u32,
    /// What the agent is for, and what to look for.
    pub background: String,
    /// Insights that a finding may be a new case of.
    pub known: &'a [Insight],
}

#[derive(Deserialize)]
struct Answer {
    findings: Vec<Claim>,
}

#[derive(Deserialize)]
struct Claim {
    title: String,
    description: String,
    same_as: String,
    #[serde(default)]
    evidence: Vec<Reference>,
    #[serde(default)]
    members: Vec<i64>,
}

#[derive(Deserialize)]
struct Reference {
    trace: String,
    steps: Vec<i64>,
}

impl Finding {
    pub(super) fn signal(id: &str, title: &str, description: &str, evidence: Vec<Citation>) -> Self {
        Self { id: Some(id.into()), title: title.into(), description: description.into(), evidence, by_model: false }
    }
}

impl Analyst<'_> {
    /// The best evidenced first. `hints` are the signals' findings. A claim that cites no real step is dropped.
    pub async fn find(&self, traces: &[Trace], hints: &[Finding]) -> Result<Vec<Finding>> {
        let whole = self.max_tokens as usize * CHARS_IN_A_TOKEN;
        let known = self.known.iter().map(|insight| format!("- {}: {}\n", insight.id, insight.title));
        let hints = hints.iter().map(|hint| format!("- {} ({} traces)\n", hint.title, hint.evidence.len()));
        let context = format!(
            "{}\n\n## Known Insights\n{}\n\n## Found by rules, and filed already\n{}\n\n",
            clip(&self.background, whole / 6),
            clip(&known.collect::<String>(), whole / 12),
            clip(&hints.collect::<String>(), whole / 24),
        );
        let room = whole - whole / 3;
        let share = room / traces.len().clamp(1, LEAST_TRACES_IN_A_BATCH);
        let batches = pack(traces.iter().flat_map(|trace| digest(trace, share)), room);
        let evidence = list(record(json!({"trace": text(), "steps": list(json!({"type": "integer"}))})));
        let cited = |claim: &Claim| {
            let cite = |cited: &Reference| {
                let steps = cited.steps.iter().filter_map(|step| u64::try_from(*step).ok());
                traces.iter().find(|trace| trace.id == cited.trace)?.cite(steps)
            };
            claim.evidence.iter().filter_map(cite).collect()
        };
        let reading = (include_str!("prompts/read.md"), schema("evidence", evidence));
        let mut findings = self.stage(&reading, &format!("{context}## Traces"), &batches, cited).await?;

        let merging = (include_str!("prompts/merge.md"), schema("members", list(json!({"type": "integer"}))));
        let mut is_whole = batches.len() <= 1;
        while !is_whole && findings.len() > 1 {
            let line = |(number, finding): (usize, &Finding)| {
                let known = finding.id.as_ref().map(|id| format!(", same as {id}")).unwrap_or_default();
                let (title, traces) = (&finding.title, finding.evidence.len());
                clip(&format!("[{number}] {title} ({traces} traces{known}): {}", finding.description), room / 20)
            };
            let batches = pack(findings.iter().enumerate().map(line), room);
            let pooled = |claim: &Claim| {
                let members = claim.members.iter().filter_map(|number| findings.get(usize::try_from(*number).ok()?));
                members.flat_map(|member| member.evidence.clone()).collect()
            };
            // A batch holds more than twice the findings that it may give, so the stages end.
            let merged = self.stage(&merging, &format!("{context}## Findings"), &batches, pooled).await?;
            (findings, is_whole) = (merged, batches.len() == 1);
        }
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.evidence.len()));
        Ok(findings)
    }

    async fn stage(
        &self,
        (system, schema): &(&str, Value),
        context: &str,
        batches: &[String],
        evidence: impl Fn(&Claim) -> Vec<Citation>,
    ) -> Result<Vec<Finding>> {
        // After a failure no call starts, but those under way end, so that they are counted and their answers kept.
        let has_failed = &AtomicBool::new(false);
        let asking = batches.iter().take_while(|_| !has_failed.load(Ordering::Relaxed)).map(|batch| async move {
            let answer = self.asker.ask::<Answer>(system, &format!("{context}\n{batch}"), schema).await;
            answer.inspect_err(|_| has_failed.store(true, Ordering::Relaxed))
        });
        let answers: Vec<_> = futures::stream::iter(asking).buffered(CALLS_AT_ONCE).collect().await;
        let answers = answers.into_iter().collect::<Result<Vec<Answer>>>()?;
        let checked = |claim: Claim| {
            let evidence = pool(evidence(&claim));
            let is_sound =
                !evidence.is_empty() && !claim.title.trim().is_empty() && !claim.description.trim().is_empty();
            is_sound.then(|| Finding {
                id: self.known.iter().find(|insight| insight.id == claim.same_as).map(|insight| insight.id.clone()),
                title: clip(&claim.title, TITLE_CHARS).trim_end_matches('.').to_owned(),
                description: clip(&claim.description, DESCRIPTION_CHARS),
                evidence,
                by_model: true,
            })
        };
        let each =
            answers.into_iter().map(|answer| answer.findings.into_iter().filter_map(&checked).take(MOST_FINDINGS));
        Ok(each.flatten().collect())
    }
}

fn schema(key: &str, support: Value) -> Value {
    let claim = record(json!({"title": text(), "description": text(), "same_as": text(), key: support}));
    record(json!({"findings": list(claim)}))
}

/// One citation for each trace, in the order of their ids.
pub(super) fn pool(citations: impl IntoIterator<Item = Citation>) -> Vec<Citation> {
    let mut traces = BTreeMap::<String, (BTreeSet<u64>, Vec<_>)>::new();
    for citation in citations {
        let (steps, spans) = traces.entry(citation.trace_id).or_default();
        steps.extend(citation.steps);
        spans.extend(citation.spans);
    }
    let joined = |(trace_id, (steps, spans))| Citation { trace_id, steps: Vec::from_iter(steps), spans };
    traces.into_iter().map(joined).collect()
}
