//! Adds the authored metric to a trial's rewards.

use anyhow::{Context, Result};

use crate::insight::{Suite, Trace};
use crate::journal::{Outcome, write_json};
use crate::sandbox::Backend;
use crate::trial::Attempt;

const TRIES: usize = 3;

/// A metric that breaks on a finished trial is a broken verifier: the trial is not scored, and never counts as zero.
pub(super) async fn add_metric(suite: &Suite, backend: &dyn Backend, attempts: &mut [Attempt]) -> Result<()> {
    let graded = attempts.last_mut().filter(|last| last.result.outcome != Outcome::HarnessFailed);
    let Some(Attempt { dir, result }) = graded else { return Ok(()) };
    let name = &suite.contents.metric;
    // A verifier may not supply it.
    result.rewards.remove(name);
    let trace = Trace::of_trial(dir, result.rewards.clone(), result.reason.clone())?;
    let mut score = suite.score(backend, &trace).await;
    for _ in 1..TRIES {
        if !matches!(score, Ok(Ok(_))) {
            score = suite.score(backend, &trace).await;
        }
    }
    match score.with_context(|| format!("cannot run the metric `{name}` on {}", dir.display()))? {
        Ok(score) => {
            write_json(&dir.join("verifier/authored.json"), &serde_json::json!({name: score}))?;
            result.rewards.insert(name.clone(), score);
        }
        Err(_) if result.outcome == Outcome::AgentFailed => {}
        Err(failure) => {
            (result.outcome, result.ungradable, result.rewards) = (Outcome::HarnessFailed, true, Default::default());
            result.reason = Some(format!("the authored metric `{name}` {failure}"));
        }
    }
    Ok(())
}
