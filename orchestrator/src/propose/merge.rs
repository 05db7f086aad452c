//! Adds one survivor's changes to another's.

use std::path::Path;

use anyhow::Result;
use git2::MergeFileInput;
use yaml_serde::Value;

use crate::candidate::{Manifest, copy_files};
use crate::spec::{Yaml, is_structured};

/// `ours` is changed in place. Where both changed the same thing, it keeps its own.
pub fn merge(base: &Path, ours: &Path, theirs: &Path) -> Result<()> {
    let [before, own, other] = [base, ours, theirs].map(|dir| Manifest::of_tree(dir).map(|(manifest, _)| manifest));
    let (before, own, other) = (before?, own?, other?);
    for path in before.differences(&other) {
        let [original, own, other] = [&before, &own, &other].map(|manifest| manifest.files.get(path));
        match (own == original, other) {
            (true, Some(_)) => drop(copy_files(theirs, &[path.into()], ours)?),
            (true, None) => fs_err::remove_file(ours.join(path))?,
            (false, Some(_)) if own.is_some() && original.is_some() => merge_file(
                [base, ours, theirs].map(|dir| dir.join(path)).each_ref().map(|p| p.as_path()),
                is_structured(path),
            )?,
            (false, _) => {}
        }
    }
    Ok(())
}

fn merge_file(paths: [&Path; 3], structured: bool) -> Result<()> {
    let [base, ours, theirs] = paths.map(fs_err::read);
    let texts = [base?, ours?, theirs?];
    let [base, ours, theirs] = texts.each_ref().map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text);
        input
    });
    let by_lines = git2::merge_file(&base, &ours, &theirs, None)?;
    let by_lines = by_lines.is_automergeable().then(|| by_lines.content().to_vec());
    let merged = match paths.map(|path| Yaml::read(path).ok().filter(|_| structured).map(|yaml| yaml.value)) {
        [Some(base), Some(ours), Some(theirs)] => {
            let data = merge_data(Some(&base), Some(&ours), Some(&theirs)).unwrap_or_default();
            // Merging lines keeps the comments, but fails on keys that are neighbours.
            match by_lines.filter(|text| yaml_serde::from_slice::<Value>(text).is_ok_and(|value| value == data)) {
                Some(text) => Some(text),
                None if paths[1].extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) => {
                    Some(serde_json::to_vec_pretty(&data)?)
                }
                None => Some(yaml_serde::to_string(&data)?.into_bytes()),
            }
        }
        _ => by_lines,
    };
    Ok(merged.map_or(Ok(()), |text| fs_err::write(paths[1], text))?)
}

fn merge_data(base: Option<&Value>, ours: Option<&Value>, theirs: Option<&Value>) -> Option<Value> {
    match (ours, theirs) {
        _ if ours == base => theirs.cloned(),
        (Some(Value::Mapping(own)), Some(Value::Mapping(other))) => {
            let keys = own.keys().chain(other.keys().filter(|key| !own.contains_key(*key)));
            let merged = |key: &Value| merge_data(base.and_then(|base| base.get(key)), own.get(key), other.get(key));
            Some(Value::Mapping(keys.filter_map(|key| Some((key.clone(), merged(key)?))).collect()))
        }
        _ => ours.cloned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(name: &str, [base, ours, theirs]: [&str; 3]) -> String {
        let dirs = [base, ours, theirs].map(|text| {
            let dir = tempfile::tempdir().unwrap();
            std::fs::write(dir.path().join(name), text).unwrap();
            dir
        });
        merge(dirs[0].path(), dirs[1].path(), dirs[2].path()).unwrap();
        std::fs::read_to_string(dirs[1].path().join(name)).unwrap()
    }

    #[test]
    fn both_changes_are_kept() {
        assert_eq!(merged("a.yaml", ["a: 1\nb: 1\n", "a: 2\nb: 1\n", "a: 1\nb: 3\n"]), "a: 2\nb: 3\n");
        assert_eq!(
            merged("a.yaml", ["a: 1\n# why\nb: 1\n", "a: 2\n# why\nb: 1\n", "a: 1\n# why\nb: 3\n"]),
            "a: 2\n# why\nb: 3\n"
        );
        assert_eq!(merged("a.md", ["old\n", "old\n", "new\n"]), "new\n");
        assert_eq!(merged("a.md", ["old\n", "ours\n", "theirs\n"]), "ours\n");
    }
}
