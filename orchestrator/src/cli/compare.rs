use std::path::{Path, PathBuf};

use anyhow::Result;
use minijinja::context;
use serde_json::json;

use super::author::InsightArgs;
use super::prepare::{absolute, append};
use super::run::{ExperimentArgs, Job, conduct};
use super::terminal::{Exit, note, say, say_json, short};
use crate::experiment::{Experiment, comparison, is_stored, read_stored, standings};
use crate::journal::{Basis, Status};
use crate::report::{one_line, summary, templates};
use crate::search::{Comparison, Finding, Plan, compare_results};
use crate::spec::{Problem, signed};

/// Says whether a changed agent is better or worse, and can gate a pull request
#[derive(clap::Args)]
#[command(after_help = "Exits 1 if CHANGED is shown to be worse or to break a floor.

Examples: trueup compare main/agent agent --profile optimizer.yaml --yes
          trueup compare before.json after.json")]
pub struct Args {
    /// An agent's folder, to race on the profile's validation tasks; or what `eval` printed with --json or wrote with -o
    baseline: PathBuf,
    /// The same for the changed agent
    changed: PathBuf,
    /// Also exit 1 unless CHANGED is confirmed to be better
    #[arg(long, value_parser = ["better"])]
    require: Option<String>,
    #[command(flatten)]
    experiment: ExperimentArgs,
    #[command(flatten)]
    insight: InsightArgs,
    /// Also add the verdict to this file as Markdown, for a CI job's summary
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let paths = [&args.baseline, &args.changed];
    if let Some(missing) = paths.iter().find(|path| !path.exists()) {
        return Err(Problem::new("does not exist", "give two agent folders, or two stored results")
            .in_file(missing)
            .into());
    }
    let (found, experiment) = match paths.map(|path| is_stored(path)) {
        [true, true] => (compare_stored(&args)?, None),
        [false, false] => {
            let require = args.require.iter().flat_map(|what| ["--require".to_owned(), what.clone()]);
            match race(&args.experiment, &args.insight, paths, require.collect()).await? {
                Ok((found, experiment)) => (found, Some(experiment)),
                Err(exit) => return Ok(exit),
            }
        }
        [first, _] => {
            let [stored, agent] = if first { paths } else { [paths[1], paths[0]] };
            let cause = format!("holds stored results, but {} does not", agent.display());
            return Err(Problem::new(cause, "give two agent folders, or two stored results").in_file(stored).into());
        }
    };
    let passed = found.finding == Finding::Better || (found.finding == Finding::Unconfirmed && args.require.is_none());
    let report = experiment.as_ref().map(|experiment| experiment.folder.report());
    let text = describe(&found, &args.changed, report.as_deref());
    if let Some(file) = &args.summary {
        let as_text = || {
            templates()?
                .render_named_str("summary.md", "{{ text | fenced('') }}", context!(text => &text))
                .map_err(Into::into)
        };
        let page = experiment.map_or_else(as_text, |Experiment { history, .. }| {
            summary(&history, &standings(&history), Some(found.finding))
        });
        append(file, &page?)?;
    }
    if args.json {
        note(text);
        say_json(
            &json!({"ok": passed, "finding": found.finding, "reason": found.reason, "gains": found.gains, "report": report}),
        )?;
    } else {
        say(text);
    }
    Ok(Exit::failed_if(!passed))
}

/// Runs both agents on the validation tasks. `flags` are the ones, beyond `args`, that the command was given.
pub async fn race(
    args: &ExperimentArgs,
    insight: &InsightArgs,
    agents: [&PathBuf; 2],
    flags: Vec<String>,
) -> Result<Result<(Comparison, Experiment), Exit>> {
    let words = agents.map(|path| path.display().to_string()).into_iter().chain(flags).collect();
    let (agents, insight) = ([absolute(agents[0])?, absolute(agents[1])?], insight.names_one().then_some(insight));
    Ok(conduct(args, Job::Compare { agents, words, insight }).await?.and_then(|(experiment, status)| match status {
        Status::Interrupted => Err(Exit::Interrupted),
        Status::Failed => Err(Exit::Failed),
        Status::Completed | Status::BudgetSpent => Ok((comparison(&experiment.history), experiment)),
    }))
}

fn compare_stored(args: &Args) -> Result<Comparison> {
    let (config, deterministic) = args.experiment.profile.metrics()?;
    let plan = Plan::new(&config, deterministic, |_| 0, 0);
    let (baseline, changed) =
        (read_stored(&args.baseline, plan.metrics())?, read_stored(&args.changed, plan.metrics())?);
    let hint = "evaluate both agents on the same tasks, and name their metrics in a profile given with --profile";
    Ok(compare_results(&plan, &baseline, &changed)
        .map_err(|cause| Problem::new(cause, hint).in_file(&args.baseline))?)
}

pub fn describe(found: &Comparison, changed: &Path, report: Option<&Path>) -> String {
    let finding = match found.finding {
        Finding::Better => "is better",
        Finding::Unconfirmed => "is not shown to be better or worse",
        Finding::Worse => "is worse",
        Finding::BreaksFloor => "breaks a floor",
    };
    let mut lines = vec![format!("{} {finding}. {}", changed.display(), one_line(&found.reason))];
    lines.extend(found.gains.iter().map(|gain| {
        let ends = gain.interval.filter(|_| gain.basis != Basis::Exact);
        let ends = ends.map_or(String::new(), |[low, high]| format!("{} to {}; ", signed(low), signed(high)));
        format!("  {}: {} ({ends}{}, n = {})", gain.metric, signed(gain.gain), gain.basis, gain.n)
    }));
    lines.extend(report.map(|report| format!("Report: {}", short(report).display())));
    lines.join("\n")
}
