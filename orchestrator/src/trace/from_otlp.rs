//! OTLP spans as trajectories, by OpenInference's attributes or OpenTelemetry's `gen_ai` ones.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::atif::or_default;
use super::to_otlp::RESERVED;
use super::{Metrics, Source, Step, ToolCall, ToolResult, Trajectory};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Export {
    #[serde(deserialize_with = "or_default")]
    resource_spans: Vec<Resource>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resource {
    #[serde(default, deserialize_with = "or_default")]
    scope_spans: Vec<Scope>,
}

#[derive(Deserialize)]
struct Scope {
    #[serde(default, deserialize_with = "or_default")]
    spans: Vec<Span>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Span {
    trace_id: Option<String>,
    span_id: Option<String>,
    name: Option<String>,
    #[serde(rename = "startTimeUnixNano", deserialize_with = "nanoseconds")]
    start: i128,
    #[serde(deserialize_with = "attributes")]
    attributes: HashMap<String, String>,
    #[serde(rename = "status", deserialize_with = "is_error")]
    failed: bool,
}

/// One for each trace id, in the order of their first spans. The id becomes `session_id`.
pub fn trajectories(exports: Vec<Export>) -> Vec<Trajectory> {
    let (mut traces, mut places) = (Vec::<(String, Vec<Span>)>::new(), HashMap::new());
    let resources = exports.into_iter().flat_map(|export| export.resource_spans);
    for span in resources.flat_map(|resource| resource.scope_spans).flat_map(|scope| scope.spans) {
        let place = *places.entry(span.trace_id.clone().unwrap_or_default()).or_insert_with_key(|id| {
            traces.push((id.clone(), Vec::new()));
            traces.len() - 1
        });
        traces[place].1.push(span);
    }
    traces.into_iter().map(|(id, spans)| trajectory(&id, spans)).collect()
}

fn trajectory(id: &str, mut spans: Vec<Span>) -> Trajectory {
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
        let name = span.name.as_deref().unwrap_or_default();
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
fn add_call(trajectory: &mut Trajectory, span: &Span, name: &str) {
    let summary: Value =
        span.get(&["tool.output"]).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let arguments = span.get(&["input.value", "gen_ai.tool.call.arguments"]).map(Value::from);
    let arguments = arguments.or_else(|| summary.get("args").or(summary.get("arguments")).cloned()).unwrap_or_default();
    let id = span.get(&["tool_call.id", "gen_ai.tool.call.id"]).or(span.span_id.as_deref()).unwrap_or_default();
    let call = ToolCall::new(id, span.get(&["tool.name", "gen_ai.tool.name"]).unwrap_or(name), arguments);
    let output =
        ["output.value", "gen_ai.tool.call.result", "tool.output"].iter().find_map(|k| span.attributes.get(*k));
    let failed = span.failed || span.get(&["status.code"]).is_some_and(|code| code.ends_with("ERROR"));
    match trajectory.steps.last_mut().filter(|step| step.metrics.is_some()) {
        Some(step) => {
            if let Some(Value::Array(ids)) = step.extra.get_mut("span_ids") {
                ids.push(json!(span.span_id));
            }
        }
        None => trajectory.push(span.step(Source::Agent, "")),
    }
    if let Some(step) = trajectory.steps.last_mut() {
        step.observe(ToolResult::new(id, output.cloned().unwrap_or_default(), failed));
        step.tool_calls.push(call);
    }
}

impl Span {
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
        let extra = [("span_ids".to_owned(), json!([self.span_id]))].into_iter().collect();
        Step { timestamp: timestamp.map(|time| time.to_string()), extra, ..Step::new(source, text) }
    }
}

/// Exporters write a 64-bit number as text or as a number.
fn spelt(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

fn nanoseconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i128, D::Error> {
    Ok(spelt(Value::deserialize(deserializer)?).parse().unwrap_or_default())
}

fn is_error<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    let status = Value::deserialize(deserializer)?;
    Ok(status["code"] == 2 || status["code"] == "STATUS_CODE_ERROR")
}

/// Each value as text, whatever its type.
fn attributes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<HashMap<String, String>, D::Error> {
    let pairs: Vec<Value> = or_default(deserializer)?;
    let attribute = |mut pair: Value| {
        let value = pair.get_mut("value")?.as_object_mut()?.values_mut().next()?.take();
        Some((pair["key"].as_str()?.to_owned(), spelt(value)))
    };
    Ok(pairs.into_iter().filter_map(attribute).collect())
}
