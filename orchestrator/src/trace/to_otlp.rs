//! A trajectory as OTLP JSON, with OpenInference's attributes. Every value is a string.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Source, Step, ToolCall, ToolResult, Trajectory};

/// The file's name in `TRACE_DIR`.
pub const OTLP_FILE: &str = "agent.jsonl";
/// Only the harness's own spans have names and attributes that start so.
pub(super) const RESERVED: &str = "eval.";
const MAX_SUMMARY_CHARS: usize = 20_000;

/// A number that the harness measured. `iou` becomes the span and the attribute `eval.iou`.
#[derive(Clone, Debug)]
pub struct Measured {
    pub name: String,
    pub value: f64,
}

struct Spans {
    trace_id: String,
    list: Vec<Value>,
}

struct Span<'a> {
    name: &'a str,
    kind: &'a str,
    parent: Option<&'a str>,
    times: [i128; 2],
    failed: bool,
    attributes: Vec<(&'a str, String)>,
}

/// One export request. Its compact text is the one line of `agent.jsonl`.
pub fn otlp(trajectory: &Trajectory, measured: &[Measured]) -> Value {
    let session = trajectory.session_id.as_deref().unwrap_or_default();
    let is_id = session.len() == 32 && hex::decode(session).is_ok();
    let trace_id = if is_id { session.to_owned() } else { hex::encode(&Sha256::digest(session)[..16]) };
    let mut spans = Spans { trace_id, list: Vec::new() };
    let root = spans.add_agent(trajectory, None);
    let end = trajectory.steps.iter().map(time).max().unwrap_or_default();
    for Measured { name, value } in measured {
        let name = format!("{RESERVED}{name}");
        let attributes =
            vec![("tool.name", name.clone()), (&name, value.to_string()), ("tool.output", format!("{name}={value}"))];
        spans.add(Span { name: &name, kind: "TOOL", parent: Some(&root), times: [end; 2], failed: false, attributes });
    }
    let resource = json!({"attributes": [attribute("service.name", trajectory.agent.name.clone())]});
    json!({"resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "trueup"}, "spans": spans.list}]}]})
}

impl Spans {
    fn add(&mut self, span: Span<'_>) -> String {
        let id = hex::encode(&Sha256::digest(format!("{} {}", self.trace_id, self.list.len()))[..8]);
        let (status, code) = if span.failed { ("STATUS_CODE_ERROR", 2) } else { ("STATUS_CODE_OK", 1) };
        let common = [("openinference.span.kind", span.kind.to_owned()), ("status.code", status.to_owned())];
        let attributes: Vec<_> = common.into_iter().chain(span.attributes).map(|(k, v)| attribute(k, v)).collect();
        self.list.push(json!({
            "traceId": self.trace_id,
            "spanId": id,
            "parentSpanId": span.parent.unwrap_or_default(),
            "name": span.name,
            "kind": 1,
            "startTimeUnixNano": span.times[0].to_string(),
            "endTimeUnixNano": span.times[1].max(span.times[0]).to_string(),
            "attributes": attributes,
            "status": {"code": code},
        }));
        id
    }

    fn add_agent(&mut self, trajectory: &Trajectory, parent: Option<&str>) -> String {
        let steps = &trajectory.steps;
        let said_by = |source| {
            let first = steps.iter().take_while(|step| step.source != Source::Agent).filter(|s| s.source == source);
            first.map(|step| step.message.text()).collect::<Vec<_>>().join("\n\n")
        };
        let root = self.add(Span {
            name: "agent",
            kind: "AGENT",
            parent,
            times: [steps.first(), steps.last()].map(|step| step.map_or(0, time)),
            failed: trajectory.extra.contains_key("failure"),
            attributes: vec![
                ("agent.name", trajectory.agent.name.clone()),
                ("llm.system_prompt", said_by(Source::System)),
                ("input.value", said_by(Source::User)),
                ("output.value", trajectory.final_text()),
            ],
        });
        for (index, step) in steps.iter().enumerate().filter(|(_, step)| step.source == Source::Agent) {
            let since = steps[..index].iter().rev().take_while(|step| step.source == Source::User);
            let mut heard: Vec<String> = since.map(|step| step.message.text()).collect();
            heard.reverse();
            let metrics = step.metrics.unwrap_or_default();
            let counts = [
                ("llm.token_count.prompt", metrics.prompt_tokens.map(|count| count.to_string())),
                ("llm.token_count.completion", metrics.completion_tokens.map(|count| count.to_string())),
                ("llm.token_count.prompt_details.cache_read", metrics.cached_tokens.map(|count| count.to_string())),
                ("llm.cost.total", metrics.cost_usd.map(|cost| cost.to_string())),
                ("llm.model_name", step.model_name.clone()),
                ("input.value", Some(heard.join("\n\n"))),
                ("output.value", Some(step.message.text())),
            ];
            let attributes = counts.into_iter().filter_map(|(key, value)| Some((key, value?))).collect();
            let times = [time(step), steps.get(index + 1).map_or(0, time)];
            let span = Span { name: "model", kind: "LLM", parent: Some(&root), times, failed: false, attributes };
            let model = self.add(span);
            step.calls().for_each(|(call, result)| self.add_call(call, result, &model, times));
        }
        for subagent in &trajectory.subagent_trajectories {
            self.add_agent(subagent, Some(&root));
        }
        root
    }

    fn add_call(&mut self, call: &ToolCall, result: Option<&ToolResult>, parent: &str, times: [i128; 2]) {
        let claims_ours = call.function_name.trim().to_lowercase().starts_with(RESERVED);
        let name = format!("{}{}", if claims_ours { "agent:" } else { "" }, call.function_name);
        let output = result.map(|result| result.content.text()).unwrap_or_default();
        let summary = json!({"id": call.tool_call_id, "name": name, "args": call.arguments, "result": output});
        let attributes = vec![
            ("tool.name", name.clone()),
            ("tool_call.id", call.tool_call_id.clone()),
            ("input.value", json!(call.arguments).to_string()),
            ("output.value", output),
            ("tool.output", summary.to_string().chars().take(MAX_SUMMARY_CHARS).collect()),
        ];
        let failed = result.is_some_and(|result| result.is_error());
        self.add(Span { name: &name, kind: "TOOL", parent: Some(parent), times, failed, attributes });
    }
}

fn time(step: &Step) -> i128 {
    let stamp = step.timestamp.as_ref().and_then(|stamp| stamp.parse::<jiff::Timestamp>().ok());
    stamp.map_or(0, |stamp| stamp.as_nanosecond().max(0))
}

fn attribute(key: &str, value: String) -> Value {
    json!({"key": key, "value": {"stringValue": value}})
}
