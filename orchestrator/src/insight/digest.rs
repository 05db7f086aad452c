//! Traces as text for a model, in pieces that fit its context.

use super::Trace;
use super::trace::has_failed;
use crate::spec::number;
use crate::trace::{Source, Step};

/// Code and JSON run denser than prose.
pub(super) const CHARS_IN_A_TOKEN: usize = 3;
/// How much of each message, argument list and result is kept: the first of these at which the trace fits.
const FIELD_CHARS: [usize; 4] = [4000, 1200, 400, 160];
const FEEDBACK_CHARS: usize = 1000;

/// The start and the end of a text, in about `most` bytes.
pub(super) fn clip(text: &str, most: usize) -> String {
    let text = text.trim();
    if text.len() <= most {
        return text.to_owned();
    }
    let (head, tail) = (text.floor_char_boundary(most * 2 / 3), text.ceil_char_boundary(text.len() - most / 3));
    format!("{} […] {}", &text[..head], &text[tail..])
}

pub fn describe_step(step: &Step, field_chars: usize) -> String {
    let speaker = match step.source {
        Source::System => "system",
        Source::User => "user",
        Source::Agent => "agent",
    };
    let mut text = format!("{speaker}: {}", clip(&step.message.text(), field_chars));
    for call in &step.tool_calls {
        let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
        text += &format!("\n  calls {} {}", call.function_name, clip(&arguments, field_chars));
    }
    for result in step.results() {
        let mark = if has_failed(result) { "fails" } else { "gives" };
        text += &format!("\n  {mark}: {}", clip(&result.content.text(), field_chars));
    }
    text
}

/// Every step of the trace, in parts of at most `room` bytes. Each part has the trace's heading.
pub(super) fn digest(trace: &Trace, room: usize) -> Vec<String> {
    let grades: Vec<String> = trace.rewards.iter().map(|(name, value)| format!("{name} {}", number(*value))).collect();
    let mut heading = format!("### Trace {}\n", trace.id);
    for (label, text) in [
        ("Grades", Some(grades.join(", ")).filter(|text| !text.is_empty())),
        ("Ended badly", trace.failure.clone()),
        ("The verifier said", trace.feedback()),
    ] {
        heading.extend(text.map(|text| format!("{label}: {}\n", clip(&text, FEEDBACK_CHARS.min(room / 8)))));
    }
    let room = room.saturating_sub(heading.len()).max(room / 2);
    let mut parts = Vec::new();
    for field_chars in FIELD_CHARS {
        let line = |(number, step)| clip(&format!("[step {number}] {}", describe_step(step, field_chars)), room - 10);
        parts = pack(trace.steps().map(line), room);
        if parts.len() <= 1 {
            break;
        }
    }
    parts.into_iter().map(|part| format!("{heading}{part}")).collect()
}

/// The trace in one piece, without its middle if need be.
pub(super) fn excerpt(trace: &Trace, room: usize) -> String {
    clip(&digest(trace, room).concat(), room)
}

/// Joins texts, in order, into as few pieces of at most `room` bytes as will hold them.
pub(super) fn pack(texts: impl IntoIterator<Item = String>, room: usize) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for text in texts {
        match pieces.last_mut().filter(|piece| piece.len() + text.len() < room) {
            Some(piece) => *piece += &(text + "\n"),
            None => pieces.push(text + "\n"),
        }
    }
    pieces
}
