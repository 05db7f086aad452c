//! What each kind of agent brings into the sandbox, and how it is started.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use futures::channel::mpsc::UnboundedSender;

use super::offer::Offer;
use super::{BuiltinAgent, CodingCli, Dependencies, class};
use crate::candidate::Frozen;
use crate::model::Ticket;
use crate::sandbox::{Backend, Blueprint, Bundle, Ending, Exec, Finished, Mount, Pod};
use crate::session::desktop::Desktop;
use crate::spec::{HostVariables, Problem, Role, Runner, Task, WITNESS_FILE, Witness};
use crate::trace::{Step, Trajectory};

#[derive(Clone)]
pub enum Agent {
    /// Does nothing.
    Nop,
    /// Runs the task's `solution/solve.sh`, after laying the files of an example over `solution/`.
    Oracle {
        example: Option<PathBuf>,
    },
    Command(CommandAgent),
    Builtin(BuiltinAgent),
    Coding(CodingCli),
}

#[derive(Clone)]
pub struct CommandAgent {
    pub name: String,
    pub candidate: Arc<Frozen>,
    pub runner: Arc<Runner>,
    pub dependencies: Arc<Dependencies>,
}

#[derive(Debug, Default)]
pub struct AgentEnd {
    /// How it crashed or timed out, to follow the words "the agent".
    pub failure: Option<String>,
    pub timed_out: bool,
    /// What was odd about its output, to follow the same words.
    pub remarks: Vec<String>,
    /// Set by an agent whose loop is ours.
    pub trajectory: Option<Trajectory>,
}

/// What one run of an agent is given.
pub struct Occasion<'a> {
    pub backend: &'a dyn Backend,
    pub pod: &'a Pod,
    pub desktop: Option<&'a Desktop>,
    pub task: &'a Task,
    pub variables: &'a HostVariables,
    pub ticket: Option<&'a Ticket>,
    pub seed: u32,
    pub limit: Duration,
    /// Where the agent's output goes.
    pub logs: &'a Path,
}

impl AgentEnd {
    pub(super) fn failed(failure: String) -> Self {
        Self { failure: Some(failure), ..Self::default() }
    }
}

impl Occasion<'_> {
    /// The agent's own variables, with the trial's on top.
    pub(super) fn env(&self, mut own: BTreeMap<String, String>) -> BTreeMap<String, String> {
        own.insert("TRUEUP_SEED".into(), self.seed.to_string());
        match self.ticket {
            Some(ticket) => ticket.admit(own),
            None => own,
        }
    }

    fn ended(&self, finished: Finished, log: &str) -> Result<AgentEnd> {
        fs_err::write(self.logs.join(log), finished.log.text())?;
        Ok(AgentEnd {
            failure: finished.ending.failure().map(|failure| format!("{failure}: {}", finished.log.last_lines(2))),
            timed_out: matches!(finished.ending, Ending::TimedOut(_)),
            remarks: finished.log.oddities(),
            trajectory: None,
        })
    }
}

impl Agent {
    pub fn name(&self) -> &str {
        match self {
            Self::Nop => "nop",
            Self::Oracle { .. } => "oracle",
            Self::Command(CommandAgent { name, .. }) | Self::Builtin(BuiltinAgent { name, .. }) => name,
            Self::Coding(cli) => cli.0.name(),
        }
    }

    pub fn version(&self) -> String {
        match self {
            Self::Coding(cli) => cli.packages().trim_start_matches("--no-deps ").to_owned(),
            _ => self.candidate().map(|candidate| candidate.sha256.clone()).unwrap_or_default(),
        }
    }

    pub fn candidate(&self) -> Option<&Arc<Frozen>> {
        match self {
            Self::Command(CommandAgent { candidate, .. }) | Self::Builtin(BuiltinAgent { candidate, .. }) => {
                Some(candidate)
            }
            _ => None,
        }
    }

    /// Only the built-in agent's steps are known as they happen.
    pub fn heard_by(self, listener: Option<UnboundedSender<Step>>) -> Self {
        match self {
            Self::Builtin(agent) => Self::Builtin(BuiltinAgent { listener, ..agent }),
            other => other,
        }
    }

    /// Whether its loop runs in the sandbox.
    pub fn is_program(&self) -> bool {
        matches!(self, Self::Command(_) | Self::Coding(_))
    }

    pub fn may_call_models(&self) -> bool {
        !matches!(self, Self::Nop | Self::Oracle { .. })
    }

    /// Adds the agent's mounts to a sandbox that has not started, and its files to what will be copied in.
    pub async fn equip(
        &self,
        backend: &dyn Backend,
        task: &Task,
        blueprint: &mut Blueprint,
        files: &mut Bundle,
    ) -> Result<()> {
        match self {
            Self::Nop => {}
            Self::Oracle { example } => {
                let folders: Vec<_> = [task.solution.clone()].into_iter().chain(example.clone()).collect();
                let has = |file| folders.iter().any(|folder| folder.join(file).is_file());
                if !has("solve.sh") && !has(WITNESS_FILE) {
                    return Err(Problem::new("has no solution/solve.sh", "add one, or use another agent")
                        .in_file(&task.own_dir)
                        .into());
                }
                for folder in folders.iter().filter(|folder| folder.is_dir()) {
                    files.copy_with_scripts(folder, "/solution", &task.dir)?;
                }
            }
            Self::Command(agent) if agent.runner.import_path.is_some() => drop(class::install(agent, backend).await?),
            Self::Command(CommandAgent { candidate, dependencies, .. })
            | Self::Builtin(BuiltinAgent { candidate, dependencies, .. }) => {
                blueprint.mounts.push(Mount::new(&candidate.dir, "/agent"));
                dependencies.mount(backend, candidate, blueprint).await?;
            }
            Self::Coding(cli) => cli.equip(backend, blueprint).await?,
        }
        Ok(())
    }

    /// Runs the agent to its end.
    pub async fn run(&self, occasion: &Occasion<'_>) -> Result<AgentEnd> {
        let Occasion { pod, task, variables, limit, .. } = *occasion;
        let (user, ticket) = (task.agent.user.as_deref(), || occasion.ticket.ok_or_else(|| Role::Agent.lacks_model()));
        let (exec, own_env, log) = match self {
            Self::Nop => return Ok(AgentEnd::default()),
            Self::Builtin(agent) => return agent.run(occasion, ticket()?).await,
            Self::Coding(cli) => {
                let finished = cli.attempt(occasion, ticket()?);
                return occasion.ended(finished.await?, "output.txt");
            }
            Self::Oracle { example } if let Some(desktop) = occasion.desktop => {
                let played = tokio::time::timeout(limit, desktop.play(Witness::read(task, example.as_deref())?)).await;
                let failure = played.unwrap_or_else(|_| Ok(Ending::TimedOut(limit).failure()))?;
                return Ok(AgentEnd { failure, ..AgentEnd::default() });
            }
            Self::Oracle { .. } => {
                let exec = Exec::bash("/solution/solve.sh").env([("DEBIAN_FRONTEND", "noninteractive")]);
                (exec, &task.solution_env, "oracle.txt")
            }
            Self::Command(agent) if agent.runner.import_path.is_some() => return class::run(agent, occasion).await,
            Self::Command(agent) => (
                agent
                    .dependencies
                    .exec(agent.runner.command.as_deref().unwrap_or_default())
                    .env(Offer::variables(occasion).await?),
                &agent.runner.env,
                "output.txt",
            ),
        };
        let exec = exec.env(occasion.env(variables.expand(own_env)?)).user(user);
        occasion.ended(pod.run(&exec, limit).await?, log)
    }
}
