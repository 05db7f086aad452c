use std::path::{Path, PathBuf};

use anyhow::Result;

use super::terminal::{Exit, note, say, say_json};
use super::view::insights_of;
use crate::experiment::{finding_of, standings};
use crate::journal::{Folder, write_whole};
use crate::report::{Summary, headline, summary, write_csv, write_reports};
use crate::view::{Snapshot, offline_page};

/// Writes OPTIMIZATION.md and result.json again from the journal, or the results in another form
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("form").args(["html", "csv", "summary"]),
    after_help = "Examples:\n  trueup report experiments/first\n  trueup report experiments/first --csv trials.csv"
)]
pub struct Args {
    /// The experiment folder. With --html or --csv, also the folder of an eval
    dir: PathBuf,
    /// Where --html, --csv or --summary writes. Default: report.html in the folder for --html, else stdout
    #[arg(requires = "form")]
    file: Option<PathBuf>,
    /// Write the page of `trueup view` as one file, which works offline
    #[arg(long)]
    html: bool,
    /// Give one row for each trial
    #[arg(long)]
    csv: bool,
    /// Give the report's first screen as Markdown, for a pull request or a CI job's summary
    #[arg(long)]
    summary: bool,
    /// With --html, the profile whose Insights to link. Default: the nearest one here or above, if there is one
    #[arg(long, requires = "html")]
    profile: Option<PathBuf>,
    /// Print result.json
    #[arg(long, conflicts_with = "form")]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    if args.html {
        let snapshot = Snapshot::read(&args.dir)?;
        let (page, held) = offline_page(&snapshot, &insights_of(args.profile.as_deref())?)?;
        let file = args.file.clone().unwrap_or_else(|| args.dir.join("report.html"));
        if args.file.is_some() { write_named(&file, &page) } else { write_whole(&file, page) }?;
        if held < snapshot.rows.len() {
            note(format!("It lists {} trials, and has room for the steps and logs of {held}.", snapshot.rows.len()));
        }
        say(format!("Page: {}", file.display()));
        return Ok(Exit::Done);
    }
    if args.csv {
        let mut table = Vec::new();
        write_csv(&Snapshot::read(&args.dir)?.rows, &mut table)?;
        return deliver(args.file, &String::from_utf8(table)?);
    }
    let folder = Folder(args.dir);
    let history = folder.history()?;
    let standings = standings(&history);
    if args.summary {
        return deliver(args.file, &summary(&history, &standings, finding_of(&history))?);
    }
    write_reports(&folder, &history, &standings, finding_of(&history))?;
    if args.json {
        say_json(&Summary::new(&history, &standings))?;
    } else {
        say(format!("{}\nReport: {}", headline(&history, &standings), folder.report().display()));
    }
    Ok(Exit::Done)
}

fn deliver(file: Option<PathBuf>, text: &str) -> Result<Exit> {
    match file {
        Some(file) => write_named(&file, text)?,
        None => say(text.trim_end_matches('\n')),
    }
    Ok(Exit::Done)
}

/// A link, a pipe or a device that the user names, such as /dev/stdout, is written to and not replaced.
fn write_named(file: &Path, text: &str) -> Result<()> {
    match file.symlink_metadata() {
        Ok(found) if !found.is_file() => Ok(fs_err::write(file, text)?),
        _ => write_whole(file, text),
    }
}
