//! A model that edits files in a sandbox: through the built-in tool loop, or through a coding agent's program.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::CodingCli;
use super::builtin::{Brief, Worked, tool_loop};
use crate::model::Ticket;
use crate::sandbox::relay::Routes;
use crate::sandbox::{Backend, Blueprint, Pod};
use crate::spec::CodingAgent;

const MAX_TURNS: u32 = 100;

pub struct Coder {
    /// Unset means the built-in loop.
    pub program: Option<CodingAgent>,
    pub ticket: Ticket,
}

impl Coder {
    pub async fn start(&self, backend: &dyn Backend, mut blueprint: Blueprint) -> Result<Pod> {
        let Some(cli) = self.program.map(CodingCli) else { return Pod::start(backend, blueprint, Routes::new()).await };
        cli.check(self.ticket.provider())?;
        cli.equip(backend, &mut blueprint).await?;
        Pod::start(backend, blueprint, Routes::from([self.ticket.route()])).await
    }

    /// Closes the ticket. An error is the harness's or the provider's.
    pub async fn work(
        &self,
        pod: &Pod,
        system: &str,
        prompt: &str,
        env: BTreeMap<String, String>,
        limit: Duration,
    ) -> Result<Worked> {
        let worked = match self.program.map(CodingCli) {
            None => tool_loop(pod, &self.ticket, Brief { system, prompt, max_turns: MAX_TURNS, limit, env }).await,
            Some(cli) => {
                cli.run(pod, &self.ticket, &format!("{system}\n{prompt}"), env, None, limit).await.map(|ended| {
                    let failure =
                        ended.ending.failure().map(|failure| format!("{failure}: {}", ended.log.last_lines(3)));
                    let trajectory = self.ticket.trajectory();
                    Worked { text: trajectory.final_text(), trajectory, failure }
                })
            }
        };
        self.ticket.close().await?;
        pod.check_sound().await?;
        pod.kill_processes().await?;
        worked
    }
}
