//! A model named on the command line, for trials that have no profile.

use std::path::Path;

use anyhow::{Context, Result};

use crate::agent::CodingCli;
use crate::model::Gateway;
use crate::spec::{CodingAgent, HostVariables, ModelSpec, Prices, Problem, Role};
use crate::trial::BenchOptions;

#[derive(clap::Args)]
pub struct ModelArgs {
    /// The model of a coding agent, and of tests that ask one
    #[arg(long, value_name = "NAME")]
    pub model: Option<String>,
    /// Default: anthropic for claude or a model of that name, else openai
    #[arg(long, requires = "model")]
    provider: Option<String>,
    /// A server of your own. Default: OPENAI_BASE_URL or ANTHROPIC_BASE_URL, else the provider's
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
    /// The variable that holds the key. Default: the provider's usual one
    #[arg(long, value_name = "VARIABLE", requires = "model")]
    api_key_env: Option<String>,
    /// US dollars for a million tokens
    #[arg(long, value_name = "INPUT,OUTPUT[,CACHED]", requires = "model", value_parser = prices)]
    prices: Option<Prices>,
    /// Make no call that would take the cost past this
    #[arg(long, value_name = "USD", requires = "prices", value_parser = cap)]
    max_cost_usd: Option<f64>,
}

impl ModelArgs {
    /// Options whose gateway serves the model to every role. A .env in the working folder may hold the key.
    pub fn options(&self, coding: Option<CodingAgent>) -> Result<BenchOptions, Problem> {
        let Some(name) = &self.model else {
            let needed = coding.map(|agent| Problem::new(format!("{agent} needs a model"), "add --model NAME"));
            return needed.map_or(Ok(BenchOptions::default()), Err);
        };
        // Coding agents write a model as `PROVIDER/NAME`, but at a given provider a name may hold a slash of its own.
        let prefixed = name
            .split_once('/')
            .filter(|(start, _)| self.provider.is_none() && ["openai", "anthropic"].contains(start));
        let is_claude =
            coding == Some(CodingAgent::Claude) || (coding != Some(CodingAgent::Codex) && name.starts_with("claude"));
        let usual = self.provider.as_deref().unwrap_or(if is_claude { "anthropic" } else { "openai" });
        let (provider, model) = prefixed.unwrap_or((usual, name));
        let spec = ModelSpec {
            provider: provider.to_owned(),
            model: model.to_owned(),
            base_url: self.base_url.clone(),
            api_key_env: self.api_key_env.clone(),
            prices: self.prices,
        };
        let mut variables = HostVariables::beside(Path::new("."))?;
        variables.withhold([&spec]);
        let gateway = Gateway::new(&[("default".to_owned(), spec)].into(), &variables);
        gateway.limit(&crate::spec::Budget { max_cost_usd: self.max_cost_usd, ..Default::default() }, 0.0, 0.0);
        let ticket = gateway.ticket(Role::Agent).map_err(|problem| Problem {
            hint: problem.hint.replace("beside the profile", "in this folder"),
            ..problem
        })?;
        coding.map(|agent| CodingCli(agent).check(ticket.provider())).transpose()?;
        Ok(BenchOptions { gateway, variables, ..BenchOptions::default() })
    }
}

fn amount(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|amount| (0.0..f64::INFINITY).contains(amount))
}

fn cap(text: &str) -> Result<f64> {
    amount(text).filter(|cap| *cap > 0.0).context("give a number above 0")
}

fn prices(text: &str) -> Result<Prices> {
    match text.split(',').map(amount).collect::<Option<Vec<_>>>().context("give numbers of 0 or more")?[..] {
        [input, output] => Ok(Prices { input, output, cached_input: None, cache_write: None, cache_write_long: None }),
        [input, output, cached] => {
            Ok(Prices { input, output, cached_input: Some(cached), cache_write: None, cache_write_long: None })
        }
        _ => anyhow::bail!("give two or three prices, such as 3,15,0.3"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_amount_that_would_lift_the_cap_is_refused() {
        for bad in ["nan", "inf", "-1", "much"] {
            assert!(cap(bad).is_err() && prices(&format!("1,{bad}")).is_err(), "{bad}");
        }
        assert!(cap("0").is_err() && cap("0.5").is_ok() && prices("0, 15,0.3").is_ok());
    }
}
