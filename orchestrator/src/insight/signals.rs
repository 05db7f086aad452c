//! Patterns that need no model to find.

use std::collections::{BTreeMap, HashMap};

use super::contrast::shared_by_low_scorers;
use super::trace::has_failed;
use super::{Finding, Trace, clip};
use crate::spec::{Citation, Metric, slug};
use crate::trace::Source;

const CLAIMS: [&str; 11] = [
    "success",
    "successful",
    "successfully",
    "complete",
    "completed",
    "done",
    "finished",
    "ready",
    "matches",
    "solved",
    "fixed",
];
/// `t` is what is left of "didn't" and its like.
const DOUBTS: [&str; 12] = [
    "not",
    "t",
    "cannot",
    "unable",
    "failed",
    "never",
    "partially",
    "partly",
    "unfortunately",
    "without",
    "unverified",
    "incomplete",
];
const LEAST_REPEATS: usize = 3;
/// A tool must fail twice, and in at least one trace of so many.
const TRACES_FOR_A_FAILURE: usize = 10;
/// Replay counts once the uncached input is this large, and this many times the largest single prompt.
const LEAST_REPLAYED_TOKENS: u64 = 100_000;
const LEAST_REPLAY_FACTOR: u64 = 5;

/// Each finding has a fixed id, so that the next analysis finds the same Insight. The first of `metrics` that a trace
/// has is its grade.
pub fn signals(traces: &[Trace], metrics: &[Metric]) -> Vec<Finding> {
    let finding = |id: &str, title: &str, description: &str, cite: &dyn Fn(&Trace) -> Option<Citation>| {
        Finding::signal(id, title, description, traces.iter().filter_map(cite).collect())
    };
    let mut findings = vec![
        finding(
            "false-success",
            "The agent claims success on work that is graded low",
            "Its last message says that the work is done, with no reservation, and the verifier disagrees.",
            &|trace| false_success(trace, metrics),
        ),
        finding(
            "repeated-calls",
            "The agent repeats a tool call that tells it nothing new",
            "It calls one tool again and again with the same arguments, and gets the same result each time.",
            &repeated_calls,
        ),
        finding(
            "context-replay",
            "Most input tokens go on sending the same context again",
            "The conversation is sent again at every turn and is not cached. The cited step added the most to that.",
            &context_replay,
        ),
        finding("time-outs", "The agent runs out of time or turns", "It was stopped before it had ended.", &|trace| {
            trace.failure.as_deref().filter(|failure| ran_out(failure)).and(trace.cite_ending())
        }),
        finding("crashes", "The agent crashes", "It ended with an error of its own.", &|trace| {
            trace.failure.as_deref().filter(|failure| !ran_out(failure)).and(trace.cite_ending())
        }),
    ];
    findings.extend(failing_tools(traces));
    findings.extend(shared_by_low_scorers(traces, metrics));
    findings.retain(|finding| !finding.evidence.is_empty());
    findings
}

/// An agent's last output follows its exit status, and may hold any word.
fn ran_out(failure: &str) -> bool {
    let failure = failure.to_lowercase();
    let cause = failure.split("exited with status").next().unwrap_or_default();
    let names_turns = cause.split(|letter: char| !letter.is_alphabetic()).any(|word| word == "turns");
    names_turns || cause.contains("timed out") || cause.contains("timeout")
}

fn false_success(trace: &Trace, metrics: &[Metric]) -> Option<Citation> {
    trace.grade(metrics).filter(|grade| grade.is_low && trace.failure.is_none())?;
    let own = trace.steps().take(trace.trajectory.steps.len()).filter(|(_, step)| step.source == Source::Agent);
    let (number, step) = own.filter(|(_, step)| !step.message.text().trim().is_empty()).last()?;
    let text = step.message.text().to_lowercase();
    let says = |list: &[&str]| text.split(|letter: char| !letter.is_alphabetic()).any(|word| list.contains(&word));
    trace.cite([number]).filter(|_| says(&CLAIMS) && !says(&DOUBTS))
}

fn repeated_calls(trace: &Trace) -> Option<Citation> {
    let mut steps = HashMap::<_, Vec<u64>>::new();
    for (number, step) in trace.steps() {
        for (call, result) in step.calls() {
            let result = result.map(|result| &result.content);
            steps.entry((&call.function_name, &call.arguments, result)).or_default().push(number);
        }
    }
    trace.cite(steps.into_values().filter(|steps| steps.len() >= LEAST_REPEATS).flatten())
}

fn context_replay(trace: &Trace) -> Option<Citation> {
    let prompts: Vec<(u64, u64, u64)> = trace
        .steps()
        .filter_map(|(number, step)| {
            Some((number, step.metrics?.prompt_tokens?, step.metrics?.cached_tokens.unwrap_or(0)))
        })
        .collect();
    let uncached = prompts.iter().map(|(_, all, cached)| all.saturating_sub(*cached)).fold(0, u64::saturating_add);
    let largest = prompts.iter().map(|(_, all, _)| *all).max()?;
    // What a step adds is paid for again by every call after it.
    let burden = |place: &usize| {
        prompts[place + 1].1.saturating_sub(prompts[*place].1).saturating_mul((prompts.len() - place - 1) as u64)
    };
    let heaviest = (0..prompts.len() - 1).max_by_key(burden)?;
    let is_replay = uncached >= LEAST_REPLAYED_TOKENS.max(largest.saturating_mul(LEAST_REPLAY_FACTOR));
    trace.cite([prompts[heaviest].0]).filter(|_| is_replay)
}

fn failing_tools(traces: &[Trace]) -> Vec<Finding> {
    let mut tools = BTreeMap::<&str, (String, BTreeMap<usize, Vec<u64>>)>::new();
    for (place, trace) in traces.iter().enumerate() {
        for (number, step) in trace.steps() {
            for (call, result) in step.calls() {
                let Some(result) = result.filter(|result| has_failed(result)) else { continue };
                let example = || (clip(&result.content.text(), 240), BTreeMap::new());
                tools.entry(&call.function_name).or_insert_with(example).1.entry(place).or_default().push(number);
            }
        }
    }
    tools.retain(|_, (_, failures)| {
        failures.values().map(Vec::len).sum::<usize>() > 1 && failures.len() * TRACES_FOR_A_FAILURE >= traces.len()
    });
    let findings = tools.into_iter().map(|(tool, (example, failures))| {
        Finding::signal(
            &format!("failing-{}", slug(tool)),
            &format!("Calls to {tool} fail"),
            &format!("The tool answers with an error, such as: {example}"),
            failures.into_iter().filter_map(|(place, steps)| traces[place].cite(steps)).collect(),
        )
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crash_is_no_time_out_whatever_it_printed() {
        for late in ["the agent timed out after 5 s: bye", "used all of its 3 turns", "AgentTimeoutError", "max_turns"]
        {
            assert!(ran_out(late), "{late}");
        }
        for crash in ["the agent exited with status 1: no argument 'timeout'", "TypeError: f returns None"] {
            assert!(!ran_out(crash), "{crash}");
        }
    }
}
