use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::ValueEnum;

use super::model_args::ModelArgs;
use super::prepare::{BenchArgs, absolute, default_output, frozen_agent, with_bar};
use super::tally::Tally;
use super::terminal::{Exit, note, short};
use crate::agent::{Agent, CodingCli, Plan};
use crate::doctor::{Subject, check_prices};

use crate::report::References;
use crate::spec::agent::AGENT_FILE;
use crate::spec::{CodingAgent, Problem, Problems, Profile, Role, read_tasks_below};
use crate::trial::{Assignment, Attempt, BenchOptions, Needs, check_verifiers, trial_seed, write_job};

/// Runs an agent on tasks, with no search
#[derive(clap::Args)]
#[command(after_help = "Example: trueup eval datasets/mesh-to-cad/train --agent oracle")]
pub struct Args {
    /// A task, a folder of tasks, or a folder of splits
    tasks: PathBuf,
    /// `oracle` (the reference solution), `nop` (does nothing), `codex`, `claude`, `mini-swe-agent`, or a profile
    #[arg(long)]
    agent: String,
    /// Trials for each task
    #[arg(short = 'k', long, default_value = "1")]
    attempts: NonZeroU32,
    #[command(flatten)]
    model: ModelArgs,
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
    let mut tasks = read_tasks_below(&args.tasks, &mut problems);
    if !args.no_verify {
        check_verifiers(&tasks.iter().map(|task| &**task).collect::<Vec<_>>(), &mut problems);
    }
    let coding = CodingAgent::from_str(&args.agent, false).ok();
    let profile = match args.agent.as_str() {
        "oracle" | "nop" => None,
        _ if coding.is_some() => None,
        _ if args.model.model.is_some() => {
            return Err(Problem::new("--model does not go with a profile", "name the model under its `models`").into());
        }
        path => Profile::read(&Profile::locate(Some(Path::new(path)))?, None, &mut problems),
    };
    let subject = problems.or_value(Some(profile))?.map(Subject::new).transpose()?;
    let profile = subject.as_ref().map(|subject| &subject.profile);
    let options = profile.map_or_else(|| args.model.options(coding), |profile| Ok(BenchOptions::of(profile)))?;
    let mut problems = Problems::default();
    if let Some(Subject { profile, source_dir, .. }) = &subject {
        profile.adapt(&mut tasks, &mut problems);
        check_prices(profile, &mut problems);
        if profile.settings.runner.is_builtin() && source_dir.join(AGENT_FILE).exists() {
            Plan::read(source_dir, &profile.settings.models, &mut problems);
        }
    }
    if !args.no_verify && tasks.iter().any(|task| task.requires_llm) {
        problems.keep(options.gateway.ticket(Role::Judge));
    }
    problems.or_value(Some(()))?;
    let output = absolute(&args.output.unwrap_or_else(|| default_output("eval")))?;
    let frozen = subject.as_ref().map(frozen_agent).transpose()?;
    let agent = match &frozen {
        Some((agent, _)) => agent.clone(),
        None if args.agent == "nop" => Agent::Nop,
        None => coding.map_or(Agent::Oracle { example: None }, |agent| Agent::Coding(CodingCli(agent))),
    };
    let mut needs = Needs::with_variables(tasks.iter().map(|task| &**task), profile, &options.variables);
    needs.coding_agent = coding.is_some();
    let bench = args.bench.bench_with(&tasks, profile, &output, needs, options).await?;

    let schedule =
        (0..args.attempts.get()).flat_map(|attempt| tasks.iter().enumerate().map(move |task| (attempt, task)));
    let assignments = schedule.map(|(attempt, (index, task))| Assignment {
        task: task.clone(),
        agent: agent.clone(),
        seed: trial_seed(args.seed, &format!("{index} {attempt}")),
        dir: output.join(format!("{}__{}", task.name, &uuid::Uuid::new_v4().simple().to_string()[..12])),
        attempts_before: 0,
        verify: !args.no_verify,
    });
    let planned = tasks.len() * args.attempts.get() as usize;
    let mut tally = Tally::new(&tasks, args.json, coding.is_some());
    let references = References::keep(&output, tasks.clone());
    let ran = with_bar(&bench, planned, async |bar| {
        let ended = |place: usize, assignment: &Assignment, attempts: Vec<Attempt>| {
            attempts.last().inspect(|last| bar.ended(assignment, last));
            tally.add(place, attempts);
        };
        bench.run_each(assignments, ended).await
    });
    let ran = ran.await;
    references.finish();
    let written = write_job(&output);
    let Some(()) = ran? else { return Ok(Exit::Interrupted) };
    written?;

    let counts = tally.counts;
    tally.print()?;
    if let Err(cause) = bench.gateway.check() {
        note(format!("Stopped after {} of {planned} trials: {cause}", counts.total));
    }
    note(format!("{counts}. Logs: {}", short(&output).display()));
    Ok(Exit::failed_if(counts.harness_failed > 0))
}
