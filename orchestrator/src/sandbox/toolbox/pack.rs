//! The programs that `setup` can install, and where each is found.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::sandbox::cache;
use crate::spec::Problem;

/// In a sandbox, the prefix of the desktop pack.
pub const DESKTOP_VARIABLE: &str = "TRUEUP_DESKTOP";
pub(super) const DONE_MARKER: &str = ".trueup-installed";

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Pack {
    Bubblewrap,
    /// For a machine with no Python and pip of its own.
    Python,
    FreeCad,
    /// An X server, OpenGL in software, fonts and a video encoder.
    Desktop,
}

impl Pack {
    pub(super) fn packages(self) -> &'static [&'static str] {
        match self {
            Self::Bubblewrap => &["bubblewrap >=0.7"],
            Self::Python => &["python 3.12.*", "pip"],
            // An older sqlite has a library of its own, which overwrites the one that Python needs.
            Self::FreeCad => &["freecad 1.1.*", "calculix", "pyyaml", "pip", "sqlite >=3.40"],
            Self::Desktop => &[
                "xorg-xvfb-server 21.*",
                "mesa-llvmpipe",
                "x264",
                "font-ttf-dejavu-sans-mono 2.37.*",
                "font-ttf-inconsolata",
            ],
        }
    }

    /// A conda prefix cannot be moved, so a change to its packages that old installs lack needs a new folder name.
    pub(super) fn cache_prefix(self) -> PathBuf {
        cache::dir().join("toolbox").join(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Python => "python-3.12",
            Self::FreeCad => "freecad-1.1",
            Self::Desktop => "desktop",
        })
    }

    /// The prefix that holds it, or `None` if it has to be installed.
    pub fn find(self) -> Result<Option<PathBuf>, Problem> {
        let own = match self {
            Self::FreeCad => users_freecad()?,
            Self::Desktop => None,
            Self::Python => ["/usr/local", "/usr"].map(PathBuf::from).into_iter().find(|prefix| has_python(prefix)),
            // Ubuntu lets only its own bubblewrap make user namespaces. `--size` came with 0.7.
            Self::Bubblewrap => Command::new("/usr/bin/bwrap")
                .arg("--help")
                .output()
                .is_ok_and(|help| String::from_utf8_lossy(&help.stdout).contains("--size"))
                .then(|| "/usr".into()),
        };
        Ok(own.or_else(|| Some(self.cache_prefix()).filter(|prefix| prefix.join(DONE_MARKER).exists())))
    }

    pub fn missing(packs: &[Self]) -> Result<Vec<Self>, Problem> {
        packs.iter().filter_map(|pack| pack.find().map(|found| found.is_none().then_some(*pack)).transpose()).collect()
    }

    pub fn require(self) -> Result<PathBuf, Problem> {
        self.find()?.ok_or_else(|| Problem::new(format!("{self} is not installed"), "run `trueup setup`"))
    }
}

fn has_python(prefix: &Path) -> bool {
    ["bin/python3", "bin/pip"].iter().all(|program| prefix.join(program).exists())
}

/// `TRUEUP_FREECAD` names an install prefix, or the `freecadcmd` in it.
fn users_freecad() -> Result<Option<PathBuf>, Problem> {
    let Some(given) = std::env::var_os("TRUEUP_FREECAD").filter(|path| !path.is_empty()) else { return Ok(None) };
    let path = Path::new(&given).canonicalize().unwrap_or_default();
    let prefix = if path.is_file() { path.ancestors().nth(2).unwrap_or(&path) } else { &path };
    if prefix.is_absolute() && prefix.join("bin/freecadcmd").is_file() {
        return Ok(Some(prefix.to_owned()));
    }
    let hint = "point it at the folder that holds bin/freecadcmd, or unset it to let trueup install FreeCAD";
    Err(Problem::new("TRUEUP_FREECAD does not lead to bin/freecadcmd", hint).in_file(given))
}

impl fmt::Display for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Python => "Python",
            Self::FreeCad => "FreeCAD 1.1",
            Self::Desktop => "Xvfb",
        })
    }
}
