//! `runner.setup`: run once with the network on, and mounted read-only at /deps from then on.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::Mutex;

use crate::candidate::{Frozen, Manifest, copy_files, sha256};
use crate::journal::{fresh_dir, sync_tree};
use crate::sandbox::cache::{self, Lock};
use crate::sandbox::relay::Routes;
use crate::sandbox::{Backend, Blueprint, Bundle, Exec, Mount, Pod};
use crate::spec::{Image, Network, Scope};

const DEPS: &str = "/deps";
const SETUP_LIMIT: Duration = Duration::from_secs(1800);
const MAX_BYTES: u64 = 16 << 30;
/// These send what pip and npm install to /deps, and let the agent find it there.
const VARIABLES: [(&str, &str); 4] = [
    ("TRUEUP_DEPS", DEPS),
    ("PYTHONUSERBASE", DEPS),
    ("npm_config_prefix", DEPS),
    ("NODE_PATH", "/deps/lib/node_modules"),
];
const WHILE_INSTALLING: [(&str, &str); 4] = [
    ("PIP_USER", "1"),
    ("PIP_BREAK_SYSTEM_PACKAGES", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"),
    ("PIP_ROOT_USER_ACTION", "ignore"),
];

pub struct Dependencies {
    command: Option<Vec<String>>,
    env: BTreeMap<String, String>,
    scope: Scope,
    /// By the candidate's hash and the image.
    known: Mutex<HashMap<String, PathBuf>>,
}

impl Dependencies {
    pub fn new(command: Option<Vec<String>>, env: BTreeMap<String, String>, scope: Scope) -> Self {
        Self { command, env, scope, known: Mutex::default() }
    }

    /// A command that finds what the setup installed.
    pub fn exec(&self, argv: &[String]) -> Exec {
        if self.command.is_none() {
            return Exec::new(argv);
        }
        let wrapper = ["bash", "-c", "PATH=/deps/bin:$PATH exec \"$@\"", "trueup"];
        Exec::new(wrapper.into_iter().chain(argv.iter().map(String::as_str))).env(VARIABLES)
    }

    pub async fn mount(&self, backend: &dyn Backend, candidate: &Frozen, blueprint: &mut Blueprint) -> Result<()> {
        let Some(command) = &self.command else { return Ok(()) };
        let mut known = self.known.lock().await;
        let name = format!("{} {:?}", candidate.sha256, blueprint.image);
        if !known.contains_key(&name) {
            known.insert(name.clone(), self.install(backend, command, candidate, &blueprint.image).await?);
        }
        blueprint.mounts.push(Mount::new(&known[&name], DEPS));
        Ok(())
    }

    /// The setup sees the pinned files, and the editable ones that its command names. Those files are the cache's key,
    /// so a new prompt installs nothing again, and a new requirement is never missed.
    async fn install(
        &self,
        backend: &dyn Backend,
        command: &[String],
        candidate: &Frozen,
        image: &Image,
    ) -> Result<PathBuf> {
        let named: Vec<&Path> = command
            .iter()
            .flat_map(|word| word.split([' ', '=', ';', '"', '\'', '[']))
            .filter_map(|word| Path::new(word).strip_prefix("/agent").ok())
            .collect();
        let mut seen = Manifest::of_tree(&candidate.dir)?.0;
        seen.files.retain(|path, _| {
            let editable = self.scope.allows(path, &[]) || self.scope.is_partly_editable(path);
            !editable || named.iter().any(|name| Path::new(path).starts_with(name))
        });
        let exec = self.exec(command).env(self.env.clone());
        Installation { exec, what: "`runner.setup`".into(), image, files: Some((&candidate.dir, seen)) }
            .provide(backend)
            .await
    }
}

/// A command that fills /deps.
pub(super) struct Installation<'a> {
    pub exec: Exec,
    pub what: String,
    pub image: &'a Image,
    /// A folder, and those of its files that the command sees at /agent.
    pub files: Option<(&'a Path, Manifest)>,
}

impl<'a> Installation<'a> {
    /// `packages` are pip's arguments.
    pub fn of_packages(name: &str, packages: &str, image: &'a Image) -> Self {
        let pip = format!("python3 -m pip install --quiet --no-user --no-cache-dir --target {DEPS} {packages}");
        Self { exec: Exec::bash(&pip), what: format!("installing {name}"), image, files: None }
    }

    /// The folder in the cache that holds what it installs.
    pub async fn provide(self, backend: &dyn Backend) -> Result<PathBuf> {
        let Self { exec, what, image, files: seen } = self;
        let digest = seen.as_ref().map(|(_, seen)| seen.digest());
        let key = sha256(serde_json::to_string(&(&exec.argv, &exec.env, digest, backend.prepare(image).await?))?);
        let [done, work, lock] =
            ["", ".part", ".lock"].map(|end| cache::dir().join("setups").join(format!("{}{end}", &key[..24])));
        let _lock = Lock::take_any(&[lock]).await?;
        if done.exists() {
            return Ok(done);
        }

        fresh_dir(&work)?;
        let blueprint = Blueprint { image: image.clone(), network: Network::Public, ..Blueprint::toolbox(false) };
        let pod = Pod::start(backend, blueprint, Routes::new()).await?;
        let mut files = Bundle::default();
        files.folder(DEPS, 0o777)?;
        files.folder("/agent", 0o777)?;
        if let Some((dir, seen)) = seen {
            // A copy, not a mount: building a package writes beside its source.
            copy_files(dir, &seen.files.keys().map(PathBuf::from).collect::<Vec<_>>(), &work.join("agent"))?;
            files.copy(&work.join("agent"), "/agent", &work)?;
        }
        pod.put(files).await?;
        let exec = Exec::new(exec.argv).env(WHILE_INSTALLING).env(exec.env).user(Some("0"));
        pod.run(&exec, SETUP_LIMIT).await?.check(&what).context(SetupFailed)?;
        let installed = work.join("deps");
        let fetched = pod.fetch(DEPS, &installed, MAX_BYTES, Default::default()).await?;
        anyhow::ensure!(fetched.found && !fetched.too_large, "{what} removed {DEPS}, or put over 16 GiB there");
        // These links are only ever followed inside a sandbox.
        for (path, target) in fetched.links {
            fs_err::os::unix::fs::symlink(target, installed.join(path))?;
        }
        sync_tree(&installed)?;
        fs_err::rename(installed, &done)?;
        fs_err::remove_dir_all(work)?;
        Ok(done)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the agent's dependencies could not be installed")]
pub struct SetupFailed;
