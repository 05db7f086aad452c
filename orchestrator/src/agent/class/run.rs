//! Installs Harbor, starts the class, and ends it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::TryStreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;

use super::calls::{Call, Environment, Request};
use crate::agent::setup::Installation;
use crate::agent::{AgentEnd, CommandAgent, Occasion};
use crate::sandbox::{Backend, Blueprint, Bundle, Ending, Mount, Output, Pod, Process, Transcript};
use crate::spec::Problem;

const HOST: &str = include_str!("host.py");
const HARBOR: &str = "harbor==0.25.0";
const HARBOR_DIR: &str = "/opt/harbor";
const ORDER_FILE: &str = "/tmp/trueup-order.json";
/// What Harbor gives `setup`.
const SETUP_LIMIT: Duration = Duration::from_secs(360);
const MAX_REQUEST_BYTES: usize = 16 << 20;
const MAX_CALLS_AT_ONCE: usize = 32;

/// The class's sandbox, with all that it needs installed. The toolbox's FreeCAD brings the Python 3.12 that Harbor needs.
pub async fn install(agent: &CommandAgent, backend: &dyn Backend) -> Result<Blueprint> {
    let mut blueprint = Blueprint { with_trueup: false, ..Blueprint::toolbox(true) };
    let harbor = match std::env::var_os("TRUEUP_HARBOR").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        Some(own) if own.join("harbor").is_dir() => std::path::absolute(own)?,
        Some(own) => {
            let hint =
                "point it at the site-packages of a Python 3.12 with Harbor, or unset it to let trueup install that";
            return Err(Problem::new("TRUEUP_HARBOR does not hold the package `harbor`", hint).in_file(own).into());
        }
        None => Installation::of_packages("Harbor", HARBOR, &blueprint.image).provide(backend).await?,
    };
    blueprint.mounts.extend([Mount::new(harbor, HARBOR_DIR), Mount::new(&agent.candidate.dir, "/agent")]);
    agent.dependencies.mount(backend, &agent.candidate, &mut blueprint).await?;
    Ok(blueprint)
}

pub async fn run(agent: &CommandAgent, occasion: &Occasion<'_>) -> Result<AgentEnd> {
    let Occasion { backend, pod, task, ticket, variables, .. } = *occasion;
    let blueprint = Blueprint { network: task.agent.network.clone(), ..install(agent, backend).await? };
    let own = Pod::start(backend, blueprint, ticket.iter().map(|ticket| ticket.route()).collect()).await?;
    let env = occasion.env(variables.expand(&agent.runner.env)?);
    let order = json!({
        "import_path": agent.runner.import_path,
        "harbor": HARBOR_DIR,
        "task": task.name,
        "instruction": task.instruction,
        "workdir": pod.workdir(),
        "user": task.agent.user,
        "model": ticket.map(|ticket| ticket.provider().litellm_name()),
        "mcp_servers": crate::agent::offer::servers(occasion)?,
        "skills_dir": task.skills_dir,
    });
    let mut files = Bundle::default();
    files.file(ORDER_FILE, 0o644, order.to_string().as_bytes())?;
    own.put(files).await?;
    let quiet = [("HARBOR_TELEMETRY", "off"), ("LITELLM_LOCAL_MODEL_COST_MAP", "True")];
    let exec = agent.dependencies.exec(&["python3", "-c", HOST, ORDER_FILE].map(str::to_owned));
    let process = own.spawn(&exec.env(quiet).env(env)).await?;

    let mut log = Transcript::default();
    let environment = Environment { task: pod, own: &own, env: occasion.env(Default::default()) };
    let ending = attend(process, &environment, occasion.limit, &mut log).await?;
    own.check_sound().await?;
    let timed_out = matches!(ending, Ending::TimedOut(_));
    if timed_out {
        pod.kill_processes().await?;
    }
    fs_err::write(occasion.logs.join("output.txt"), log.text())?;
    let failure = ending.failure().map(|failure| format!("{failure}: {}", log.last_lines(2)));
    Ok(AgentEnd { failure, timed_out, ..AgentEnd::default() })
}

/// Answers the class's calls, a line of JSON each, until it ends or its time does.
async fn attend(
    process: Process,
    environment: &Environment<'_>,
    limit: Duration,
    log: &mut Transcript,
) -> Result<Ending> {
    let Process { mut stdin, mut output } = process;
    let (mut line, mut calls) = (Vec::new(), FuturesUnordered::new());
    let (mut allowed, mut since, mut set_up) = (SETUP_LIMIT, Instant::now(), false);
    loop {
        let bytes = tokio::select! {
            () = tokio::time::sleep_until(since + allowed) => return Ok(Ending::TimedOut(allowed)),
            Some(answer) = futures::StreamExt::next(&mut calls) => {
                let sending = async { stdin.write_all(format!("{answer}\n").as_bytes()).await.and(stdin.flush().await) };
                // If this fails, the class has ended or will time out.
                let _ = tokio::time::timeout_at(since + allowed, sending).await;
                continue;
            }
            next = output.try_next(), if calls.len() < MAX_CALLS_AT_ONCE => match next?.context("the class's sandbox stopped")? {
                Output::Stdout(bytes) => bytes,
                Output::Stderr(bytes) => {
                    log.push(&bytes);
                    continue;
                }
                Output::Exit(status) => return Ok(Ending::Exited(status)),
            },
        };
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            line.extend(piece);
            if !piece.ends_with(b"\n") && line.len() <= MAX_REQUEST_BYTES {
                continue;
            }
            let Ok(request) = serde_json::from_slice::<Request>(&std::mem::take(&mut line)) else {
                log.push(b"\ntrueup: a call to the environment was malformed, or over 16 MiB\n");
                return Ok(Ending::Exited(1));
            };
            if matches!(request.call, Call::Begin) && !std::mem::replace(&mut set_up, true) {
                (allowed, since) = (limit, Instant::now());
            }
            calls.push(environment.answer(request));
        }
    }
}
