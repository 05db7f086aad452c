//! What the toolbox is made of: an empty skeleton, and host folders mounted read-only.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Pack;
use super::program::blanked;
use crate::sandbox::{Bundle, Mount};
use crate::spec::ClusterSpec;

pub const DEFAULT_WORKDIR: &str = "/app";
pub const TRUEUP_PATH: &str = "/opt/trueup/bin/trueup";
const HOME: &str = "/home/trueup";
/// Programs, the links and library index that they need, and public certificates. Not /etc/ssl: it holds keys.
const HOST_PATHS: [&str; 8] = [
    "/usr",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/fonts",
    "/etc/ssl/certs",
    "/etc/ca-certificates/extracted",
    "/etc/pki/ca-trust/extracted",
    "/etc/pki/tls/certs",
];
/// Links into /usr on most systems, and folders on the rest.
const ROOT_FOLDERS: [&str; 4] = ["/bin", "/lib", "/lib64", "/sbin"];
const CERTIFICATES: [&str; 2] = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];

/// What a back end needs to know of this machine.
#[derive(Clone, Debug)]
pub struct Host {
    /// The `trueup` program that sandboxes run.
    pub program: PathBuf,
    /// Folders that no sandbox may see, even where they lie under a mounted one.
    pub hidden: Vec<PathBuf>,
    /// For `sandbox: kubernetes`.
    pub cluster: ClusterSpec,
}

pub struct Layout {
    pub mounts: Vec<Mount>,
    /// Hidden folders that lie under a mount, to be covered with an empty one.
    pub masks: Vec<PathBuf>,
    pub env: BTreeMap<String, String>,
}

impl Layout {
    pub fn new(host: &Host, freecad: bool, with_trueup: bool) -> Result<Self> {
        let hidden = &host.hidden;
        let prefix = prefix(freecad)?;
        let own_prefix = prefix.clone().filter(|prefix| !prefix.starts_with("/usr"));
        let paths = HOST_PATHS.iter().chain(&ROOT_FOLDERS).map(PathBuf::from);
        let paths = paths.filter(|path| path.exists() && root_link(path).is_none()).chain(own_prefix);
        let mut mounts: Vec<Mount> = paths.map(|path| Mount::new(&path, &path)).collect();
        let under_mount = |dir: &&PathBuf| dir.is_dir() && mounts.iter().any(|mount| dir.starts_with(&mount.host));
        let outermost =
            |dir: &&PathBuf| !hidden.iter().any(|other| other != *dir && dir.starts_with(other) && under_mount(&other));
        let mut masks: Vec<_> = hidden.iter().filter(under_mount).filter(outermost).cloned().collect();
        masks.sort();
        masks.dedup();
        // An install in /usr/local/bin would show the whole program.
        let holds_program = |dir: &PathBuf| host.program.starts_with(dir);
        if mounts.iter().any(|mount| holds_program(&mount.host)) && !masks.iter().any(holds_program) {
            mounts.push(Mount::new(blanked(&host.program)?, &host.program));
        }
        if with_trueup {
            mounts.push(Mount::new(blanked(&host.program)?, TRUEUP_PATH));
        }

        let bin = prefix.iter().map(|prefix| format!("{}/bin:", prefix.display())).collect::<String>();
        let path = format!("/opt/trueup/bin:{bin}/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        let mut env = BTreeMap::from([("PATH", path), ("HOME", HOME.into()), ("LC_ALL", "C.UTF-8".into())]);
        env.extend(prefix.filter(|_| freecad).map(|prefix| ("TRUEUP_FREECAD", prefix.display().to_string())));
        if let Some(bundle) = CERTIFICATES.into_iter().find(|bundle| Path::new(bundle).exists()) {
            let names = ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "NODE_EXTRA_CA_CERTS"];
            env.extend(names.map(|name| (name, bundle.to_owned())));
        }
        Ok(Self { mounts, masks, env: env.into_iter().map(|(name, value)| (name.to_owned(), value)).collect() })
    }

    /// Tells apart toolboxes whose installed packages would not work in one another.
    pub fn identity(freecad: bool) -> Result<String> {
        let python = prefix(freecad)?.and_then(|prefix| prefix.join("bin/python3").canonicalize().ok());
        Ok(format!("toolbox with {python:?}"))
    }

    /// The links at the top of the file system, as path and target.
    pub fn links() -> impl Iterator<Item = (&'static Path, PathBuf)> {
        ROOT_FOLDERS.iter().map(Path::new).filter_map(|path| Some((path, root_link(path)?)))
    }
}

/// The self-contained image that the user wants in place of this layout.
pub fn chosen_image() -> Option<String> {
    std::env::var("TRUEUP_TOOLBOX_IMAGE").ok().filter(|name| !name.is_empty())
}

/// Where the toolbox's Python comes from.
fn prefix(freecad: bool) -> Result<Option<PathBuf>> {
    Ok(if freecad { Some(Pack::FreeCad.require()?) } else { Pack::Python.find()? })
}

fn root_link(path: &Path) -> Option<PathBuf> {
    path.read_link().ok().filter(|_| path.parent() == Some(Path::new("/")))
}

/// The writable part of the toolbox.
pub fn skeleton(with_links: bool) -> io::Result<Bundle> {
    let mut bundle = Bundle::dated(0);
    for (folder, mode) in [("/etc", 0o755), ("/home", 0o755), ("/root", 0o700), ("/var", 0o755)] {
        bundle.folder(folder, mode)?;
    }
    for folder in [DEFAULT_WORKDIR, HOME, "/tmp", "/var/tmp"] {
        bundle.folder(folder, if folder.ends_with("tmp") { 0o1777 } else { 0o777 })?;
    }
    // FreeCAD aborts when its user has no entry.
    let users = format!(
        "root:x:0:0::{HOME}:/bin/bash\nagent:x:1000:1000::{HOME}:/bin/bash\nnobody:x:65534:65534::/:/bin/false\n"
    );
    bundle.file("/etc/passwd", 0o644, users.as_bytes())?;
    bundle.file("/etc/group", 0o644, b"root:x:0:\nagent:x:1000:\nnogroup:x:65534:\n")?;
    bundle.file("/etc/hosts", 0o644, b"127.0.0.1 localhost sandbox\n")?;
    for (path, target) in Layout::links().filter(|_| with_links) {
        bundle.link(path, &target)?;
    }
    Ok(bundle)
}
