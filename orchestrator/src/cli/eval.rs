use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use super::prepare::{BenchArgs, absolute, default_output, run_trials};
use super::progress::outcome_text;
use super::terminal::{Exit, note, say, say_json, short};
use crate::agent::Agent;
use crate::candidate::{Frozen, copy_source};
use crate::doctor::{Subject, check_verifiers};
use crate::journal::{Outcome, TrialCounts, Usage};
use crate::spec::{Problems, Profile, read_tasks_below};
use crate::trial::{Assignment, agent_of, trial_seed};

/// Runs an agent on tasks, with no search
#[derive(clap::Args)]
#[command(after_help = "Example: trueup eval datasets/mesh-to-cad/train --agent oracle")]
pub struct Args {
    /// A task, a folder of tasks, or a folder of splits
    tasks: PathBuf,
    /// `oracle` (the reference solution), `nop` (does nothing), or a profile
    #[arg(long)]
    agent: String,
    /// Trials for each task
    #[arg(short = 'k', long, default_value = "1")]
    attempts: NonZeroU32,
    #[command(flatten)]
    bench: BenchArgs,
    /// Run the agent and keep what it made, without grading it
    #[arg(long)]
    no_verify: bool,
    /// Where the trials' folders go. Default: a new folder under experiments/
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut problems = Problems::default();
    let tasks = read_tasks_below(&args.tasks, &mut problems);
    if !args.no_verify {
        check_verifiers(&tasks.iter().map(|task| &**task).collect::<Vec<_>>(), &mut problems);
    }
    let profile = match args.agent.as_str() {
        "oracle" | "nop" => None,
        path => Profile::read(&Profile::locate(Some(Path::new(path)))?, None, &mut problems),
    };
    let subject = problems.or_value(Some(profile))?.map(Subject::new).transpose()?;
    let output = absolute(&args.output.unwrap_or_else(|| default_output("eval")))?;
    let copy = tempfile::TempDir::with_prefix("trueup-agent-")?;
    let agent = match &subject {
        Some(subject) => {
            let dir = copy.path().join("agent");
            let hash = copy_source(&subject.source_dir, &dir)?.digest();
            agent_of(&subject.profile)?(subject.profile.name(), Arc::new(Frozen::candidate(dir, hash)))
        }
        None if args.agent == "nop" => Agent::Nop,
        None => Agent::Oracle { example: None },
    };
    let bench = args.bench.bench(&tasks, subject.as_ref().map(|subject| &subject.profile), &output).await?;

    let schedule =
        (0..args.attempts.get()).flat_map(|attempt| tasks.iter().enumerate().map(move |task| (attempt, task)));
    let assignments: Vec<_> = schedule
        .map(|(attempt, (index, task))| Assignment {
            task: task.clone(),
            agent: agent.clone(),
            seed: trial_seed(args.seed, &format!("{index} {attempt}")),
            dir: output.join(format!("{}__{}", task.name, &uuid::Uuid::new_v4().simple().to_string()[..12])),
            attempts_before: 0,
            verify: !args.no_verify,
        })
        .collect();
    let Some(attempts) = run_trials(&bench, &assignments).await? else { return Ok(Exit::Interrupted) };

    let (mut counts, mut usage, mut trials) = (TrialCounts::default(), Usage::default(), Vec::new());
    for (assignment, attempts) in assignments.iter().zip(&attempts) {
        attempts.iter().for_each(|attempt| usage.add(&attempt.result.calls));
        let Some(last) = attempts.last() else { continue };
        let (task, result) = (&assignment.task.name, &last.result);
        counts.add(result.outcome);
        trials.push(json!({"task": task, "outcome": result.outcome, "rewards": result.rewards, "reason": result.reason, "dir": last.dir}));
        if !args.json {
            say(format!("{task}: {}", outcome_text(result)));
        }
    }
    if args.json {
        say_json(&json!({"trials": trials, "usage": usage}))?;
    } else {
        let results = attempts.iter().filter_map(|attempts| Some(&attempts.last()?.result));
        let mut values = std::collections::BTreeMap::<&str, Vec<f64>>::new();
        for (name, value) in
            results.filter(|result| result.outcome != Outcome::HarnessFailed).flat_map(|result| &result.rewards)
        {
            values.entry(name).or_default().push(*value);
        }
        for (name, values) in values {
            say(format!(
                "Mean {name}: {:.3}, over {} of {} trials",
                values.iter().sum::<f64>() / values.len() as f64,
                values.len(),
                counts.total
            ));
        }
    }
    note(format!("{counts}. Logs: {}", short(&output).display()));
    Ok(Exit::failed_if(counts.harness_failed > 0))
}
