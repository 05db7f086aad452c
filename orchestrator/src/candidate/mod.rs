//! Copies of the agent: made, hashed, audited and compared.

mod audit;
mod copy;
mod diff;
mod frozen;
mod git;
mod keys;
mod manifest;

pub use audit::{Audit, Offence, audit};
pub use copy::{copy_files, copy_source, match_folders, source_files};
pub use diff::unified_diff;
pub use frozen::Frozen;
pub use git::{check_out, git, git_with_login, is_submodule};
pub use manifest::{FileEntry, Manifest, sha256};
