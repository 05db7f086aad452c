//! A profile's `models`, and who calls them.

use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Problem;
use super::agent::AgentModel;

#[derive(Clone, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSpec {
    pub provider: String,
    pub model: String,
    pub base_url: Option<String>,
    pub api_key_env: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
}

/// US dollars for a million tokens.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Prices {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    /// For what is kept an hour or more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cache_write_long: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    Agent,
    Proposer,
    Analyst,
    Judge,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, Eq, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum CodingAgent {
    Codex,
    Claude,
    MiniSweAgent,
}

impl ModelSpec {
    /// The variable that holds its key. A server of the user's own needs none unless the profile names one.
    pub fn key_variable(&self) -> Option<String> {
        let provider = self.provider.to_uppercase();
        let is_hosted = self.base_url.is_none() && provider != "OLLAMA";
        self.api_key_env
            .clone()
            .or_else(|| is_hosted.then(|| format!("{}_API_KEY", provider.trim_end_matches("_RESP"))))
    }
}

impl From<&AgentModel> for ModelSpec {
    fn from(model: &AgentModel) -> Self {
        let in_settings = || Some(model.settings.get("base_url")?.as_str()?.to_owned());
        Self {
            provider: model.provider.clone(),
            model: model.model.clone(),
            base_url: model.base_url.clone().or_else(in_settings),
            api_key_env: model.api_key_env.clone(),
            prices: None,
        }
    }
}

impl Role {
    pub const ALL: [Self; 4] = [Self::Agent, Self::Proposer, Self::Analyst, Self::Judge];

    pub fn name(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::Proposer => "proposer",
            Self::Analyst => "analyst",
            Self::Judge => "judge",
        }
    }

    /// The role's own entry in a table of models, else `default`.
    pub fn pick<T>(self, models: &BTreeMap<String, T>) -> Option<&T> {
        models.get(self.name()).or_else(|| models.get("default"))
    }

    /// Whether a key of `models` is `default` or a role's.
    pub fn is_reserved(id: &str) -> bool {
        id == "default" || Self::ALL.iter().any(|role| role.name() == id)
    }

    pub fn lacks_model(self) -> Problem {
        let hint = "add `models: {default: {provider: openai, model: NAME}}` to the profile; see docs/models.md";
        Problem::new(format!("there is no model for the {self}"), hint)
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl CodingAgent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Codex => "codex",
            Self::Claude => "claude",
            Self::MiniSweAgent => "mini-swe-agent",
        }
    }
}

impl fmt::Display for CodingAgent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
