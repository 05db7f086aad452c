//! A task template and its placeholders: `@NAME@`, `<NAME>`, and paragraphs that start `PLACEHOLDER:`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::candidate::{Manifest, copy_files};
use crate::journal::fresh_dir;
use crate::spec::read_text;

const PROSE: &str = "PLACEHOLDER:";

pub(super) struct Template<'a> {
    dir: &'a Path,
    pub files: Vec<String>,
    /// The text of each file that holds a placeholder.
    pub open: BTreeMap<String, String>,
}

impl<'a> Template<'a> {
    pub fn read(dir: &'a Path) -> Result<Self> {
        let mut files: Vec<String> = Manifest::of_folder(dir)?.files.into_keys().collect();
        // They answer the template's own task, not the new one.
        files.retain(|file| !file.starts_with("solution/") && !file.starts_with("examples/"));
        let with_text = files.iter().filter_map(|file| Some((file.clone(), read_text(&dir.join(file)).ok()?)));
        let open = with_text.filter(|(_, text)| !text.contains('\0') && !placeholders(text).is_empty()).collect();
        Ok(Self { dir, files, open })
    }

    pub fn placeholders(&self) -> BTreeSet<&str> {
        self.open.values().flat_map(|text| placeholders(text)).collect()
    }

    /// Writes the task to `to`, and names each placeholder that is still in it.
    pub fn fill(&self, values: &BTreeMap<&str, &str>, to: &Path) -> Result<Vec<String>> {
        fresh_dir(to)?;
        copy_files(self.dir, &self.files.iter().map(Into::into).collect::<Vec<_>>(), to)?;
        let mut left = Vec::new();
        for (file, text) in &self.open {
            let (mut filled, mut rest) = (String::new(), text.as_str());
            for placeholder in placeholders(text) {
                let (before, after) = rest.split_once(placeholder).unwrap_or((rest, ""));
                let value = values.get(placeholder).filter(|value| !value.trim().is_empty());
                let value =
                    value.map(|value| if file.ends_with(".toml") { in_toml(value) } else { (*value).to_owned() });
                filled += &(before.to_owned() + value.as_deref().unwrap_or(placeholder));
                rest = after;
            }
            filled += rest;
            left.extend(placeholders(&filled).iter().map(|placeholder| format!("{file} still holds {placeholder}")));
            fs_err::write(to.join(file), filled)?;
        }
        Ok(left)
    }
}

/// A value that stays inside its string, so that it can add no key and name no variable of the host.
fn in_toml(value: &str) -> String {
    let quoted = serde_json::Value::from(value.replace('\'', "’").replace("${", "$ {")).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// In the order in which they stand.
fn placeholders(text: &str) -> Vec<&str> {
    let (mut found, mut from) = (Vec::new(), 0);
    while let Some(start) = text[from..].find(['@', '<', 'P']).map(|offset| from + offset) {
        let length = length_at(&text[start..], text[..start].chars().next_back());
        found.extend(length.map(|length| &text[start..start + length]));
        from = start + length.unwrap_or(1);
    }
    found
}

fn length_at(text: &str, before: Option<char>) -> Option<usize> {
    if text.starts_with(PROSE) {
        // Inside a string it ends with the string, after other text with the line, and else with the paragraph.
        let end = match before {
            Some(quote @ ('"' | '\'')) => text.find([quote, '\n']),
            Some('\n') | None => text.find("\n\n"),
            Some(_) => text.find('\n'),
        };
        return Some(text[..end.unwrap_or(text.len())].trim_end().len());
    }
    let closing = [('@', '@'), ('<', '>')].into_iter().find(|(opening, _)| text.starts_with(*opening))?.1;
    let name =
        text[1..].find(|letter: char| !(letter.is_ascii_uppercase() || letter.is_ascii_digit() || letter == '_'))?;
    let after = &text[1 + name..];
    let argument = after.strip_prefix(':').filter(|_| closing == '@').and_then(|rest| rest.find([closing, ' ', '\n']));
    let end = 1 + name + argument.map_or(0, |length| length + 1);
    let is_name = name >= 2 && text[1..].starts_with(|letter: char| letter.is_ascii_uppercase());
    // `<<EOF>` and `Vec<T1>` are code.
    let is_code = closing == '>' && before.is_some_and(|letter| letter == '<' || letter.is_alphanumeric());
    (is_name && !is_code && text[end..].starts_with(closing)).then_some(end + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_style_is_found_and_ordinary_text_is_not() {
        let text =
            "Mesh @MESH_PATH@ or @MESH_PATH:a.obj@, <QUESTION>.\n\nPLACEHOLDER: say\nwhat.\n\nx = \"PLACEHOLDER: é\"\n";
        let found = ["@MESH_PATH@", "@MESH_PATH:a.obj@", "<QUESTION>", "PLACEHOLDER: say\nwhat.", "PLACEHOLDER: é"];
        assert_eq!(placeholders(text), found);
        assert!(placeholders("a@B.com <b> \"$@\" cat <<EOF> x; if A<BC>D; Pé @ <").is_empty());
    }

    #[test]
    fn a_value_cannot_leave_its_toml_string() {
        let value = "x\"\n[verifier.env]\nKEY = \"${SECRET}'";
        let table: toml::Table = format!("name = \"{}\"", in_toml(value)).parse().unwrap();
        assert_eq!(table.len(), 1);
        assert!(!table["name"].as_str().unwrap().contains("${"));
    }
}
