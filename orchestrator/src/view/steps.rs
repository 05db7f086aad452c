//! Reads a few steps of a trajectory, in memory that does not grow with the file.

use std::fmt;
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::path::Path;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::{Value, json};

use crate::report::{Excerpt, inside};
use crate::trace::{Content, Part, Step, TRAJECTORY_FILE};

pub const PAGE_STEPS: usize = 50;
const MOST_TEXT_BYTES: u64 = 8 << 10;
/// Of a step's calls, results and pictures, and of a call's arguments.
const MOST_ITEMS: usize = 24;

/// Steps are numbered as Insights cite them: from 1, with those of subagents after the agent's own.
#[derive(Default, Serialize)]
pub struct Page {
    steps: Vec<Value>,
    pub more: bool,
    /// Why the rest cannot be read.
    fault: Option<String>,
    #[serde(skip)]
    pub session_id: String,
    /// From the `agent` folder.
    #[serde(skip)]
    pub images: Vec<String>,
    #[serde(skip)]
    wanted: Range<usize>,
    #[serde(skip)]
    seen: usize,
}

impl Page {
    /// `part` is the folder in the trial that holds `agent`.
    pub fn read(trial: &Path, part: &Path, wanted: Range<usize>) -> Option<Self> {
        let mut file =
            BufReader::new(std::fs::File::open(inside(trial, part.join("agent").join(TRAJECTORY_FILE))?).ok()?);
        if file.fill_buf().ok()?.starts_with("\u{feff}".as_bytes()) {
            file.consume(3);
        }
        let mut page = Self { wanted, ..Self::default() };
        let reader = Reader { page: &mut page, of: Level::Trajectory, depth: 0 };
        let read = reader.deserialize(&mut serde_json::Deserializer::from_reader(file));
        page.fault = read.err().filter(|_| !page.more).map(|error| Excerpt::of(error.to_string(), 300).text);
        Some(page)
    }

    fn add(&mut self, step: &Step, is_subagent: bool) {
        let text = |text: String| Excerpt::of(text, MOST_TEXT_BYTES);
        let mut content = |content: &Content| {
            let (mut words, mut images) = (Vec::new(), Vec::new());
            match content {
                Content::Text(all) => words.push(&all[..]),
                Content::Parts(parts) => parts.iter().for_each(|part| match part {
                    Part::Text { text } => words.push(text),
                    Part::Image { source } if source.path.len() < 1000 => images.push(source.path.clone()),
                    Part::Image { .. } => words.push("[image]"),
                    Part::Audio { .. } => words.push("[audio]"),
                }),
            }
            images.truncate(MOST_ITEMS);
            self.images.extend_from_slice(&images);
            json!({"words": text(words.join("\n")), "images": images})
        };
        let short = |name: &str| Excerpt::of(name.to_owned(), 200).text;
        let calls = step.tool_calls.iter().take(MOST_ITEMS).map(|call| {
            let arguments = call.arguments.iter().take(MOST_ITEMS).map(|(name, value)| {
                (short(name), text(value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
            });
            json!({"id": short(&call.tool_call_id), "name": short(&call.function_name), "arguments": arguments.collect::<Vec<_>>()})
        });
        let message = content(&step.message);
        let results = step.results().iter().take(MOST_ITEMS).map(|result| {
            let call = result.source_call_id.as_deref().map(short);
            json!({"call": call, "content": content(&result.content), "is_error": result.is_error()})
        });
        let shown = json!({
            "number": self.seen + 1,
            "source": step.source,
            "is_subagent": is_subagent,
            "timestamp": step.timestamp.as_deref().map(short),
            "model": step.model_name.as_deref().map(short),
            "metrics": step.metrics,
            "reasoning": step.reasoning_content.clone().map(text),
            "message": message,
            "calls": calls.collect::<Vec<_>>(),
            "results": results.collect::<Vec<_>>(),
            "calls_left_out": step.tool_calls.len().max(step.results().len()).saturating_sub(MOST_ITEMS),
        });
        self.steps.push(shown);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Level {
    Trajectory,
    Steps,
    Subagents,
}

struct Reader<'a> {
    page: &'a mut Page,
    of: Level,
    depth: usize,
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an ATIF trajectory")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { page, depth, .. } = self;
        while let Some(key) = map.next_key::<String>()? {
            match &key[..] {
                "steps" => map.next_value_seed(Reader { page, of: Level::Steps, depth })?,
                "subagent_trajectories" => map.next_value_seed(Reader { page, of: Level::Subagents, depth })?,
                "session_id" if depth == 0 => page.session_id = map.next_value::<Option<_>>()?.unwrap_or_default(),
                _ => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { page, of, depth } = self;
        if of != Level::Steps {
            while items.next_element_seed(Reader { page, of: Level::Trajectory, depth: depth + 1 })?.is_some() {}
            return Ok(());
        }
        loop {
            if page.wanted.contains(&page.seen) {
                let Some(step) = items.next_element::<Step>()? else { return Ok(()) };
                page.add(&step, depth > 0);
            } else if items.next_element::<IgnoredAny>()?.is_none() {
                return Ok(());
            } else if page.seen >= page.wanted.end {
                // Only an error stops the parser before the end of the file.
                page.more = true;
                return Err(A::Error::custom("the page is full"));
            }
            page.seen += 1;
        }
    }
}
