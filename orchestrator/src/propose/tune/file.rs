//! Reads one setting from a file, and replaces it without disturbing any other byte.

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use saphyr_parser::{Event, Parser, ScalarStyle, Span};
use serde_json::Value;

use crate::spec::{Tunable, is_structured};

pub fn read(dir: &Path, tunable: &Tunable) -> Result<Value> {
    let text = fs_err::read_to_string(dir.join(&tunable.file))?;
    Ok(locate(&text, tunable)?.1)
}

pub fn write(dir: &Path, tunable: &Tunable, value: &Value) -> Result<()> {
    let path = dir.join(&tunable.file);
    let mut text = fs_err::read_to_string(&path)?;
    let (place, _) = locate(&text, tunable)?;
    let spelling = spelt(value, &text[place.clone()], is_structured(&tunable.file));
    text.replace_range(place, &spelling);
    let (_, written) = locate(&text, tunable)?;
    ensure!(same(&written, value), "{}#{} cannot hold {value}; take it out of the choices", tunable.file, tunable.key);
    Ok(fs_err::write(path, text)?)
}

/// Whether a file's value is this one. A variable holds only text, so `3`, `3.0` and `"3"` are all the same.
pub fn same(a: &Value, b: &Value) -> bool {
    bare(a) == bare(b) || number(a).is_some_and(|a| Some(a) == number(b))
}

pub fn number(value: &Value) -> Option<f64> {
    bare(value).parse().ok()
}

pub fn bare(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// A word that replaces a bare word stays bare. Other text is quoted.
fn spelt(value: &Value, old: &str, structured: bool) -> String {
    let Some(text) = value.as_str() else {
        // YAML 1.1 readers take `1e-7` for text, so numbers are written out in full.
        let in_full = value.as_f64().filter(|_| value.to_string().contains('e'));
        return in_full.map_or_else(|| value.to_string(), |number| number.to_string());
    };
    let is_word = text.starts_with(char::is_alphabetic)
        && text.chars().all(|c| c.is_alphanumeric() || "_-./".contains(c))
        && !["true", "false", "yes", "no", "on", "off", "null"].contains(&text.to_lowercase().as_str());
    if is_word && old.starts_with(char::is_alphabetic) && !["true", "false", "null"].contains(&old) {
        text.to_owned()
    } else if structured || text.contains('\'') {
        value.to_string()
    } else {
        format!("'{text}'")
    }
}

/// The bytes that spell the setting's value, and the value.
fn locate(text: &str, tunable: &Tunable) -> Result<(Range<usize>, Value)> {
    let body = text.trim_start_matches('\u{feff}');
    let found =
        if is_structured(&tunable.file) { in_yaml(body, &tunable.key) } else { in_variables(body, &tunable.key) };
    let (place, value) = found.with_context(|| format!("{}#{}", tunable.file, tunable.key))?;
    let skipped = text.len() - body.len();
    Ok((place.start + skipped..place.end + skipped, value))
}

type Events<'a> = [(Event<'a>, Span)];

fn in_yaml(text: &str, key: &str) -> Result<(Range<usize>, Value)> {
    let events = Parser::new_from_str(text).collect::<Result<Vec<_>, _>>()?;
    // The stream's start and the document's come before the root.
    let mut node = events.get(2..).unwrap_or_default();
    for name in key.split('.') {
        node =
            child(node, name).with_context(|| format!("there is no key `{name}`; add it, with its present value"))?;
    }
    let Some((Event::Scalar(content, style, 0, None), span)) = node.first() else {
        bail!("the value is a list, a mapping, or has an anchor, alias or tag; write a single plain value");
    };
    let byte = |index: usize| text.char_indices().nth(index).map_or(text.len(), |(byte, _)| byte);
    let start = byte(span.start.index());
    match style {
        ScalarStyle::Plain if !content.is_empty() && text[start..].starts_with(content.as_ref()) => {
            Ok((start..start + content.len(), yaml_serde::from_str(content)?))
        }
        ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted => {
            Ok((start..start + word_length(&text[start..], ",]}"), content.as_ref().into()))
        }
        _ => bail!("the value is empty or a block of text; write it on one line"),
    }
}

/// The events from the start of a mapping's value, or of a list's item by its number.
fn child<'e, 'a>(node: &'e Events<'a>, name: &str) -> Option<&'e Events<'a>> {
    let ((opening, _), inside) = node.split_first()?;
    let is_end = |events: &Events| matches!(events.first(), Some((Event::MappingEnd | Event::SequenceEnd, _)));
    let mut items = std::iter::successors(Some(inside), |item| after(item)).take_while(|item| !is_end(item));
    match opening {
        Event::SequenceStart(..) => items.nth(name.parse().ok()?),
        Event::MappingStart(..) => {
            after(items.step_by(2).find(|key| matches!(key.first(), Some((Event::Scalar(key, ..), _)) if key == name))?)
        }
        _ => None,
    }
}

/// The events that follow the first node.
fn after<'e, 'a>(events: &'e Events<'a>) -> Option<&'e Events<'a>> {
    let mut depth = 0;
    let last = events.iter().position(|(event, _)| {
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => depth += 1,
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some(&events[last + 1..])
}

/// The last assignment counts, as it does in a shell.
fn in_variables(text: &str, name: &str) -> Result<(Range<usize>, Value)> {
    let mut line_end = text.len();
    for line in text.split_inclusive('\n').rev() {
        if let Some((left, right)) = line.split_once('=')
            && left.trim().trim_start_matches("export ").trim_start() == name
        {
            let right = right.trim_start_matches([' ', '\t']);
            let start = line_end - right.len();
            let place = start..start + word_length(right, "");
            let assignment = format!("VALUE={}", &text[place.clone()]);
            let (_, value) = dotenvy::from_read_iter(assignment.as_bytes()).next().context("the value is empty")??;
            return Ok((place, value.into()));
        }
        line_end -= line.len();
    }
    bail!("the file does not set it; add a line `{name}=VALUE`")
}

/// The length up to the first space or other stop that is outside quotes.
fn word_length(text: &str, stops: &str) -> usize {
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((index, c)) = chars.next() {
        match (quote, c) {
            (None | Some('"'), '\\') => drop(chars.next()),
            (None, '"' | '\'') => quote = Some(c),
            (None, _) if c.is_whitespace() || stops.contains(c) => return index,
            (Some(open), _) if open == c => quote = None,
            _ => {}
        }
    }
    text.len()
}
