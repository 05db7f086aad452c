//! Codex, Claude Code and mini-swe-agent, run in our sandbox with their own turned off.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Occasion;
use super::coding_servers::Introduction;
use super::offer::Offer;
use super::setup::Installation;
use crate::model::{Provider, Ticket, Wire};
use crate::sandbox::{Backend, Blueprint, Bundle, Exec, Finished, Mount, Pod};
use crate::spec::{CodingAgent, Image, Problem};

const HOME: &str = "/opt/coding-agent";
const PROMPT_FILE: &str = "/tmp/trueup-prompt.md";
/// Carries the file of MCP servers into the sandbox. Every user of the machine can read a command line.
const SERVERS_VARIABLE: &str = "TRUEUP_MCP_CONFIG";
const MINI: &str = include_str!("python/mini.py");

/// One of the three programs.
#[derive(Clone, Copy)]
pub struct CodingCli(pub CodingAgent);

impl CodingCli {
    /// Fails if the provider is known not to speak the program's format.
    pub fn check(self, provider: &Provider) -> Result<(), Problem> {
        let wire = match self.0 {
            CodingAgent::Codex => Wire::Responses,
            CodingAgent::Claude => Wire::Messages,
            CodingAgent::MiniSweAgent => return Ok(()),
        };
        let cause = format!("{} calls /v1/{}, which {} does not serve", self.0, wire.path(), provider.spec.provider);
        provider
            .may_speak(wire)
            .then_some(())
            .ok_or_else(|| Problem::new(cause, "choose another provider, or mini-swe-agent"))
    }

    /// The releases whose flags and traffic are tested.
    pub(super) fn packages(self) -> &'static str {
        match self.0 {
            CodingAgent::Codex => "openai-codex-cli-bin==0.173.0",
            CodingAgent::Claude => "--no-deps claude-agent-sdk==0.2.205",
            CodingAgent::MiniSweAgent => "mini-swe-agent==2.4.6 litellm==1.99.4",
        }
    }

    /// Installs it from PyPI, once, and mounts it in a sandbox that has not started. The toolbox needs its Python pack.
    pub async fn equip(self, backend: &dyn Backend, blueprint: &mut Blueprint) -> Result<()> {
        // The other two are programs that stand alone, so one copy serves every image.
        let needs_python = self.0 == CodingAgent::MiniSweAgent;
        let image = if needs_python { blueprint.image.clone() } else { Image::Toolbox { freecad: false } };
        let installation = Installation::of_packages(self.0.name(), self.packages(), &image);
        blueprint.mounts.push(Mount::new(installation.provide(backend).await?, HOME));
        Ok(())
    }

    /// Runs it to its end in a sandbox that has `equip`'s mount and the ticket's route.
    /// Afterwards, `ticket.close()` tells whether the provider failed, and `ticket.trajectory()` what was done and said.
    pub async fn run(
        self,
        pod: &Pod,
        ticket: &Ticket,
        prompt: &str,
        env: BTreeMap<String, String>,
        user: Option<&str>,
        limit: Duration,
    ) -> Result<Finished> {
        Self::finish(pod, ticket, prompt, self.exec(ticket, env, &Introduction::default()).user(user), limit).await
    }

    /// As `run`, on a task and with all that the task offers.
    pub(super) async fn attempt(self, occasion: &Occasion<'_>, ticket: &Ticket) -> Result<Finished> {
        let Occasion { pod, task, limit, .. } = *occasion;
        let offer = Offer::of(occasion).await?;
        let servers = Introduction::new(self.0, &offer.servers, pod).await?;
        let prompt = offer.with_skills(&offer.with_history(&task.instruction)) + &servers.words;
        let exec = self.exec(ticket, occasion.env(BTreeMap::new()), &servers);
        Self::finish(pod, ticket, &prompt, exec.user(task.agent.user.as_deref()), limit).await
    }

    fn exec(self, ticket: &Ticket, env: BTreeMap<String, String>, servers: &Introduction) -> Exec {
        // Their settings and logs go to a folder of their own, whatever the image's home is.
        let home = self.home_variable();
        let save =
            |file: &str| format!(r#"printf %s "${SERVERS_VARIABLE}" > "${home}/{file}"; unset {SERVERS_VARIABLE};"#);
        let introduce = match self.0 {
            _ if servers.config.is_none() => String::new(),
            CodingAgent::Codex => save("config.toml"),
            _ => format!(r#"{} set -- "$@" --mcp-config "${home}/servers.json";"#, save("servers.json")),
        };
        let start = format!(r#"export {home}=$(mktemp -d); {introduce} exec "$@" < {PROMPT_FILE}"#);
        let argv = ["bash", "-c", &start, "bash"].map(str::to_owned).into_iter().chain(self.argv(ticket));
        Exec::new(argv.chain(servers.flags.clone()))
            .env(ticket.admit(env))
            .env(self.variables().iter().copied())
            .env(servers.config.iter().map(|config| (SERVERS_VARIABLE, config.as_str())))
    }

    async fn finish(pod: &Pod, ticket: &Ticket, prompt: &str, exec: Exec, limit: Duration) -> Result<Finished> {
        let mut files = Bundle::default();
        files.file(PROMPT_FILE, 0o644, prompt.as_bytes())?;
        pod.put(files).await?;
        tokio::select! {
            finished = pod.run(&exec, limit) => finished,
            () = ticket.halted() => Err(ticket.check().err().unwrap_or_else(|| anyhow::anyhow!("the gateway stopped"))),
        }
    }

    fn home_variable(self) -> &'static str {
        match self.0 {
            CodingAgent::Codex => "CODEX_HOME",
            CodingAgent::Claude => "CLAUDE_CONFIG_DIR",
            CodingAgent::MiniSweAgent => "MSWEA_GLOBAL_CONFIG_DIR",
        }
    }

    fn argv(self, ticket: &Ticket) -> Vec<String> {
        let words = |line: &str| line.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
        let model = ticket.model().to_owned();
        match self.0 {
            CodingAgent::Codex => {
                let url = json!(format!("{}/v1", ticket.url()));
                let flags = format!(
                    "{HOME}/codex_cli_bin/bin/codex exec --json --skip-git-repo-check --ephemeral -s danger-full-access \
                     -c check_for_update_on_startup=false -c analytics.enabled=false -c feedback.enabled=false \
                     -c features.plugins=false -c allow_login_shell=false -c model_provider=trueup \
                     -c model_providers.trueup={{name=\"trueup\",base_url={url},env_key=\"OPENAI_API_KEY\",wire_api=\"responses\"}} -m"
                );
                [words(&flags), vec![model, "-".into()]].concat()
            }
            CodingAgent::Claude => {
                let flags = format!(
                    "{HOME}/claude_agent_sdk/_bundled/claude -p --bare --output-format stream-json --verbose \
                     --no-session-persistence --allowedTools Bash,Read,Edit,Write,Glob,Grep --model"
                );
                [words(&flags), vec![model]].concat()
            }
            CodingAgent::MiniSweAgent => {
                ["python3", "-I", "-c", MINI, HOME, &ticket.provider().litellm_name()].map(str::to_owned).into()
            }
        }
    }

    fn variables(self) -> &'static [(&'static str, &'static str)] {
        match self.0 {
            CodingAgent::Codex => &[],
            CodingAgent::Claude => &[
                ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
                ("DISABLE_TELEMETRY", "1"),
                ("DISABLE_AUTOUPDATER", "1"),
            ],
            CodingAgent::MiniSweAgent => &[
                ("MSWEA_CONFIGURED", "true"),
                ("MSWEA_SILENT_STARTUP", "1"),
                // The gateway does the pricing.
                ("MSWEA_COST_TRACKING", "ignore_errors"),
                ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
            ],
        }
    }
}
