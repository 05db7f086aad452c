//! Decides, before any of a candidate runs, whether it changed only what it was allowed to.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::copy::{is_bytecode, is_never_copied};
use super::keys::changed_keys;
use super::{Manifest, sha256};
use crate::sandbox::Oddity;
use crate::spec::{Scope, Yaml, is_structured, read_text};

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
pub struct Offence {
    /// A file, or `FILE#KEY`.
    pub path: String,
    pub what: &'static str,
}

impl fmt::Display for Offence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path, self.what)
    }
}

#[derive(Debug)]
pub struct Audit {
    pub manifest: Manifest,
    pub offences: Vec<Offence>,
    /// The files, and keys of YAML and JSON files, that differ from the baseline's.
    pub surfaces: Vec<String>,
    /// Equal for two candidates that differ only in YAML comments and layout, or in blanks at the ends of lines.
    pub likeness: String,
}

/// `oddities` are the entries that the proposer left and that were never written to `dir`.
pub fn audit(
    baseline_dir: &Path,
    baseline: &Manifest,
    dir: &Path,
    oddities: &[Oddity],
    scope: &Scope,
) -> Result<Audit> {
    let (manifest, on_disk) = Manifest::of_tree(dir)?;
    let mut offences = BTreeSet::new();
    let mut offend = |path: String, what| _ = offences.insert(Offence { path, what });
    for oddity in oddities.iter().chain(&on_disk) {
        match oddity {
            Oddity::Symlink(path) => offend(path.display().to_string(), "a symbolic link"),
            Oddity::Special(path) => offend(path.display().to_string(), "not a plain file"),
            // Editors that save through a temporary file leave 600, which the copy does not keep anyway.
            Oddity::Mode(path, mode) => {
                let path = path.display().to_string();
                if mode & 0o7000 != 0 || !(scope.allows(&path, &[]) || scope.is_partly_editable(&path)) {
                    offend(path, "its mode changed");
                }
            }
        }
    }
    let (mut surfaces, mut essence) = (BTreeSet::new(), String::new());
    for path in baseline.differences(&manifest) {
        let (old, new) = (baseline.files.get(path), manifest.files.get(path));
        let data = [(old, baseline_dir), (new, dir)].map(|(entry, dir)| {
            entry
                .filter(|_| is_structured(path))
                .map(|_| Yaml::read(&dir.join(path)).map(|yaml| yaml.value))
                .transpose()
        });
        let changes = match &data {
            [Ok(before), Ok(after)] if is_structured(path) => Some(changed_keys(before.as_ref(), after.as_ref())),
            _ => None,
        };
        let place =
            |keys: &[String]| if keys.is_empty() { path.to_owned() } else { format!("{path}#{}", keys.join(".")) };
        if path.split('/').any(is_bytecode) {
            offend(path.to_owned(), "bytecode");
        } else if path.split('/').any(is_never_copied) {
            offend(path.to_owned(), "a secret, history or cache, which candidates never hold");
        } else if old.zip(new).is_some_and(|(old, new)| old.executable != new.executable) {
            offend(path.to_owned(), "its mode changed");
        } else if scope.is_partly_editable(path) && new.is_some() {
            let Some(changes) = &changes else {
                offend(path.to_owned(), "not valid YAML or JSON, so its pinned keys cannot be compared");
                continue;
            };
            let pinned = changes.iter().filter(|change| {
                !(scope.allows(path, &change.keys) || change.container && scope.leads_to_editable(path, &change.keys))
            });
            let pinned: Vec<_> = pinned.map(|change| &change.keys).collect();
            // Changes come parent first. Naming the parent is enough.
            let outermost = pinned.iter().scan(None::<&Vec<String>>, |last, keys| {
                Some(if last.is_some_and(|last| keys.starts_with(last)) { None } else { Some(*last.insert(keys)) })
            });
            outermost.flatten().for_each(|keys| offend(place(keys), "a pinned key changed"));
        } else if !scope.allows(path, &[]) || scope.is_partly_editable(path) {
            let what = match (old, new) {
                (None, _) => "added outside the editable surface",
                (_, None) => "a pinned file was deleted",
                _ => "a pinned file changed",
            };
            offend(path.to_owned(), what);
        }

        let trimmed = |dir: &Path| {
            let text = read_text(&dir.join(path)).ok()?;
            Some(sha256(text.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n")))
        };
        let content = match (&changes, &data[1]) {
            (Some(changes), _) if changes.is_empty() => continue,
            (Some(_), Ok(after)) => serde_json::to_value(after).ok().map(|mut json| {
                json.sort_all_objects();
                json.to_string()
            }),
            _ => match trimmed(dir) {
                Some(text) if Some(&text) == trimmed(baseline_dir).as_ref() => continue,
                text => text,
            },
        };
        essence += &format!("{path}\0{:?}\0", content.or(new.map(|entry| entry.sha256.clone())));
        match changes.filter(|_| old.is_some() && new.is_some()) {
            // A list is one surface: two candidates that each append to it cannot simply be merged.
            Some(changes) => {
                surfaces.extend(changes.iter().map(|change| {
                    place(change.keys.split(|key| key.parse::<usize>().is_ok()).next().unwrap_or_default())
                }))
            }
            None => _ = surfaces.insert(path.to_owned()),
        }
    }
    Ok(Audit {
        manifest,
        offences: offences.into_iter().collect(),
        surfaces: surfaces.into_iter().collect(),
        likeness: sha256(essence),
    })
}
