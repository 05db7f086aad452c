//! An authored metric is used only once it has been seen to tell bad runs from a good one.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::asker::{list, record, text};
use super::metric::Script;
use super::{Corpus, Trace};
use crate::sandbox::Backend;
use crate::spec::{Direction, METERED, RunConfig};
use crate::trace::{Metrics, Source, Step, ToolCall, ToolResult, Trajectory};

const FAILS_BELOW: f64 = 0.5;
const PASSES_FROM: f64 = 0.9;
/// How many other traces the metric must be able to score, whatever it gives them.
const MOST_OTHERS: usize = 10;
const TAKEN_NAMES: [&str; 2] = ["reward", "score"];

#[derive(Deserialize, Serialize)]
pub(super) struct Draft {
    pub name: String,
    pub description: String,
    pub code: String,
    pub control: Control,
}

/// A run that does not have the fault: a real one, or one that the author made up.
#[derive(Deserialize, Serialize)]
pub(super) struct Control {
    trace: String,
    steps: Vec<ControlStep>,
    script: String,
}

#[derive(Deserialize, Serialize)]
struct ControlStep {
    message: String,
    tool: String,
    arguments: String,
    result: String,
    prompt_tokens: i64,
}

/// The scores that were seen.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Proof {
    pub traces: BTreeMap<String, f64>,
    pub empty_run: f64,
    pub control: f64,
    /// Unset when the author made the control up.
    pub control_trace: Option<String>,
}

pub(super) struct Prover<'a> {
    pub backend: &'a dyn Backend,
    pub config: &'a RunConfig,
    pub freecad: bool,
    pub corpus: &'a Corpus,
    /// The Insight's own traces. There is at least one.
    pub cited: &'a [&'a Trace],
    /// Traces that the Insight does not cite.
    pub others: &'a [&'a Trace],
}

impl Draft {
    pub fn schema() -> Value {
        let tokens = json!({"type": "integer"});
        let step =
            json!({"message": text(), "tool": text(), "arguments": text(), "result": text(), "prompt_tokens": tokens});
        let control = record(json!({"trace": text(), "steps": list(record(step)), "script": text()}));
        record(json!({"name": text(), "description": text(), "code": text(), "control": control}))
    }
}

impl Prover<'_> {
    /// The proof, or every way in which it failed, in words for the author.
    pub async fn prove(&self, draft: &Draft) -> Result<Result<Proof, Vec<String>>> {
        let mut faults = self.faults_in_writing(draft);
        if !faults.is_empty() {
            return Ok(Err(faults));
        }
        let script = Script { code: &draft.code, freecad: self.freecad };
        let mut trying = async |what: &str, trace: &Trace, set_up, must: &str, holds: &dyn Fn(f64) -> bool| {
            match script.score(self.backend, trace, set_up).await? {
                Ok(score) if holds(score) => return anyhow::Ok(score),
                Ok(score) => faults.push(format!("The metric gives {what} {score}, but must give {must}.")),
                Err(failure) => faults.push(format!("On {what}, the metric {failure}")),
            }
            Ok(f64::NAN)
        };
        let mut proof = Proof::default();
        let (low, high) = (format!("less than {FAILS_BELOW}"), format!("at least {PASSES_FROM}"));
        for trace in self.cited {
            let what = format!("the Insight's trace {}", trace.id);
            proof
                .traces
                .insert(trace.id.clone(), trying(&what, trace, None, &low, &|score| score < FAILS_BELOW).await?);
        }
        // Any more, and doing nothing would be a way to improve.
        proof.empty_run = trying("an empty run", &self.opening(), None, "0", &|score| score == 0.0).await?;
        let real = self.others.iter().find(|trace| trace.is_called(&draft.control.trace));
        let made_up = self.made_up(&draft.control);
        let set_up = Some(draft.control.script.as_str()).filter(|script| real.is_none() && !script.trim().is_empty());
        let control = real.copied().unwrap_or(&made_up);
        proof.control_trace = real.map(|trace| trace.id.clone());
        proof.control = trying("the control", control, set_up, &high, &|score| score >= PASSES_FROM).await?;
        for trace in self.others.iter().take(MOST_OTHERS) {
            trying(&format!("the trace {}", trace.id), trace, None, "", &|_| true).await?;
        }
        let first = proof.traces[&self.cited[0].id];
        if !first.is_nan() {
            let (what, same) = (format!("the trace {}, the second time,", self.cited[0].id), "the same each time");
            trying(&what, self.cited[0], None, same, &|score| score == first).await?;
        }
        Ok(if faults.is_empty() { Ok(proof) } else { Err(faults) })
    }

    fn faults_in_writing(&self, Draft { name, code, control, .. }: &Draft) -> Vec<String> {
        let is_plain = name.starts_with(|letter: char| letter.is_ascii_lowercase())
            && name.len() <= 40
            && name.chars().all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '_');
        let is_taken = TAKEN_NAMES.iter().chain(&METERED).any(|taken| taken == name)
            || self.config.metrics().any(|metric| metric.name == *name)
            || self.corpus.traces.iter().any(|trace| trace.rewards.contains_key(name));
        let ids = self.cited.iter().flat_map(|trace| [Some(&trace.id), trace.trajectory.session_id.as_ref()]);
        // A short id could be in the code by chance.
        let names_a_trace = ids.flatten().any(|id| id.len() >= 12 && code.contains(id));
        let lacks_control =
            control.steps.is_empty() && !self.others.iter().any(|trace| trace.is_called(&control.trace));
        let faults = [
            (!is_plain, format!("The name `{name}` must be at most 40 lower-case letters, digits and underscores.")),
            (is_taken, format!("The name `{name}` is another metric's.")),
            (names_a_trace, "The code names a trace. It must judge what the agent did.".to_owned()),
            (
                lacks_control,
                "The control needs `steps`, or the id of a trace that the Insight does not cite.".to_owned(),
            ),
        ];
        faults.into_iter().filter_map(|(is_wrong, fault)| is_wrong.then_some(fault)).collect()
    }

    /// A run that ends before the agent has done anything.
    fn opening(&self) -> Trace {
        let real = &self.cited[0].trajectory;
        let mut trajectory = Trajectory { agent: real.agent.clone(), ..Trajectory::new("", "") };
        real.steps
            .iter()
            .take_while(|step| step.source != Source::Agent)
            .for_each(|step| trajectory.push(step.clone()));
        Trace { trajectory, ..Trace::default() }
    }

    /// The author's steps after a real opening, with the best grades that there are.
    fn made_up(&self, control: &Control) -> Trace {
        let mut trace = Trace { rewards: self.cited[0].rewards.clone(), ..self.opening() };
        for metric in self.config.metrics().filter(|metric| metric.is_bounded()) {
            trace
                .rewards
                .insert(metric.name.clone(), metric.bounds()[usize::from(metric.direction == Direction::Maximize)]);
        }
        for (number, said) in control.steps.iter().enumerate() {
            let metrics = Metrics { prompt_tokens: said.prompt_tokens.try_into().ok(), ..Metrics::default() };
            let mut step = Step { metrics: Some(metrics), ..Step::new(Source::Agent, said.message.as_str()) };
            if !said.tool.is_empty() {
                let id = format!("call_{number}");
                step.tool_calls.push(ToolCall::new(&id, &said.tool, said.arguments.as_str().into()));
                step.observe(ToolResult::new(&id, said.result.as_str(), false));
            }
            trace.trajectory.push(step);
        }
        trace
    }
}
