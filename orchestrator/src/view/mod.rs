//! The page that shows an experiment: served live, or saved as one file.

mod evidence;
mod offline;
mod overview;
mod page;
mod server;
mod snapshot;
mod steps;
mod trial;

pub use offline::offline_page;
pub use server::Viewer;
pub use snapshot::Snapshot;
