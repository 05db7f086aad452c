//! A trial's desktop. It has the task's files and the app, and the agent's own sandbox has neither.

use anyhow::Result;

use super::Bench;
use super::staging::furnish;
use crate::agent::Agent;
use crate::sandbox::Bundle;
use crate::sandbox::relay::Routes;
use crate::session::desktop::Desktop;
use crate::spec::{DesktopSpec, Image, Task};

impl Bench {
    /// Starts the task's desktop, if it has one.
    pub async fn open_desktop(&self, task: &Task) -> Result<Option<Desktop>> {
        let Some(spec) = DesktopSpec::of(task, self.options.session.as_ref())? else { return Ok(None) };
        let mut blueprint = self.blueprint(&task.environment)?;
        Desktop::equip(&spec, self.backend.as_ref(), &mut blueprint)?;
        let pod = self.start(&task.environment, blueprint, Routes::new()).await?;
        let mut files = Bundle::default();
        furnish(&mut files, task, &task.environment, &pod)?;
        pod.put(files).await?;
        pod.set_network(&task.agent.network);
        Desktop::start(pod, &spec).await.map(Some)
    }

    /// A desktop task as its agent meets it: with no files and no FreeCAD, and for a program, with the actions as a server.
    pub(super) fn seat(&self, task: &Task, agent: &Agent) -> Option<Task> {
        let mut seat = DesktopSpec::is_wanted(task, self.options.session.as_ref()).then(|| task.clone())?;
        (seat.environment.image, seat.environment.inputs) = (Image::Toolbox { freecad: false }, None);
        seat.mcp_servers.extend(agent.is_program().then(Desktop::server));
        Some(seat)
    }
}
