//! What each kind of agent brings into the sandbox, and how it is started.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use super::Dependencies;
use crate::candidate::Frozen;
use crate::sandbox::{Backend, Blueprint, Bundle, Exec, Mount, Pod};
use crate::spec::{HostVariables, Problem, Runner, Task};

#[derive(Clone)]
pub enum Agent {
    /// Does nothing.
    Nop,
    /// Runs the task's `solution/solve.sh`, after laying the files of an example over `solution/`.
    Oracle {
        example: Option<PathBuf>,
    },
    Command(CommandAgent),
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
}

impl Agent {
    pub fn name(&self) -> &str {
        match self {
            Self::Nop => "nop",
            Self::Oracle { .. } => "oracle",
            Self::Command(agent) => &agent.name,
        }
    }

    pub fn candidate(&self) -> Option<&Arc<Frozen>> {
        if let Self::Command(agent) = self { Some(&agent.candidate) } else { None }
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
                let folders: Vec<_> = [task.dir.join("solution")].into_iter().chain(example.clone()).collect();
                if !folders.iter().any(|folder| folder.join("solve.sh").is_file()) {
                    return Err(Problem::new("has no solution/solve.sh", "add one, or use another agent")
                        .in_file(&task.dir)
                        .into());
                }
                for folder in folders.iter().filter(|folder| folder.is_dir()) {
                    files.copy_with_scripts(folder, "/solution", &task.dir)?;
                }
            }
            Self::Command(agent) => {
                blueprint.mounts.push(Mount::new(&agent.candidate.dir, "/agent"));
                agent.dependencies.mount(backend, &agent.candidate, blueprint).await?;
            }
        }
        Ok(())
    }

    /// Runs the agent to its end, and leaves its output in `logs`.
    pub async fn run(
        &self,
        pod: &Pod,
        task: &Task,
        variables: &HostVariables,
        seed: u32,
        limit: Duration,
        logs: &Path,
    ) -> Result<AgentEnd> {
        let (exec, log) = match self {
            Self::Nop => return Ok(AgentEnd::default()),
            Self::Oracle { .. } => {
                let exec = Exec::bash("/solution/solve.sh").env([("DEBIAN_FRONTEND", "noninteractive")]);
                (exec.env(variables.expand(&task.solution_env)?), "oracle.txt")
            }
            Self::Command(agent) => {
                let exec = agent.dependencies.exec(agent.runner.command.as_deref().unwrap_or_default());
                (exec.env(variables.expand(&agent.runner.env)?), "output.txt")
            }
        };
        let exec = exec.env([("TRUEUP_SEED", seed.to_string())]).user(task.agent.user.as_deref());
        let finished = pod.run(&exec, limit).await?;
        fs_err::write(logs.join(log), finished.log.text())?;
        Ok(AgentEnd {
            failure: finished.ending.failure().map(|failure| format!("{failure}: {}", finished.log.last_lines(2))),
        })
    }
}
