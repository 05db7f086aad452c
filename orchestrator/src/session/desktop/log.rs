//! The actions that a desktop has been given, as steps of a trace.

use serde_json::Value;

use super::Seen;
use crate::trace::{Content, Source, Step, ToolCall, ToolResult, Trajectory};

const MAX_ACTIONS: u32 = 10_000;
/// Room for the longest text that may be typed. Each action is kept in memory, and a refusal may quote it.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;
/// Past this, actions are logged without their pictures. The recording still shows them.
const MAX_PICTURE_BYTES: usize = 128 << 20;

#[derive(Default)]
pub struct Log {
    pub started_at: Option<jiff::Timestamp>,
    trajectory: Trajectory,
    actions: u32,
    picture_bytes: usize,
}

impl Log {
    pub fn actions(&self) -> u32 {
        self.actions
    }

    /// Gives the step's place, or why the action may not be taken.
    pub fn begin(&mut self, name: &str, arguments: Value) -> Result<usize, String> {
        if self.actions == MAX_ACTIONS {
            return Err(format!("a trial has at most {MAX_ACTIONS} actions"));
        }
        if arguments.to_string().len() > MAX_ARGUMENT_BYTES {
            return Err(format!("an action's arguments have at most {} KiB", MAX_ARGUMENT_BYTES >> 10));
        }
        self.actions += 1;
        let call = ToolCall::new(&format!("action-{}", self.actions), name, arguments);
        self.trajectory.push(Step { tool_calls: vec![call], ..Step::new(Source::Agent, "") });
        Ok(self.trajectory.steps.len() - 1)
    }

    pub fn end(&mut self, place: usize, seen: &Seen) {
        let content = self.content(&seen.text, seen);
        if let Some(step) = self.trajectory.steps.get_mut(place) {
            step.observe(ToolResult::new(&step.tool_calls[0].tool_call_id, content, seen.refused));
        }
    }

    pub fn conclude(&mut self, seen: &Seen) {
        let content = self.content("The screen at the end.", seen);
        self.trajectory.push(Step::new(Source::Agent, content));
    }

    fn content(&mut self, text: &str, seen: &Seen) -> Content {
        self.picture_bytes += seen.picture.as_ref().map_or(0, |picture| picture.base64.len());
        self.trajectory
            .content(text, if self.picture_bytes > MAX_PICTURE_BYTES { &[] } else { seen.picture.as_slice() })
    }

    pub fn merge_into(&mut self, own: Option<Trajectory>, instruction: &str) -> Option<Trajectory> {
        let has_calls = own.iter().flat_map(Trajectory::all_steps).any(|step| !step.tool_calls.is_empty());
        if has_calls || self.trajectory.steps.is_empty() {
            return own;
        }
        let Trajectory { mut steps, images, .. } = std::mem::take(&mut self.trajectory);
        let mut merged = own.unwrap_or_else(|| Trajectory::new("", ""));
        if merged.steps.is_empty() {
            let timestamp = self.started_at.map(|time| format!("{time:.3}"));
            merged.push(Step { timestamp, ..Step::new(Source::User, instruction) });
        }
        steps.splice(..0, merged.steps.drain(..));
        steps.sort_by(|one, other| one.timestamp.cmp(&other.timestamp));
        steps.into_iter().for_each(|step| merged.push(step));
        merged.images.extend(images);
        Some(merged)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn a_huge_action_is_refused_and_not_kept() {
        let mut log = super::Log::default();
        assert!(log.begin("type", json!({"text": "\u{1f600}".repeat(10_000)})).is_ok());
        assert!(log.begin("key", json!({"keys": "x".repeat(2 << 20)})).is_err());
        assert_eq!(log.trajectory.steps.len(), 1);
    }
}
