//! An X display with a real app on it, in a sandbox of its own. An agent reaches it only through actions.

#[cfg(target_os = "linux")]
mod driver;
mod handle;
mod launch;
mod log;
mod mcp;
mod protocol;

#[cfg(target_os = "linux")]
pub use driver::serve;
pub use handle::{Desktop, Seen};
