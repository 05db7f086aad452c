//! What the harness itself measures of a trial.

use std::collections::BTreeMap;
use std::path::Path;

use super::Bench;
use crate::journal::{ModelCall, Usage};
use crate::model::Ticket;
use crate::spec::{METERED, Problem, Role};

/// Every call that was paid for in a trial's folder, those of a try that a kill cut short included.
const CALLS_FILE: &str = "calls.jsonl";

/// The metrics of `METERED`. An unknown cost is left out.
pub type Metered = BTreeMap<String, f64>;

pub fn metered(calls: &[ModelCall], seconds: f64) -> Metered {
    let mut usage = Usage::default();
    usage.add(calls);
    let values = [Some(usage.tokens as f64), usage.cost_usd, Some(seconds)];
    METERED.into_iter().zip(values).filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

pub fn calls_paid_for(dir: &Path) -> Vec<ModelCall> {
    Ticket::read_log(&dir.join(CALLS_FILE))
}

/// Empties a trial's folder of all but the record of its calls.
pub fn start_over(dir: &Path) -> anyhow::Result<()> {
    fs_err::create_dir_all(dir)?;
    for entry in fs_err::read_dir(dir)? {
        match entry?.path() {
            path if path.ends_with(CALLS_FILE) => {}
            path if path.is_dir() => fs_err::remove_dir_all(path)?,
            path => fs_err::remove_file(path)?,
        }
    }
    Ok(())
}

impl Bench {
    pub(super) fn ticket(&self, role: Role, dir: &Path) -> Result<Ticket, Problem> {
        Ok(self.gateway.ticket(role)?.logged_to(&dir.join(CALLS_FILE)))
    }

    /// Puts the harness's values in place of any that the verifier gave, for the metrics that the config names.
    /// A failed agent gets none, and so the worst: crashing early must not look cheap.
    pub(super) fn add_metered(&self, rewards: &mut BTreeMap<String, f64>, metered: Option<&Metered>) {
        for name in &self.options.metered {
            rewards.remove(name);
            rewards.extend(metered.and_then(|metered| Some((name.clone(), *metered.get(name)?))));
        }
    }
}
