use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::terminal::{Exit, note, say, say_json, show_problem};
use crate::insight::Store;
use crate::spec::{Insight, Profile};
use crate::view::{Snapshot, Viewer};

/// Shows an experiment in the browser, also while it runs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  trueup view experiments/first")]
pub struct Args {
    /// The folder of a run or an eval
    dir: PathBuf,
    /// The port on 127.0.0.1. Default: any free one
    #[arg(long)]
    port: Option<u16>,
    /// The profile whose Insights to link to these trials. Default: the nearest one here or above, if there is one
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Print the address as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let insights = insights_of(args.profile.as_deref())?;
    let viewer = Viewer::bind(Snapshot::read(&args.dir)?, insights, args.port.unwrap_or(0)).await?;
    if args.json {
        say_json(&json!({"url": viewer.url()?}))?;
    } else {
        say(viewer.url()?);
    }
    note("Open this address in a browser. Ctrl-C stops serving it.");
    tokio::select! {
        served = viewer.serve() => served?,
        pressed = tokio::signal::ctrl_c() => pressed?,
    }
    Ok(Exit::Done)
}

/// A damaged Insight file is told of, and costs only its links.
pub fn insights_of(profile: Option<&Path>) -> Result<Vec<Insight>> {
    let beside = match Profile::locate(profile) {
        Err(_) if profile.is_none() => PathBuf::from("."),
        file => file?.parent().unwrap_or(Path::new(".")).to_owned(),
    };
    Ok(Store { beside }.insights().map_err(|problem| show_problem(&problem.warning())).unwrap_or_default())
}
