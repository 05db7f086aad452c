use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::json;

use super::insights::{Home, gather, usage_line};
use super::terminal::{Exit, note, say, say_json, short};
use crate::insight::{Analyst, Asker, Change, signals};
use crate::journal::Usage;
use crate::model::Gateway;
use crate::spec::{CandidateId, InsightStatus, Metric, Problem, Role};

/// Reads train traces and files what the agent keeps getting wrong, as Insights
#[derive(clap::Args)]
#[command(after_help = "Example: trueup eval train --agent . -o baseline && trueup analyze baseline")]
pub struct Args {
    /// Folders that `run` or `eval` wrote, or ATIF or OTLP files or folders of them
    #[arg(required = true)]
    traces: Vec<PathBuf>,
    /// optimizer.yaml, or its folder. Default: the nearest one here or above, if there is one
    #[arg(long)]
    profile: Option<PathBuf>,
    /// Whose trials to read in an experiment folder
    #[arg(long, default_value = "agent-0")]
    candidate: CandidateId,
    /// Use only the signals that need no model
    #[arg(long)]
    no_model: bool,
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> Result<Exit> {
    let Home { profile, store } = Home::find(args.profile.as_deref())?.with_models()?;
    let corpus = gather(&args.traces, profile.as_ref(), Some(args.candidate))?;
    let Some(first) = corpus.traces.first() else {
        let hint = "make some with `trueup eval TRAIN_TASKS --agent PROFILE -o DIR`";
        return Err(Problem::new("no train trace was found there", hint).into());
    };
    let agent = profile.as_ref().map_or_else(|| first.trajectory.agent.name.clone(), |profile| profile.name());
    let configured = profile.iter().flat_map(|profile| profile.config.metrics().cloned());
    let metrics: Vec<Metric> = configured.chain(["reward", "eval_iou"].map(Metric::maximize)).collect();
    let mut findings = signals(&corpus.traces, &metrics);

    let _lock = store.lock().await?;
    let (mut usage, mut known) = (Usage::default(), store.insights()?);
    known.retain(|insight| insight.status != InsightStatus::Deleted);
    let served = profile.as_ref().map(|profile| (profile, Gateway::of(profile)));
    let mut asked = Ok(());
    match served.filter(|(_, gateway)| gateway.serves(Role::Analyst) && !args.no_model) {
        Some((profile, gateway)) => {
            let ticket = gateway.ticket(Role::Analyst)?.logged_to(&store.calls("analyze")?);
            note(format!("{} is reading {} traces", ticket.model(), corpus.traces.len()));
            let asker = Asker { ticket, memo: store.memo("analyze") };
            let ethos = profile.ethos.as_ref().map_or("", |ethos| &ethos.text);
            let background = format!("## What the agent is for\n{ethos}");
            let analyst =
                Analyst { asker: &asker, max_tokens: profile.config.max_summary_tokens, background, known: &known };
            asked = analyst.find(&corpus.traces, &findings).await.map(|found| findings.extend(found));
            usage.add(&asker.ticket.calls());
            note(usage_line(usage));
        }
        None if args.no_model => {}
        None => note("No profile names a model, so only the signals that need none were used."),
    }

    // What the signals found is kept even if the model failed.
    let filed = store.file_all(findings, &agent, &args.traces)?;
    asked.context("the model's pass did not end; its answers so far are kept. A small model may need a lower `max_summary_tokens`")?;
    if args.json {
        let insights: Vec<_> =
            filed.iter().map(|(insight, change)| json!({"change": change, "insight": insight})).collect();
        say_json(
            &json!({"traces": corpus.traces.len(), "held_out": corpus.held_out, "insights": insights, "usage": usage}),
        )?;
        return Ok(Exit::Done);
    }
    for (insight, change) in &filed {
        let change = match change {
            Change::New => "new",
            Change::Updated => "updated",
            Change::Reopened => "reopened",
            Change::Unchanged => "unchanged",
        };
        say(format!("{change:9}  {}: {} ({} traces)", insight.id, insight.title, insight.trace_refs.len()));
    }
    if filed.is_empty() {
        say(format!("No Insight was found in {} traces.", corpus.traces.len()));
    } else {
        note(format!(
            "Filed in {}. Next: trueup insights show ID, then trueup run --insight-id ID",
            short(&store.file()).display()
        ));
    }
    Ok(Exit::Done)
}
