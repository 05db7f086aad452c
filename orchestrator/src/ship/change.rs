//! The audited difference between `agent-0` and a candidate, and how it is written into the user's folder.

use std::collections::BTreeSet;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::candidate::{Manifest, audit, source_files, unified_diff};
use crate::journal::{Folder, History};
use crate::spec::{CandidateId, Problem, some_of};

#[derive(Clone)]
struct Version {
    dir: PathBuf,
    manifest: Manifest,
}

#[derive(Clone)]
pub struct Change {
    /// The candidate that it brings in or, reversed, takes out.
    pub candidate: CandidateId,
    from: Version,
    to: Version,
}

impl Change {
    /// Hashes and audits both again: the experiment folder may have been anywhere since the run.
    pub fn of(folder: &Folder, history: &History, candidate: CandidateId) -> Result<Self> {
        let damaged = |name: CandidateId, cause: String| {
            Problem::new(cause, "`trueup audit` names the files; put them back").in_file(folder.agent(name))
        };
        let read = |name: CandidateId| {
            let (dir, recorded) = (folder.agent(name), history.hashes().find(|(other, _)| *other == name));
            let (manifest, _) = Manifest::of_tree(&dir).map_err(|error| damaged(name, format!("{error:#}")))?;
            match recorded.is_some_and(|(_, hash)| hash == manifest.digest()) {
                true => Ok(Version { dir, manifest }),
                false => Err(damaged(name, "has changed since it was measured".into())),
            }
        };
        let (from, to) = (read(CandidateId::BASELINE)?, read(candidate)?);
        if let Some(offence) = audit(&from.dir, &from.manifest, &to.dir, &[], &history.setup.scope)?.offences.first() {
            return Err(damaged(candidate, format!("fails the audit: {offence}")).into());
        }
        Ok(Self { candidate, from, to })
    }

    /// The change that takes `source` back to `agent-0`, from whichever candidate it was wholly or partly given.
    pub fn undoing(folder: &Folder, history: &History, source: &Path) -> Result<Self> {
        let now = Manifest::of_source(source)?;
        let (digest, mut names) = (now.digest(), super::audited(history).collect::<Vec<_>>());
        let same: Vec<_> = history.hashes().filter(|(_, hash)| *hash == digest).map(|(name, _)| name).collect();
        names.sort_by_key(|name| !same.contains(name));
        let mut changes = names.into_iter().filter_map(|name| Some(Self::of(folder, history, name).ok()?.reversed()));
        let hint = format!("compare it with {} yourself", folder.agent(CandidateId::BASELINE).display());
        let unknown = || Problem::new("is none of the experiment's candidates", hint).in_file(source).into();
        changes.find(|change| change.strays(&now).is_empty()).ok_or_else(unknown)
    }

    pub fn reversed(&self) -> Self {
        Self { candidate: self.candidate, from: self.to.clone(), to: self.from.clone() }
    }

    pub fn diff(&self) -> Result<String> {
        unified_diff(&self.from.dir, &self.from.manifest, &self.to.dir, &self.to.manifest)
    }

    pub fn paths(&self) -> Vec<&str> {
        self.from.manifest.differences(&self.to.manifest)
    }

    pub fn deletes(&self, path: &str) -> bool {
        !self.to.manifest.files.contains_key(path)
    }

    /// The files that are in neither version. A promotion that was cut short has none, so it can be run again.
    fn strays<'a>(&'a self, now: &'a Manifest) -> Vec<&'a str> {
        let mut paths = now.differences(&self.from.manifest);
        paths.retain(|path| now.files.get(*path) != self.to.manifest.files.get(*path));
        paths
    }

    /// The paths that `apply` would write. It fails if that would overwrite any work, or give an unmeasured agent.
    pub fn pending(&self, source: &Path) -> Result<Vec<String>> {
        let now = Manifest::of_source(source)?;
        let strays = self.strays(&now);
        if !strays.is_empty() {
            let cause = format!("has changed since the run: {}", some_of(&strays));
            let hint = "undo that and promote again, or start a new run: the verdict is about the agent as it was";
            return Err(Problem::new(cause, hint).in_file(source).into());
        }
        let pending: Vec<_> = now.differences(&self.to.manifest).into_iter().map(str::to_owned).collect();
        let (root, (files, folders)) = (source.canonicalize()?, source_files(source)?);
        let copied = files.iter().chain(&folders).map(|path| root.join(path)).collect();
        refuse_links(&root, &copied, &pending)?;
        refuse_uncopied(&root, &copied, &pending)?;
        Ok(pending)
    }

    pub fn apply(&self, source: &Path) -> Result<Vec<String>> {
        let pending = self.pending(source)?;
        let (deleted, written): (Vec<_>, Vec<_>) = pending.iter().partition(|path| self.deletes(path));
        for path in deleted {
            fs_err::remove_file(source.join(path))?;
            // Only an empty folder can go, so whatever else the user keeps there stays.
            let unwanted = Path::new(path).ancestors().skip(1).take_while(|dir| !self.to.dir.join(dir).is_dir());
            let _ = unwanted.map(|dir| source.join(dir)).try_for_each(std::fs::remove_dir);
        }
        for path in written {
            let target = source.join(path);
            replace(&self.to.dir.join(path), &target).with_context(|| format!("cannot write {}", target.display()))?;
        }
        anyhow::ensure!(
            Manifest::of_source(source)? == self.to.manifest,
            "{} was changed by something else while it was being written",
            source.display()
        );
        Ok(pending)
    }
}

/// In one step, and with the mode of the file that it replaces.
fn replace(new: &Path, target: &Path) -> Result<()> {
    let dir = target.parent().unwrap_or(target);
    std::fs::create_dir_all(dir)?;
    let mut file = tempfile::NamedTempFile::new_in(dir)?;
    std::io::copy(&mut fs_err::File::open(new)?, &mut file)?;
    let mode = target.metadata().or_else(|_| new.metadata())?.permissions().mode();
    file.as_file().set_permissions(Permissions::from_mode(mode))?;
    file.as_file().sync_all()?;
    Ok(file.persist(target).map(drop)?)
}

/// A candidate holds a link and its target as two files, which one write would change together.
fn refuse_links(root: &Path, copied: &BTreeSet<PathBuf>, paths: &[String]) -> Result<()> {
    let touched: BTreeSet<PathBuf> =
        paths.iter().flat_map(|path| Path::new(path).ancestors()).map(|at| root.join(at)).collect();
    for link in copied.iter().filter(|path| path.is_symlink()) {
        if touched.contains(link) || touched.contains(&link.canonicalize()?) {
            let cause = "is a link, and the change is to it or to what it points at";
            return Err(Problem::new(cause, "replace it with a copy, and promote again").in_file(link).into());
        }
    }
    Ok(())
}

/// No manifest covers a virtual environment or an experiment in the agent's folder, so a path there only looks free.
fn refuse_uncopied(root: &Path, copied: &BTreeSet<PathBuf>, paths: &[String]) -> Result<(), Problem> {
    for path in paths {
        let nearest = Path::new(path).ancestors().find_map(|at| root.join(at).canonicalize().ok());
        if let Some(uncopied) = nearest.filter(|nearest| !copied.contains(nearest)) {
            let cause = format!("was no part of the agent that was measured, and the change writes {path}");
            return Err(Problem::new(cause, "move it out of the agent's folder, and promote again").in_file(uncopied));
        }
    }
    Ok(())
}
