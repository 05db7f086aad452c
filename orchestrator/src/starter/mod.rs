//! Writes a new profile: a ready one, or one for the user's own agent.

mod bundled;
mod own;

pub use bundled::write_bundled;
pub use own::write_own;
