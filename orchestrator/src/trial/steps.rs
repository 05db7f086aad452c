//! A multi-step trial: an agent and a verifier for each step, in one sandbox.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use serde_json::{Value, json};

use super::act::{Scene, SharedSandbox};
use super::acted::Acted;
use super::metering::Metered;
use super::staging::await_health;
use super::verify::Graded;
use super::{Assignment, Bench, record};
use crate::journal::{TrialResult, copy_tree, write_json};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Bundle, Exec, Pod};
use crate::spec::{RewardStrategy, TaskStep};
use crate::trace::{self, TRAJECTORY_FILE, Trajectory};

pub const STEPS_FILE: &str = "steps.json";
/// What the step before would give away, or have counted twice.
const CLEAR: &str = "shopt -s dotglob; chmod -R u+rwX /logs /tests /traces /solution 2>/dev/null
    rm -rf /logs/agent/* /logs/verifier/* /tests /traces /solution; mkdir -p -m 777 /logs/agent /logs/verifier";

/// The sandbox is not fit for the step to start.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unready(pub String);

impl Bench {
    /// All steps as one act and one grade. `None` if the run began to drain before the first agent started.
    pub(super) async fn run_steps(
        &self,
        assignment: &Assignment,
        dir: &Path,
        result: &mut TrialResult,
    ) -> Result<Option<(Acted, Graded)>> {
        let (mut whole, mut grades, mut records) = (Acted::default(), Vec::new(), Vec::<Value>::new());
        let (mut kept, mut meters, mut fault) = (None, Vec::new(), None);
        for (index, step) in assignment.task.steps.iter().enumerate() {
            let own = Assignment { task: step.task.clone(), ..assignment.clone() };
            let (own_dir, name) = (dir.join("steps").join(&step.name), &step.name);
            let scene = Scene { dir: &own_dir, trial_dir: dir, step: Some(step), pod: kept.take() };
            let (acted, sandbox) = match self.act(&own, scene).await {
                Ok(Some(acted)) => acted,
                Ok(None) => return Ok(None),
                // Past the first step, the sandbox is as the agent left it.
                Err(error) if index > 0 && error.is::<Unready>() => {
                    let failure = format!("left a sandbox in which step `{name}` cannot start: {error}");
                    records
                        .push(json!({"step_name": name, "exception_info": record::exception("AgentFailed", &failure)}));
                    whole.failure.get_or_insert(failure);
                    grades.push(None);
                    break;
                }
                Err(error) => return Err(error),
            };
            let began = Instant::now();
            let graded = if assignment.verify && !acted.disqualified {
                Some(self.grade(&step.task, &own_dir, dir, sandbox.as_ref()).await?)
            } else {
                None
            };
            result.verifier_seconds += began.elapsed().as_secs_f64();
            result.agent_seconds += acted.seconds;
            result.actions = acted.actions.map(|actions| actions + result.actions.unwrap_or(0));
            kept = sandbox.map(|SharedSandbox { pod, .. }| pod);

            let failure = acted.failure.map(|failure| format!("{failure} (in step `{name}`)"));
            let rewards = graded.clone().and_then(Result::ok);
            // As in a trial of one step, a verifier need not cope with what a failed agent left.
            fault = graded
                .and_then(Result::err)
                .filter(|_| failure.is_none())
                .map(|why| format!("in step `{name}`, {why}"));
            let exception = failure.as_ref().map(|failure| record::exception("AgentFailed", failure));
            records.push(json!({
                "step_name": name,
                "verifier_result": rewards.as_ref().map(|rewards| json!({"rewards": rewards})),
                "exception_info": exception.or(fault.as_ref().map(|fault| record::exception("HarnessFailed", fault))),
            }));
            let goes_on = match &rewards {
                Some(rewards) => {
                    step.floors.iter().all(|(key, floor)| rewards.get(key).is_some_and(|got| got >= floor))
                }
                None => !assignment.verify && failure.is_none(),
            };
            whole.failure = whole.failure.or(failure);
            whole.disqualified |= acted.disqualified;
            whole.remarks.extend(acted.remarks);
            meters.push(acted.metered);
            grades.push(rewards);
            if !goes_on {
                break;
            }
        }
        whole.metered = total(&meters);
        write_json(&dir.join(STEPS_FILE), &records)?;
        sum_up(&assignment.task.steps, dir)?;
        let rewards =
            if whole.disqualified { BTreeMap::new() } else { combine(assignment.task.reward_strategy, grades) };
        // An earlier step's failure does not excuse a later step's verifier.
        whole.failure.take_if(|_| fault.is_some());
        Ok(Some((whole, fault.map_or(Ok(rewards), Err))))
    }
}

/// The sandbox of the step before, without what that left in Harbor's folders.
pub(super) async fn take_over(pod: Pod, step: &TaskStep, routes: Routes, files: Bundle) -> Result<Pod> {
    pod.reroute(routes);
    let cleared = pod.run(&Exec::bash(CLEAR).user(Some("0")), step.task.environment.start_timeout).await?;
    cleared.check("clearing /logs and /tests").map_err(|error| Unready(error.to_string()))?;
    pod.put(files).await?;
    Ok(pod)
}

/// Adds the step's files, runs its setup.sh, and waits for its health check.
pub(super) async fn set_up(pod: &Pod, step: &TaskStep) -> Result<()> {
    let (task, user) = (&step.task, step.task.agent.user.as_deref());
    if let Some(inputs) = &step.inputs {
        let mut files = Bundle::default();
        files.copy(inputs, pod.workdir(), &task.dir)?;
        let script = inputs.join("setup.sh");
        let script = script.is_file().then(|| crate::spec::read_text(&script)).transpose()?;
        let at = pod.absolute("setup.sh");
        script.iter().try_for_each(|text| files.file(&at, 0o755, text.as_bytes()))?;
        pod.put(files).await?;
        if script.is_some() {
            let finished = pod.run(&Exec::new(["bash", &at]).user(user), task.environment.start_timeout).await?;
            finished.check("setup.sh").map_err(|error| Unready(error.to_string()))?;
        }
    }
    match &step.healthcheck {
        Some(check) => Ok(await_health(pod, check, user).await?.map_err(Unready)?),
        None => Ok(()),
    }
}

/// A step that gave no rewards is `None`.
fn combine(strategy: RewardStrategy, mut grades: Vec<Option<BTreeMap<String, f64>>>) -> BTreeMap<String, f64> {
    if strategy == RewardStrategy::Final {
        return grades.pop().flatten().unwrap_or_default();
    }
    let (count, mut sums) = (grades.iter().flatten().count() as f64, BTreeMap::new());
    for (name, value) in grades.into_iter().flatten().flatten() {
        *sums.entry(name).or_insert(0.0) += value;
    }
    sums.into_iter().map(|(name, sum)| (name, sum / count)).collect()
}

/// A metric that one step lacks, such as an unknown cost, is unknown for the whole.
fn total(meters: &[Metered]) -> Metered {
    let sum = |name: &String| Some((name.clone(), meters.iter().map(|meter| meter.get(name)).sum::<Option<f64>>()?));
    meters.first().into_iter().flat_map(BTreeMap::keys).filter_map(sum).collect()
}

/// Gives the trial the folders of one with a single step, for all that reads trials: the last step's, with one
/// trajectory through every step.
fn sum_up(steps: &[TaskStep], dir: &Path) -> Result<()> {
    let folders = steps.iter().map(|step| dir.join("steps").join(&step.name));
    let folders: Vec<_> = folders.filter(|folder| folder.join("agent").is_dir()).collect();
    let mut whole: Option<Trajectory> = None;
    for folder in &folders {
        copy_tree(&folder.join("agent"), &dir.join("agent"))?;
        let Some(own) = trace::read(&folder.join("agent").join(TRAJECTORY_FILE))?.pop() else { continue };
        match &mut whole {
            Some(whole) => {
                own.steps.into_iter().for_each(|step| whole.push(step));
                whole.subagent_trajectories.extend(own.subagent_trajectories);
                whole.extra.extend(own.extra);
            }
            None => whole = Some(own),
        }
    }
    whole.map(|mut whole| whole.write(&dir.join("agent"))).transpose()?;
    super::traces::render(dir, &[])?;
    for (last, part) in folders.last().into_iter().flat_map(|last| [(last, "artifacts"), (last, "verifier")]) {
        if last.join(part).is_dir() {
            copy_tree(&last.join(part), &dir.join(part))?;
        }
    }
    Ok(())
}
