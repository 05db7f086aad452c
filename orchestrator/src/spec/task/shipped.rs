//! `.harborignore`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const IGNORE_FILE: &str = ".harborignore";

/// The files and folders of a `tests/` or `solution/` tree that go into a sandbox, the tree's own folder included.
pub fn shipped_files(folder: &Path) -> BTreeSet<PathBuf> {
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false).add_custom_ignore_filename(IGNORE_FILE).follow_links(true);
    let paths = walk.build().flatten().map(ignore::DirEntry::into_path);
    paths.filter(|path| !path.ends_with(IGNORE_FILE)).collect()
}
