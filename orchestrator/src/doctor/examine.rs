//! Runs the checks and keeps what they learned.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tempfile::TempDir;

use super::hashed::hash_tasks;
use super::{Experience, agent, leaks, splits};
use crate::candidate::{check_out, source_files};
use crate::journal::Caveat;
use crate::search::{Allowance, Estimate, Noise, Plan, estimate_from};
use crate::spec::{DesktopSpec, Overrides, Problem, Problems, Profile, Source, Split, Task};
use crate::trial::check_verifiers;

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub problems: Vec<Problem>,
}

#[derive(Default)]
pub struct Examination {
    pub checks: Vec<Check>,
    pub subject: Option<Subject>,
    pub estimate: Option<Estimate>,
    pub experience: Experience,
}

/// A profile with its agent at hand.
pub struct Subject {
    pub profile: Profile,
    pub source_dir: PathBuf,
    pub commit: Option<String>,
    pub caveats: Vec<Caveat>,
    _checkout: Option<TempDir>,
}

impl Subject {
    /// Fetches the agent, if it is in git.
    pub fn new(mut profile: Profile) -> Result<Self, Problem> {
        let fetched = match &profile.source {
            Source::Folder(folder) => Ok((folder.clone(), None, None)),
            Source::Git(git) => TempDir::with_prefix("trueup-source-")
                .map_err(|error| Problem::new(format!("cannot make a temporary folder: {error}"), "check TMPDIR"))
                .and_then(|scratch| {
                    check_out(git, scratch.path()).map(|(dir, commit)| (dir, Some(commit), Some(scratch)))
                }),
        };
        match fetched {
            Ok((source_dir, commit, _checkout)) => {
                profile.adopt_agent(&source_dir);
                Ok(Self { profile, source_dir, commit, caveats: Vec::new(), _checkout })
            }
            Err(problem) => Err(profile.yaml.problem("agent_source", problem.cause, problem.hint)),
        }
    }
}

impl Examination {
    /// The checks that need no key, engine or session.
    /// `agent` stands in for the profile's `agent_source`.
    pub fn of_files(path: &Path, config: Option<&Path>, flags: &Overrides, agent: Option<&Path>) -> Self {
        let mut examination = Self::default();
        let Some(mut profile) =
            examination.check("profile", |problems| Profile::read_with(path, config, flags, problems))
        else {
            return examination;
        };
        profile.source = agent.map_or(profile.source, |agent| Source::Folder(agent.to_owned()));
        let tasks: Vec<&Task> = profile.all_tasks().map(|(_, task)| &**task).collect();
        examination.check("verifiers", |problems| {
            check_verifiers(&tasks, problems);
            tasks.iter().for_each(|task| drop(problems.keep(DesktopSpec::of(task, profile.settings.session.as_ref()))));
        });
        examination.experience = Experience::of(&profile);
        let noise = examination.experience.noise(&profile);
        examination.estimate = examination.check("budget", |problems| check_budget(&profile, &noise, problems));
        let mut subject = match Subject::new(profile) {
            Ok(subject) => subject,
            Err(problem) => {
                examination.check("agent", |problems| problems.push(problem));
                return examination;
            }
        };

        let files = examination.check("agent", |problems| {
            let (files, _) = problems.keep(source_files(&subject.source_dir))?;
            agent::check(&subject, &files, problems);
            Some(files)
        });
        subject.caveats = examination.check("held-out tasks", |problems| {
            let hashed = hash_tasks(&subject.profile, problems);
            leaks::check(&subject, &files.unwrap_or_default(), &hashed, problems);
            splits::check(&subject.profile, &hashed, problems)
        });
        examination.subject = Some(subject);
        examination
    }

    pub fn check<T>(&mut self, name: &'static str, run: impl FnOnce(&mut Problems) -> T) -> T {
        let mut problems = Problems::default();
        let found = run(&mut problems);
        self.checks.push(Check { name, problems: problems.0 });
        found
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> {
        self.checks.iter().flat_map(|check| &check.problems)
    }

    pub fn has_errors(&self) -> bool {
        self.problems().any(Problem::is_error)
    }
}

fn check_budget(profile: &Profile, noise: &Noise, problems: &mut Problems) -> Option<Estimate> {
    let config = &profile.config;
    let sound = [Split::Train, Split::Validation].iter().all(|split| !profile.tasks(*split).is_empty());
    if !sound || !config.is_sound() {
        return None;
    }
    let plan = Plan::new(config, profile.settings.runner.deterministic, |split| profile.tasks(split).len(), 0);
    let n_attempts = config.outcome_evaluator_config.n_attempts.map(u32::from);
    let estimate =
        estimate_from(&plan, &Allowance { n_attempts, ..Allowance::trials(config.budget.max_trials) }, noise);
    if !estimate.can_confirm {
        let mut hint = format!("about {} trials would do: raise `budget.max_trials`", estimate.trials_to_confirm);
        if n_attempts.is_some_and(|attempts| attempts < estimate.attempts_to_confirm) {
            hint += &format!(", and remove `n_attempts` or raise it to {}", estimate.attempts_to_confirm);
        }
        let cause = "the budget is too small to confirm a winner, so the run can only name an unconfirmed leader";
        problems.push(profile.yaml.problem("experiment_config.budget", cause, hint).warning());
    }
    Some(estimate)
}
