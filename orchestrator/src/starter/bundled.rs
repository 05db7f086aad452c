//! The profiles, datasets and task template that ship inside the program.

use std::collections::BTreeMap;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::sandbox::toolbox::Withheld;
use crate::spec::{PROFILE_FILE, Problem};

static ARCHIVE: &Withheld<[u8]> = &Withheld::new(*include_bytes!(concat!(env!("OUT_DIR"), "/bundled.tar")));

/// Each file by its path in the repository.
pub struct Bundled(BTreeMap<PathBuf, Vec<u8>>);

impl Bundled {
    /// Fails inside a sandbox, whose copy of the program holds none of them.
    pub fn open() -> Result<Self> {
        let mut files = BTreeMap::new();
        for entry in tar::Archive::new(ARCHIVE.bytes()).entries()? {
            let mut entry = entry?;
            let content = files.entry(entry.path()?.into_owned()).or_default();
            entry.read_to_end(content)?;
        }
        let hint = "run this command outside the sandbox";
        ensure!(!files.is_empty(), Problem::new("a sandbox's copy of trueup holds no bundled tasks", hint));
        Ok(Self(files))
    }

    fn below(&self, folder: &Path) -> impl Iterator<Item = (&Path, &Vec<u8>)> {
        self.0.iter().filter_map(move |(path, content)| Some((path.strip_prefix(folder).ok()?, content)))
    }

    fn folders_in(&self, folder: &str) -> Vec<String> {
        let inner = self.below(Path::new(folder)).filter_map(|(path, _)| path.parent()?.iter().next());
        let mut names: Vec<_> = inner.map(|name| name.to_string_lossy().into_owned()).collect();
        names.dedup();
        names
    }

    fn write(&self, folder: &Path, to: &Path) -> Result<()> {
        self.below(folder).try_for_each(|(path, content)| write_file(&to.join(path), content))
    }
}

/// Makes its folder, and makes a script runnable.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    fs_err::write(path, &content)?;
    if content.as_ref().starts_with(b"#!") {
        fs_err::set_permissions(path, std::fs::Permissions::from_mode(0o755))?;
    }
    Ok(())
}

pub fn require_empty(dir: &Path) -> Result<(), Problem> {
    if dir.is_file() || dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::new("exists and is not empty", "choose a new folder").in_file(dir));
    }
    Ok(())
}

pub fn write_task_template(to: &Path) -> Result<()> {
    Bundled::open()?.write(Path::new("task-template"), to)
}

/// Writes the profile with the datasets that it uses, so that the folder stands alone.
pub fn write_bundled(name: &str, to: &Path) -> Result<()> {
    let (bundled, profile) = (Bundled::open()?, Path::new("profiles").join(name));
    let unknown = || {
        let hint = format!("choose from {}", bundled.folders_in("profiles").join(", "));
        Problem::new(format!("there is no ready profile `{name}`"), hint)
    };
    let settings = str::from_utf8(bundled.0.get(&profile.join(PROFILE_FILE)).ok_or_else(unknown)?)?;
    bundled.write(&profile, to)?;
    for dataset in bundled.folders_in("datasets").iter().map(|name| format!("datasets/{name}/")) {
        if settings.contains(&dataset) {
            bundled.write(Path::new(&dataset), &to.join(&dataset))?;
        }
    }
    Ok(fs_err::write(to.join(PROFILE_FILE), settings.replace("../../datasets/", "./datasets/"))?)
}
