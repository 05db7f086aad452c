//! The plan that a run config asks for.

use super::Plan;
use crate::spec::{RunConfig, Split};

impl Plan {
    /// `tasks` counts the tasks of a split.
    pub fn new(config: &RunConfig, deterministic: bool, tasks: impl Fn(Split) -> usize, seed: u64) -> Self {
        Self {
            objectives: config.objective_function.clone(),
            floors: config.regression_metrics.clone(),
            selection: config.selection,
            deterministic,
            max_rounds: config.max_rounds.get(),
            min_rounds_before_stopping: config.terminator.map(|_| config.min_rounds_before_stopping.get()),
            max_candidates: config.max_candidates.get(),
            max_survivors: config.max_survivors.get(),
            train_batch: config.max_train_batch_tasks.map(|tasks| tasks.get() as usize),
            train_tasks: tasks(Split::Train),
            validation_tasks: tasks(Split::Validation),
            test_tasks: tasks(Split::Test),
            seed: seed.wrapping_add(config.train_batch_seed),
        }
    }
}
