//! The loop for a provider's own computer tool. Its messages are kept as the provider's JSON.

use anyhow::Result;
use serde_json::Value;

use super::settings::ToolKind;
use super::{Computer, anthropic, openai};
use crate::agent::builtin::turns::Member;
use crate::model::{Refused, Wire};
use crate::session::desktop::Seen;
use crate::trace::{Source, Step, ToolResult, Trajectory};

/// What one answer of the model led to.
pub(super) enum Turn {
    /// What came of each of its calls, in order. With none, the model has finished.
    Did(Vec<Seen>),
    /// To follow the words "the agent".
    Failed(String),
}

impl Computer<'_> {
    pub(in crate::agent::builtin) fn is_native(&self, member: &Member) -> bool {
        self.settings.tool != ToolKind::Functions && member.chat.wire() != Wire::Chat
    }

    /// Gives the answer, or how the agent failed. It adds to `trajectory` as it goes.
    pub(in crate::agent::builtin) async fn work(
        &self,
        member: &Member,
        prompt: &str,
        max_turns: u32,
        trajectory: &mut Trajectory,
    ) -> Result<Result<String, String>> {
        let is_anthropic = member.chat.wire() == Wire::Messages;
        let (mut request, beta) = if is_anthropic {
            anthropic::request(self, member, prompt)
        } else {
            (openai::request(member, prompt), None)
        };
        let options = &member.chat.options;
        let shared = [("temperature", options.temperature), ("top_p", options.top_p)];
        shared
            .into_iter()
            .filter_map(|(key, value)| Some((key, value?)))
            .for_each(|(key, value)| request[key] = value.into());
        for (key, value) in options.extra_body.iter().filter_map(Value::as_object).flatten() {
            request[key] = value.clone();
        }
        trajectory.push(Step::new(Source::System, member.system.as_str()));
        trajectory.push(Step::new(Source::User, prompt));
        for _ in 0..max_turns {
            let (answer, step) = match member.chat.post(&request, beta).await {
                Ok(answered) => answered,
                Err(error) => return Ok(Err(format!("stopped, as {}", error.downcast::<Refused>()?))),
            };
            let (text, calls) = (step.message.text(), step.tool_calls.clone());
            trajectory.agent.model_name.clone_from(&step.model_name);
            trajectory.push(step);
            let turn = if is_anthropic {
                anthropic::respond(self, &mut request, &answer).await?
            } else {
                openai::respond(self, &mut request, &answer).await?
            };
            let results = match turn {
                Turn::Failed(failure) => return Ok(Err(failure)),
                Turn::Did(results) if results.is_empty() => return Ok(Ok(text)),
                Turn::Did(results) => results,
            };
            for (call, seen) in calls.iter().zip(results) {
                let content = trajectory.content(&seen.text, seen.picture.as_slice());
                let result = ToolResult::new(&call.tool_call_id, content, seen.refused);
                trajectory.steps.last_mut().into_iter().for_each(|step| step.observe(result.clone()));
            }
        }
        Ok(Err(format!("used all of its {max_turns} turns")))
    }
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn items_mut(value: &mut Value) -> &mut [Value] {
    value.as_array_mut().map(Vec::as_mut_slice).unwrap_or_default()
}

pub(super) fn append(list: &mut Value, more: impl IntoIterator<Item = Value>) {
    if let Value::Array(list) = list {
        list.extend(more);
    }
}
