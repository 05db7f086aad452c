//! The driver: ask `search`, do it, append to `journal`.

mod authored;
mod driver;
mod failures;
mod given;
mod inputs;
mod open;
mod recheck;
mod regrade;
mod repair;
mod replay;
mod spending;
mod stale;
mod stored;

pub use driver::{Experiment, Progress};
pub use open::{Launch, claim};
pub use recheck::{Rechecked, recheck};
pub use regrade::{Regraded, regrade, stored_trials};
pub use replay::{comparison, finding_of, is_running, standings};
pub use stored::{is_stored, read_stored};
