//! One try of a trial, and which of the three outcomes it has.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::act::Scene;
use super::acted::Acted;
use super::conduct::SessionLost;
use super::outage::is_full_disk;
use super::verify::Graded;
use super::{Assignment, Bench, metering, record, traces};
use crate::agent::SetupFailed;
use crate::journal::{Outcome, TrialResult};
use crate::sandbox::Wrecked;
use crate::spec::Problem;

impl Bench {
    /// `None` if the run began to drain before the agent started.
    pub(super) async fn attempt(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
    ) -> Result<Option<TrialResult>> {
        // The journal, from which the budget was set, knows nothing of a try that a kill cut short.
        self.gateway.charge(&metering::calls_paid_for(dir));
        let started = jiff::Timestamp::now();
        let mut result = TrialResult::default();
        match self.act_and_verify(assignment, dir, earlier, &mut result).await {
            Ok(true) => {}
            Ok(false) if metering::calls_paid_for(dir).is_empty() => {
                return Ok(fs_err::remove_dir_all(dir).map(|()| None)?);
            }
            Ok(false) => return Ok(None),
            Err(error) if error.is::<Problem>() || is_full_disk(&error) => return Err(error),
            Err(error) => {
                result.ungradable = error.is::<SetupFailed>() || error.is::<Wrecked>() || error.is::<SessionLost>();
                result.reason = Some(format!("{error:#}"));
            }
        }
        result.calls = metering::calls_paid_for(dir);
        record::write(assignment, dir, started, &result)?;
        Ok(Some(result))
    }

    /// `false` if the run began to drain before the agent started.
    async fn act_and_verify(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
        result: &mut TrialResult,
    ) -> Result<bool> {
        let ran = if assignment.task.steps.is_empty() {
            self.run_whole(assignment, dir, earlier, result).await?
        } else {
            metering::start_over(dir)?;
            self.run_steps(assignment, dir, result).await?
        };
        let Some((acted, graded)) = ran else { return Ok(false) };
        result.remarks.clone_from(&acted.remarks);
        let metered = acted.failure.is_none().then_some(&acted.metered);
        match (acted.failure.clone(), graded) {
            (Some(failure), graded) => {
                (result.outcome, result.rewards) = (Outcome::AgentFailed, graded.unwrap_or_default());
                result.reason = Some(format!("the agent {failure}"));
            }
            (None, Ok(rewards)) => (result.outcome, result.rewards) = (Outcome::Scored, rewards),
            (None, Err(fault)) => (result.ungradable, result.reason) = (true, Some(fault)),
        }
        if result.outcome != Outcome::HarnessFailed {
            self.add_metered(&mut result.rewards, metered);
        }
        Ok(true)
    }

    async fn run_whole(
        &self,
        assignment: &Assignment,
        dir: &Path,
        earlier: Option<PathBuf>,
        result: &mut TrialResult,
    ) -> Result<Option<(Acted, Graded)>> {
        let (acted, pod) = match Acted::recover(dir, earlier.as_deref())? {
            Some(acted) => (acted, None),
            None => {
                metering::start_over(dir)?;
                let Some((acted, pod)) = self.act(assignment, Scene::whole(dir)).await? else { return Ok(None) };
                (acted, pod)
            }
        };
        (result.agent_seconds, result.actions) = (acted.seconds, acted.actions);
        let graded = if assignment.verify && !acted.disqualified {
            let began = std::time::Instant::now();
            let graded = self.verify(&assignment.task, dir, pod).await?;
            result.verifier_seconds = began.elapsed().as_secs_f64();
            graded
        } else {
            self.export(&traces::render(dir, &acted.measured())?).await;
            Ok(Default::default())
        };
        Ok(Some((acted, graded)))
    }
}
