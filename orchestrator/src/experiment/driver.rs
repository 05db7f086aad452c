//! The loop of a run. It alone changes the run's state, and only by appending to the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::authored::add_metric;
use super::failures::Failures;
use super::repair::send_back;
use super::replay::{allowance, apply};
use super::spending::unrecorded_calls;
use super::stale::{left_over, set_aside};
use crate::agent::Agent;
use crate::candidate::{Frozen, Manifest};
use crate::doctor::Experience;
use crate::insight::Suite;
use crate::journal::{
    Candidate, Event, Folder, History, Journal, Outcome, Proposal, Purpose, Status, Stop, Trial, TrialKey,
};
use crate::model::Fault;
use crate::propose::Workshop;
use crate::sandbox::cache::Lock;
use crate::search::{Allowance, Search, Step, check_range};
use crate::spec::{CandidateId, Metric, Problem, Profile};
use crate::trial::{Assignment, Attempt, Bench, trial_seed, write_job};

const PROPOSAL_TRIES: usize = 3;

pub struct Experiment {
    pub folder: Folder,
    pub history: History,
    pub profile: Profile,
    pub(super) journal: Journal,
    pub(super) search: Search,
    pub(super) failures: Failures,
    /// For the progress bar.
    pub(super) expected_trials: Option<u32>,
    pub(super) bench: Arc<Bench>,
    pub(super) suite: Option<Arc<Suite>>,
    pub(super) baseline: Manifest,
    pub(super) candidates: BTreeMap<CandidateId, Arc<Frozen>>,
    pub(super) make_agent: Box<dyn Fn(String, Arc<Frozen>) -> Agent + Send + Sync>,
    pub(super) _lock: Lock,
}

/// Hears of each event once it is in the journal.
pub trait Progress {
    fn recorded(&mut self, history: &History, event: &Event, expected_trials: u32);
}

type Running = JoinSet<(TrialKey, Result<Vec<Attempt>>)>;

impl Experiment {
    /// Runs until the search stops. `drain` lets running agents finish and starts no more; `abandon` waits for nothing.
    /// An error is also in the journal, if that could still be written.
    pub async fn run(
        &mut self,
        drain: &CancellationToken,
        abandon: &CancellationToken,
        progress: &mut dyn Progress,
    ) -> Result<Status> {
        if let Some(stop) = self.history.stop() {
            // The run is over, whether or not the engine answers.
            let _ = self.bench.backend.sweep().await;
            return Ok(stop.status);
        }
        let (mut tasks, bench) = (Running::new(), self.bench.clone());
        let driven = bench.until(drain, abandon, self.drive(&mut tasks, progress)).await.unwrap_or(Ok(()));
        let driven = driven.and(self.record_calls(progress));
        tasks.shutdown().await;
        bench.backend.settle().await;
        // The engine may have been still making a killed run's container when this one began.
        let _ = bench.backend.sweep().await;
        let _ = std::fs::remove_dir_all(self.folder.scratch());
        // Only for Harbor's viewer, so a failure costs the run nothing.
        for job in self.folder.0.join("results").read_dir().into_iter().flatten().flatten() {
            let _ = write_job(&job.path());
        }

        let standings = self.search.standings(&self.allowance());
        let unneeded = if standings.finished { left_over(&self.folder, &self.history) } else { Vec::new() };
        let driven = driven.and_then(|()| unneeded.into_iter().try_for_each(|event| self.record(event, progress)));
        let status = match &driven {
            Err(_) => Status::Failed,
            Ok(()) if standings.finished => Status::Completed,
            Ok(()) if drain.is_cancelled() => Status::Interrupted,
            Ok(()) => Status::BudgetSpent,
        };
        let error = driven.as_ref().err().map(|error| format!("{error:#}"));
        let recorded = self.record(Event::Stopped(Box::new(Stop { status, error, standings })), progress);
        // A cache that cannot be written costs only the next forecast.
        let _ = Experience::note(&self.profile, &self.history, &self.search.noise(&self.allowance()));
        driven.and(recorded).map(|()| status)
    }

    async fn drive(&mut self, tasks: &mut Running, progress: &mut dyn Progress) -> Result<()> {
        self.bench.backend.sweep().await?;
        let mut running = BTreeSet::new();
        self.drop_unmeasurable(progress)?;
        // After a fault nothing new starts, but what has been paid for is still collected.
        let mut fault = None;
        loop {
            let may_start = running.len() < self.bench.workers() && !self.bench.draining.is_cancelled();
            let step = if may_start { self.search.next(&self.allowance(), &running) } else { Step::Wait };
            let done = match step {
                Step::Trial(key) => {
                    let (bench, assignment) = (self.bench.clone(), self.assign(key)?);
                    let suite = self.suite.clone();
                    let trial = async move {
                        let mut attempts = bench.run(&assignment).await?;
                        if let Some(suite) = suite {
                            add_metric(&suite, bench.backend.as_ref(), &mut attempts).await?;
                        }
                        Ok(attempts)
                    };
                    tasks.spawn(async move { (key, trial.await) });
                    running.insert(key);
                    Ok(())
                }
                Step::Decide(decision) => {
                    let repair = self.has_trial_to_spare().then(|| send_back(&self.history)).flatten();
                    self.record(repair.unwrap_or(Event::Decided(decision)), progress)
                }
                Step::Propose(proposal) => self.propose(&proposal, progress).await,
                Step::Fail(reason) => Err(anyhow::anyhow!(reason)),
                Step::Wait | Step::Stop => {
                    let Some((key, attempts)) = tasks.join_next().await.transpose()? else { break };
                    running.remove(&key);
                    attempts.and_then(|attempts| self.conclude(key, attempts, progress))
                }
            };
            if let Err(error) = done {
                fault.get_or_insert(error);
                self.bench.draining.cancel();
            }
        }
        fault.map_or(Ok(()), Err)
    }

    fn allowance(&self) -> Allowance {
        allowance(&self.history, self.journal.elapsed())
    }

    fn record(&mut self, event: Event, progress: &mut dyn Progress) -> Result<()> {
        let record = self.journal.append(event)?;
        apply(&mut self.search, &record.event);
        self.failures.note(&record.event);
        // Before the race an estimate reads every screen trial, so it is made only at each decision.
        let is_due = match &record.event {
            Event::TrialEnded(trial) => trial.key.purpose == Purpose::Confirm,
            event => matches!(event, Event::Decided(_)),
        };
        self.history.add(record);
        let kept = self.expected_trials.filter(|_| !is_due);
        let expected = kept.unwrap_or_else(|| self.search.estimate(&self.allowance()).most_trials);
        self.expected_trials = Some(expected);
        self.history.events.last().inspect(|event| progress.recorded(&self.history, event, expected));
        Ok(())
    }

    fn assign(&self, key: TrialKey) -> Result<Assignment> {
        let task = self.profile.tasks(key.split).get(key.task).context("the search asked for an unknown task")?;
        let candidate = self.candidates.get(&key.candidate).context("the search asked for an unknown candidate")?;
        let name = format!(
            "results/{}-{}/{}__{}-{}-{}",
            key.candidate, key.split, task.name, key.purpose, key.round, key.index
        );
        Ok(Assignment {
            task: task.clone(),
            agent: (self.make_agent)(key.candidate.to_string(), candidate.clone()),
            seed: trial_seed(self.history.setup.seed, &name),
            dir: self.folder.0.join(name),
            attempts_before: self.failures.tries(key).len(),
            verify: true,
        })
    }

    async fn propose(&mut self, proposal: &Proposal, progress: &mut dyn Progress) -> Result<()> {
        let used = [CandidateId::BASELINE, proposal.parent].into_iter().chain(proposal.merge_with);
        used.filter_map(|name| self.candidates.get(&name)).try_for_each(|candidate| candidate.check())?;
        let mut built = self.build(proposal, progress).await;
        for _ in 1..PROPOSAL_TRIES {
            if built.is_err() && self.bench.gateway.check().is_ok() {
                self.bench.await_backend().await;
                built = self.build(proposal, progress).await;
            }
        }
        self.record_calls(progress)?;
        let candidate = match built {
            // The gateway has stopped, and with it the run.
            Err(error) if Fault::is_budget(&error) => return Ok(()),
            built => built.with_context(|| format!("cannot build {}", proposal.candidate))?,
        };
        set_aside(&self.folder, &candidate)?;
        let frozen = Frozen::candidate(self.folder.agent(proposal.candidate), candidate.sha256.clone());
        self.candidates.insert(proposal.candidate, Arc::new(frozen));
        self.record(Event::Proposed(Box::new(candidate)), progress)
    }

    async fn build(&mut self, proposal: &Proposal, progress: &mut dyn Progress) -> Result<Candidate> {
        if self.workshop().needs_diagnosis(proposal) {
            let diagnosis = self.workshop().diagnose(proposal).await?;
            self.record(Event::Diagnosed(diagnosis), progress)?;
        }
        self.workshop().build(proposal).await
    }

    fn workshop(&self) -> Workshop<'_> {
        let Self { profile, folder, history, baseline, bench, .. } = self;
        Workshop { profile, folder, history, baseline, backend: bench.backend.as_ref(), gateway: &bench.gateway }
    }

    fn record_calls(&mut self, progress: &mut dyn Progress) -> Result<()> {
        unrecorded_calls(&self.folder, &self.history).map_or(Ok(()), |spent| self.record(spent, progress))
    }

    /// A repair needs a smoke trial, and may not take the last of the budget.
    fn has_trial_to_spare(&self) -> bool {
        let (allowance, counts) = (self.allowance(), self.history.counts);
        let left = allowance.max_trials.saturating_sub(counts.scored + counts.agent_failed);
        left.min(allowance.affordable_trials.unwrap_or(left)) > 1
    }

    /// A reward outside its range is never scored. From `agent-0` it is a mistake in the profile, and stops the run.
    fn check_ranges(&self, candidate: CandidateId, Attempt { dir, result }: &mut Attempt) -> Result<(), Problem> {
        let fault = |metric: &Metric| check_range(metric, *result.rewards.get(&metric.name)?).err();
        let Some(cause) = self.profile.config.metrics().find_map(fault) else { return Ok(()) };
        if candidate == CandidateId::BASELINE {
            return Err(Problem::new(cause, "correct the config or the verifier, and start a new run").in_file(dir));
        }
        (result.outcome, result.ungradable, result.reason) = (Outcome::HarnessFailed, true, Some(cause));
        result.rewards.clear();
        Ok(())
    }

    fn conclude(&mut self, key: TrialKey, mut attempts: Vec<Attempt>, progress: &mut dyn Progress) -> Result<()> {
        attempts.iter_mut().try_for_each(|attempt| self.check_ranges(key.candidate, attempt))?;
        for Attempt { dir, result } in attempts {
            let dir = dir.strip_prefix(&self.folder.0)?.to_owned();
            self.record(Event::TrialEnded(Trial { key, dir, result }), progress)?;
        }
        match self.failures.tries(key).last() {
            None => Ok(()),
            Some(_) if self.failures.is_candidates_fault(key, &self.folder) => self.drop_unmeasurable(progress),
            Some(_) if self.bench.draining.is_cancelled() => Ok(()),
            Some(Trial { dir, result, .. }) => {
                let (dir, reason) = (self.folder.0.join(dir), result.reason.as_deref().unwrap_or_default());
                anyhow::bail!("the harness keeps failing at {}: {reason}", dir.display())
            }
        }
    }

    fn drop_unmeasurable(&mut self, progress: &mut dyn Progress) -> Result<()> {
        while let Some(event) = self.failures.next_to_drop(&self.folder) {
            self.record(event, progress)?;
        }
        Ok(())
    }
}
