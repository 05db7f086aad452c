//! What a profile, or the command line, sets for all trials.

use std::path::PathBuf;
use std::sync::Arc;

use crate::agent::{Agent, BuiltinAgent, CommandAgent, Dependencies};
use crate::candidate::Frozen;
use crate::model::Gateway;
use crate::spec::{Collector, HostVariables, METERED, Problem, Profile, SessionSpec};

pub struct BenchOptions {
    pub session: Option<SessionSpec>,
    pub variables: HostVariables,
    /// How many agents may run at once. A session's slots set this, where there is one.
    pub parallel: Option<usize>,
    pub agent_time_factor: f64,
    pub verifier_time_factor: f64,
    /// Folders that an attached session's calls may not name.
    pub held_out: Vec<PathBuf>,
    /// Checked around each trial in an attached session, whose code could reach them.
    pub guarded: Vec<Arc<Frozen>>,
    pub gateway: Gateway,
    /// The metrics of `METERED` that the config names.
    pub metered: Vec<String>,
    pub collector: Option<Collector>,
}

impl Default for BenchOptions {
    fn default() -> Self {
        Self {
            session: None,
            variables: HostVariables::default(),
            parallel: None,
            agent_time_factor: 1.0,
            verifier_time_factor: 1.0,
            held_out: Vec::new(),
            gateway: Gateway::default(),
            metered: Vec::new(),
            collector: None,
            guarded: Vec::new(),
        }
    }
}

impl BenchOptions {
    pub fn of(profile: &Profile) -> Self {
        let evaluator = &profile.config.outcome_evaluator_config;
        let names = profile.config.metrics().map(|metric| metric.name.clone());
        Self {
            session: profile.settings.session.clone(),
            variables: profile.variables.clone(),
            parallel: evaluator.n_concurrent_trials.map(|count| count.get() as usize),
            agent_time_factor: evaluator.agent_timeout_multiplier.unwrap_or(1.0),
            verifier_time_factor: evaluator.verifier_timeout_multiplier.unwrap_or(1.0),
            held_out: profile.all_tasks().map(|(_, task)| task.dir.clone()).collect(),
            gateway: Gateway::of(profile),
            metered: names.filter(|name| METERED.contains(&name.as_str())).collect(),
            collector: profile.settings.traces.clone(),
            guarded: Vec::new(),
        }
    }
}

/// Makes the profile's agent out of any of its candidates.
pub fn agent_of(profile: &Profile) -> Result<impl Fn(String, Arc<Frozen>) -> Agent + Send + Sync + use<>, Problem> {
    let runner = Arc::new(profile.settings.runner.clone());
    let (trusted, models) = (profile.builtin_agent.clone(), Arc::new(profile.settings.models.clone()));
    if runner.is_builtin() && trusted.is_none() {
        return Err(profile.lacks_runner());
    }
    let env = profile.variables.expand(&runner.env)?;
    let dependencies = Arc::new(Dependencies::new(runner.setup.clone(), env, profile.scope.clone()));
    Ok(move |name, candidate| {
        let (runner, dependencies, models) = (runner.clone(), dependencies.clone(), models.clone());
        match trusted.clone() {
            Some(trusted) => {
                Agent::Builtin(BuiltinAgent { name, candidate, runner, dependencies, trusted, models, listener: None })
            }
            None => Agent::Command(CommandAgent { name, candidate, runner, dependencies }),
        }
    })
}
