//! Can the profile's models do what it asks of them? No call is made.

use std::path::PathBuf;

use super::Subject;
use crate::agent::CodingCli;
use crate::candidate::source_files;
use crate::model::Provider;
use crate::spec::{Direction, METERED, Problem, Problems, Profile, Role};
use crate::trial::IouSpan;

pub fn check(subject: &Subject, files: &[PathBuf], problems: &mut Problems) {
    let profile = &subject.profile;
    let (yaml, settings) = (&profile.yaml, &profile.settings);
    for (id, model) in &settings.models {
        match Provider::new(id, model, &profile.variables) {
            Ok(provider) => {
                let is_proposers = Role::Proposer.pick(&settings.models).is_some_and(|own| std::ptr::eq(own, model));
                if let Some(Err(problem)) =
                    settings.proposer.coding_agent.filter(|_| is_proposers).map(|cli| CodingCli(cli).check(&provider))
                {
                    problems.push(yaml.problem("proposer.coding_agent", problem.cause, problem.hint));
                }
            }
            Err(problem) => problems.push(yaml.problem(&format!("models.{id}"), problem.cause, problem.hint)),
        }
    }
    check_prices(profile, problems);
    let judged = profile.all_tasks().find(|(_, task)| task.requires_llm);
    if let Some((_, task)) = judged.filter(|_| Role::Judge.pick(&settings.models).is_none()) {
        problems.push(Role::Judge.lacks_model().in_file(task.dir.join("task.toml")));
    }
    profile.all_tasks().for_each(|(_, task)| drop(problems.keep(IouSpan::of(task))));
    if let Some(collector) = settings.traces.as_ref().filter(|collector| !collector.otlp_endpoint.starts_with("http")) {
        let cause = format!("`traces.otlp_endpoint` is {}, not an HTTP address", collector.otlp_endpoint);
        problems.push(yaml.problem("traces.otlp_endpoint", cause, "write it as http://HOST:4318"));
    }
    check_files_for_keys(subject, files, problems);
}

/// The agent, the proposer's files, the Ethos and each task.toml all enter a sandbox.
fn check_files_for_keys(subject: &Subject, files: &[PathBuf], problems: &mut Problems) {
    let profile = &subject.profile;
    let agents = files.iter().map(|file| subject.source_dir.join(file));
    let proposers = profile
        .settings
        .proposer
        .files
        .iter()
        .flat_map(|dir| source_files(dir).unwrap_or_default().0.into_iter().map(move |file| dir.join(file)));
    let ethos = profile.ethos.iter().map(|ethos| ethos.path.clone());
    let tasks = profile.all_tasks().map(|(_, task)| task.dir.join("task.toml"));
    for file in agents.chain(proposers).chain(ethos).chain(tasks).filter(|file| profile.variables.key_is_in(file)) {
        let hint = "remove it: inside a trial, OPENAI_API_KEY and ANTHROPIC_API_KEY hold a token for the gateway";
        problems.push(Problem::new("holds a model's key, which may not enter a sandbox", hint).in_file(file));
    }
}

pub fn check_prices(profile: &Profile, problems: &mut Problems) {
    let (yaml, models, config) = (&profile.yaml, &profile.settings.models, &profile.config);
    let is_capped = config.budget.max_cost_usd.is_some();
    let is_measured = config.metrics().any(|metric| metric.name == "cost_usd");
    for (id, model) in models.iter().filter(|(_, model)| model.prices.is_none()) {
        let is_agents = !Role::is_reserved(id) || Role::Agent.pick(models).is_some_and(|own| std::ptr::eq(own, model));
        if is_capped || (is_measured && is_agents) {
            let need = if is_capped { "`budget.max_cost_usd`" } else { "the metric `cost_usd`" };
            let cause = format!("{need} needs the price of {}, which is unknown", model.model);
            let hint = format!(
                "give the profile's `models.{id}` its `prices: {{input: 3, output: 15}}`, in US dollars for a million tokens"
            );
            problems.push(yaml.problem(&format!("models.{id}"), cause, hint));
        }
    }
    for metric in config.metrics().filter(|metric| METERED.contains(&metric.name.as_str())) {
        if metric.name != "seconds" && Role::Agent.pick(models).is_none() {
            let cause =
                format!("`{}` is counted by the gateway, and the agent has no model, so it is always 0", metric.name);
            problems.push(
                yaml.problem("experiment_config", cause, "add `models`, or give the verifier's metric another name")
                    .warning(),
            );
        }
        if metric.direction == Direction::Maximize {
            let cause = format!("`{}` is to be maximized, which rewards spending more", metric.name);
            problems.push(yaml.problem("experiment_config", cause, "write `direction: minimize`").warning());
        }
    }
}
