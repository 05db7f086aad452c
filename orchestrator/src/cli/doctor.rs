use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::author::InsightArgs;
use super::prepare::{append, notifier, provide, with_bar};
use super::profile_args::ProfileArgs;
use super::terminal::{Exit, block_on, problem_text, say, say_json};
use crate::doctor::{Examination, Experience, junit, markdown, try_tasks};
use crate::journal::write_whole;
use crate::report::duration;
use crate::search::Estimate;
use crate::spec::{Overrides, Problem, dollars};
use crate::trial::{Bench, BenchOptions};

/// Finds every problem with a profile and this machine, without spending a token
#[derive(clap::Args)]
#[command(after_help = "Example: trueup doctor --profile demo --static --strict --junit doctor.xml")]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    #[command(flatten)]
    insight: InsightArgs,
    /// Check only the files: needs no key, engine or session
    #[arg(long = "static", conflicts_with = "deep")]
    files_only: bool,
    /// Also run each task's reference solution, and an agent that does nothing
    #[arg(long)]
    deep: bool,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[arg(long)]
    json: bool,
    /// Also write JUnit XML to this file. With no file, print only that
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    junit: Option<Option<PathBuf>>,
    /// Also add the findings to this file as Markdown, for a CI job's summary
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[command(flatten)]
    overrides: Overrides,
}

pub fn forecast(estimate: &Estimate, experience: &Experience) -> String {
    let mut range = format!("The run will take {} to {} trials", estimate.least_trials, estimate.most_trials);
    let span = |each: f64, text: fn(f64) -> String| {
        [estimate.least_trials, estimate.most_trials].map(|trials| text(each * f64::from(trials))).join(" to ")
    };
    range
        .extend(experience.seconds_per_trial.map(|each| format!(": at the last run's pace, {}", span(each, duration))));
    range.extend(experience.usd_per_trial.map(|each| format!(" and {}", span(each, |usd| dollars(Some(usd))))));
    range.push('.');
    match estimate.detectable_gain.filter(|gain| *gain > 0.0) {
        Some(gain) => {
            let noise = if estimate.noise_measured { "the noise seen so far" } else { "typical noise" };
            format!("{range} At {noise}, that can confirm a gain of {:.0}% of the objective's range.", gain * 100.0)
        }
        None => range,
    }
}

pub fn run(args: Args) -> Result<Exit> {
    let mut profile = args.profile.clone();
    profile.overrides = args.overrides.clone();
    let mut examination = profile.examine(None)?;
    if let Some(subject) = examination.subject.as_ref().filter(|_| args.insight.names_one()) {
        let chosen =
            args.insight.for_run(&subject.profile, None).map_err(|error| Problem::from_error(error, "check --insight"));
        examination.check("Insight", |problems| problems.keep(chosen));
    }
    // Only the machine's checks need a runtime, with its threads and its memory.
    if !args.files_only && matches!(block_on(try_machine(&mut examination, args.deep))?, Exit::Interrupted) {
        return Ok(Exit::Interrupted);
    }
    report(&examination, &args)
}

async fn try_machine(examination: &mut Examination, deep: bool) -> Result<Exit> {
    let Some((backend, needs)) = examination.check_machine(None).await else { return Ok(Exit::Done) };
    examination.check("toolbox", |problems| {
        for pack in needs.missing_packs(backend.as_ref()).unwrap_or_default() {
            let hint = "run `trueup setup`; `trueup run` also installs it";
            problems.push(Problem::new(format!("{pack} is not installed"), hint));
        }
    });
    if let Some(subject) = examination.subject.as_ref().filter(|_| deep && !examination.has_errors()) {
        provide(backend.as_ref(), &needs).await?;
        let (profile, scratch) = (&subject.profile, tempfile::tempdir()?);
        let bench = Bench::new(backend, BenchOptions::of(profile), notifier());
        let trials = profile.all_tasks().map(|(_, task)| 1 + usize::from(task.has_solution())).sum();
        let trying = with_bar(&bench, trials, async |bar| {
            try_tasks(profile, &bench, scratch.path(), |trial, last| bar.ended(trial, last)).await
        });
        let Some(found) = trying.await? else { return Ok(Exit::Interrupted) };
        examination.check("reference solutions", |problems| *problems = found);
    }
    Ok(Exit::Done)
}

fn report(examination: &Examination, args: &Args) -> Result<Exit> {
    let errors = examination.problems().filter(|problem| problem.is_error()).count();
    let warnings = examination.problems().count() - errors;
    let failed = errors > 0 || (args.strict && warnings > 0);
    if let Some(Some(file)) = &args.junit {
        write_whole(file, junit(examination, args.strict)?)?;
    }
    args.summary.iter().try_for_each(|file| append(file, &markdown(examination)?))?;
    if args.junit == Some(None) {
        say(junit(examination, args.strict)?.trim_end());
    } else if args.json {
        let trials = examination.estimate.as_ref().map(|estimate| {
            json!({
                "least": estimate.least_trials,
                "most": estimate.most_trials,
                "to_confirm": estimate.trials_to_confirm,
                "detectable_gain": estimate.detectable_gain,
                "seconds_each": examination.experience.seconds_per_trial,
                "usd_each": examination.experience.usd_per_trial,
            })
        });
        say_json(
            &json!({"ok": !failed, "errors": errors, "warnings": warnings, "trials": trials, "checks": examination.checks}),
        )?;
    } else {
        for check in &examination.checks {
            match check.problems.is_empty() {
                true => say(format!("ok: {}", check.name)),
                false => check.problems.iter().for_each(|problem| say(problem_text(problem))),
            }
        }
        examination.estimate.iter().for_each(|estimate| say(forecast(estimate, &examination.experience)));
        let count = |count: usize, word: &str| format!("{count} {word}{}", if count == 1 { "" } else { "s" });
        say(format!("{}, {}.", count(errors, "error"), count(warnings, "warning")));
    }
    Ok(Exit::failed_if(failed))
}
