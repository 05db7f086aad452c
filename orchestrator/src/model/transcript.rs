//! Rebuilds an agent's trajectory from its calls. Each request replays the conversation; each part is kept once.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Map, Value, json};

use super::wire::{Heard, Reply, hear};
use crate::journal::ModelCall;
use crate::trace::{Metrics, Source, Step, ToolResult, Trajectory};

pub struct Transcript {
    pub trajectory: Trajectory,
    /// Each message's hash, with how often the same had come before it in its request.
    seen: HashSet<(u64, usize)>,
    /// The steps of the tool calls that have no result yet, by call id. Some servers use an id again.
    awaited: HashMap<String, Vec<usize>>,
}

impl Default for Transcript {
    fn default() -> Self {
        Self { trajectory: Trajectory::new("agent", ""), seen: HashSet::new(), awaited: HashMap::new() }
    }
}

impl Transcript {
    /// What the model said is taken only from replies, so an agent cannot put words in its mouth.
    pub fn add(&mut self, request: &Value, reply: Option<&Reply>, call: &ModelCall) {
        let mut repeats = HashMap::<u64, usize>::new();
        let heard = hear(request);
        let last_turn = heard.iter().rposition(|part| matches!(part, Heard::Message(Source::Agent, _)));
        for (place, part) in heard.into_iter().enumerate() {
            match part {
                Heard::Message(source, said) if !said.is_empty() => {
                    let mut hasher = DefaultHasher::new();
                    // A request that continues a stored response replays nothing but its instructions.
                    let continued = request["previous_response_id"].as_str().filter(|_| source == Source::User);
                    (source, &said, continued).hash(&mut hasher);
                    let hash = hasher.finish();
                    if self.seen.insert((hash, *repeats.entry(hash).and_modify(|count| *count += 1).or_default())) {
                        let content = said.content(&mut self.trajectory);
                        self.trajectory.push(Step::new(source, content));
                    }
                }
                Heard::Result { call_id, said, is_error } if Some(place) > last_turn => {
                    let Some(step) = self.awaited.get_mut(call_id).and_then(Vec::pop) else { continue };
                    let content = said.content(&mut self.trajectory);
                    self.trajectory.steps[step].observe(ToolResult::new(call_id, content, is_error));
                }
                _ => {}
            }
        }
        let agent = &mut self.trajectory.agent;
        agent.model_name.get_or_insert_with(|| call.model.clone());
        if agent.tool_definitions.is_empty() {
            agent.tool_definitions = request["tools"].as_array().into_iter().flatten().filter_map(definition).collect();
        }
        let mut step = model_step(call, reply.map_or("", |reply| &reply.text));
        match reply {
            Some(reply) => {
                step.reasoning_content = Some(reply.reasoning.clone()).filter(|text| !text.is_empty());
                step.tool_calls.clone_from(&reply.calls);
            }
            None => drop(step.extra.insert("incomplete".into(), true.into())),
        }
        for call in &step.tool_calls {
            self.awaited.entry(call.tool_call_id.clone()).or_default().push(self.trajectory.steps.len());
        }
        self.trajectory.push(step);
    }
}

/// The step of one call to a model.
pub fn model_step(call: &ModelCall, text: &str) -> Step {
    let metrics = Metrics {
        prompt_tokens: Some(call.input_tokens),
        completion_tokens: Some(call.output_tokens),
        cached_tokens: Some(call.cached_tokens),
        cost_usd: call.cost_usd,
    };
    Step { model_name: Some(call.model.clone()), metrics: Some(metrics), ..Step::new(Source::Agent, text) }
}

/// A tool as ATIF lists it.
pub fn tool_definition(name: &str, description: Value, parameters: Value) -> Map<String, Value> {
    let function = json!({"name": name, "description": description, "parameters": parameters});
    Map::from_iter([("type".into(), "function".into()), ("function".into(), function)])
}

/// From a tool of any of the three formats.
fn definition(tool: &Value) -> Option<Map<String, Value>> {
    let tool = tool.get("function").unwrap_or(tool);
    let parameters = tool.get("parameters").unwrap_or(&tool["input_schema"]);
    Some(tool_definition(tool["name"].as_str()?, tool["description"].clone(), parameters.clone()))
}
