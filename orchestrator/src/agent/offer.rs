//! What a task gives its agent beside the instruction: MCP servers, skills and an earlier conversation.

use std::collections::BTreeMap;

use anyhow::Result;
use genai::chat::{ChatMessage, ContentPart, ToolResponse};
use serde_json::json;

use super::Occasion;
use super::builtin::skills::{self, Skill};
use crate::sandbox::Bundle;
use crate::spec::{Problem, TaskServer};
use crate::trace::{self, Source, Step};

const HISTORY_FILE: &str = "/trajectory.json";
const MAX_SKILL_BYTES: u64 = 256 << 20;

pub(super) struct Offer {
    /// With the variables in their headers filled in.
    pub servers: Vec<TaskServer>,
    skills_dir: String,
    skills: Vec<Skill>,
    history: Vec<Step>,
}

impl Offer {
    pub async fn of(occasion: &Occasion<'_>) -> Result<Self> {
        let Occasion { pod, task, .. } = occasion;
        let (skills_dir, mut skills) = (pod.absolute(task.skills_dir.as_deref().unwrap_or_default()), Vec::new());
        if task.skills_dir.is_some() {
            let copy = tempfile::tempdir()?;
            pod.fetch(&skills_dir, &copy.path().join("skills"), MAX_SKILL_BYTES, Default::default()).await?;
            skills = skills::within(&copy.path().join("skills"));
        }
        let history = task.history.as_deref().map(trace::read).transpose()?.and_then(|mut all| all.pop());
        Ok(Self {
            servers: servers(occasion)?,
            skills_dir,
            skills,
            history: history.map(|it| it.steps).unwrap_or_default(),
        })
    }

    /// For an agent of the user's own, which makes of them what it will.
    pub async fn variables(occasion: &Occasion<'_>) -> Result<BTreeMap<String, String>> {
        let Occasion { pod, task, .. } = occasion;
        if let Some(history) = &task.history {
            let mut files = Bundle::default();
            files.copy(history, HISTORY_FILE, &task.dir)?;
            pod.put(files).await?;
        }
        let servers = Some(servers(occasion)?).filter(|servers| !servers.is_empty());
        let variables = [
            ("TRUEUP_MCP_SERVERS", servers.map(|servers| json!(servers).to_string())),
            ("TRUEUP_SKILLS_DIR", task.skills_dir.clone()),
            ("TRUEUP_TRAJECTORY", task.history.as_ref().map(|_| HISTORY_FILE.to_owned())),
        ];
        Ok(variables.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect())
    }

    pub fn with_skills(&self, prompt: &str) -> String {
        skills::offer_at(prompt, &self.skills_dir, &self.skills)
    }

    /// The earlier conversation, as messages. The agent keeps its own system prompt.
    pub fn messages(&self) -> Vec<ChatMessage> {
        let mut messages = Vec::new();
        for step in self.conversation() {
            let text = Some(step.message.text()).filter(|text| !text.trim().is_empty());
            if step.source == Source::User {
                messages.extend(text.map(ChatMessage::user));
                continue;
            }
            let calls = step.tool_calls.iter().map(|call| {
                ContentPart::ToolCall(genai::chat::ToolCall {
                    call_id: call.tool_call_id.clone(),
                    fn_name: call.function_name.clone(),
                    fn_arguments: json!(call.arguments),
                    thought_signatures: None,
                })
            });
            let said: Vec<_> = text.map(ContentPart::from).into_iter().chain(calls).collect();
            messages.extend((!said.is_empty()).then(|| ChatMessage::assistant(said)));
            // A provider refuses a call that has no result.
            let results = step.calls().map(|(call, result)| {
                ToolResponse::new(&call.tool_call_id, result.map_or("(no result)".into(), |it| it.content.text()))
            });
            messages.extend((!step.tool_calls.is_empty()).then(|| results.collect::<Vec<_>>().into()));
            let loose = step.results().iter().filter(|result| result.source_call_id.is_none());
            messages.extend(loose.map(|result| ChatMessage::user(result.content.text())));
        }
        messages
    }

    /// The prompt after the earlier conversation, for a program that takes nothing else.
    pub fn with_history(&self, prompt: &str) -> String {
        let told = self.conversation().map(|step| {
            let calls = step
                .tool_calls
                .iter()
                .map(|call| format!("\n[called {}: {}]", call.function_name, json!(call.arguments)));
            let results = step.results().iter().map(|result| format!("\n[result: {}]", result.content.text()));
            let speaker = if step.source == Source::User { "User" } else { "You" };
            format!("{speaker}: {}{}\n\n", step.message.text(), calls.chain(results).collect::<String>())
        });
        match told.collect::<String>() {
            told if told.is_empty() => prompt.to_owned(),
            told => format!("Our conversation so far:\n\n{told}User: {prompt}"),
        }
    }

    fn conversation(&self) -> impl Iterator<Item = &Step> {
        self.history.iter().filter(|step| step.source != Source::System)
    }
}

pub(super) fn servers(occasion: &Occasion) -> Result<Vec<TaskServer>, Problem> {
    let mut servers = occasion.task.mcp_servers.clone();
    for value in servers.iter_mut().flat_map(|server| server.headers.values_mut()) {
        *value = occasion.variables.expand_within(value)?;
    }
    Ok(servers)
}
