//! Host variables: the process's own, then a `.env` beside the profile.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use super::{ModelSpec, Problem, read_text};

/// Stands where a model's key would have.
pub const WITHHELD: &str = "[key withheld]";
/// A shorter key is a stand-in such as `none`, which ordinary text may hold.
const SHORTEST_SECRET: usize = 8;
const SCANNED_AT_ONCE: u64 = 1 << 16;

#[derive(Clone, Default)]
pub struct HostVariables {
    from_file: BTreeMap<String, String>,
    keys: Vec<String>,
}

impl HostVariables {
    pub fn beside(profile_dir: &Path) -> Result<Self, Problem> {
        let path = profile_dir.join(".env");
        if !path.is_file() {
            return Ok(Self::default());
        }
        let text = read_text(&path)?;
        // The parser's own message quotes the line, which may hold a key.
        let from_file = dotenvy::from_read_iter(text.as_bytes()).collect::<Result<_, _>>().map_err(|error| {
            let line = match error {
                dotenvy::Error::LineParse(bad, _) => text.lines().position(|line| line.contains(bad.trim())),
                _ => None,
            };
            Problem::new("has a line that is not KEY=VALUE", "put quotes around a value that holds spaces")
                .in_file(&path)
                .on_line(line.map(|index| index + 1))
        })?;
        Ok(Self { from_file, keys: Vec::new() })
    }

    /// Keeps the models' keys out of all that `expand` gives, under whatever name they are asked for.
    pub fn withhold<'a>(&mut self, models: impl IntoIterator<Item = &'a ModelSpec>) {
        let keys: Vec<_> = models.into_iter().filter_map(|model| self.get(&model.key_variable()?)).collect();
        self.keys.extend(keys.iter().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty()));
    }

    /// Whether the file holds a model's key, as UTF-8 or UTF-16. It may be of any size, and need not be text.
    pub fn key_is_in(&self, file: &Path) -> bool {
        let spellings =
            |key: &String| [key.as_bytes().to_vec(), key.encode_utf16().flat_map(u16::to_le_bytes).collect()];
        let keys: Vec<Vec<u8>> =
            self.keys.iter().filter(|key| key.len() >= SHORTEST_SECRET).flat_map(spellings).collect();
        let Some(longest) = keys.iter().map(Vec::len).max() else { return false };
        let Ok(file) = std::fs::File::open(file) else { return false };
        let mut window = Vec::new();
        while let Ok(1..) = (&file).take(SCANNED_AT_ONCE).read_to_end(&mut window) {
            if keys.iter().any(|key| memchr::memmem::find(&window, key).is_some()) {
                return true;
            }
            // A key may lie across two pieces.
            window.drain(..window.len().saturating_sub(longest));
        }
        false
    }

    fn concealed(&self, value: String) -> String {
        self.keys.iter().fold(value, |value, key| conceal(value, key))
    }

    fn without_keys(&self, value: String) -> String {
        let is_key = self.keys.iter().any(|key| key == value.trim());
        if is_key { WITHHELD.to_owned() } else { self.concealed(value) }
    }

    pub fn get(&self, name: &str) -> Option<String> {
        std::env::var(name).ok().or_else(|| self.from_file.get(name).cloned())
    }

    /// Fills in each value that is wholly `${NAME}` or `${NAME:-fallback}`.
    pub fn expand(&self, table: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, Problem> {
        let fill = |value: &String| {
            let Some((name, fallback)) = reference(value) else { return Ok(self.concealed(value.clone())) };
            let fallback = fallback.map(|fallback| self.concealed(fallback.to_owned()));
            self.get(name).map(|value| self.without_keys(value)).or(fallback).ok_or_else(|| {
                Problem::new(
                    format!("the variable {name} is not set"),
                    "export it, or put it in a .env beside the profile",
                )
            })
        };
        table.iter().map(|(key, value)| Ok((key.clone(), fill(value)?))).collect()
    }

    /// Fills in each `${NAME}` or `${NAME:-fallback}`, wherever in the text it stands.
    pub fn expand_within(&self, text: &str) -> Result<String, Problem> {
        let filled = self.expand(&references_in(text).collect())?;
        Ok(filled.iter().fold(text.to_owned(), |text, (reference, value)| text.replace(reference, value)))
    }

    /// The host variables whose values `expand` would hand over.
    pub fn read_by<'a>(&'a self, table: &'a BTreeMap<String, String>) -> impl Iterator<Item = &'a str> {
        table
            .values()
            .filter_map(|value| reference(value))
            .map(|(name, _)| name)
            .filter(|name| self.get(name).is_some_and(|value| self.without_keys(value) != WITHHELD))
    }
}

pub fn conceal(text: String, key: &str) -> String {
    if key.len() >= SHORTEST_SECRET && text.contains(key) { text.replace(key, WITHHELD) } else { text }
}

/// Each reference in the text, as an entry of a table for `expand`.
pub fn references_in(text: &str) -> impl Iterator<Item = (String, String)> {
    let whole = text.match_indices("${").filter_map(|(start, _)| text[start..].split_inclusive('}').next());
    whole.filter(|words| reference(words).is_some()).map(|words| (words.to_owned(), words.to_owned()))
}

fn reference(value: &str) -> Option<(&str, Option<&str>)> {
    let inner = value.strip_prefix("${")?.strip_suffix('}').filter(|inner| !inner.contains('}'))?;
    Some(inner.split_once(":-").map_or((inner, None), |(name, fallback)| (name, Some(fallback))))
}
