//! Starts FreeCAD where it can read the system and its own files, and write only to one scratch folder.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use super::Error;

const NOBODY: u32 = 65534;

pub(super) struct Limits<'a> {
    pub prefix: &'a Path,
    pub scratch: &'a Path,
    /// Folders that stay out of reach even if they lie below one that FreeCAD needs.
    pub hidden: &'a [PathBuf],
}

/// Folders closed to other users for as long as this lives.
#[derive(Default)]
pub(super) struct Closed(Vec<(PathBuf, Permissions)>);

impl Drop for Closed {
    fn drop(&mut self) {
        for (folder, permissions) in self.0.drain(..).rev() {
            let _ = fs::set_permissions(folder, permissions);
        }
    }
}

pub(super) fn spawn(command: &mut Command, limits: &Limits) -> Result<(Child, Closed), Error> {
    let (spawned, closed) = match landlocked::spawn(command, limits) {
        Ok(spawned) => (spawned, Closed::default()),
        Err(_) if rustix::process::geteuid().is_root() => {
            let closed = close_to_nobody(limits)?;
            (command.uid(NOBODY).gid(NOBODY).spawn(), closed)
        }
        Err(why) => return Err(Error::Unconfined(why)),
    };
    let child = spawned.map_err(|why| Error::Start { program: command.get_program().into(), why: why.to_string() })?;
    Ok((child, closed))
}

fn close_to_nobody(limits: &Limits) -> Result<Closed, Error> {
    chown(limits.scratch, Some(NOBODY), Some(NOBODY))
        .map_err(|why| Error::Unconfined(format!("no Landlock, and no second user: {why}")))?;
    let mut closed = Closed::default();
    for folder in limits.hidden.iter().filter(|folder| folder.exists()) {
        let before = fs::metadata(folder).map_err(Error::io(folder))?.permissions();
        fs::set_permissions(folder, Permissions::from_mode(before.mode() & !0o077)).map_err(Error::io(folder))?;
        closed.0.push((folder.clone(), before));
    }
    Ok(closed)
}

#[cfg(target_os = "linux")]
mod landlocked {
    use std::path::{Path, PathBuf};
    use std::process::{Child, Command};
    use std::{fs, io, thread};

    use landlock::{
        ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
        path_beneath_rules,
    };

    use super::Limits;

    const SYSTEM: [&str; 11] = [
        "/usr",
        "/bin",
        "/lib",
        "/lib64",
        "/etc",
        "/proc",
        "/sys",
        "/nix/store",
        "/dev/zero",
        "/dev/random",
        "/dev/urandom",
    ];

    /// Landlock binds a thread and its children, so a thread is spent on it. It has ended before a model is opened.
    pub fn spawn(command: &mut Command, limits: &Limits) -> Result<io::Result<Child>, String> {
        let confined = || match restrict_this_thread(limits).map_err(|why| why.to_string())? {
            RulesetStatus::NotEnforced => Err("the kernel has no Landlock".to_owned()),
            _ => Ok(command.spawn()),
        };
        thread::scope(|scope| scope.spawn(confined).join()).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }

    fn restrict_this_thread(limits: &Limits) -> Result<RulesetStatus, RulesetError> {
        let abi = ABI::V6;
        let hidden: Vec<_> = limits.hidden.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
        let roots = SYSTEM.iter().map(Path::new).chain([limits.prefix]).filter_map(|root| root.canonicalize().ok());
        let readable: Vec<_> = roots.flat_map(|root| around(root, &hidden)).collect();
        let status = Ruleset::default()
            .handle_access(AccessFs::from_all(abi))?
            .handle_access(AccessNet::from_all(abi))?
            .scope(Scope::from_all(abi))?
            .create()?
            .add_rules(path_beneath_rules(readable, AccessFs::from_read(abi)))?
            .add_rules(path_beneath_rules([limits.scratch, Path::new("/dev/null")], AccessFs::from_all(abi)))?
            .restrict_self()?;
        Ok(status.ruleset)
    }

    /// `root`, as paths that leave out the hidden ones: Landlock can allow, but cannot deny.
    fn around(root: PathBuf, hidden: &[PathBuf]) -> Vec<PathBuf> {
        if hidden.contains(&root) {
            return Vec::new();
        }
        if !hidden.iter().any(|folder| folder.starts_with(&root)) {
            return vec![root];
        }
        let entries = fs::read_dir(&root).into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !path.is_symlink()).flat_map(|path| around(path, hidden)).collect()
    }
}

#[cfg(not(target_os = "linux"))]
mod landlocked {
    use std::io;
    use std::process::{Child, Command};

    pub fn spawn(_: &mut Command, _: &super::Limits) -> Result<io::Result<Child>, String> {
        Err("Landlock exists only on Linux".to_owned())
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    use std::process::Stdio;

    use super::*;

    /// A prefix that holds a public file and a hidden folder, a folder elsewhere, and a scratch folder.
    fn layout() -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        fs::set_permissions(root.path(), Permissions::from_mode(0o755)).unwrap();
        for folder in ["prefix/tests", "elsewhere", "scratch"] {
            fs::create_dir_all(root.path().join(folder)).unwrap();
        }
        for file in ["prefix/public", "prefix/tests/rubric", "elsewhere/reward"] {
            fs::write(root.path().join(file), "text").unwrap();
        }
        root
    }

    fn shell(root: &Path, script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(root).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    #[test]
    fn a_confined_process_reaches_only_its_prefix_and_scratch_folder() {
        let root = layout();
        let (prefix, scratch) = (root.path().join("prefix"), root.path().join("scratch"));
        let limits = Limits { prefix: &prefix, scratch: &scratch, hidden: &[prefix.join("tests")] };
        let succeeds = |script| spawn(&mut shell(root.path(), script), &limits).unwrap().0.wait().unwrap().success();
        assert!(succeeds("cat prefix/public && echo text > scratch/file"));
        for script in ["cat prefix/tests/rubric", "cat elsewhere/reward", "echo 1 > elsewhere/new", "rm prefix/public"]
        {
            assert!(!succeeds(script), "{script}");
        }
        assert!(fs::read(prefix.join("tests/rubric")).is_ok(), "the caller must stay unconfined");
    }

    #[test]
    fn without_landlock_another_user_is_shut_out_of_the_hidden_folders() {
        if !rustix::process::geteuid().is_root() {
            println!("skipped: only root can change user");
            return;
        }
        let root = layout();
        let (prefix, scratch) = (root.path().join("prefix"), root.path().join("scratch"));
        let succeeds = |script| shell(root.path(), script).uid(NOBODY).gid(NOBODY).status().unwrap().success();
        let closed = close_to_nobody(&Limits { prefix: &prefix, scratch: &scratch, hidden: &[prefix.join("tests")] });
        assert!(succeeds("cat prefix/public && echo text > scratch/file"));
        assert!(!succeeds("cat prefix/tests/rubric"));
        drop(closed);
        assert!(succeeds("cat prefix/tests/rubric"), "the permissions must come back");
    }
}
