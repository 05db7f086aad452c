use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::terminal::{Exit, say, say_json};
use crate::experiment::recheck;
use crate::journal::Folder;
use crate::report::one_line;

/// Checks every stored candidate again, against its hash and the editable surface
#[derive(clap::Args)]
#[command(after_help = "Example: trueup audit experiments/first")]
pub struct Args {
    /// The experiment folder
    dir: PathBuf,
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    let folder = Folder(args.dir);
    let candidates = recheck(&folder, &folder.history()?)?;
    let failed = candidates.iter().any(|candidate| !candidate.faults.is_empty());
    if args.json {
        say_json(&json!({"ok": !failed, "candidates": candidates}))?;
        return Ok(Exit::failed_if(failed));
    }
    for candidate in candidates {
        let line = match (candidate.faults.is_empty(), candidate.refused.is_empty()) {
            (false, _) => format!("FAILED {}: {}", candidate.name, candidate.faults.join("; ")),
            (true, false) => format!("rejected {}, which never ran: {}", candidate.name, candidate.refused.join("; ")),
            (true, true) => format!("ok {} {}", candidate.name, candidate.sha256),
        };
        say(one_line(&line));
    }
    Ok(Exit::failed_if(failed))
}
