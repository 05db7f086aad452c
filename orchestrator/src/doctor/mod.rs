//! Finds every problem with a profile and this machine, before anything is spent.

mod agent;
mod class;
mod deep;
mod examine;
mod experience;
mod hashed;
mod junit;
mod leaks;
mod line_ends;
mod machine;
mod models;
mod splits;

pub use deep::try_tasks;
pub use examine::{Check, Examination, Subject};
pub use experience::{Experience, task_input};
pub use junit::{junit, markdown};
pub use machine::{check_backend, host};
pub use models::check_prices;
