//! All that trials share, and the one rule by which they are retried.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::act::{Acted, Scene};
use super::outage::is_full_disk;
use super::verify::Graded;
use super::{metering, record, traces};
use crate::agent::{Agent, BuiltinAgent, CommandAgent, Dependencies, SetupFailed};
use crate::candidate::Frozen;
use crate::journal::{Outcome, TrialResult};
use crate::model::Gateway;
use crate::sandbox::Backend;
use crate::session::Sessions;
use crate::spec::{Collector, HostVariables, METERED, Problem, Profile, SessionSpec, Task};

/// The pause before each try of a trial that the harness keeps failing.
const PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];

pub type Notify = Arc<dyn Fn(String) + Send + Sync>;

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

pub struct Bench {
    pub backend: Arc<dyn Backend>,
    pub gateway: Gateway,
    /// Once cancelled, a trial whose agent has not started ends with no attempt. A gateway that stops cancels it.
    pub draining: CancellationToken,
    pub(super) options: BenchOptions,
    pub(super) sessions: Option<Sessions>,
    pub(super) notify: Notify,
    pub(super) agents: Semaphore,
    pub(super) collector_failed: Once,
    parallel: usize,
}

#[derive(Clone)]
pub struct Assignment {
    pub task: Arc<Task>,
    pub agent: Agent,
    pub seed: u32,
    /// The first attempt's folder. Later ones add `-try2` and so on.
    pub dir: PathBuf,
    /// Attempts that the caller has already been told of.
    pub attempts_before: usize,
    pub verify: bool,
}

pub struct Attempt {
    pub dir: PathBuf,
    pub result: TrialResult,
}

/// The value of `TRUEUP_SEED`. It fits a signed 32-bit integer, which every language can take.
pub fn trial_seed(run_seed: u64, trial_name: &str) -> u32 {
    let hash = Sha256::digest(format!("{run_seed} {trial_name}"));
    u32::from_be_bytes([hash[0], hash[1], hash[2], hash[3]]) >> 1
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

impl Bench {
    pub fn new(backend: Arc<dyn Backend>, options: BenchOptions, notify: Notify) -> Self {
        let usual = || std::thread::available_parallelism().map_or(1, usize::from).min(4);
        let slots = options.session.as_ref().map(SessionSpec::slots);
        let parallel = slots.into_iter().chain(options.parallel).min().unwrap_or_else(usual);
        let sessions = options.session.clone().map(Sessions::new);
        Self {
            backend,
            draining: options.gateway.stopped(),
            gateway: options.gateway.clone(),
            collector_failed: Once::new(),
            options,
            sessions,
            notify,
            agents: Semaphore::new(parallel),
            parallel,
        }
    }

    /// How many trials to have under way: beside the running agents, one is being prepared and one verified.
    pub fn workers(&self) -> usize {
        self.parallel + 2
    }

    /// Runs a trial, and again while the harness fails. Every attempt keeps its folder.
    /// An error means that no trial should run until the user has acted.
    pub async fn run(&self, assignment: &Assignment) -> Result<Vec<Attempt>> {
        let dir_of = |number: usize| {
            let mut name = assignment.dir.clone().into_os_string();
            name.push(if number > 1 { format!("-try{number}") } else { String::new() });
            PathBuf::from(name)
        };
        let mut attempts = Vec::new();
        for (number, pause) in (assignment.attempts_before + 1..).zip(PAUSES) {
            let dir = dir_of(number);
            // A kill may have come between the end of a trial and its line in the journal.
            let result = match record::Record::read(&dir) {
                Some(record) => Some(record.trueup),
                None if self.draining.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() => None,
                None => self.attempt(assignment, &dir, (number > 1).then(|| dir_of(number - 1))).await?,
            };
            let Some(result) = result else { break };
            if result.outcome == Outcome::HarnessFailed && attempts.len() + 1 < PAUSES.len() {
                self.await_backend().await;
            }
            let settled = result.outcome != Outcome::HarnessFailed;
            attempts.push(Attempt { dir, result });
            if settled {
                break;
            }
        }
        Ok(attempts)
    }

    /// Runs trials side by side, and gives each one's attempts, in order. `ended` hears of each as it ends.
    pub async fn run_all(
        &self,
        assignments: &[Assignment],
        ended: impl Fn(&Assignment, &Attempt),
    ) -> Result<Vec<Vec<Attempt>>> {
        self.backend.sweep().await?;
        let ended = &ended;
        let trials = assignments.iter().enumerate().map(|(index, assignment)| async move {
            let attempts = self.run(assignment).await?;
            attempts.last().inspect(|last| ended(assignment, last));
            anyhow::Ok((index, attempts))
        });
        let results =
            futures::stream::iter(trials).buffer_unordered(self.workers()).try_collect::<BTreeMap<_, _>>().await;
        Ok(results?.into_values().collect())
    }

    /// Runs `work` until it ends or is abandoned. After `drain`, running agents finish and no more start.
    pub async fn until<T>(
        &self,
        drain: &CancellationToken,
        abandon: &CancellationToken,
        work: impl Future<Output = T>,
    ) -> Option<T> {
        let stopping = async {
            drain.cancelled().await;
            self.draining.cancel();
            abandon.cancelled().await;
        };
        tokio::select! {
            done = work => Some(done),
            () = stopping => None,
        }
    }

    async fn attempt(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
    ) -> Result<Option<TrialResult>> {
        // The journal, from which the budget was set, knows nothing of a try that a kill cut short.
        self.gateway.charge(&metering::calls_paid_for(dir));
        let started = jiff::Timestamp::now();
        let mut result = TrialResult::default();
        match self.act_and_verify(assignment, dir, earlier, &mut result).await {
            Ok(true) => {}
            Ok(false) if metering::calls_paid_for(dir).is_empty() => {
                return Ok(fs_err::remove_dir_all(dir).map(|()| None)?);
            }
            Ok(false) => return Ok(None),
            Err(error) if error.is::<Problem>() || is_full_disk(&error) => return Err(error),
            Err(error) => {
                result.ungradable = error.is::<SetupFailed>()
                    || error.is::<crate::sandbox::Wrecked>()
                    || error.is::<super::act::SessionLost>();
                result.reason = Some(format!("{error:#}"));
            }
        }
        result.calls = metering::calls_paid_for(dir);
        record::write(assignment, dir, started, &result)?;
        Ok(Some(result))
    }

    /// `false` if the run began to drain before the agent started.
    async fn act_and_verify(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
        result: &mut TrialResult,
    ) -> Result<bool> {
        let ran = if assignment.task.steps.is_empty() {
            self.run_whole(assignment, dir, earlier, result).await?
        } else {
            metering::start_over(dir)?;
            self.run_steps(assignment, dir, result).await?
        };
        let Some((acted, graded)) = ran else { return Ok(false) };
        result.remarks.clone_from(&acted.remarks);
        let metered = acted.failure.is_none().then_some(&acted.metered);
        match (acted.failure.clone(), graded) {
            (Some(failure), graded) => {
                (result.outcome, result.rewards) = (Outcome::AgentFailed, graded.unwrap_or_default());
                result.reason = Some(format!("the agent {failure}"));
            }
            (None, Ok(rewards)) => (result.outcome, result.rewards) = (Outcome::Scored, rewards),
            (None, Err(fault)) => (result.ungradable, result.reason) = (true, Some(fault)),
        }
        if result.outcome != Outcome::HarnessFailed {
            self.add_metered(&mut result.rewards, metered);
        }
        Ok(true)
    }

    async fn run_whole(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
        result: &mut TrialResult,
    ) -> Result<Option<(Acted, Graded)>> {
        let (acted, pod) = match Acted::recover(dir, earlier.as_deref())? {
            Some(acted) => (acted, None),
            None => {
                metering::start_over(dir)?;
                let Some((acted, pod)) = self.act(assignment, Scene::whole(dir)).await? else { return Ok(None) };
                (acted, pod)
            }
        };
        (result.agent_seconds, result.actions) = (acted.seconds, acted.actions);
        let graded = if assignment.verify && !acted.disqualified {
            let began = std::time::Instant::now();
            let graded = self.verify(&assignment.task, dir, pod).await?;
            result.verifier_seconds = began.elapsed().as_secs_f64();
            graded
        } else {
            self.export(&traces::render(dir, &acted.measured())?).await;
            Ok(Default::default())
        };
        Ok(Some((acted, graded)))
    }
}
