//! Runs each task's reference solution, and an agent that does nothing.

use std::path::Path;

use anyhow::Result;

use crate::agent::Agent;
use crate::journal::{Outcome, TrialResult};
use crate::search::check_range;
use crate::spec::{Direction, Problem, Problems, Profile, Task};
use crate::taskkit::one_trial;
use crate::trial::{Assignment, Attempt, Bench};

/// The trials' folders go under `scratch`.
pub async fn try_tasks(
    profile: &Profile,
    bench: &Bench,
    scratch: &Path,
    ended: impl Fn(&Assignment, &Attempt),
) -> Result<Problems> {
    let mut assignments = Vec::new();
    for (split, task) in profile.all_tasks() {
        let oracle = task.has_solution().then_some(Agent::Oracle { example: None });
        for agent in [Agent::Nop].into_iter().chain(oracle) {
            let dir = scratch.join(format!("{}-{split}-{}", agent.name(), task.name));
            assignments.push(one_trial(task, agent, dir));
        }
    }
    let attempts = bench.run_all(&assignments, ended).await?;
    // Once the gateway has stopped no trial starts, and one that never ran has found nothing wrong.
    if attempts.iter().any(Vec::is_empty) {
        bench.gateway.check()?;
    }
    let results: Vec<_> = assignments
        .iter()
        .zip(&attempts)
        .filter_map(|(trial, attempts)| Some((trial, &attempts.last()?.result)))
        .collect();
    let mut problems = Problems::default();
    for of_task in results.chunk_by(|a, b| std::sync::Arc::ptr_eq(&a.0.task, &b.0.task)) {
        judge(profile, &of_task[0].0.task, of_task[0].1, of_task.get(1).map(|(_, result)| *result), &mut problems);
    }
    Ok(problems)
}

fn judge(profile: &Profile, task: &Task, nop: &TrialResult, oracle: Option<&TrialResult>, problems: &mut Problems) {
    let problem = |cause: String, hint: &str| Problem::new(cause, hint).in_file(&task.dir);
    for (agent, who, result) in [("nop", "a do-nothing agent", Some(nop)), ("oracle", "the reference solution", oracle)]
    {
        let Some(result) = result else { continue };
        let rerun = format!("see the logs of `trueup eval {} --agent {agent}`", task.dir.display());
        if result.outcome != Outcome::Scored {
            problems.push(problem(format!("with {who}, {}", result.reason.as_deref().unwrap_or_default()), &rerun));
            continue;
        }
        for metric in profile.config.metrics() {
            let given = result.rewards.keys().cloned().collect::<Vec<_>>().join(", ");
            match result.rewards.get(&metric.name).map(|value| check_range(metric, *value)) {
                None => problems.push(problem(
                    format!("with {who}, the verifier does not give the metric `{}`", metric.name),
                    &format!("correct the config or the verifier, which gives: {given}"),
                )),
                Some(Err(cause)) => problems.push(problem(cause, "correct the config or the verifier")),
                Some(Ok(())) => {}
            }
        }
    }
    let Some(oracle) = oracle else {
        let cause = "has no solution/solve.sh, so nothing shows that it can be solved".to_owned();
        return problems.push(problem(cause, "add one").warning());
    };
    let objectives = profile.config.objective_function.iter().filter(|metric| metric.direction == Direction::Maximize);
    for name in objectives.map(|metric| &metric.name) {
        if let Some((idle, solved)) =
            nop.rewards.get(name).zip(oracle.rewards.get(name)).filter(|(idle, solved)| solved <= idle)
        {
            let cause = format!("the reference solution gets `{name}` {solved}, and doing nothing gets {idle}");
            problems.push(problem(
                cause,
                "correct the solution or the verifier: this task cannot tell good work from none",
            ));
        }
    }
}
