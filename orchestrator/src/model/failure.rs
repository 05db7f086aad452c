//! Whose fault a failed call is: the provider's, the profile's or the caller's.

use std::sync::atomic::Ordering;
use std::time::Duration;

use hyper::{HeaderMap, StatusCode};
use serde_json::Value;

use super::{Fault, Provider};
use crate::spec::Problem;

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_secs(300);
/// About 90 seconds for a provider that is known to work, and 7 for one that may be a slip in the profile.
const RETRIES: u32 = 8;
const RETRIES_UNPROVEN: u32 = 4;
/// How providers that do not use 401 and 402 say that a key is bad or has no credit.
const KEY_MESSAGES: [&str; 4] =
    ["API key not valid", "Please pass a valid API key", "Incorrect API key", "Your credit balance is too low"];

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
    body: &Value,
    text: &str,
) -> Result<Option<Setback>, Fault> {
    let error = body.get(0).unwrap_or(body).get("error").cloned().unwrap_or_else(|| text.into());
    let (said, code) = (message(&error), status.as_u16());
    let is_unproven = !provider.has_answered.load(Ordering::Relaxed);
    let reject = |what: &str, hint: String| {
        let cause = format!("the provider of the model `{}` {what} (HTTP {code}): {said}", provider.id);
        Err(Fault::Rejected(Problem::new(cause, hint)))
    };
    let names_key = error["code"] == "insufficient_quota" || KEY_MESSAGES.iter().any(|start| said.starts_with(start));
    if matches!(code, 401 | 402) || names_key || (code == 403 && is_unproven) {
        let hint = match provider.spec.key_variable() {
            Some(name) => format!("check the key in {name} and its credit, and run the same command again"),
            None => "name the key's variable in the model's `api_key_env`".to_owned(),
        };
        return reject("refused the key", hint);
    }
    if is_unproven && (code == 404 || status.is_redirection()) {
        return reject(
            "has no such model or path",
            "check `model` and `base_url`, and that the server speaks the agent's format".into(),
        );
    }
    let may_pass =
        status.is_server_error() || matches!(code, 408 | 409 | 429) || (status.is_success() && is_providers(&error));
    let cause = format!("HTTP {code}: {said}");
    Ok(may_pass.then(|| Setback { cause, asked_pause: asked_pause(headers), is_rate_limit: code == 429 }))
}

/// For an error that came with a status of success, as in a stream.
pub fn is_providers(error: &Value) -> bool {
    let kinds = [&error["type"], &error["code"]].into_iter().filter_map(Value::as_str);
    let is_callers = |kind: &str| ["invalid", "context", "content_"].iter().any(|word| kind.contains(word));
    error["code"] != 400 && !kinds.into_iter().any(is_callers)
}

pub fn message(error: &Value) -> String {
    let text = error["message"].as_str().or(error.as_str()).map_or_else(|| error.to_string(), str::to_owned);
    text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(300).collect()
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
