//! Whose fault a failed call is: the provider's, the profile's or the caller's.

use std::sync::atomic::Ordering;
use std::time::Duration;

use hyper::{HeaderMap, StatusCode};
use serde_json::Value;

use super::{Fault, Provider};
use crate::spec::{Problem, single_spaced};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(300);
/// About 90 seconds for a provider that is known to work, and 7 for one that may be a slip in the profile.
const RETRIES: u32 = 8;
const RETRIES_UNPROVEN: u32 = 4;
/// Parts of the types and codes by which providers say that a key is bad or has no credit, whatever the status.
const ACCOUNT_KINDS: [&str; 9] = [
    "authentication_error",
    "billing",
    "credit_balance",
    "insufficient_quota",
    "invalid_api_key",
    "ip_not_",
    "organization_on_hold",
    "spend_limit",
    "usage_limit",
];
/// How their messages start where they have no such code.
const ACCOUNT_MESSAGES: [&str; 8] = [
    "API key expired",
    "API key not valid",
    "Incorrect API key",
    "Key limit exceeded",
    "Please pass a valid API key",
    "This organization has been disabled",
    "You have reached your specified",
    "Your credit balance is too low",
];
/// Parts of the types and codes that blame the request, for an error that has no status.
const REQUEST_KINDS: [&str; 6] = ["content_", "context", "image", "invalid", "policy", "too_large"];
/// What tells a 403 for the request's content from one for the account.
const CONTENT_WORDS: [&str; 5] = ["flagged", "guardrail", "media_urls", "moderation", "policy_violation"];

/// A failure of the provider's, which may pass.
pub struct Setback {
    pub cause: String,
    asked_pause: Option<Duration>,
    is_rate_limit: bool,
}

impl Setback {
    pub fn new(cause: String) -> Self {
        Self { cause, asked_pause: None, is_rate_limit: false }
    }

    pub fn unreachable(provider: &Provider, error: reqwest::Error) -> Self {
        let address = provider.url("").origin().ascii_serialization();
        Self::new(format!("no answer from {address}: {}", anyhow::Error::from(error.without_url()).root_cause()))
    }

    /// How long to wait before the next try. `None` if there is to be none.
    pub fn pause(&self, retry: u32, has_answered: bool) -> Option<Duration> {
        let retries = if has_answered || self.is_rate_limit { RETRIES } else { RETRIES_UNPROVEN };
        // Jitter keeps parallel trials from coming back together.
        let usual = || (FIRST_PAUSE * (1 << retry)).min(LONGEST_PAUSE).mul_f64(rand::random_range(0.75..1.0));
        (retry < retries).then(|| self.asked_pause.unwrap_or_else(usual)).filter(|pause| *pause <= LONGEST_ASKED_PAUSE)
    }
}

/// `None` if the fault is in the request, so that the caller is to have the answer.
pub fn judge(
    provider: &Provider,
    status: StatusCode,
    headers: &HeaderMap,
    error: &Value,
) -> Result<Option<Setback>, Fault> {
    // An error that came with a status of success, as in a stream, may name the status that it stands for.
    let named = error["code"].as_u64().filter(|code| status.is_success() && (400..600).contains(code));
    let (said, code) = (message(error), named.unwrap_or(status.as_u16().into()));
    let kinds = [&error["type"], &error["code"], &error["details"]["error_code"]];
    let kinds = kinds.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
    let is_of = |parts: &[&str]| parts.iter().any(|part| kinds.contains(part));
    if code == 403 && (is_of(&CONTENT_WORDS) || CONTENT_WORDS.iter().any(|word| said.contains(word))) {
        return Ok(None);
    }
    let is_unproven = !provider.has_answered.load(Ordering::Relaxed);
    let reject = |what: &str, hint: String| {
        let cause = format!("the provider of the model `{}` {what} (HTTP {code}): {said}", provider.id);
        Err(Fault::Rejected(Problem::new(cause, hint)))
    };
    let asked_pause = asked_pause(headers);
    let names_account = is_of(&ACCOUNT_KINDS) || ACCOUNT_MESSAGES.iter().any(|start| said.starts_with(start));
    // OpenRouter gives 402 with a pause while calls under way hold the credit.
    if code == 401 || (code == 402 && asked_pause.is_none()) || names_account || (code == 403 && is_unproven) {
        let hint = match provider.spec.key_variable() {
            Some(name) => format!("check the key in {name} and its credit, and run the same command again"),
            None => "name the key's variable in the model's `api_key_env`".to_owned(),
        };
        return reject("refused the key", hint);
    }
    let lacks_model = is_of(&["model_not_found", "DeploymentNotFound"]) || (code == 404 && said.starts_with("model"));
    if lacks_model || (is_unproven && matches!(code, 300..400 | 404 | 405)) {
        return reject(
            "has no such model or path",
            "check `model` and `base_url`, and that the server speaks the agent's format".into(),
        );
    }
    let advice = headers.get("x-should-retry").and_then(|advice| advice.to_str().ok()?.parse::<bool>().ok());
    let is_providers = match code {
        200..300 => !is_of(&REQUEST_KINDS),
        300..400 | 402 | 403 | 407..=409 | 429 | 498.. => true,
        _ => advice == Some(true),
    };
    let asked_pause = if advice == Some(false) { Some(Duration::MAX) } else { asked_pause };
    let cause = if code < 300 { said } else { format!("HTTP {code}: {said}") };
    Ok(is_providers.then_some(Setback { cause, asked_pause, is_rate_limit: code == 429 || is_of(&["rate_limit"]) }))
}

fn message(error: &Value) -> String {
    let text = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
    single_spaced(&text).chars().take(300).collect()
}

fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok().map(str::trim);
    let until = |date: &str| {
        let time = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(time.duration_since(jiff::Timestamp::now()).as_secs_f64().max(0.0))
    };
    let precise = header("retry-after-ms").and_then(|text| Some(text.parse::<f64>().ok()? / 1000.0));
    let seconds = precise.or_else(|| header("retry-after").and_then(|text| text.parse().ok().or_else(|| until(text))));
    Duration::try_from_secs_f64(seconds?).ok()
}
