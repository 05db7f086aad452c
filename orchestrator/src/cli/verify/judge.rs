//! The model that a rubric's judge rows ask: the one that a trial's verifier is given a route to.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use tokio::runtime::Runtime;
use trueup_verifier::rubric::{Judge, Opinion};

use crate::model::{Gateway, Ticket};
use crate::spec::{HostVariables, ModelSpec, Role};

pub struct RoutedJudge {
    ticket: Ticket,
    cache: Option<PathBuf>,
    runtime: Runtime,
}

impl RoutedJudge {
    /// `None` unless both the model and its address are given, so that no provider is ever called by default.
    pub fn from_environment() -> Result<Option<Self>> {
        let variable = |name| std::env::var(name).ok();
        let (Some(model), Some(url)) = (variable("TRUEUP_MODEL"), variable("OPENAI_BASE_URL")) else { return Ok(None) };
        let provider = match variable("TRUEUP_MODEL_PATH").as_deref() {
            Some("messages") => "anthropic",
            Some("responses") => "openai_resp",
            _ => "openai",
        };
        let key = variable("OPENAI_API_KEY").map(|_| "OPENAI_API_KEY");
        let spec: ModelSpec =
            serde_json::from_value(json!({"provider": provider, "model": model, "base_url": url, "api_key_env": key}))?;
        let ticket =
            Gateway::new(&[("default".to_owned(), spec)].into(), &HostVariables::default()).ticket(Role::Judge)?;
        Ok(Some(Self { ticket, cache: variable("TRUEUP_JUDGED").map(PathBuf::from), runtime: Runtime::new()? }))
    }
}

impl Judge for RoutedJudge {
    fn model(&self) -> &str {
        self.ticket.model()
    }

    fn cache(&self) -> Option<&Path> {
        self.cache.as_deref()
    }

    fn ask(&self, brief: &str, work: &str) -> Result<Opinion, String> {
        let schema = json!({
            "type": "object",
            "properties": {"reason": {"type": "string"}, "score": {"type": "number", "description": "From 0 to 1"}},
            "required": ["reason", "score"],
            "additionalProperties": false,
        });
        self.runtime.block_on(self.ticket.chat().json(brief, work, &schema)).map_err(|error| format!("{error:#}"))
    }
}
