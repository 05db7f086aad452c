//! The actions as ordinary tools, for any model that can see.

use anyhow::Result;
use genai::chat::{ChatMessage, ContentPart, Tool};

use super::ComputerSettings;
use crate::agent::builtin::skills::{SKILL_FILE, Skill};
use crate::agent::builtin::tools::Outcome;
use crate::session::desktop::Desktop;
use crate::spec::{Action, read_text};
use crate::trace::ToolCall;

pub(super) const REMOVED: &str = "[An older screenshot was here.]";

#[derive(Clone, Copy)]
pub struct Computer<'a> {
    pub desktop: &'a Desktop,
    pub settings: ComputerSettings,
}

impl Computer<'_> {
    pub fn definitions() -> Vec<Tool> {
        let tools = Action::tools().into_iter();
        tools
            .map(|tool| Tool::new(tool.name).with_description(tool.description).with_schema(tool.schema.into()))
            .collect()
    }

    /// With no tool to read a file, the model is given each skill whole.
    pub fn system(&self, prompt: &str, skills: &[Skill]) -> String {
        let skills = skills.iter().filter_map(|skill| read_text(&skill.dir.join(SKILL_FILE)).ok());
        let parts = [prompt.to_owned(), self.desktop.introduction()].into_iter().chain(skills);
        parts.map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    pub async fn call(&self, call: &ToolCall) -> Result<Outcome> {
        let seen = self.desktop.call(&call.function_name, call.arguments.clone().into()).await?;
        Ok(Outcome { text: seen.text, images: seen.picture.into_iter().collect(), is_error: seen.refused })
    }

    pub fn forget_old_screenshots(&self, messages: &mut [ChatMessage]) {
        let parts = messages.iter_mut().flat_map(|message| message.content.iter_mut());
        for picture in self.settings.outdated(parts.filter(|part| matches!(part, ContentPart::Binary(_))).collect()) {
            *picture = REMOVED.into();
        }
    }
}
