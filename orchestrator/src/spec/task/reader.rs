//! Reads task.toml, and points at the line of each key that is wrong.

use std::path::Path;
use std::time::Duration;

use super::file::{LABELS, TaskFile};
use crate::spec::problem::MOST_UNKNOWN_KEYS;
use crate::spec::{Problem, Problems, line_at};

/// Some thirty years. A longer limit means the same, and could overflow when it is multiplied or added to the clock.
const LONGEST: Duration = Duration::from_secs(1_000_000_000);

pub(super) struct Reader<'a> {
    pub dir: &'a Path,
    pub path: &'a Path,
    pub text: &'a str,
    pub problems: &'a mut Problems,
    pub sound: bool,
}

impl Reader<'_> {
    pub fn parse(&mut self) -> Option<TaskFile> {
        let mut unknown = Vec::new();
        let parsed = toml::Deserializer::parse(self.text)
            .and_then(|toml| serde_ignored::deserialize(toml, |key| unknown.push(key.to_string().replace(".?", ""))));
        for key in unknown.iter().filter(|key| !LABELS.contains(&key.as_str())).take(MOST_UNKNOWN_KEYS) {
            let hint = "check its spelling and its table, or move it under [metadata]";
            self.problems.push(self.problem(key, "is not a task key, so it does nothing", hint).warning());
        }
        self.problems.keep(parsed.map_err(|error| {
            Problem::new(format!("is not a valid task file: {}", error.message().trim()), "see docs/tasks.md")
                .in_file(self.path)
                .on_line(error.span().map(|span| line_at(self.text, span.start)))
        }))
    }

    fn problem(&self, key: &str, what: &str, hint: &str) -> Problem {
        let document = toml::de::DeTable::parse(self.text).ok();
        let (mut table, mut offset) = (document.as_ref().map(toml::Spanned::get_ref), None);
        let mut names = key.split('.');
        while let Some((name, mut value)) = table.zip(names.next()).and_then(|(table, name)| table.get_key_value(name))
        {
            offset = Some(name.span().start);
            if let Some(items) = value.get_ref().as_array()
                && let Some(item) = names.next().and_then(|index| items.get(index.parse::<usize>().ok()?))
            {
                (value, offset) = (item, Some(item.span().start));
            }
            table = value.get_ref().as_table();
        }
        Problem::new(format!("`{key}` {what}"), hint)
            .in_file(self.path)
            .on_line(offset.map(|at| line_at(self.text, at)))
    }

    pub fn refuse(&mut self, key: &str, what: &str, hint: &str) {
        self.problems.push(self.problem(key, what, hint));
        self.sound = false;
    }

    /// The value, or its type's default with the problem noted.
    pub fn keep<T: Default>(&mut self, result: Result<T, Problem>) -> T {
        self.sound &= result.is_ok();
        self.problems.keep(result).unwrap_or_default()
    }

    pub fn seconds(&mut self, key: &str, value: Option<f64>, default: f64) -> Duration {
        let duration = Duration::try_from_secs_f64(value.unwrap_or(default)).unwrap_or_default();
        if duration.is_zero() {
            self.refuse(key, "must be a number of seconds above 0", "raise it, or leave it out");
        }
        duration.min(LONGEST)
    }

    /// As `seconds`, where 0 will do.
    pub fn pause(&mut self, key: &str, value: Option<f64>, default: f64) -> Duration {
        if value.unwrap_or(default) == 0.0 { Duration::ZERO } else { self.seconds(key, value, default) }
    }
}
