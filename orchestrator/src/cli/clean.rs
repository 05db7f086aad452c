use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::prepare::optional_profile;
use super::terminal::{Exit, confirm, say, say_json};
use crate::doctor::host;
use crate::journal::Folder;
use crate::sandbox::cache::Lock;
use crate::sandbox::find_backend;
use crate::spec::{Problem, Problems};

/// Removes the containers and scratch files that a killed run left. Results stay
#[derive(clap::Args)]
#[command(after_help = "Example: trueup clean experiments/old --artifacts")]
pub struct Args {
    /// An experiment folder
    dir: Option<PathBuf>,
    /// Sweep where this profile runs its trials, such as its cluster
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Also delete what the finished trials' agents made. They can then not be regraded
    #[arg(long, requires = "dir")]
    artifacts: bool,
    /// Delete artifacts without asking
    #[arg(long, short)]
    yes: bool,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let (mut host, mut problems) = (host([], []), Problems::default());
    let profile = optional_profile(args.profile.as_deref(), &mut problems);
    let settings = problems.or_value(Some(profile))?.map(|profile| profile.settings);
    let kind = settings.as_ref().and_then(|settings| settings.sandbox);
    host.cluster = settings.map(|settings| settings.kubernetes).unwrap_or_default();
    let mut removed = 0;
    if let Some(folder) = args.dir.map(Folder) {
        let history = folder.history()?;
        let in_use = || Problem::new("is in use by a run", "wait for it, or stop it").in_file(&folder.0);
        let _lock = Lock::try_take(&folder.lock())?.ok_or_else(in_use)?;
        let mut doomed = vec![folder.scratch()];
        if args.artifacts && confirm("Delete the artifacts of every finished trial?", args.yes)? {
            let finished =
                history.trials().filter(|trial| trial.result.outcome != crate::journal::Outcome::HarnessFailed);
            doomed.extend(finished.filter_map(|trial| folder.trial(trial)).map(|dir| dir.join("artifacts")));
        }
        for dir in doomed.iter().filter(|dir| dir.exists()) {
            fs_err::remove_dir_all(dir)?;
            removed += 1;
        }
    }
    let containers = find_backend(kind, host).await?.sweep().await?;
    if args.json {
        say_json(&json!({"containers": containers, "folders": removed}))?;
    } else {
        say(format!("Removed {containers} orphaned containers and {removed} folders."));
    }
    Ok(Exit::Done)
}
