//! Starts a task's sandboxes, and makes them ready.

use std::time::Instant;

use anyhow::{Context, Result};

use super::Bench;
use super::steps::Unready;
use crate::sandbox::relay::Routes;
use crate::sandbox::{Blueprint, Bundle, Exec, Limits, Pod};
use crate::spec::{Environment, Healthcheck, Problem, Task};

impl Bench {
    pub(super) fn blueprint(&self, environment: &Environment) -> Result<Blueprint, Problem> {
        let (usual, variables) = (Limits::default(), &self.options.variables);
        Ok(Blueprint {
            image: environment.image.expanded(variables)?,
            workdir: environment.workdir.clone(),
            env: variables.expand(&environment.env)?,
            network: environment.network.clone(),
            switches_network: environment.switches_network,
            limits: Limits {
                cpus: environment.cpus,
                memory_mb: environment.memory_mb.unwrap_or(usual.memory_mb),
                disk_mb: environment.storage_mb.unwrap_or(usual.disk_mb),
                ..usual
            },
            gpus: environment.gpus.clone(),
            services: environment.compose().is_some(),
            ..Blueprint::toolbox(false)
        })
    }

    pub(super) async fn start(&self, environment: &Environment, blueprint: Blueprint, routes: Routes) -> Result<Pod> {
        let starting =
            tokio::time::timeout(environment.start_timeout, Pod::start(self.backend.as_ref(), blueprint, routes));
        starting.await.context("the sandbox did not start within `build_timeout_sec`")?
    }

    /// The agent's sandbox, with `files` and the task's own, once its health check passes.
    pub(super) async fn start_ready(
        &self,
        task: &Task,
        blueprint: Blueprint,
        routes: Routes,
        mut files: Bundle,
    ) -> Result<Pod> {
        let pod = self.start(&task.environment, blueprint, routes).await?;
        furnish(&mut files, task, &task.environment, &pod)?;
        pod.put(files).await?;
        if let Some(check) = &task.healthcheck {
            await_health(&pod, check, None).await?.map_err(Unready)?;
        }
        Ok(pod)
    }
}

/// Adds what every sandbox of a task starts with: Harbor's log folders and the environment's inputs.
pub(super) fn furnish(files: &mut Bundle, task: &Task, environment: &Environment, pod: &Pod) -> Result<()> {
    for folder in ["/logs", "/logs/agent", "/logs/artifacts", "/logs/verifier"] {
        files.folder(folder, 0o777)?;
    }
    for mesh in &task.meshes {
        files.file(
            std::path::Path::new(pod.workdir()).join(mesh.file_name().unwrap_or_default()),
            0o644,
            &fs_err::read(mesh)?,
        )?;
    }
    environment.inputs.iter().try_for_each(|inputs| files.copy(inputs, pod.workdir(), &task.dir))
}

/// The inner error says how the check kept failing. A try that hangs is left behind, as the server may not be killed.
pub(super) async fn await_health(pod: &Pod, check: &Healthcheck, user: Option<&str>) -> Result<Result<(), String>> {
    let (began, mut failures) = (Instant::now(), 0);
    loop {
        let starting = began.elapsed() < check.start_period;
        let finished = pod.spawn(&Exec::bash(&check.command).user(user)).await?.finish(check.timeout).await?;
        let Some(failure) = finished.ending.failure() else { return Ok(Ok(())) };
        failures += u32::from(!starting);
        if !starting && failures >= check.retries {
            return Ok(Err(format!("the health check {failure}, on try {failures}: {}", finished.log.last_lines(3))));
        }
        tokio::time::sleep(if starting { check.start_interval } else { check.interval }).await;
    }
}
