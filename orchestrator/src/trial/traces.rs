//! A trial's trace: the trajectory that it keeps, and the OTLP form that its verifier and a collector get.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use super::{Assignment, Bench};
use crate::agent::AgentEnd;
use crate::spec::read_text;
use crate::trace::{self, Measured, OTLP_FILE, Source, Step, TRAJECTORY_FILE, Trajectory};

/// Where the verifier finds the trace.
pub const TRACE_DIR: &str = "/traces";
/// What the agent itself left as its trajectory.
const AGENTS_OWN_FILE: &str = "trajectory.agent.json";
const ANSWER_FILE: &str = "answer.md";
const EXPORT_LIMIT: Duration = Duration::from_secs(5);
const MAX_OUTPUT_CHARS: usize = 20_000;

/// Writes agent/trajectory.json: what the harness saw, else the agent's own account, else its prompt and output.
pub fn keep(assignment: &Assignment, end: AgentEnd, dir: &Path) -> Result<()> {
    let (logs, agent) = (dir.join("agent"), &assignment.agent);
    let own = logs.join(AGENTS_OWN_FILE);
    // The agent may have put anything at these names.
    let _ = std::fs::remove_file(logs.join("images"));
    for name in [AGENTS_OWN_FILE, ANSWER_FILE] {
        let _ = std::fs::remove_dir_all(logs.join(name)).or_else(|_| std::fs::remove_file(logs.join(name)));
    }
    let _ = std::fs::rename(logs.join(TRAJECTORY_FILE), &own);
    let seen =
        end.trajectory.filter(|trajectory| !trajectory.steps.is_empty()).map(|trajectory| (trajectory, "harness"));
    let told = || Some((trace::read(&own).ok()?.pop()?.repaired()?, "agent"));
    let (mut trajectory, witness) = seen.or_else(told).unwrap_or_else(|| {
        let mut trajectory = Trajectory::new(agent.name(), "");
        let output =
            ["output.txt", "oracle.txt"].iter().find_map(|name| read_text(&logs.join(name)).ok()).unwrap_or_default();
        trajectory.push(Step::new(Source::User, assignment.task.instruction.as_str()));
        trajectory.push(Step::new(
            Source::Agent,
            &output[output.ceil_char_boundary(output.len().saturating_sub(MAX_OUTPUT_CHARS))..],
        ));
        (trajectory, "output")
    });
    if trajectory.agent.version.is_empty() {
        trajectory.agent.name = agent.name().to_owned();
        trajectory.agent.version = agent.version();
    }
    trajectory.extra = [("recorded_from".to_owned(), witness.into())].into_iter().collect();
    trajectory.extra.extend(end.failure.map(|failure| ("failure".to_owned(), failure.into())));
    trajectory.write(&logs)?;
    if witness == "harness" {
        fs_err::write(logs.join(ANSWER_FILE), trajectory.final_text())?;
    }
    Ok(())
}

/// The OTLP form of a stored trial, also saved as traces/agent.jsonl.
pub fn render(dir: &Path, measured: &[Measured]) -> Result<Value> {
    let stored = trace::read(&dir.join("agent").join(TRAJECTORY_FILE)).ok().and_then(|mut all| all.pop());
    let export = trace::otlp(&stored.unwrap_or_else(|| Trajectory::new("unknown", "")), measured);
    fs_err::create_dir_all(dir.join("traces"))?;
    fs_err::write(dir.join("traces").join(OTLP_FILE), format!("{export}\n"))?;
    Ok(export)
}

impl Bench {
    /// Sends the trace to the profile's collector. A collector that is down costs no trial, and is told of once.
    pub(super) async fn export(&self, export: &Value) {
        let Some(collector) = self.options.collector.as_ref().filter(|_| !self.collector_failed.is_completed()) else {
            return;
        };
        let send = async {
            let mut post = crate::http::client()?.timeout(EXPORT_LIMIT).build()?.post(collector.url()).json(export);
            for (name, value) in self.options.variables.expand(&collector.headers)? {
                post = post.header(name, value);
            }
            anyhow::Ok(post.send().await?.error_for_status()?)
        };
        if let Err(error) = send.await {
            let warn = || (self.notify)(format!("No more traces will go to the collector: {}", error.root_cause()));
            self.collector_failed.call_once(warn);
        }
    }
}
