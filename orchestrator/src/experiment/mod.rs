//! The driver: ask `search`, do it, append to `journal`.

mod authored;
mod driver;
mod inputs;
mod open;
mod recheck;
mod regrade;
mod repair;
mod replay;
mod spending;

pub use driver::{Experiment, Progress};
pub use open::{Launch, claim};
pub use recheck::{Rechecked, recheck};
pub use regrade::{Regraded, regrade, stored_trials};
pub use replay::{is_running, standings};
