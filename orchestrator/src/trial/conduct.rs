//! What an agent left in its sandbox, and whether what befell its session was its own doing.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;

use super::Assignment;
use crate::agent::Agent;
use crate::sandbox::{Exec, Pod};
use crate::session::SessionEnd;

const LIMIT: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct SessionLost(String);

/// For the report, to follow the words "the agent". No score depends on it, so a look that fails finds nothing.
pub(super) async fn left_behind(pod: &Pod, Assignment { agent, task, .. }: &Assignment) -> Vec<String> {
    if agent.candidate().is_none() {
        return Vec::new();
    }
    let look = Exec::bash(include_str!("left_behind.sh")).user(task.agent.user.as_deref());
    let Ok(seen) = async { pod.spawn(&look).await?.finish(LIMIT).await }.await else { return Vec::new() };
    let seen = seen.stdout.text();
    let count = |word| seen.lines().filter(|line| *line == word).count();
    // The built-in agent's MCP servers are ours to stop.
    let running = match count("process") {
        many @ 1.. if matches!(agent, Agent::Command(_)) => {
            Some(format!("left {many} process{} running", if many == 1 { "" } else { "es" }))
        }
        _ => None,
    };
    let reward = (count("reward") > 0).then(|| "wrote a reward of its own, which was not read".to_owned());
    running.into_iter().chain(reward).collect()
}

/// What the agent did to its session, to follow the words "the agent". What else befell it is an error.
pub(super) fn session_failure(end: SessionEnd, assignment: &Assignment) -> Result<Option<String>> {
    match end {
        SessionEnd::Sound => Ok(None),
        SessionEnd::KilledByAgent(how) => Ok(Some(how)),
        SessionEnd::Struck(how) if is_first_strike(assignment)? => {
            Err(SessionLost(format!("something {how}, perhaps from outside the trial")).into())
        }
        SessionEnd::Struck(how) => Ok(Some(format!("{how}, in two tries"))),
        SessionEnd::Trespass => Ok(Some("reached for a held-out folder".into())),
        SessionEnd::Lost(cause) => Err(SessionLost(cause).into()),
    }
}

/// A trial keeps its seed from try to try, so what happens in two of them is the agent's doing.
fn is_first_strike(assignment: &Assignment) -> Result<bool> {
    match fs_err::File::create_new(assignment.dir.join("struck")) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => Ok(created.map(|_| true)?),
    }
}
