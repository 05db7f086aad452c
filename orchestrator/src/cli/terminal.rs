//! Printing, asking, and exit statuses. Results go to stdout, and all else to stderr.

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;
use indicatif::MultiProgress;
use serde::Serialize;

use crate::report::{as_typed, plain, plain_json};
use crate::spec::{Problem, Problems};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exit {
    Done = 0,
    /// A check or the run failed.
    Failed = 1,
    BadInput = 2,
    Interrupted = 130,
}

impl Exit {
    pub fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Done }
    }
}

/// Every progress bar. They draw only on a terminal.
pub static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

// A closed pipe, as after `| head`, is no reason to lose a run.
pub fn say(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stdout(), "{}", plain(text.as_ref()));
}

pub fn note(text: impl AsRef<str>) {
    let _ = BARS.suspend(|| writeln!(std::io::stderr(), "{}", plain(text.as_ref())));
}

pub fn say_json(value: &impl Serialize) -> Result<()> {
    say(plain_json(&serde_json::to_string_pretty(value)?));
    Ok(())
}

/// A message may quote an agent. Its later lines are marked, so that none passes for one of trueup's own.
pub fn labelled(label: &str, message: &str) -> String {
    format!("{label}: {}", message.trim_end().replace('\n', "\n  | "))
}

pub fn problem_text(problem: &Problem) -> String {
    let problem = Problem { file: problem.file.as_deref().map(short), ..problem.clone() };
    let label = if problem.is_error() { "error" } else { "warning" };
    format!("{}\n{}", labelled(label, &problem.to_string()), labelled("  hint", &problem.hint))
}

pub fn show_problem(problem: &Problem) {
    note(problem_text(problem));
}

/// Shows it with its hints, and gives the exit status that it calls for.
pub fn show_error(error: &anyhow::Error) -> Exit {
    if let Some(problems) = error.downcast_ref::<Problems>() {
        problems.0.iter().for_each(show_problem);
        return Exit::BadInput;
    }
    note(labelled("error", &format!("{error:#}")));
    let Some(problem) = error.downcast_ref::<Problem>() else { return Exit::Failed };
    note(labelled("  hint", &problem.hint));
    Exit::BadInput
}

/// As one word of a command that the user may paste into a shell.
pub fn quoted(path: &Path) -> Result<String> {
    Ok(shlex::try_quote(&as_typed(path))?.into_owned())
}

/// From the working folder, if it lies below that.
pub fn short(path: &Path) -> PathBuf {
    let below = std::env::current_dir().ok().and_then(|here| path.strip_prefix(here).ok());
    below.filter(|below| !below.as_os_str().is_empty()).unwrap_or(path).to_owned()
}

/// Asks, unless `--yes` has answered. With nobody to ask, it is an error.
pub fn confirm(question: &str, yes: bool) -> Result<bool> {
    if yes {
        return Ok(true);
    }
    if !std::io::stdin().is_terminal() {
        return Err(Problem::new(format!("there is no terminal to ask: {question}"), "pass --yes").into());
    }
    write!(std::io::stderr(), "{} [y/N] ", plain(question))?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

pub fn block_on(command: impl Future<Output = Result<Exit>>) -> Result<Exit> {
    // In a build that is not optimised, a trial of the built-in agent needs more than tokio's 2 MiB.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let exit = runtime.block_on(command);
    runtime.shutdown_background();
    exit
}
