//! Links may not lead out of a task.

use std::path::Path;

/// Whether `path` is a link to something outside `within`, which is canonical.
pub fn link_leaves(path: &Path, within: &Path) -> bool {
    path.is_symlink() && !path.canonicalize().is_ok_and(|target| target.starts_with(within))
}
