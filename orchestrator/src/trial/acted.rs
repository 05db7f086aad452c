//! acted.json: what is kept of the agent's half of a trial.

use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::metering::Metered;
use crate::journal::{copy_tree, fresh_dir, sync_tree, write_json};
use crate::trace::Measured;

const ACTED_FILE: &str = "acted.json";

/// How the agent's half ended. With a separate verifier this is stored, so that the agent is never paid for twice.
#[derive(Debug, Default, Deserialize, Serialize)]
pub struct Acted {
    /// To follow the words "the agent".
    pub failure: Option<String>,
    /// Its work is not graded at all.
    pub disqualified: bool,
    pub seconds: f64,
    #[serde(default)]
    pub metered: Metered,
    /// On a desktop.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actions: Option<u32>,
    #[serde(default)]
    pub remarks: Vec<String>,
}

impl Acted {
    /// The stored half of this attempt, or of the attempt before, whose verifier failed.
    pub fn recover(dir: &Path, earlier: Option<&Path>) -> Result<Option<Self>> {
        if let Some(acted) = Self::read(dir) {
            return Ok(Some(acted));
        }
        let Some((earlier, acted)) = earlier.and_then(|earlier| Some((earlier, Self::read(earlier)?))) else {
            return Ok(None);
        };
        fresh_dir(dir)?;
        for part in ["agent", "artifacts"] {
            copy_tree(&earlier.join(part), &dir.join(part))?;
        }
        // The earlier attempt has accounted for the time.
        let acted = Self { seconds: 0.0, ..acted };
        acted.store(dir)?;
        Ok(Some(acted))
    }

    pub fn read(dir: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(dir.join(ACTED_FILE)).ok()?).ok()
    }

    pub fn measured(&self) -> Vec<Measured> {
        self.metered.iter().map(|(name, value)| Measured { name: name.clone(), value: *value }).collect()
    }

    pub fn store(&self, dir: &Path) -> Result<()> {
        sync_tree(dir)?;
        write_json(&dir.join(ACTED_FILE), self)
    }
}
