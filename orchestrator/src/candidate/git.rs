//! Fetches a git `agent_source`.
//!
//! What depends on the user's set-up goes through the `git` program. libgit2 reads no `~/.ssh/config`, runs no LFS
//! filter, and knows only some of the ways to give credentials.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use git2::{Config, ObjectType, Oid, Repository, Tree};

use super::source_files;
use crate::spec::{GitSource, Problem, Source, single_spaced};

/// Inside a hook these are set, and would turn each command on the user's own repository.
const OTHER_REPOSITORY: [&str; 5] =
    ["GIT_COMMON_DIR", "GIT_DIR", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_WORK_TREE"];
/// A run is unattended, so nothing may wait for an answer, or for a server that has stalled.
const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_HTTP_LOW_SPEED_LIMIT", "1"),
    ("GIT_HTTP_LOW_SPEED_TIME", "300"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];
/// The files run on Linux, whatever line endings the user likes.
const AS_COMMITTED: [&str; 4] = ["-c", "core.autocrlf=false", "-c", "core.eol=lf"];
/// A credential helper. In the URL, a login would be on a command line, which every user of the machine can read.
const GIVE_PASSWORD: &str = r#"!give() { [ "$1" != get ] || printf 'password=%s\n' "$TRUEUP_GIT_PASSWORD"; }; give"#;
const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/v1\noid ";
const MAX_POINTER_BYTES: u64 = 1024;

/// Runs `git` in `dir`. An error is what it said, which may hold the credentials in a URL.
pub fn git(dir: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    run(Command::new("git"), dir, arguments)
}

/// As `git`, for a command that may reach `source`.
pub fn git_with_login(
    source: &GitSource,
    dir: &Path,
    arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
) -> Result<String> {
    let mut command = Command::new("git");
    if let Some(login) = source.login() {
        // For that host alone: a submodule may be on another.
        let section = format!("credential.{}", login.origin);
        if login.password.is_some() {
            // The user's helpers would answer first, and then store it.
            command.args(["-c", &format!("{section}.helper=")]);
        }
        command.args(["-c", &format!("{section}.helper={GIVE_PASSWORD}")]);
        command.arg(format!("--config-env={section}.username=TRUEUP_GIT_USER"));
        // Git sends no password without a name, and a host that takes a token alone ignores the name.
        let user = if login.user.is_empty() { "trueup" } else { &login.user };
        command.env("TRUEUP_GIT_USER", user).env("TRUEUP_GIT_PASSWORD", login.password.unwrap_or_default());
    }
    run(command, dir, arguments)
}

fn run(mut command: Command, dir: &Path, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    command.arg("--literal-pathspecs").args(AS_COMMITTED).args(arguments).current_dir(dir).stdin(Stdio::null());
    for name in OTHER_REPOSITORY {
        command.env_remove(name);
    }
    // libgit2 reads the clone too.
    command.envs(UNATTENDED).env("GIT_DEFAULT_REF_FORMAT", "files");
    let output = command.output().context("cannot run `git`")?;
    let said = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), single_spaced(&said));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Clones into `scratch`, and gives the agent's folder there and the commit.
pub fn check_out(source: &GitSource, scratch: &Path) -> Result<(PathBuf, String), Problem> {
    let shown = Source::Git(source.clone()).to_string();
    let commit = clone(source, scratch).map_err(|error| {
        let cause = format!("cannot fetch {shown}: {}", source.conceal(&format!("{error:#}")));
        Problem::new(cause, "check the URL and the ref, and that `git clone` works for you without asking anything")
    })?;
    let folder = scratch.join(source.subfolder.clone().unwrap_or_default()).canonicalize().ok();
    let folder =
        folder.filter(|folder| folder.is_dir() && scratch.canonicalize().is_ok_and(|top| folder.starts_with(top)));
    let folder =
        folder.ok_or_else(|| Problem::new(format!("{shown} has no such folder"), "check the part after `#`"))?;
    if let Some(file) = source_files(&folder)?.0.iter().find(|file| is_lfs_pointer(&folder.join(file))) {
        let cause = format!("{shown} keeps {} in Git LFS, and only its pointer was fetched", file.display());
        return Err(Problem::new(cause, "install git-lfs, and run `git lfs install`"));
    }
    Ok((folder, commit.to_string()))
}

fn clone(source: &GitSource, scratch: &Path) -> Result<Oid> {
    let git = |arguments: &[&str]| git_with_login(source, scratch, arguments);
    git(&["clone", "--quiet", "--no-checkout", "--origin=origin", "--", &source.shown_url(), "."])?;
    let repository = Repository::open(scratch)?;
    let found = match &source.reference {
        None => repository.revparse_single("HEAD").context("it has no default branch")?,
        Some(name) => {
            match repository.revparse_single(&format!("origin/{name}")).or_else(|_| repository.revparse_single(name)) {
                Ok(found) => found,
                // A clone has only branches and tags, and not refs/pull/7/head, say.
                Err(_) => {
                    git(&["fetch", "--quiet", "--", "origin", name])?;
                    repository.revparse_single("FETCH_HEAD")?
                }
            }
        }
    };
    let commit = found.peel_to_commit()?;
    // HEAD stays on the default branch, which a pull request may need.
    git(&["read-tree", "--reset", "-u", "--no-recurse-submodules", &commit.id().to_string()])?;
    for path in submodules(scratch, &commit.tree()?, source.subfolder.as_deref().unwrap_or(Path::new("")))? {
        git(&["submodule", "--quiet", "update", "--init", "--recursive", "--checkout", "--", &path])?;
    }
    Ok(commit.id())
}

/// Those that lie in the agent's folder, or that it lies in.
fn submodules(clone: &Path, tree: &Tree<'_>, agent: &Path) -> Result<Vec<String>> {
    let (file, mut paths) = (clone.join(".gitmodules"), Vec::new());
    if file.is_file() {
        let config = Config::open(&file)?;
        let entries = config.entries(Some(r"^submodule\..*\.path$"))?;
        entries.for_each(|entry| paths.push(String::from_utf8_lossy(entry.value_bytes()).into_owned()))?;
    }
    let is_needed = |path: &Path| is_submodule(tree, path) && (path.starts_with(agent) || agent.starts_with(path));
    Ok(paths.into_iter().filter(|path| is_needed(Path::new(path))).collect())
}

pub fn is_submodule(tree: &Tree<'_>, path: &Path) -> bool {
    tree.get_path(path).is_ok_and(|entry| entry.kind() == Some(ObjectType::Commit))
}

fn is_lfs_pointer(file: &Path) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.len() < MAX_POINTER_BYTES)
        && std::fs::read(file).is_ok_and(|content| content.starts_with(LFS_POINTER))
}
