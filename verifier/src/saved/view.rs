//! Shows a file as JSON, for a pointer to walk. Only the zip entry that the pointer enters is unpacked.

use serde_json::{Value, json};

use super::bytes::{self, Archive};
use super::pointer::{self, Plain, Step, Target};
use super::{words, xml};

/// Archives within archives, counting the outermost.
const MAX_NESTING: usize = 3;
/// Of JSON values or lines: each takes far more memory than its text.
const MAX_VALUES: usize = 2_000_000;

pub(super) fn look_up(name: &str, content: &[u8], steps: &[Step]) -> Result<Target, String> {
    look_within(&name.to_lowercase(), content, steps, 0)
}

fn look_within(name: &str, content: &[u8], steps: &[Step], nesting: usize) -> Result<Target, String> {
    let is_zip = content.starts_with(b"PK\x03\x04") || name.ends_with(".zip") || name.ends_with(".fcstd");
    let is_gzip = content.starts_with(b"\x1f\x8b");
    if (is_zip || is_gzip) && nesting == MAX_NESTING {
        return Err(format!("archives are nested more than {MAX_NESTING} deep, the most that a check reads"));
    }
    if is_gzip {
        return look_within(name.trim_end_matches(".gz"), &bytes::gunzip(content)?, steps, nesting + 1);
    }
    if !is_zip {
        return pointer::follow(&text_view(name, bytes::text(content)?)?, steps, &Plain);
    }
    let mut archive = Archive::open(content)?;
    let entries: Value = archive.names()?.into_iter().map(|name| json!({ "name": name })).collect();
    match steps {
        [first, entry, view, rest @ ..] if first.key == "entries" && view.key == "view" => {
            let found = entry.take(&entries, &Plain)?.ok_or_else(|| entry.explain_absence(&entries, &Plain))?;
            let name = found["name"].as_str().unwrap_or_default();
            look_within(&name.to_lowercase(), &archive.unpack(name)?, rest, nesting + 1)
                .map_err(|why| format!("{}: {why}", words::quoted(name)))
        }
        _ => pointer::follow(&Value::from_iter([("entries", entries)]), steps, &Plain),
    }
}

fn text_view(name: &str, text: &str) -> Result<Value, String> {
    let limit = |separators: &[char], what: &str| match text.matches(separators).count() > MAX_VALUES {
        true => Err(format!("it has more than {MAX_VALUES} {what}, the most that a check reads; save a smaller file")),
        false => Ok(()),
    };
    if name.ends_with(".json") {
        limit(&[',', '[', '{'], "values")?;
        serde_json::from_str(text).map_err(|error| format!("it is not valid JSON ({error}); correct it"))
    } else if name.ends_with(".xml") || name.ends_with(".svg") || text.trim_start().starts_with("<?xml") {
        Ok(Value::from_iter([("root", xml::view(xml::parse(text)?.root_element()))]))
    } else {
        limit(&['\n'], "lines")?;
        Ok(Value::from_iter([("lines", text.lines().collect::<Value>())]))
    }
}
