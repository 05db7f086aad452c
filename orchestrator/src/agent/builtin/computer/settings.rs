//! `harnesses.ID.settings.computer` of an agent.yaml.

use std::num::NonZeroUsize;

use serde::Deserialize;

const USUAL_SCREENSHOTS: usize = 3;

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ComputerSettings {
    pub tool: ToolKind,
    keep_screenshots: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    /// The provider's newest, where its format has one.
    #[default]
    Native,
    Functions,
    /// Anthropic's single tool, for models from before its toolset.
    #[serde(rename = "computer_20251124")]
    Single,
}

impl ComputerSettings {
    /// Of the pictures in a conversation, oldest first, those that should leave it now.
    /// They leave in batches, since each change to the past spoils the provider's cache.
    pub fn outdated<T>(&self, mut pictures: Vec<T>) -> Vec<T> {
        let keep = self.keep_screenshots.map_or(USUAL_SCREENSHOTS, usize::from);
        pictures.truncate(if pictures.len() > keep.saturating_mul(2) { pictures.len() - keep } else { 0 });
        pictures
    }
}
