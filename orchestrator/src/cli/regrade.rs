use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use futures::{StreamExt, TryStreamExt};
use serde_json::json;

use super::prepare::{BenchArgs, absolute, optional_profile, with_bar};
use super::terminal::{Exit, labelled, note, say, say_json, short};
use crate::experiment::{Regraded, regrade, stored_trials};
use crate::journal::write_json;
use crate::report::one_line;
use crate::spec::{Problems, number, read_tasks_below};
use crate::trial::check_verifiers;

/// Grades stored trials again after a change to the verifier, without running any agent
#[derive(clap::Args)]
#[command(after_help = "Example: trueup regrade experiments/first")]
pub struct Args {
    /// The folder of a run or an eval
    dir: PathBuf,
    /// The tasks to grade with. Default: those that the trials ran, as they are now
    #[arg(long)]
    tasks: Option<PathBuf>,
    /// A profile, for verifiers that need its models or variables
    #[arg(long)]
    profile: Option<PathBuf>,
    #[command(flatten)]
    bench: BenchArgs,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (top, mut problems) = (absolute(&args.dir)?, Problems::default());
    let given = args.tasks.map(|tasks| read_tasks_below(&tasks, &mut problems));
    let stored = stored_trials(&top, given.as_deref(), &mut problems);
    let tasks: BTreeMap<_, _> = stored.iter().map(|stored| (&stored.task.dir, stored.task.clone())).collect();
    let tasks: Vec<_> = tasks.into_values().collect();
    check_verifiers(&tasks.iter().map(|task| &**task).collect::<Vec<_>>(), &mut problems);
    let profile = optional_profile(args.profile.as_deref(), &mut problems);
    let profile = problems.or_value(Some(profile))?;

    let output =
        (1..).map(|number| top.join(format!("regrades/{number}"))).find(|dir| !dir.exists()).unwrap_or_default();
    let bench = args.bench.bench(&tasks, profile.as_ref(), &top).await?;
    let regrading = with_bar(&bench, stored.len(), async |bar| {
        let trials = futures::stream::iter(&stored).map(|stored| regrade(&bench, stored, &top, &output));
        trials.buffered(bench.workers()).inspect(|_| bar.step()).try_collect::<Vec<_>>().await
    });
    let Some(trials) = regrading.await? else { return Ok(Exit::Interrupted) };
    let result = json!({"trials": trials});
    write_json(&output.join("regrade.json"), &result)?;
    if args.json {
        say_json(&result)?;
    } else {
        show(&trials);
    }
    note(format!(
        "The stored results and the verdict are unchanged. The new grades are in {}",
        short(&output).display()
    ));
    Ok(Exit::failed_if(trials.iter().any(|trial| trial.error.is_some())))
}

fn show(trials: &[Regraded]) {
    let mut pairs = BTreeMap::<(String, &str), Vec<(Option<f64>, f64)>>::new();
    for trial in trials {
        trial.error.iter().for_each(|error| say(labelled(&trial.trial.display().to_string(), error)));
        let group = trial
            .trial
            .parent()
            .and_then(|group| group.file_name())
            .map_or("all".into(), |name| name.to_string_lossy());
        for (metric, after) in &trial.after {
            pairs.entry((group.to_string(), metric)).or_default().push((trial.before.get(metric).copied(), *after));
        }
    }
    for ((group, metric), pairs) in pairs {
        let count = pairs.len() as f64;
        let before = pairs
            .iter()
            .map(|(before, _)| *before)
            .sum::<Option<f64>>()
            .map_or("not given".to_owned(), |sum| number(sum / count));
        let after = pairs.iter().map(|(_, after)| after).sum::<f64>() / count;
        let changed = pairs.iter().filter(|(before, after)| *before != Some(*after)).count();
        let name = one_line(&format!("{group} {metric}"));
        say(format!("{name}: {before} -> {} ({changed} of {count} trials changed)", number(after)));
    }
}
