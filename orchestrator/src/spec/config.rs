//! The run config: `experiment-config.yaml`, a profile's `experiment_config` and `--config`, merged key by key.

use std::collections::BTreeSet;
use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yaml_serde::Value;

use super::{Budget, Metric, Problem, Problems, Selection, Storage, Yaml};

/// NeMo keys that are read, so that its files load, and that change nothing here.
const WITHOUT_EFFECT: [&str; 14] = [
    "analyzer",
    "analyzer_config",
    "builder",
    "max_trajectory_tasks",
    "model_catalog_path",
    "outcome_evaluator",
    "proposer",
    "proposer_config",
    "selector",
    "selector_config",
    "strategy",
    "terminator_config",
    "trajectory_scorer",
    "trajectory_scorer_config",
];
const EVALUATOR_WITHOUT_EFFECT: [&str; 12] = [
    "agent_setup_timeout_multiplier",
    "artifacts",
    "environment_build_timeout_multiplier",
    "force_rerun",
    "job_name",
    "jobs_dir",
    "max_retries",
    "quiet",
    "retry",
    "timeout_multiplier",
    "trace_dir",
    "trace_format",
];
const BUILDER_WITHOUT_EFFECT: [&str; 3] =
    ["max_architecture_doc_iterations", "max_summary_tokens", "model_catalog_path"];
const MOST_REPAIRS: u32 = 10;
const LARGEST_MULTIPLIER: f64 = 1e6;
const LEAST_SUMMARY_TOKENS: u32 = 2000;
const SOURCE_WITHOUT_EFFECT: [&str; 3] = ["clone_depth", "entrypoint", "source_path"];

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunConfig {
    pub max_rounds: NonZeroU32,
    pub min_rounds_before_stopping: NonZeroU32,
    pub max_candidates: NonZeroU32,
    pub max_survivors: NonZeroU32,
    pub max_train_batch_tasks: Option<NonZeroU32>,
    pub train_batch_seed: u64,
    pub objective_function: Vec<Metric>,
    pub regression_metrics: Vec<Metric>,
    /// `null` keeps the search going through a plateau.
    pub terminator: Option<Terminator>,
    pub selection: Selection,
    pub budget: Budget,
    pub outcome_evaluator_config: Evaluator,
    /// How much of the traces a model is shown in one call. More is summarised in stages.
    pub max_summary_tokens: u32,
    pub eval_author: AuthorConfig,
    pub builder_config: BuilderConfig,
    pub storage: Storage,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthorConfig {
    /// How many of an Insight's traces become tasks.
    pub max_traces: u32,
    pub max_validation_repair_attempts: u32,
}

impl Default for AuthorConfig {
    fn default() -> Self {
        Self { max_traces: 10, max_validation_repair_attempts: 5 }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct BuilderConfig {
    /// How often one proposal may go back to a model that proposes.
    pub max_fix_attempts: u32,
}

impl Default for BuilderConfig {
    fn default() -> Self {
        Self { max_fix_attempts: 2 }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Terminator {
    Convergence,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Evaluator {
    pub n_attempts: Option<NonZeroU32>,
    pub n_concurrent_trials: Option<NonZeroU32>,
    pub agent_timeout_multiplier: Option<f64>,
    pub verifier_timeout_multiplier: Option<f64>,
    /// NeMo's place for `runner.import_path`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub import_path: Option<String>,
}

impl Default for RunConfig {
    fn default() -> Self {
        let three = const { NonZeroU32::new(3).expect("not zero") };
        Self {
            max_rounds: const { NonZeroU32::new(15).expect("not zero") },
            min_rounds_before_stopping: three,
            max_candidates: three,
            max_survivors: three,
            max_train_batch_tasks: None,
            train_batch_seed: 0,
            objective_function: vec![Metric::maximize("reward")],
            regression_metrics: Vec::new(),
            terminator: Some(Terminator::Convergence),
            selection: Selection::default(),
            budget: Budget::default(),
            outcome_evaluator_config: Evaluator::default(),
            max_summary_tokens: 80_000,
            eval_author: AuthorConfig::default(),
            builder_config: BuilderConfig::default(),
            storage: Storage::default(),
        }
    }
}

impl RunConfig {
    /// Later layers win. Each is checked alone first, so that a problem names the file that holds it.
    pub fn merge(layers: Vec<Yaml>, problems: &mut Problems) -> Option<Self> {
        let mut merged = Value::Mapping(Default::default());
        let mut readable = true;
        let mut checked = Vec::new();
        for mut layer in layers {
            drop_keys_without_effect(&mut layer, problems);
            readable &= layer.parse::<Self>(problems).is_some();
            overlay(&mut merged, &layer.value);
            checked.push(layer);
        }
        let config: Self = yaml_serde::from_value(merged).ok().filter(|_| readable)?;
        for (key, cause, hint) in config.faults() {
            let top = key.split('.').next().unwrap_or_default();
            problems.push(match checked.iter().rev().find(|layer| layer.value.get(top).is_some()) {
                Some(layer) => layer.problem(&key, cause, hint),
                None => Problem::new(cause, hint),
            });
        }
        Some(config)
    }

    pub fn metrics(&self) -> impl Iterator<Item = &Metric> {
        self.objective_function.iter().chain(&self.regression_metrics)
    }

    /// Makes `metric` the one objective, and the earlier objectives floors.
    pub fn aim_at(&mut self, metric: Metric) {
        let earlier = std::mem::replace(&mut self.objective_function, vec![metric]);
        self.regression_metrics.splice(..0, earlier.into_iter().map(|metric| Metric { target: None, ..metric }));
    }

    pub fn is_sound(&self) -> bool {
        self.faults().is_empty()
    }

    /// Values of the right type that make no sense, as key, cause and hint.
    fn faults(&self) -> Vec<(String, String, &'static str)> {
        let mut faults = Vec::new();
        let mut require = |holds: bool, key: &str, what: &str, hint| {
            if !holds {
                faults.push((key.to_owned(), format!("`{key}` {what}"), hint));
            }
        };
        let Selection { alpha, delta } = self.selection;
        require(alpha > 0.0 && alpha <= 0.5, "selection.alpha", "must be above 0 and at most 0.5", "0.05 is usual");
        require(delta > 0.0 && delta < 1.0, "selection.delta", "must be between 0 and 1", "0.10 is usual");
        for (key, value) in [
            ("budget.max_trials", Some(f64::from(self.budget.max_trials))),
            ("budget.max_cost_usd", self.budget.max_cost_usd),
            ("budget.max_hours", self.budget.max_hours),
        ] {
            let positive = value.is_none_or(|value| value > 0.0 && value.is_finite());
            require(positive, key, "must be above 0", "raise it, or leave it out");
        }
        let evaluator = &self.outcome_evaluator_config;
        for (key, multiplier) in [
            ("outcome_evaluator_config.agent_timeout_multiplier", evaluator.agent_timeout_multiplier),
            ("outcome_evaluator_config.verifier_timeout_multiplier", evaluator.verifier_timeout_multiplier),
        ] {
            let within = multiplier.is_none_or(|multiplier| multiplier > 0.0 && multiplier <= LARGEST_MULTIPLIER);
            require(within, key, "must be above 0 and at most a million", "correct it, or leave it out");
        }
        for (key, repairs) in [
            ("eval_author.max_validation_repair_attempts", self.eval_author.max_validation_repair_attempts),
            ("builder_config.max_fix_attempts", self.builder_config.max_fix_attempts),
        ] {
            require(repairs <= MOST_REPAIRS, key, "must be at most 10", "lower it; each repair is paid for");
        }
        let roomy = self.max_summary_tokens >= LEAST_SUMMARY_TOKENS;
        require(roomy, "max_summary_tokens", "must be at least 2000", "about half of the model's context is usual");
        let example = "add a metric, such as {name: reward, direction: maximize}";
        require(!self.objective_function.is_empty(), "objective_function", "is empty", example);
        let mut names = BTreeSet::new();
        for (list, metrics) in
            [("objective_function", &self.objective_function), ("regression_metrics", &self.regression_metrics)]
        {
            for (index, metric) in metrics.iter().enumerate() {
                let key = |field| format!("{list}.{index}.{field}");
                let again = format!("names `{}` a second time", metric.name);
                require(names.insert(&metric.name), &key("name"), &again, "a metric is one objective or one floor");
                let [low, high] = metric.bounds();
                require(low < high, &key("range"), "must go from low to high", "write it as [0, 1]");
                let margin = metric.margin.is_none_or(|margin| margin >= 0.0 && margin < high - low);
                require(margin, &key("margin"), "must be at least 0 and less than the range", "0.05 is 5% of [0, 1]");
                for (field, value) in [("floor", metric.floor), ("target", metric.target)] {
                    let within = value.is_none_or(|value| (low..=high).contains(&value));
                    require(within, &key(field), "is outside the metric's range", "set `range`; it is [0, 1] if unset");
                }
            }
        }
        faults
    }
}

/// Each mapping that has keys without effect, with those keys. The top one comes last.
pub(super) const IGNORED: [(&str, &[&str]); 5] = [
    ("outcome_evaluator_config", &EVALUATOR_WITHOUT_EFFECT),
    ("source", &SOURCE_WITHOUT_EFFECT),
    ("builder_config", &BUILDER_WITHOUT_EFFECT),
    ("eval_author", &["max_summary_tokens"]),
    ("", &WITHOUT_EFFECT),
];

fn drop_keys_without_effect(layer: &mut Yaml, problems: &mut Problems) {
    let mut dropped = Vec::new();
    for (table, keys) in IGNORED {
        let value = if table.is_empty() { Some(&mut layer.value) } else { layer.value.get_mut(table) };
        let Some(mapping) = value.and_then(Value::as_mapping_mut) else { continue };
        let found = keys.iter().filter(|key| mapping.remove(**key).is_some());
        dropped.extend(found.map(|key| format!("{table}.{key}").trim_start_matches('.').to_owned()));
    }
    if let Some(mapping) = layer.value.as_mapping_mut() {
        mapping.retain(|key, value| key != "source" || value.as_mapping().is_none_or(|rest| !rest.is_empty()));
    }
    let floors = layer.value.get("regression_metrics").and_then(Value::as_sequence).into_iter().flatten();
    let aimed = floors.enumerate().filter(|(_, floor)| floor.get("target").is_some_and(|target| !target.is_null()));
    dropped.extend(aimed.map(|(index, _)| format!("regression_metrics.{index}.target")));
    for key in dropped {
        problems.push(layer.problem(&key, format!("`{key}` has no effect in trueup"), "remove it").warning());
    }
}

fn overlay(base: &mut Value, layer: &Value) {
    match (base, layer) {
        (Value::Mapping(base), Value::Mapping(layer)) => {
            for (key, value) in layer {
                overlay(base.entry(key.clone()).or_insert(Value::Null), value);
            }
        }
        (base, layer) => *base = layer.clone(),
    }
}
