//! All that trials share, and the one rule by which they are retried.

use std::path::PathBuf;
use std::sync::{Arc, Once};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use futures::future::Either;
use sha2::{Digest, Sha256};
use tokio::sync::{RwLock, Semaphore};
use tokio_util::sync::CancellationToken;

use super::{BenchOptions, record};
use crate::agent::Agent;
use crate::journal::{Outcome, TrialResult};
use crate::model::Gateway;
use crate::sandbox::Backend;
use crate::session::Sessions;
use crate::spec::{SessionSpec, Task};

/// How often a trial is tried before the run gives up on it.
pub const TRIES: usize = 3;
/// The pause before each try of a trial that the harness keeps failing.
const PAUSES: [Duration; TRIES] = [Duration::ZERO, Duration::from_secs(1), Duration::from_secs(4)];

pub type Notify = Arc<dyn Fn(String) + Send + Sync>;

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
    /// Each try under way holds it, and a last try holds it alone.
    company: RwLock<()>,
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
            company: RwLock::default(),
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
        // Tries that an interruption left are used up first.
        for (number, &pause) in (assignment.attempts_before + 1..).zip(&PAUSES[assignment.attempts_before % TRIES..]) {
            let dir = dir_of(number);
            // A kill may have come between the end of a trial and its line in the journal.
            let result = match record::Record::read(&dir) {
                Some(record) => Some(record.trueup),
                None if self.draining.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() => None,
                None => {
                    // Otherwise a neighbour that fills the machine in each of its own tries would spoil all of these.
                    let _company = match number % TRIES {
                        0 => Either::Left(self.company.write().await),
                        _ => Either::Right(self.company.read().await),
                    };
                    if !pause.is_zero() {
                        self.await_backend().await;
                    }
                    self.attempt(assignment, &dir, (number > 1).then(|| dir_of(number - 1))).await?
                }
            };
            let Some(result) = result else { break };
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
        let mut all: Vec<_> = assignments.iter().map(|_| Vec::new()).collect();
        let keep = |index: usize, assignment: &Assignment, attempts: Vec<Attempt>| {
            attempts.last().inspect(|last| ended(assignment, last));
            all[index] = attempts;
        };
        self.run_each(assignments.iter().cloned(), keep).await?;
        Ok(all)
    }

    /// Runs trials side by side, and hands each one's place and attempts to `ended`.
    /// After an error nothing new starts, but what has been paid for is still finished.
    pub async fn run_each(
        &self,
        assignments: impl Iterator<Item = Assignment>,
        mut ended: impl FnMut(usize, &Assignment, Vec<Attempt>),
    ) -> Result<()> {
        self.backend.sweep().await?;
        let wanted = assignments.enumerate().take_while(|_| !self.draining.is_cancelled());
        let trials = wanted.map(|(index, assignment)| async move { (index, self.run(&assignment).await, assignment) });
        let (mut trials, mut fault) = (futures::stream::iter(trials).buffer_unordered(self.workers()), None);
        while let Some((index, attempts, assignment)) = trials.next().await {
            match attempts {
                Ok(attempts) => ended(index, &assignment, attempts),
                Err(error) => {
                    fault.get_or_insert(error);
                    self.draining.cancel();
                }
            }
        }
        fault.map_or(Ok(()), Err)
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
}
