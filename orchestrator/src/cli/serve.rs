use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio::net::TcpListener;

use super::interrupt::Interrupt;
use super::prepare::{BenchArgs, absolute, frozen_agent};
use super::profile_args::ProfileArgs;
use super::terminal::{Exit, note, say, short};
use crate::ship::serve::{Desk, over_http, over_stdio};
use crate::spec::{Budget, Problem, Role, Split, Task, closest};
use crate::trial::{BenchOptions, Needs};

const TOKEN_VARIABLE: &str = "TRUEUP_SERVE_TOKEN";

/// Puts the profile's agent behind an OpenAI-compatible chat endpoint and an MCP tool
#[derive(clap::Args)]
#[command(after_help = "Beyond loopback, callers need the bearer token in TRUEUP_SERVE_TOKEN. Unset, one is made up.

Examples:
  trueup serve --profile demo
  trueup serve --profile demo --stdio")]
pub struct Args {
    #[command(flatten)]
    profile: ProfileArgs,
    #[arg(long, default_value = "127.0.0.1:8321", value_name = "ADDRESS:PORT")]
    listen: SocketAddr,
    /// Speak MCP on stdin and stdout, and open no port
    #[arg(long, conflicts_with = "listen")]
    stdio: bool,
    /// The train task whose image, network and limits the agent gets. Default: the first
    #[arg(long, value_name = "TASK")]
    like: Option<String>,
    /// Where each turn's trace and files go. Default: .trueup/served beside the profile
    #[arg(short, long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    bench: BenchArgs,
}

pub async fn run(args: Args) -> Result<Exit> {
    let subject = args.profile.subject()?;
    let profile = &subject.profile;
    let output = absolute(&args.output.unwrap_or_else(|| profile.dir.join(".trueup/served")))?;
    let like = like(profile.tasks(Split::Train), args.like.as_deref())?;
    let (agent, _copy) = frozen_agent(&subject)?;
    let options = BenchOptions::of(profile);
    if profile.builtin_agent.is_some() || options.gateway.serves(Role::Agent) {
        options.gateway.ticket(Role::Agent)?;
    }
    // The cap on money holds for as long as the server runs. The one on hours is a run's.
    options.gateway.limit(&Budget { max_hours: None, ..profile.config.budget }, 0.0, 0.0);
    let needs = Needs::new([&**like], Some(profile));
    let bench = args.bench.bench_with(std::slice::from_ref(like), Some(profile), &output, needs, options).await?;
    let backend = bench.backend.clone();
    backend.sweep().await?;
    let description = profile.builtin_agent.as_ref().map(|spec| spec.description.clone()).unwrap_or_default();
    let desk = Arc::new(Desk::new(bench, agent, description, like, output.clone()));

    let interrupt = Interrupt::watch()?;
    note(format!("Traces go to {0}. To read them: trueup analyze {0}", short(&output).display()));
    let served = if args.stdio {
        interrupt.drain.run_until_cancelled(over_stdio(desk)).await
    } else {
        let busy = |error| Problem::new(format!("cannot listen on {}: {error}", args.listen), "give another --listen");
        let listener = TcpListener::bind(args.listen).await.map_err(busy)?;
        let (address, given) =
            (listener.local_addr()?, profile.variables.get(TOKEN_VARIABLE).filter(|it| !it.is_empty()));
        let made_up =
            (given.is_none() && !address.ip().is_loopback()).then(|| uuid::Uuid::new_v4().simple().to_string());
        say(format!("Chat: http://{address}/v1, with the model `{}`\nMCP: http://{address}/mcp", desk.name()));
        made_up.iter().for_each(|token| say(format!("Token: {token}")));
        interrupt
            .abandon
            .run_until_cancelled(over_http(desk, listener, given.or(made_up), interrupt.drain.clone()))
            .await
    };
    backend.settle().await;
    served.transpose()?;
    Ok(if interrupt.drain.is_cancelled() { Exit::Interrupted } else { Exit::Done })
}

fn like<'a>(train: &'a [Arc<Task>], name: Option<&str>) -> Result<&'a Arc<Task>, Problem> {
    train.iter().find(|task| name.is_none_or(|name| name == task.name)).ok_or_else(|| {
        let name = name.unwrap_or_default();
        let meant = closest(name, train.iter().map(|task| task.name.as_str()));
        let hint = meant.map_or("give the name of its folder".to_owned(), |meant| format!("did you mean `{meant}`?"));
        Problem::new(format!("there is no train task `{name}`"), hint)
    })
}
