//! The run's budget, held against each call before it is made.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use crate::spec::Budget;

#[derive(Default)]
pub struct Purse(watch::Sender<Account>);

#[derive(Default)]
struct Account {
    left_usd: Option<f64>,
    deadline: Option<Instant>,
    /// What each model's next call is expected to cost.
    dearest: HashMap<String, f64>,
    /// The models of the calls under way.
    open: Vec<String>,
}

/// A call that was let through. Dropping it lets others through.
pub struct Reservation<'a> {
    purse: &'a Purse,
    model: &'a str,
}

impl Purse {
    pub fn limit(&self, budget: &Budget, spent_usd: f64, elapsed_seconds: f64) {
        let left = |hours: f64| Duration::try_from_secs_f64((hours * 3600.0 - elapsed_seconds).max(0.0)).ok();
        self.0.send_modify(|account| {
            account.left_usd = budget.max_cost_usd.map(|cap| cap - spent_usd);
            account.deadline = budget.max_hours.and_then(left).and_then(|left| Instant::now().checked_add(left));
        });
    }

    /// Waits while the calls under way might use up the rest. The error names the limit that is reached.
    pub async fn reserve<'a>(&'a self, model: &'a str) -> Result<Reservation<'a>, &'static str> {
        let mut changes = self.0.subscribe();
        loop {
            let mut verdict = None;
            self.0.send_if_modified(|account| {
                verdict = account.admit(model);
                false
            });
            if let Some(verdict) = verdict {
                return verdict.map(|()| Reservation { purse: self, model });
            }
            let _ = changes.changed().await;
        }
    }

    pub fn pay(&self, model: &str, cost: f64) {
        self.0.send_modify(|account| {
            account.left_usd = account.left_usd.map(|left| left - cost);
            let dearest = account.dearest.entry(model.to_owned()).or_default();
            *dearest = dearest.max(cost);
        });
    }
}

impl Account {
    /// `None` means that the answer depends on calls that have not ended.
    fn admit(&mut self, model: &str) -> Option<Result<(), &'static str>> {
        if self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Some(Err("max_hours"));
        }
        if let Some(left) = self.left_usd {
            let expected = |model: &str| self.dearest.get(model).copied();
            let own = expected(model).unwrap_or_default();
            if left <= 0.0 || own > left {
                return Some(Err("max_cost_usd"));
            }
            let promised: f64 = self.open.iter().map(|model| expected(model)).sum::<Option<f64>>()?;
            if promised + own > left {
                return None;
            }
        }
        self.open.push(model.to_owned());
        Some(Ok(()))
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.purse.0.send_modify(|account| {
            if let Some(place) = account.open.iter().position(|model| model == self.model) {
                account.open.swap_remove(place);
            }
        });
    }
}
