//! Where model-written code runs: Docker, bubblewrap or Kubernetes behind one trait, and the toolbox that fills them.

mod archive;
mod backend;
mod bundle;
pub mod cache;
pub mod docker;
mod kubernetes;
#[cfg(target_os = "linux")]
pub mod local;
mod open_files;
mod pod;
mod process;
pub mod relay;
mod select;
pub mod toolbox;

pub use archive::{Fetched, Oddity};
use backend::machine_name;
pub use backend::{Backend, Blueprint, Exec, Limits, Mount, Place, Sandbox};
pub use bundle::Bundle;
pub use pod::Pod;
pub use process::{Ending, Finished, Output, Process, Transcript, Wrecked};
pub use select::find_backend;
