//! The difference between two candidates, for a person or a proposer to read.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use similar::TextDiff;

use super::Manifest;
use crate::spec::read_text;

pub fn unified_diff(before_dir: &Path, before: &Manifest, after_dir: &Path, after: &Manifest) -> Result<String> {
    let mut diff = String::new();
    for path in before.differences(after) {
        // A line end in a name could pass for a line of the change.
        let name = if path.contains(char::is_control) { path.escape_debug().to_string() } else { path.to_owned() };
        let side = |manifest: &Manifest, dir: &Path, mark: &str| match manifest.files.get(path) {
            Some(_) => (format!("{mark}/{name}"), read_text(&dir.join(path)).ok().filter(|text| !text.contains('\0'))),
            None => ("/dev/null".to_owned(), Some(String::new())),
        };
        let ((old_name, old), (new_name, new)) = (side(before, before_dir, "a"), side(after, after_dir, "b"));
        diff += &match old.zip(new) {
            Some((old, new)) if old != new => {
                let lines = TextDiff::configure().timeout(Duration::from_secs(2)).diff_lines(&old, &new);
                lines.unified_diff().header(&old_name, &new_name).to_string()
            }
            _ => format!("Files {old_name} and {new_name} differ, not as lines of text\n"),
        };
    }
    Ok(diff)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_adds_no_line() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("a\n+forged"), "real\n").unwrap();
        let diff =
            unified_diff(dir.path(), &Manifest::default(), dir.path(), &Manifest::of_folder(dir.path()).unwrap());
        assert_eq!(diff.unwrap(), "--- /dev/null\n+++ b/a\\n+forged\n@@ -0,0 +1 @@\n+real\n");
    }
}
