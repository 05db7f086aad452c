//! The agent's half of a trial.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::acted::Acted;
use super::metering::metered;

use super::{Assignment, Bench, artifacts, conduct, steps, traces};
use crate::agent::{Agent, AgentEnd, Occasion};
use crate::journal::{copy_tree, fresh_dir};
use crate::model::{Fault, Ticket};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Bundle, Pod};
use crate::session::desktop::Desktop;
use crate::session::{SessionEnd, Sessions, Visit};
use crate::spec::{Role, TaskStep};
use crate::trace::Measured;

/// An agent that times out after losing this share of its time to the provider has not had a fair trial.
const UNFAIR_DELAY: f64 = 0.1;

/// Where one run of the agent takes place.
pub(super) struct Scene<'a> {
    /// For its logs and artifacts.
    pub dir: &'a Path,
    /// For the record of its calls, which the steps of a trial share.
    pub trial_dir: &'a Path,
    pub step: Option<&'a TaskStep>,
    /// The sandbox, if an earlier step has started it.
    pub pod: Option<Pod>,
}

impl<'a> Scene<'a> {
    pub fn whole(dir: &'a Path) -> Self {
        Self { dir, trial_dir: dir, step: None, pod: None }
    }
}

/// The agent's sandbox, for tests that run in it and for later steps.
pub struct SharedSandbox {
    pub(super) pod: Pod,
    /// Its route is open, and its token not yet handed out.
    pub(super) judge: Option<Ticket>,
    pub(super) measured: Vec<Measured>,
}

impl Bench {
    /// Also gives the sandbox, if there is more to do in it. `None` if the run began to drain first.
    pub(super) async fn act(
        &self,
        assignment: &Assignment,
        scene: Scene<'_>,
    ) -> Result<Option<(Acted, Option<SharedSandbox>)>> {
        let Scene { dir, trial_dir, step, pod: earlier } = scene;
        let Assignment { task, agent, .. } = assignment;
        let seat = self.seat(task, agent);
        let task = seat.as_ref().unwrap_or(task);
        let attached = self.sessions.as_ref().is_some_and(Sessions::is_attached);
        let check_unchanged = || {
            let guarded = self.options.guarded.iter().filter(|folder| attached || folder.dir == task.dir);
            guarded.chain(agent.candidate()).try_for_each(|folder| folder.check())
        };
        let calls_models = agent.may_call_models() && self.gateway.serves(Role::Agent);
        let ticket = calls_models.then(|| self.ticket(Role::Agent, trial_dir)).transpose()?;
        // A later step's tests may run here, and a route can be opened only at the start.
        let keeps_sandbox = task.separate_verifier.is_none() || step.is_some();
        let judge = self.judge(task, trial_dir).filter(|_| assignment.verify && keeps_sandbox).transpose()?;
        // A trial that has been paid for in part is finished.
        let draining = if earlier.is_some() { Default::default() } else { self.draining.clone() };
        let waiting = async {
            check_unchanged()?;
            let (mut blueprint, mut routes) = (self.blueprint(&task.environment)?, Routes::new());
            routes.extend(ticket.iter().chain(&judge).map(Ticket::route));
            if let Some(ticket) = &ticket {
                blueprint.env = ticket.admit(blueprint.env);
            }
            let desktop = self.open_desktop(&assignment.task).await?;
            desktop
                .iter()
                .filter(|_| agent.is_program())
                .for_each(|desktop| desktop.offer(&mut blueprint, &mut routes));
            let visit = Visit {
                task,
                agent_dir: agent.candidate().map(|candidate| candidate.dir.as_path()),
                held_out: &self.options.held_out,
                notify: self.notify.as_ref(),
            };
            let booking = self.sessions.as_ref().map(|sessions| sessions.book(visit, &mut blueprint, &mut routes));
            let mut booking = booking.transpose()?;
            let mut files = Bundle::default();
            files.file("/instruction.md", 0o644, task.instruction.as_bytes())?;
            agent.equip(self.backend.as_ref(), task, &mut blueprint, &mut files).await?;
            let pod = match earlier.zip(step) {
                Some((pod, step)) => steps::take_over(pod, step, routes, files).await?,
                None => self.start_ready(task, blueprint, routes, files).await?,
            };
            if let Some(step) = step {
                steps::set_up(&pod, step).await?;
            }
            if let Some(booking) = &mut booking {
                booking.prepare(&pod).await?;
            }
            let turn = self.agents.acquire().await?;
            if let Some(booking) = &mut booking {
                booking.begin(&pod).await?;
            }
            if let Some(desktop) = &desktop {
                desktop.begin().await?;
            }
            anyhow::Ok((pod, booking, desktop, turn))
        };
        let Some((pod, booking, desktop, turn)) = draining.run_until_cancelled(waiting).await.transpose()? else {
            return Ok(None);
        };

        let began = Instant::now();
        let limit = task.agent.timeout.mul_f64(self.options.agent_time_factor);
        let own_logs = dir.join("agent.part");
        fresh_dir(&own_logs)?;
        let (variables, seed) = (&self.options.variables, assignment.seed);
        let desktop = desktop.as_ref();
        let occasion = Occasion {
            desktop,
            backend: self.backend.as_ref(),
            pod: &pod,
            task,
            variables,
            ticket: ticket.as_ref(),
            seed,
            limit,
            logs: &own_logs,
        };
        pod.set_network(&task.agent.network);
        let ended = match &ticket {
            Some(ticket) => tokio::select! {
                ended = agent.run(&occasion) => ended,
                () = ticket.halted() => pod.kill_processes().await.map(|()| AgentEnd::default()),
            },
            None => agent.run(&occasion).await,
        };
        let took = began.elapsed();
        drop(turn);
        pod.set_network(&task.environment.network);
        let ended = match &ticket {
            Some(ticket) => settle(ticket, ended, began, took).await,
            None => ended,
        };
        let mut session_end = match booking {
            Some(booking) => booking.end(&pod, &own_logs.join("session.txt")).await?,
            None => SessionEnd::Sound,
        };
        if let Some(desktop) = desktop {
            session_end = desktop.end(&own_logs).await?;
        }
        if ended.is_err() {
            let seen = AgentEnd { trajectory: ticket.as_ref().map(Ticket::trajectory), ..AgentEnd::default() };
            traces::keep(assignment, seen, dir)?;
        }
        let mut ended = ended?;
        let (calls, delay) = ticket.as_ref().map(|ticket| (ticket.calls(), ticket.delay())).unwrap_or_default();
        // Calls made side by side each add their delay, so the agent is left at least its longest call.
        let seconds = calls.iter().map(|call| call.seconds).fold(took.saturating_sub(delay).as_secs_f64(), f64::max);
        let mut acted = Acted { seconds: took.as_secs_f64(), metered: metered(&calls, seconds), ..Acted::default() };
        pod.check_sound().await?;
        check_unchanged()?;
        let workplace = desktop.map_or(&pod, Desktop::pod);
        acted.remarks = std::mem::take(&mut ended.remarks);
        acted.remarks.extend(conduct::left_behind(&pod, assignment).await);
        if let Some(artifact) = artifacts::collect(workplace, task, dir, !keeps_sandbox).await? {
            ended.failure.get_or_insert(format!("left {artifact} {}", artifacts::TOO_LARGE));
        }
        if (!assignment.verify || matches!(agent, Agent::Coding(_))) && pod.workdir() != "/" {
            artifacts::collect_workdir(workplace, dir).await?;
        }
        if let Some(desktop) = desktop {
            artifacts::fetch_logs(&pod, "agent", dir).await?;
            (acted.actions, ended.trajectory) =
                (Some(desktop.actions()), desktop.traced(ended.trajectory, &task.instruction));
        }
        acted.remarks.extend(artifacts::left_out(dir)?);
        // Ours go on top, so that the agent cannot pass a file of its own off as one of them.
        copy_tree(&own_logs, &dir.join("agent"))?;
        fs_err::remove_dir_all(own_logs)?;
        acted.disqualified = matches!(session_end, SessionEnd::Trespass);
        ended.failure = conduct::session_failure(session_end, assignment)?.or(ended.failure);
        acted.failure.clone_from(&ended.failure);
        traces::keep(assignment, ended, dir)?;
        if task.separate_verifier.is_some() {
            acted.store(dir)?;
        }
        let measured = acted.measured();
        Ok(Some((acted, keeps_sandbox.then_some(SharedSandbox { pod, judge, measured }))))
    }
}

/// Closes the agent's ticket. What the provider did to the trial outranks how the agent ended.
async fn settle(ticket: &Ticket, ended: Result<AgentEnd>, began: Instant, took: Duration) -> Result<AgentEnd> {
    ticket.close().await?;
    let mut ended = ended?;
    if ended.timed_out && ticket.delay() > took.mul_f64(UNFAIR_DELAY) {
        let cause =
            format!("retries and waits took {:.0} s of the agent's time, and it ran out", ticket.delay().as_secs_f64());
        return Err(Fault::Outage(cause).into());
    }
    if ended.timed_out && ticket.hung_before(began + took / 2) {
        return Err(Fault::Outage("it left a call unanswered for over half of the agent's time".into()).into());
    }
    ended.trajectory.get_or_insert_with(|| ticket.trajectory());
    Ok(ended)
}
