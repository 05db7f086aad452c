//! What the reader should do next.

use std::path::Path;

use serde::Serialize;

use crate::journal::{History, Standings, Status};

#[derive(Serialize)]
pub struct NextStep {
    advice: String,
    command: String,
}

impl NextStep {
    pub fn new(history: &History, standings: &Standings, folder: &Path) -> Self {
        let dir = &as_typed(folder)[..];
        let again = || history.setup.command.iter().map(String::as_str).chain(["-o", dir]).collect::<Vec<_>>();
        let (advice, words) = match (history.stop().map(|stop| stop.status), standings.winner) {
            (None | Some(Status::Interrupted), _) => ("If the run is no longer going, resume it:".into(), again()),
            (Some(Status::Failed), _) => ("Remove the cause and resume. No finished trial is lost:".into(), again()),
            (Some(Status::BudgetSpent), _) => {
                let limit = if standings.attempts_spent { "n_attempts" } else { "the budget" };
                (format!("Raise {limit}, and continue the run:"), again())
            }
            (_, Some(winner)) if !history.setup.compared => {
                (format!("Read the change, and apply {winner} to your agent:"), vec!["trueup", "promote", dir])
            }
            (_, Some(_)) => ("Keep the change. To see its trials:".into(), vec!["trueup", "view", dir]),
            (_, None) => {
                ("Keep agent-0. To see where it fails, and what was tried:".into(), vec!["trueup", "view", dir])
            }
        };
        Self { advice, command: shlex::try_join(words).unwrap_or_default() }
    }
}

/// As an argument of a command: from the working folder if it lies below that, and never like a flag.
pub fn as_typed(folder: &Path) -> String {
    let (whole, here) = (std::path::absolute(folder).unwrap_or_default(), std::env::current_dir().unwrap_or_default());
    let path = whole.strip_prefix(here).unwrap_or(&whole).to_string_lossy();
    if path.is_empty() || path.starts_with('-') { format!("./{path}") } else { path.into_owned() }
}
