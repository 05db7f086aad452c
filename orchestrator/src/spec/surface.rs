//! Which parts of an agent a proposer may change.

use std::fmt;
use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};
use serde::{Deserialize, Serialize};

pub const PROMPT: &[&str] = &["agent.yaml#instructions"];
pub const SUBAGENTS: &[&str] = &["agent.yaml#harnesses.*.settings.deepagents.subagents"];
pub const SKILLS: &[&str] = &["workspace/skills/**"];
pub const MODELS: &[&str] = &[
    "agent.yaml#models",
    "agent.yaml#harnesses.*.model",
    "agent.yaml#harnesses.*.settings.deepagents.subagents.*.model",
];

/// Files (`workspace/skills/**`), or a key in a YAML or JSON file (`agent.yaml#instructions.system`).
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct Surface {
    files: GlobMatcher,
    /// `*` stands for any one key or list position.
    keys: Vec<String>,
}

impl Surface {
    pub(super) fn all(patterns: &[&str]) -> Vec<Self> {
        patterns.iter().map(|pattern| pattern.parse().expect("built-in surfaces are valid")).collect()
    }

    /// A folder stands for all that is in it.
    pub fn covers_file(&self, file: &str) -> bool {
        let mut folders = file.match_indices('/').map(|(end, _)| &file[..end]);
        self.files.is_match(file) || folders.any(|folder| self.files.is_match(folder))
    }

    fn covers(&self, file: &str, keys: &[String]) -> bool {
        self.keys.len() <= keys.len() && self.overlaps(file, keys)
    }

    fn overlaps(&self, file: &str, keys: &[String]) -> bool {
        self.covers_file(file) && self.keys.iter().zip(keys).all(|(own, key)| own == "*" || own == key)
    }

    pub fn is_keyed(&self) -> bool {
        !self.keys.is_empty()
    }

    /// The file, when the surface names one and not a pattern.
    pub fn literal_file(&self) -> Option<&str> {
        Some(self.files.glob().glob()).filter(|pattern| !pattern.contains(['*', '?', '[', '{']))
    }

    /// The folder that its files are in, as far as that is spelt out.
    pub fn folder(&self) -> Option<&str> {
        let pattern = self.files.glob().glob();
        pattern.find(['*', '?', '[', '{']).map_or(Some(pattern), |wild| Some(pattern[..wild].rsplit_once('/')?.0))
    }

    fn depth(&self) -> usize {
        self.files.glob().glob().split('/').filter(|part| *part != "**").count() + self.keys.len()
    }
}

impl FromStr for Surface {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (files, keys) = text.split_once('#').map_or((text, None), |(files, keys)| (files, Some(keys)));
        // What is left must read the same again, since the journal keeps it as text.
        let mut files = files.trim_end_matches(|letter: char| letter == '/' || letter.is_whitespace()).trim_start();
        while let Some(rest) = files.strip_prefix("./") {
            files = rest.trim_start();
        }
        if files.is_empty() || files.starts_with('/') || files.split('/').any(|part| part == "..") {
            return Err(format!("`{text}` must be a path inside agent_source"));
        }
        let keys: Vec<String> = keys.into_iter().flat_map(|keys| keys.split('.')).map(str::to_owned).collect();
        if !keys.is_empty() && (!is_structured(files) || keys.iter().any(String::is_empty)) {
            return Err(format!("`{text}`: only a YAML or JSON file has keys, written as FILE#a.b"));
        }
        let glob = GlobBuilder::new(files).literal_separator(true).build().map_err(|error| error.to_string())?;
        Ok(Self { files: glob.compile_matcher(), keys })
    }
}

impl fmt::Display for Surface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.files.glob().glob())?;
        if self.is_keyed() { write!(f, "#{}", self.keys.join(".")) } else { Ok(()) }
    }
}

impl TryFrom<String> for Surface {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Surface> for String {
    fn from(surface: Surface) -> Self {
        surface.to_string()
    }
}

/// Whether the file is compared as data.
pub fn is_structured(file: &str) -> bool {
    [".yaml", ".yml", ".json"].iter().any(|extension| file.to_lowercase().ends_with(extension))
}

/// The editable surface of an experiment. All else is pinned.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Scope {
    pub editable: Vec<Surface>,
    /// Pinned even inside `editable`.
    pub pinned: Vec<Surface>,
    /// The Ethos's `yes` lines. One that is narrower than a pin is an exception to it.
    pub exceptions: Vec<Surface>,
}

impl Scope {
    /// `editable` decides, else the Ethos's `yes` lines, else the prompt, subagents and skills.
    pub fn new(editable: Option<Vec<Surface>>, yes: Option<Vec<Surface>>, mut pinned: Vec<Surface>) -> Self {
        let usual = || Surface::all(&[PROMPT, SUBAGENTS, SKILLS].concat());
        let editable = editable.or_else(|| yes.clone()).unwrap_or_else(usual);
        // A bigger model is the cheapest win of all, so opening `harnesses` does not open the models in it.
        let opens_models = |surface: &Surface| {
            surface.covers_file("agent.yaml")
                && (!surface.is_keyed() || surface.keys.iter().any(|key| key == "model" || key == "models"))
        };
        if !editable.iter().any(opens_models) {
            pinned.extend(Surface::all(MODELS));
        }
        Self { editable, pinned, exceptions: yes.unwrap_or_default() }
    }

    /// Whether the value at `keys` may change. No keys means the whole file.
    pub fn allows(&self, file: &str, keys: &[String]) -> bool {
        let excepted = |pin: &Surface| {
            self.exceptions.iter().any(|exception| exception.depth() > pin.depth() && exception.covers(file, keys))
        };
        self.editable.iter().any(|surface| surface.covers(file, keys))
            && self.pinned.iter().all(|pin| !pin.covers(file, keys) || excepted(pin))
    }

    /// Whether some keys of the file may change and others may not.
    pub fn is_partly_editable(&self, file: &str) -> bool {
        let keyed = |surfaces: &[Surface]| surfaces.iter().any(|s| s.is_keyed() && s.covers_file(file));
        if self.allows(file, &[]) { keyed(&self.pinned) } else { keyed(&self.editable) || keyed(&self.exceptions) }
    }

    /// Whether `keys` lies on the way to an editable key.
    pub fn leads_to_editable(&self, file: &str, keys: &[String]) -> bool {
        self.editable.iter().any(|surface| surface.keys.len() > keys.len() && surface.overlaps(file, keys))
    }

    /// The editable surfaces that no pin closes altogether.
    pub fn open(&self) -> impl Iterator<Item = &Surface> {
        let itself = |surface: &&Surface| self.allows(surface.files.glob().glob(), &surface.keys);
        self.editable.iter().filter(itself).chain(self.exceptions.iter().filter(itself))
    }
}
