//! Branches and pull requests for an agent in git, as `promote` and the end of `run` make them.

use anyhow::Result;
use serde::Serialize;

use super::terminal::quoted;
use crate::doctor::Subject;
use crate::experiment::{finding_of, standings};
use crate::journal::{Folder, History, Standings};
use crate::report::{headline, summary};
use crate::ship::{Branches, Change, PullRequest, audited};
use crate::spec::{CandidateId, GitSource, Source};

pub struct Publication<'a> {
    folder: &'a Folder,
    history: &'a History,
    standings: Standings,
    subject: &'a Subject,
    source: &'a GitSource,
    branches: Branches<'a>,
    /// Whether the chosen candidate is pushed, with a pull request.
    requests: bool,
    all: bool,
    pushes_all: bool,
}

#[derive(Default, Serialize)]
pub struct Published {
    branches: Vec<String>,
    pushed: Vec<String>,
    pull_request: Option<String>,
}

impl<'a> Publication<'a> {
    /// `None` unless the agent is in git. The config is the user's present one, never the journal's.
    pub fn of(
        folder: &'a Folder,
        history: &'a History,
        subject: &'a Subject,
        push: bool,
        all: bool,
    ) -> Result<Option<Self>> {
        let (Source::Git(source), Some(commit)) = (&subject.profile.source, &subject.commit) else { return Ok(None) };
        let storage = &subject.profile.config.storage;
        Ok(Some(Self {
            branches: Branches::open(source, &subject.source_dir, commit, history, &storage.candidate_branch_prefix)?,
            requests: push || storage.publish_winner,
            all: all || storage.archive_candidates,
            pushes_all: (push && all) || storage.archive_candidates,
            standings: standings(history),
            folder,
            history,
            subject,
            source,
        }))
    }

    pub fn question(&self, chosen: Option<CandidateId>) -> String {
        let url = self.source.shown_url();
        let own = chosen.map(|name| match self.requests {
            true => format!("push {name} to {url}, with a pull request"),
            false => format!("commit {name} to a branch"),
        });
        let others = self.all.then(|| match self.pushes_all {
            true => format!("push a branch for every candidate to {url}"),
            false => "commit every candidate to a branch".to_owned(),
        });
        format!("Shall trueup {}?", own.into_iter().chain(others).collect::<Vec<_>>().join(", and "))
    }

    pub fn carry_out(&self, chosen: Option<CandidateId>, show: fn(String)) -> Result<Published> {
        let names: Vec<_> = audited(self.history).filter(|name| self.all || Some(*name) == chosen).collect();
        for &name in &names {
            self.branches.commit(&Change::of(self.folder, self.history, name)?, &self.message(name))?;
        }
        let bare = self.folder.0.join("branches.git");
        self.branches.keep(&names, &bare)?;
        let requested = chosen.filter(|_| self.requests);
        let (pushed, kept): (Vec<_>, Vec<_>) =
            names.iter().partition(|name| self.pushes_all || Some(**name) == requested);
        self.branches.push(&pushed)?;

        let branches = |names: &[CandidateId]| names.iter().map(|name| self.branches.name(*name)).collect::<Vec<_>>();
        branches(&pushed).iter().for_each(|branch| show(format!("Pushed {branch}")));
        branches(&kept).iter().for_each(|branch| show(format!("Committed {branch}, and did not push it")));
        if !kept.is_empty() {
            let bare = quoted(&bare)?;
            show(format!("Promote again with --push to publish. To look first: git fetch {bare} BRANCH"));
        }
        let pull_request = requested.map(|name| self.request(name)?.open(&self.subject.source_dir)).transpose()?;
        pull_request.iter().for_each(|opened| match opened {
            Some(address) => show(format!("Pull request: {address}")),
            None => show("The host is neither GitHub nor GitLab, so open the pull request yourself.".into()),
        });
        Ok(Published { branches: branches(&names), pushed: branches(&pushed), pull_request: pull_request.flatten() })
    }

    fn title(&self, name: CandidateId) -> String {
        let is_winner = self.standings.winner == Some(name);
        format!("{}: {name}, {}", self.history.setup.name, if is_winner { "a confirmed winner" } else { "unconfirmed" })
    }

    /// It quotes nothing that a proposer wrote: a host acts on words such as "closes #1" in a commit.
    fn message(&self, name: CandidateId) -> String {
        let hash = self.history.candidate(name).map_or("", |built| &built.sha256);
        format!("{}\n\n{}\n\nCandidate-Id: {hash}\n", self.title(name), headline(self.history, &self.standings))
    }

    fn request(&self, name: CandidateId) -> Result<PullRequest<'_>> {
        let (storage, standings) = (&self.subject.profile.config.storage, &self.standings);
        let warning =
            (standings.winner != Some(name)).then(|| format!("**This is {name}, which is not a confirmed winner.**"));
        let summary = summary(self.history, standings, finding_of(self.history))?;
        let parts = storage.pr_body.clone().into_iter().chain(warning).chain([summary]);
        Ok(PullRequest {
            source: self.source,
            branch: self.branches.name(name),
            base: storage.pr_base_branch.clone().map_or_else(|| self.branches.base_branch(), Ok)?,
            title: storage.pr_title.clone().unwrap_or_else(|| self.title(name)),
            body: parts.collect::<Vec<_>>().join("\n\n"),
            draft: storage.pr_draft,
            labels: &storage.pr_labels,
        })
    }
}
