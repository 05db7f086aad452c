//! Writes a new profile: a ready one, or one for the user's own agent.

mod bundled;
mod own;

pub use bundled::{Bundled, require_empty, write_bundled, write_file, write_task_template};
pub use own::write_own;
