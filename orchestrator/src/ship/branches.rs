//! A branch for a candidate, in a fresh clone of the agent's repository.

use std::path::Path;

use anyhow::{Context, Result};
use git2::{BranchType, Oid, Repository, Signature, Time};

use super::Change;
use crate::candidate::push;
use crate::journal::History;
use crate::spec::{CandidateId, GitSource, Problem, slug};

pub struct Branches<'a> {
    repository: Repository,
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
        Ok(Self {
            repository: Repository::discover(agent_dir)?,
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
        if change.apply(self.agent_dir)?.is_empty() {
            let cause = format!("{} already holds {}", self.source.shown_url(), change.candidate);
            return Err(Problem::new(cause, "there is nothing left to promote").into());
        }
        let mut index = repository.index()?;
        index.read_tree(&base.tree()?)?;
        let inside =
            self.agent_dir.strip_prefix(repository.workdir().context("the clone has no files")?.canonicalize()?)?;
        let (deleted, written): (Vec<_>, Vec<_>) = change.paths().into_iter().partition(|path| change.deletes(path));
        deleted.iter().try_for_each(|path| index.remove_path(&inside.join(path)))?;
        // From the files and not from their bytes, so that the repository's line-ending rules apply.
        written.iter().try_for_each(|path| index.add_path(&inside.join(path)))?;
        let tree = repository.find_tree(index.write_tree()?)?;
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
        Repository::init_bare(bare)?;
        let forced: Vec<_> = candidates.iter().map(|name| format!("+{}", self.refspec(*name))).collect();
        let path = bare.to_str().context("the experiment's path is not UTF-8")?;
        Ok(push(&self.repository, path, &forced)?)
    }

    /// A branch that is there already is left as it is: a reviewer may have added to it.
    pub fn push(&self, candidates: &[CandidateId]) -> Result<()> {
        let new = candidates.iter().filter(|name| self.remote_tip(&self.name(**name)).is_none());
        let refspecs: Vec<_> = new.map(|name| self.refspec(*name)).collect();
        push(&self.repository, &self.source.url, &refspecs).map_err(|error| {
            let cause = format!("cannot push to {}: {}", self.source.shown_url(), self.source.conceal(error.message()));
            Problem::new(cause, "check that `git push` works for you there, and promote again").into()
        })
    }

    fn refspec(&self, candidate: CandidateId) -> String {
        format!("refs/heads/{0}:refs/heads/{0}", self.name(candidate))
    }
}
