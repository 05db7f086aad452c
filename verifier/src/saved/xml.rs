//! XML, parsed within limits and shown as JSON.

use std::collections::HashSet;

use roxmltree::{Document, Node, ParsingOptions};
use serde_json::{Map, Value};

const MAX_ELEMENTS: usize = 300_000;
const MAX_DEPTH: usize = 128;
const MAX_ATTRIBUTES: usize = 256;
const MAX_PREFIXES: usize = 256;

pub(super) fn parse(text: &str) -> Result<Document<'_>, String> {
    let past = |limit: String| format!("its XML has {limit}, the most that a check reads; save a simpler file");
    // The parser compares each pair of an element's attributes, so they are counted before it starts.
    let tags = || text.split('<').skip(1).filter(|tag| !tag.starts_with(['/', '!', '?']));
    if tags().count() > MAX_ELEMENTS {
        return Err(past(format!("more than {MAX_ELEMENTS} elements")));
    }
    if tags().any(|tag| attribute_count(tag) > MAX_ATTRIBUTES) {
        return Err(past(format!("more than {MAX_ATTRIBUTES} attributes on an element")));
    }
    // It also copies every prefix in scope to each element that declares another.
    let prefixes = tags().flat_map(|tag| tag.split("xmlns:").skip(1)).filter_map(|rest| rest.split('=').next());
    if prefixes.collect::<HashSet<_>>().len() > MAX_PREFIXES {
        return Err(past(format!("more than {MAX_PREFIXES} namespace prefixes")));
    }
    // Entities stay off: a few bytes of them can stand for gigabytes.
    let options = ParsingOptions { allow_dtd: false, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options).map_err(|error| {
        format!("its XML cannot be read ({}); save it again", super::words::quoted(&error.to_string()))
    })?;
    if document.descendants().any(|node| node.is_element() && node.ancestors().nth(MAX_DEPTH + 1).is_some()) {
        return Err(past(format!("more than {MAX_DEPTH} levels")));
    }
    Ok(document)
}

fn attribute_count(tag: &str) -> usize {
    let (mut count, mut quote) = (0, None);
    for byte in tag.bytes() {
        match (quote, byte) {
            (None, b'>') => break,
            (None, b'"' | b'\'') => (count, quote) = (count + 1, Some(byte)),
            (Some(open), _) if open == byte => quote = None,
            _ => {}
        }
    }
    count
}

pub(super) fn elements<'a, 'input>(parent: Node<'a, 'input>) -> impl Iterator<Item = Node<'a, 'input>> {
    parent.children().filter(Node::is_element)
}

/// `name`, `attributes`, `children` and `text`. Names are without their namespace.
pub(super) fn view(element: Node) -> Value {
    let attributes: Map<_, _> = element.attributes().map(|a| (a.name().to_owned(), a.value().into())).collect();
    let text: String = element.children().filter(Node::is_text).filter_map(|node| node.text()).collect();
    let fields = [
        ("name", element.tag_name().name().into()),
        ("attributes", attributes.into()),
        ("children", elements(element).map(view).collect()),
        ("text", Value::from(text.trim())),
    ];
    fields.into_iter().collect()
}
