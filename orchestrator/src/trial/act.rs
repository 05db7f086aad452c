//! The agent's half of a trial.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Assignment, Bench, artifacts};
use crate::journal::{ModelCall, fresh_dir, sync_tree, write_json};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Blueprint, Bundle, Pod};
use crate::session::{SessionEnd, Sessions, Visit};
use crate::spec::{Environment, Task};

const ACTED_FILE: &str = "acted.json";

/// How the agent's half ended. With a separate verifier this is stored, so that the agent is never paid for twice.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Acted {
    /// To follow the words "the agent".
    pub failure: Option<String>,
    /// Its work is not graded at all.
    pub disqualified: bool,
    pub seconds: f64,
    pub calls: Vec<ModelCall>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SessionLost(String);

impl Acted {
    /// The stored half of this attempt, or of the attempt before, whose verifier failed.
    pub fn recover(dir: &Path, earlier: Option<&Path>) -> Result<Option<Self>> {
        let read = |dir: &Path| serde_json::from_slice::<Self>(&std::fs::read(dir.join(ACTED_FILE)).ok()?).ok();
        if let Some(acted) = read(dir) {
            return Ok(Some(acted));
        }
        let Some((earlier, acted)) = earlier.and_then(|earlier| Some((earlier, read(earlier)?))) else {
            return Ok(None);
        };
        fresh_dir(dir)?;
        for part in ["agent", "artifacts"] {
            artifacts::copy_tree(&earlier.join(part), &dir.join(part))?;
        }
        // The earlier attempt has accounted for the time and the calls.
        let acted = Self { seconds: 0.0, calls: Vec::new(), ..acted };
        acted.store(dir)?;
        Ok(Some(acted))
    }

    fn store(&self, dir: &Path) -> Result<()> {
        sync_tree(dir)?;
        write_json(&dir.join(ACTED_FILE), self)
    }
}

impl Bench {
    /// Also gives the sandbox, if the tests are to run in it. `None` if the run began to drain first.
    pub(super) async fn act(&self, assignment: &Assignment, dir: &Path) -> Result<Option<(Acted, Option<Pod>)>> {
        let Assignment { task, agent, .. } = assignment;
        let attached = self.sessions.as_ref().is_some_and(Sessions::is_attached);
        let check_unchanged = || {
            let guarded = self.options.guarded.iter().filter(|folder| attached || folder.dir == task.dir);
            guarded.chain(agent.candidate()).try_for_each(|folder| folder.check())
        };
        let waiting = async {
            check_unchanged()?;
            let (mut blueprint, mut routes) = (self.blueprint(&task.environment)?, Routes::new());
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
            let pod = self.start(&task.environment, blueprint, routes).await?;
            furnish(&mut files, task, &task.environment, &pod)?;
            pod.put(files).await?;
            if let Some(booking) = &mut booking {
                booking.prepare(&pod).await?;
            }
            let turn = self.agents.acquire().await?;
            if let Some(booking) = &mut booking {
                booking.begin(&pod).await?;
            }
            anyhow::Ok((pod, booking, turn))
        };
        let Some((pod, booking, turn)) = self.draining.run_until_cancelled(waiting).await.transpose()? else {
            return Ok(None);
        };

        let began = Instant::now();
        let limit = task.agent.timeout.mul_f64(self.options.agent_time_factor);
        let own_logs = dir.join("agent.part");
        fresh_dir(&own_logs)?;
        let ended = agent.run(&pod, task, &self.options.variables, assignment.seed, limit, &own_logs).await;
        let seconds = began.elapsed().as_secs_f64();
        drop(turn);
        let session_end = match booking {
            Some(booking) => booking.end(&pod, &own_logs.join("session.txt")).await?,
            None => SessionEnd::Sound,
        };
        let mut acted = Acted { failure: ended?.failure, seconds, ..Acted::default() };
        pod.check_relay()?;
        check_unchanged()?;
        artifacts::collect(&pod, task, dir).await?;
        // Ours go on top, so that the agent cannot pass a file of its own off as one of them.
        artifacts::copy_tree(&own_logs, &dir.join("agent"))?;
        fs_err::remove_dir_all(own_logs)?;
        match session_end {
            SessionEnd::Sound => {}
            SessionEnd::KilledByAgent(how) => acted.failure = Some(how),
            SessionEnd::Trespass => {
                (acted.failure, acted.disqualified) = (Some("reached for a held-out folder".into()), true)
            }
            SessionEnd::Lost(cause) => return Err(SessionLost(cause).into()),
        }
        if task.separate_verifier.is_some() {
            acted.store(dir)?;
            return Ok(Some((acted, None)));
        }
        Ok(Some((acted, Some(pod))))
    }

    pub(super) async fn start(&self, environment: &Environment, blueprint: Blueprint, routes: Routes) -> Result<Pod> {
        let starting =
            tokio::time::timeout(environment.start_timeout, Pod::start(self.backend.as_ref(), blueprint, routes));
        starting.await.context("the sandbox did not start within `build_timeout_sec`")?
    }
}

/// Adds what every sandbox of a task starts with: Harbor's log folders and the environment's inputs.
pub(super) fn furnish(files: &mut Bundle, task: &Task, environment: &Environment, pod: &Pod) -> Result<()> {
    for folder in ["/logs", "/logs/agent", "/logs/artifacts", "/logs/verifier"] {
        files.folder(folder, 0o777)?;
    }
    environment.inputs.iter().try_for_each(|inputs| files.copy(inputs, pod.workdir(), &task.dir))
}
