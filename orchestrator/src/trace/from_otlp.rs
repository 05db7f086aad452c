//! OTLP spans as trajectories, by OpenInference's attributes or OpenTelemetry's `gen_ai` ones.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::to_otlp::RESERVED;
use super::{Metrics, Source, Step, ToolCall, ToolResult, Trajectory};

struct Span<'a> {
    raw: &'a Value,
    attributes: HashMap<&'a str, String>,
    start: i128,
}

/// One for each trace id, in the order of their first spans. The id becomes `session_id`.
pub fn trajectories(exports: &[Value]) -> Vec<Trajectory> {
    let (mut traces, mut places) = (Vec::<(&str, Vec<Span<'_>>)>::new(), HashMap::new());
    let scopes = exports.iter().flat_map(|export| list(export, "resourceSpans")).flat_map(|r| list(r, "scopeSpans"));
    for raw in scopes.flat_map(|scope| list(scope, "spans")) {
        let id = raw["traceId"].as_str().unwrap_or_default();
        let place = *places.entry(id).or_insert_with(|| {
            traces.push((id, Vec::new()));
            traces.len() - 1
        });
        traces[place].1.push(Span::new(raw));
    }
    traces.into_iter().map(|(id, spans)| trajectory(id, spans)).collect()
}

fn trajectory(id: &str, mut spans: Vec<Span<'_>>) -> Trajectory {
    spans.sort_by_key(|span| span.start);
    let name = spans.iter().find_map(|span| span.get(&["agent.name", "gen_ai.agent.name"])).unwrap_or("unknown");
    let mut trajectory = Trajectory { session_id: Some(id.to_owned()), ..Trajectory::new(name, "") };
    let input = ["input.value", "gen_ai.input.messages", "gen_ai.prompt"];
    let output = ["output.value", "gen_ai.output.messages", "gen_ai.completion"];
    let opening = spans.iter().find(|span| !span.is_tool() && span.get(&input).is_some());
    for (source, keys) in [(Source::System, &["llm.system_prompt"][..]), (Source::User, &input)] {
        if let Some((span, text)) = opening.and_then(|span| Some((span, span.get(keys)?))) {
            trajectory.push(span.step(source, text));
        }
    }
    for span in &spans {
        let name = span.raw["name"].as_str().unwrap_or_default();
        if let Some(value) = span.get(&[name]).filter(|_| name.starts_with(RESERVED)) {
            trajectory.extra.insert(name.to_owned(), value.parse::<f64>().map_or(json!(value), Value::from));
        } else if span.is_tool() {
            add_call(&mut trajectory, span, name);
        } else if span.is_model() {
            let count = |keys: &[&str]| span.get(keys)?.parse().ok();
            let metrics = Metrics {
                prompt_tokens: count(&["llm.token_count.prompt", "gen_ai.usage.input_tokens"]),
                completion_tokens: count(&["llm.token_count.completion", "gen_ai.usage.output_tokens"]),
                cached_tokens: count(&["llm.token_count.prompt_details.cache_read"]),
                cost_usd: span.get(&["llm.cost.total"]).and_then(|cost| cost.parse().ok()),
            };
            let model_name = span.get(&["llm.model_name", "gen_ai.request.model"]).map(str::to_owned);
            let step = span.step(Source::Agent, span.get(&output).unwrap_or_default());
            trajectory.push(Step { metrics: Some(metrics), model_name, ..step });
        }
    }
    let closing = opening.filter(|span| !span.is_model()).and_then(|span| Some((span, span.get(&output)?)));
    let is_new = |text: &str| trajectory.steps.iter().all(|s| s.source != Source::Agent || s.message.text() != text);
    if let Some((span, text)) = closing.filter(|(_, text)| is_new(text)) {
        trajectory.push(span.step(Source::Agent, text));
    }
    if let Some(span) = spans.first().filter(|_| trajectory.steps.is_empty()) {
        trajectory.push(span.step(Source::System, "The trace has no model or tool span."));
    }
    trajectory
}

/// A tool's span joins the model step before it.
fn add_call(trajectory: &mut Trajectory, span: &Span<'_>, name: &str) {
    let summary: Value =
        span.get(&["tool.output"]).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let arguments = span.get(&["input.value", "gen_ai.tool.call.arguments"]).map(Value::from);
    let arguments = arguments.or_else(|| summary.get("args").or(summary.get("arguments")).cloned()).unwrap_or_default();
    let id = span.get(&["tool_call.id", "gen_ai.tool.call.id"]).or(span.raw["spanId"].as_str()).unwrap_or_default();
    let call = ToolCall::new(id, span.get(&["tool.name", "gen_ai.tool.name"]).unwrap_or(name), arguments);
    let output = ["output.value", "gen_ai.tool.call.result", "tool.output"].iter().find_map(|k| span.attributes.get(k));
    let code = &span.raw["status"]["code"];
    let failed =
        code == 2 || code == "STATUS_CODE_ERROR" || span.get(&["status.code"]).is_some_and(|c| c.ends_with("ERROR"));
    match trajectory.steps.last_mut().filter(|step| step.metrics.is_some()) {
        Some(step) => {
            if let Some(Value::Array(ids)) = step.extra.get_mut("span_ids") {
                ids.push(span.raw["spanId"].clone());
            }
        }
        None => trajectory.push(span.step(Source::Agent, "")),
    }
    if let Some(step) = trajectory.steps.last_mut() {
        step.observe(ToolResult::new(id, output.cloned().unwrap_or_default(), failed));
        step.tool_calls.push(call);
    }
}

impl<'a> Span<'a> {
    fn new(raw: &'a Value) -> Self {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let attribute =
            |pair: &'a Value| Some((pair["key"].as_str()?, text(pair["value"].as_object()?.values().next()?)));
        let start = text(&raw["startTimeUnixNano"]).parse().unwrap_or_default();
        Self { raw, attributes: list(raw, "attributes").filter_map(attribute).collect(), start }
    }

    fn get(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().filter_map(|key| self.attributes.get(*key)).map(String::as_str).find(|text| !text.is_empty())
    }

    fn kind(&self) -> &str {
        self.get(&["openinference.span.kind", "gen_ai.operation.name"]).unwrap_or_default()
    }

    fn is_tool(&self) -> bool {
        matches!(self.kind(), "TOOL" | "execute_tool")
    }

    fn is_model(&self) -> bool {
        matches!(self.kind(), "LLM" | "chat" | "text_completion" | "generate_content")
    }

    fn step(&self, source: Source, text: &str) -> Step {
        let timestamp = jiff::Timestamp::from_nanosecond(self.start).ok().filter(|_| self.start > 0);
        let extra = [("span_ids".to_owned(), json!([self.raw["spanId"]]))].into_iter().collect();
        Step { timestamp: timestamp.map(|time| time.to_string()), extra, ..Step::new(source, text) }
    }
}

fn list<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[key].as_array().into_iter().flatten()
}
