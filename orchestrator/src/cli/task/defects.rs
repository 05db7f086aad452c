use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde_json::json;

use crate::cli::insights::{Home, usage_line};
use crate::cli::prepare::{BenchArgs, absolute, default_output, with_bar};
use crate::cli::terminal::{Exit, note, say, say_json, short};
use crate::spec::{CodingAgent, Problem, Problems, Role, Task};
use crate::starter::require_empty;
use crate::taskkit::defects;

/// Has a coding agent build each defect of adversarial_instructions.md, into a staging folder
#[derive(clap::Args)]
#[command(after_help = "Example: trueup task defects tasks/bracket --profile mine --agent codex -o staged")]
pub struct Args {
    task: PathBuf,
    /// The profile whose `proposer` model does the work. Default: the nearest one here or above
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Default: the profile's `proposer.coding_agent`, else the built-in tool loop
    #[arg(long)]
    agent: Option<CodingAgent>,
    /// Build only this section
    #[arg(long, value_name = "adversarial_NAME")]
    only: Vec<String>,
    #[command(flatten)]
    bench: BenchArgs,
    /// The staging folder, new or empty. Default: a new one under experiments/
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut problems = Problems::default();
    let task = Task::read(&absolute(&args.task)?, &mut problems);
    let task = Arc::new(problems.or_value(task)?);
    let mut wanted = defects(&task)?;
    if let Some(unknown) = args.only.iter().find(|name| wanted.iter().all(|defect| defect.name != **name)) {
        let names = wanted.iter().map(|defect| defect.name.as_str()).collect::<Vec<_>>().join(", ");
        return Err(Problem::new(format!("there is no section `{unknown}`"), format!("there are {names}")).into());
    }
    wanted.retain(|defect| args.only.is_empty() || args.only.contains(&defect.name));
    let staging = absolute(&args.output.unwrap_or_else(|| default_output("defects")))?;
    let refuse = |cause: &str, hint: &str| Err(Problem::new(cause, hint).in_file(&task.dir).into());
    if staging.starts_with(&task.dir) {
        return refuse("may not hold the staging folder", "give -o a folder outside the task");
    }
    if !task.dir.join("solution/solve.sh").is_file() {
        return refuse("has no solution/solve.sh", "add one: each defect is a change to it");
    }
    require_empty(&staging)?;
    let mut profile =
        Home::find(args.profile.as_deref())?.with_models()?.profile.ok_or_else(|| Role::Proposer.lacks_model())?;
    let program = args.agent.or(profile.settings.proposer.coding_agent);
    profile.settings.proposer.coding_agent = program;

    let bench = args.bench.bench(std::slice::from_ref(&task), Some(&profile), &staging).await?;
    let image = task.environment.image.expanded(&profile.variables)?;
    let building = with_bar(&bench, wanted.len(), async |_| {
        let mut staged = Vec::new();
        for defect in wanted.iter().take_while(|_| !bench.draining.is_cancelled()) {
            note(format!("Building {}", defect.name));
            let built = staged.push_mut(defect.stage(&task, &image, &bench, program, &staging).await?);
            note(usage_line(built.usage));
        }
        bench.gateway.check().map(|()| staged)
    });
    let Some(staged) = building.await? else { return Ok(Exit::Interrupted) };

    let sound = staged.iter().all(|built| built.breaches.is_empty());
    if args.json {
        say_json(&json!({"ok": sound, "defects": staged}))?;
    } else {
        for built in &staged {
            say(format!("{}: {}", built.name, built.scores()));
            built.breaches.iter().for_each(|breach| say(format!("  BREACH: {breach}")));
        }
    }
    note(format!("Each has a note in {}. The task was not changed.", short(&staging).display()));
    Ok(Exit::failed_if(!sound))
}
