//! A branch for a candidate, in a fresh clone of the agent's repository.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{BranchType, Oid, Repository, Signature, Time};

use super::Change;
use crate::candidate::{git, git_with_login, is_submodule};
use crate::journal::History;
use crate::spec::{CandidateId, GitSource, Problem, slug};

/// Only the branches named, whatever the user's config adds to a push.
const PUSH: [&str; 4] = ["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"];

pub struct Branches<'a> {
    repository: Repository,
    top: PathBuf,
    source: &'a GitSource,
    agent_dir: &'a Path,
    /// The commit that the source's ref is at now. Outside the agent, it may have moved on since the run.
    base: Oid,
    history: &'a History,
    stem: String,
}

impl<'a> Branches<'a> {
    pub fn open(
        source: &'a GitSource,
        agent_dir: &'a Path,
        commit: &str,
        history: &'a History,
        prefix: &str,
    ) -> Result<Self> {
        let (name, time) = (slug(&history.setup.name), history.started.strftime("%Y%m%d-%H%M%S"));
        let stem = format!("{}/{name}-{time}", prefix.trim_end_matches('/'));
        if !git2::Branch::name_is_valid(&stem)? {
            let cause = format!("`{stem}` is not a name that git takes for a branch");
            return Err(Problem::new(cause, "correct `storage.candidate_branch_prefix`").into());
        }
        // The agent may lie in a submodule, whose `.git` is a file.
        let top = agent_dir.ancestors().find(|dir| dir.join(".git").is_dir()).context("the clone has gone")?;
        Ok(Self {
            repository: Repository::open(top)?,
            top: top.to_owned(),
            base: commit.parse()?,
            source,
            agent_dir,
            history,
            stem,
        })
    }

    pub fn name(&self, candidate: CandidateId) -> String {
        format!("{}/{candidate}", self.stem)
    }

    /// The branch that the source names, else the repository's default one.
    pub fn base_branch(&self) -> Result<String> {
        match self.source.reference.as_ref().filter(|name| self.remote_tip(name).is_some()) {
            Some(name) => Ok(name.clone()),
            None => Ok(self.repository.head()?.shorthand()?.to_owned()),
        }
    }

    fn remote_tip(&self, branch: &str) -> Option<Oid> {
        self.repository.find_branch(&format!("origin/{branch}"), BranchType::Remote).ok()?.get().target()
    }

    /// One commit that touches only the change's own files. Made again, it is the same commit.
    pub fn commit(&self, change: &Change, message: &str) -> Result<()> {
        let (repository, base) = (&self.repository, self.repository.find_commit(self.base)?);
        let (inside, base_tree) = (self.agent_dir.strip_prefix(&self.top)?, base.tree()?);
        let paths: Vec<_> = change.paths().into_iter().map(|path| inside.join(path)).collect();
        if let Some(path) = paths.iter().find(|path| path.ancestors().any(|dir| is_submodule(&base_tree, dir))) {
            let cause = format!("{} changes {}, which is in a submodule", change.candidate, path.display());
            return Err(
                Problem::new(cause, "commit that file there yourself, from the experiment's `agents` folder").into()
            );
        }
        if change.apply(self.agent_dir)?.is_empty() {
            let cause = format!("{} already holds {}", self.source.shown_url(), change.candidate);
            return Err(Problem::new(cause, "there is nothing left to promote").into());
        }
        git(&self.top, ["read-tree", &self.base.to_string()])?;
        // From the files and not from their bytes, so that the repository's rules for line endings and LFS apply.
        let stage = ["update-index", "--add", "--remove", "--replace", "--"].map(PathBuf::from);
        git(&self.top, stage.into_iter().chain(paths))?;
        let tree = repository.find_tree(git(&self.top, ["write-tree"])?.parse()?)?;
        change.reversed().apply(self.agent_dir)?;

        let user = repository.signature().or_else(|_| Signature::now("trueup", "trueup@localhost"))?;
        let ended = self.history.started.as_second() + self.history.elapsed as i64;
        let author = Signature::new(user.name()?, user.email()?, &Time::new(ended, 0))?;
        let commit = repository.commit(None, &author, &author, message, &tree, &[&base])?;
        repository.branch(&self.name(change.candidate), &repository.find_commit(commit)?, true)?;
        Ok(())
    }

    /// Copies the branches into a bare repository of their own, which holds no address and no credentials.
    pub fn keep(&self, candidates: &[CandidateId], bare: &Path) -> Result<()> {
        // The source may be a shallow clone.
        Repository::init_bare(bare)?.config()?.set_bool("receive.shallowUpdate", true)?;
        let bare = std::path::absolute(bare)?;
        let path = bare.to_str().context("the experiment's path is not UTF-8")?;
        self.send(&["--force", "--no-verify", path], candidates.iter())
    }

    /// A branch that is there already is left as it is: a reviewer may have added to it.
    pub fn push(&self, candidates: &[CandidateId]) -> Result<()> {
        let new = candidates.iter().filter(|name| self.remote_tip(&self.name(**name)).is_none());
        self.send(&["origin"], new).map_err(|error| {
            let said = self.source.conceal(&format!("{error:#}"));
            let cause = format!("cannot push to {}: {said}", self.source.shown_url());
            Problem::new(cause, "check that `git push` works for you there, and promote again").into()
        })
    }

    fn send<'c>(&self, to: &[&str], candidates: impl Iterator<Item = &'c CandidateId>) -> Result<()> {
        let refspecs: Vec<_> =
            candidates.map(|name| format!("refs/heads/{0}:refs/heads/{0}", self.name(*name))).collect();
        if !refspecs.is_empty() {
            let arguments = PUSH.iter().chain(to).copied().chain(refspecs.iter().map(String::as_str));
            git_with_login(self.source, &self.top, arguments)?;
        }
        Ok(())
    }
}
