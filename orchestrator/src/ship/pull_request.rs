//! Opens a pull request through the host's own command, which knows the user's login.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::Result;

use crate::spec::{GitSource, Problem};

pub struct PullRequest<'a> {
    pub source: &'a GitSource,
    pub branch: String,
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
    pub labels: &'a [String],
}

impl PullRequest<'_> {
    /// Gives what the command printed, which is the request's address, or `None` for a host that has no such command.
    pub fn open(&self, clone: &Path) -> Result<Option<String>> {
        let host = self.source.host();
        let is = |word: &str, variable: &str| {
            host.contains(word) || std::env::var(variable).is_ok_and(|own| !host.is_empty() && own.contains(&host))
        };
        let Self { branch, base, title, body, .. } = self;
        // Each value is joined to its flag, so that none can be taken for a flag itself.
        let (program, mut words) = if is("github", "GH_HOST") {
            (
                "gh",
                vec![
                    "pr".into(),
                    "create".into(),
                    format!("--head={branch}"),
                    format!("--base={base}"),
                    format!("--body={body}"),
                ],
            )
        } else if is("gitlab", "GITLAB_HOST") {
            // GitLab carries out a line that starts with a slash, such as `/merge`.
            let description = format!("--description={}", body.replace("\n/", "\n\\/"));
            let ends = [format!("--source-branch={branch}"), format!("--target-branch={base}")];
            ("glab", ["mr".into(), "create".into(), "--yes".into(), description].into_iter().chain(ends).collect())
        } else {
            return Ok(None);
        };
        words.extend([format!("--repo={}", self.source.shown_url()), format!("--title={title}")]);
        words.extend(self.labels.iter().map(|label| format!("--label={label}")));
        words.extend(self.draft.then(|| "--draft".to_owned()));

        let failed = |cause: String| {
            let hint = format!("the branch {branch} is pushed; check `{program} auth status`, and promote again");
            Problem::new(format!("`{program}` did not open the request: {}", self.source.conceal(cause.trim())), hint)
        };
        let output = Command::new(program).args(words).current_dir(clone).stdin(Stdio::null()).output();
        let output = output.map_err(|error| failed(format!("it cannot be run: {error}")))?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            // An earlier promotion opened it. Both commands go on to say which it is.
            return match said.split_once("already exists").and_then(|(_, rest)| rest.split_once(':')) {
                Some((_, request)) => Ok(Some(request.trim().trim_end_matches([']', '}']).to_owned())),
                None => Err(failed(said.into_owned()).into()),
            };
        }
        Ok(Some(String::from_utf8_lossy(&output.stdout).trim().to_owned()))
    }
}
