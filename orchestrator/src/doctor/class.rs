//! Which Python class runs, if one does.

use super::Subject;
use crate::spec::{Problems, class_file};

const NEMOS_KEY: &str = "outcome_evaluator_config.import_path";

pub fn check(subject: &Subject, problems: &mut Problems) {
    let (profile, dir) = (&subject.profile, &subject.source_dir);
    let (runner, named) = (&profile.settings.runner, &profile.config.outcome_evaluator_config.import_path);
    if let Some(unused) = named.as_ref().filter(|_| runner.import_path != *named) {
        let (instead, hint) = match runner.is_builtin() {
            true => (
                "the built-in agent runs agent.yaml",
                format!("to run the class, add `runner: {{import_path: {unused}}}`"),
            ),
            false => ("`runner` says what runs", "remove it".to_owned()),
        };
        let cause = format!("`{NEMOS_KEY}` has no effect, as {instead}");
        problems.push(profile.yaml.problem("experiment_config", cause, hint).warning());
    }
    let Some(class) = &runner.import_path else { return };
    let mut refuse = |cause: String, hint: &str| problems.push(profile.yaml.problem("runner.import_path", cause, hint));
    let is_name =
        |word: &str| !word.is_empty() && word.chars().all(|letter| letter.is_alphanumeric() || "_-".contains(letter));
    if runner.command.is_some() {
        refuse("`runner` has both `command` and `import_path`".into(), "keep one");
    } else if !class.split_once(':').is_some_and(|(module, name)| module.split('.').chain([name]).all(is_name)) {
        refuse(format!("`import_path` is {class}, not MODULE:CLASS"), "write it as my_agent:MyAgent");
    } else if class_file(class, dir).is_none() && !class.starts_with("harbor.") && runner.setup.is_none() {
        let cause = format!("`import_path` is {class}, and {} has no such module", dir.display());
        refuse(cause, "correct it, or install its package with `runner.setup`");
    }
}
