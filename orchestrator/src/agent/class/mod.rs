//! A Python agent class of Harbor's. It runs in a sandbox of its own, from which it drives the task's.

mod calls;
mod run;

pub use run::{install, run};
