//! The `local` back end: bubblewrap, with `trueup` as the first process inside.
//!
//! The whole file system is in memory or read-only, and ends with that process, so there is nothing to sweep.
//! The sidecar's commands share the main container's namespaces.

mod backend;
mod init;
mod protocol;
mod sandbox;
mod watchdog;

pub use backend::LocalBackend;
pub use init::serve;
