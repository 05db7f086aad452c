//! Where a model of the profile is served, in which format, and at what price.

use std::sync::atomic::AtomicBool;

use futures::FutureExt;
use genai::ModelIden;
use genai::adapter::AdapterKind;
use url::Url;

use super::Wire;
use super::wire::Tokens;
use crate::spec::{HostVariables, ModelSpec, Problem, conceal};

/// Providers that genai does not know, or whose own format is none of the three: their OpenAI-compatible address.
const COMPATIBLE: [(&str, &str); 6] = [
    ("cohere", "https://api.cohere.ai/compatibility/v1"),
    ("gemini", "https://generativelanguage.googleapis.com/v1beta/openai"),
    ("google", "https://generativelanguage.googleapis.com/v1beta/openai"),
    ("nvidia", "https://integrate.api.nvidia.com/v1"),
    ("ollama", "http://localhost:11434/v1"),
    ("ollama_cloud", "https://ollama.com/v1"),
];
const NEED_BASE_URL: [&str; 3] = ["bedrock_api", "gemini_ix", "vertex"];
const CACHE_WRITE_FACTOR: f64 = 1.25;
const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

pub struct Provider {
    /// Its key under `models`.
    pub id: String,
    pub spec: ModelSpec,
    /// The format that trueup's own client speaks to it.
    pub wire: Wire,
    base: Url,
    /// Whether the user gave the address.
    is_users: bool,
    pub(super) key: Option<String>,
    /// Whether any call has succeeded. Until then a failure is more likely a mistake in the profile.
    pub(super) has_answered: AtomicBool,
}

impl Provider {
    /// Checks all but the key, which `check_key` does.
    pub fn new(id: &str, spec: &ModelSpec, variables: &HostVariables) -> Result<Self, Problem> {
        let provider = spec.provider.to_lowercase();
        let wire = match provider.as_str() {
            "anthropic" | "minimax" => Wire::Messages,
            "openai_resp" => Wire::Responses,
            _ => Wire::Chat,
        };
        let refuse = |what: &str, hint: &str| Problem::new(format!("the model `{id}` {what}"), hint);
        let has_variable = matches!(provider.as_str(), "openai" | "openai_resp" | "anthropic");
        let variable = format!("{}_BASE_URL", provider.trim_end_matches("_resp").to_uppercase());
        let given =
            spec.base_url.clone().or_else(|| variables.get(&variable).filter(|url| has_variable && !url.is_empty()));
        let is_users = given.is_some();
        let base = given.or_else(|| usual_address(&provider)).ok_or_else(|| {
            let hint =
                "name a provider such as openai or anthropic, or give the `base_url` of an OpenAI-compatible server";
            refuse(&format!("has the provider `{}`, whose address is not known", spec.provider), hint)
        })?;
        let base = Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let base = base.ok_or_else(|| refuse("has a `base_url` that is no URL", "write it as http://HOST:PORT/v1"))?;
        let prices = spec
            .prices
            .iter()
            .flat_map(|p| [Some(p.input), Some(p.output), p.cached_input, p.cache_write, p.cache_write_long]);
        if prices.flatten().any(|price| !price.is_finite() || price < 0.0) {
            return Err(refuse("has a price below zero", "give US dollars for a million tokens"));
        }
        let key = key_of(spec, variables);
        Ok(Self {
            id: id.to_owned(),
            spec: spec.clone(),
            wire,
            base,
            is_users,
            key,
            has_answered: AtomicBool::new(false),
        })
    }

    pub fn check_key(&self) -> Result<(), Problem> {
        check(&self.id, &self.spec, self.key.as_deref())
    }

    /// `check_key`, for a model that may have other faults.
    pub fn check_key_of(id: &str, spec: &ModelSpec, variables: &HostVariables) -> Result<(), Problem> {
        check(id, spec, key_of(spec, variables).as_deref())
    }

    /// The gateway does not translate. A server of the user's own may speak all three formats.
    pub fn may_speak(&self, wire: Wire) -> bool {
        self.is_users || (wire == Wire::Messages) == (self.wire == Wire::Messages)
    }

    /// The model as LiteLLM must name it, to call the gateway in this provider's format.
    pub fn litellm_name(&self) -> String {
        format!("{}/{}", if self.wire == Wire::Messages { "anthropic" } else { "openai" }, self.spec.model)
    }

    pub fn url(&self, path: &str) -> Url {
        // Anthropic's clients take an address without `/v1`, and OpenAI's one with it.
        let base = self.base.path().trim_end_matches('/');
        let lacks_version = base.is_empty() || (self.wire == Wire::Messages && !base.ends_with("/v1"));
        let mut url = self.base.clone();
        url.set_path(&format!("{base}{}/{path}", if lacks_version { "/v1" } else { "" }));
        url
    }

    pub(super) fn cost(&self, tokens: Tokens) -> Option<f64> {
        let prices = self.spec.prices?;
        let fresh = tokens.input.saturating_sub(tokens.cache_read + tokens.cache_written);
        let brief = tokens.cache_written.saturating_sub(tokens.cache_written_long);
        let parts = [
            (fresh, prices.input),
            (tokens.cache_read, prices.cached_input.unwrap_or(prices.input)),
            (brief, prices.cache_write.unwrap_or(prices.input * CACHE_WRITE_FACTOR)),
            (tokens.cache_written_long, prices.cache_write_long.unwrap_or(prices.input * LONG_CACHE_WRITE_FACTOR)),
            (tokens.output, prices.output),
        ];
        Some(parts.iter().map(|(count, price)| *count as f64 * price).sum::<f64>() / 1e6)
    }

    /// Providers quote the key in some errors.
    pub(super) fn scrub(&self, text: String) -> String {
        match &self.key {
            Some(key) => conceal(text, key),
            None => text,
        }
    }
}

fn key_of(spec: &ModelSpec, variables: &HostVariables) -> Option<String> {
    Some(variables.get(&spec.key_variable()?)?.trim().to_owned()).filter(|key| !key.is_empty())
}

fn check(id: &str, spec: &ModelSpec, key: Option<&str>) -> Result<(), Problem> {
    let Some(name) = spec.key_variable() else { return Ok(()) };
    let fault = match key {
        None => "is not set",
        Some(key) if !key.bytes().all(|byte| byte.is_ascii_graphic()) => "holds a space or a letter that no key has",
        Some(_) => return Ok(()),
    };
    let cause = format!("the key {name}, for the model `{id}`, {fault}");
    Err(Problem::new(cause, "export it, or put it in a .env beside the profile"))
}

fn usual_address(provider: &str) -> Option<String> {
    if let Some((_, address)) = COMPATIBLE.iter().find(|(name, _)| *name == provider) {
        return Some((*address).to_owned());
    }
    let kind = AdapterKind::from_lower_str(provider).filter(|_| !NEED_BASE_URL.contains(&provider))?;
    // This is a look-up in genai's table, and never waits.
    let config = genai::ClientConfig::default();
    let target = config.resolve_service_target(ModelIden::new(kind, "")).now_or_never()?.ok()?;
    Some(target.endpoint.base_url().to_owned())
}
