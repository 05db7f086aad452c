use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use base64::Engine;
use globset::GlobSet;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::cli::prepare::{BenchArgs, absolute, optional_profile};
use crate::cli::terminal::{Exit, note, say};
use crate::session::SessionEnd;
use crate::session::desktop::{Desktop, Seen};
use crate::spec::{Cue, Problem, Problems, Task};
use crate::starter::require_empty;

const MAX_WORKDIR_BYTES: u64 = 1 << 30;

/// Opens a task's desktop, and does the steps of a witness as you type them, one a line
#[derive(clap::Args)]
#[command(after_help = "Example:\n  echo screenshot | trueup task drive datasets/freecad-gui/train/plate-hole -o look")]
pub struct Args {
    task: PathBuf,
    /// A new folder for screen.png, which each `screenshot` or `zoom` replaces, the recording and the app's files
    #[arg(short, long)]
    output: PathBuf,
    /// A profile, for a task that needs its session or variables
    #[arg(long)]
    profile: Option<PathBuf>,
    #[command(flatten)]
    bench: BenchArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let mut problems = Problems::default();
    let profile = optional_profile(args.profile.as_deref(), &mut problems);
    let task = Task::read(&absolute(&args.task)?, &mut problems);
    let (tasks, output) = ([problems.or_value(task)?.into()], absolute(&args.output)?);
    require_empty(&output)?;
    let bench = args.bench.bench(&tasks, profile.as_ref(), &output).await?;
    let driven = async {
        let none = Problem::new("has no desktop", "add [metadata.desktop] to its task.toml").in_file(&args.task);
        let desktop = bench.open_desktop(&tasks[0]).await?.ok_or(none)?;
        fs_err::create_dir_all(&output)?;
        desktop.begin().await?;
        note("The desktop is ready. Type steps such as `click: [40, 12]`, and end with Ctrl-D.");
        let (mut lines, mut failed) = (BufReader::new(tokio::io::stdin()).lines(), false);
        while let Some(line) = lines.next_line().await? {
            let began = Instant::now();
            let Some(seen) = follow(&desktop, &line).await? else { continue };
            let took = began.elapsed().as_secs_f64() * 1000.0;
            if let Some(picture) = seen.picture {
                fs_err::write(
                    output.join("screen.png"),
                    base64::engine::general_purpose::STANDARD.decode(picture.base64)?,
                )?;
            }
            say(format!("{took:8.1} ms  {}", seen.text));
            failed |= seen.refused;
        }
        if let SessionEnd::Lost(cause) = desktop.end(&output).await? {
            anyhow::bail!(cause);
        }
        let pod = desktop.pod();
        pod.fetch(pod.workdir(), &output.join("workdir"), MAX_WORKDIR_BYTES, GlobSet::empty()).await?;
        Ok(Exit::failed_if(failed))
    };
    let exit = driven.await;
    bench.backend.settle().await;
    exit
}

/// `None` for a line that is blank or a comment. A line may be pasted from a witness, with its dash.
async fn follow(desktop: &Desktop, line: &str) -> Result<Option<Seen>> {
    let step = yaml_serde::from_str(line.trim_start_matches(['\u{feff}', ' ', '-'])).map_err(|error| error.to_string());
    match step.and_then(|step: Value| (!step.is_null()).then(|| Cue::read(&step)).transpose()) {
        Ok(None) => Ok(None),
        Ok(Some(cue)) => desktop.follow(cue).await.map(Some),
        Err(why) => Ok(Some(Seen::refusal(why))),
    }
}
