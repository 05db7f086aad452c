//! One check on one saved file.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::declaration::Declaration;
use super::expectation::{Expectation, Range};
use super::fcstd::{ObjectFilter, Objects};
use super::pointer::{self, Pointer, Target};
use super::{bytes, view};

/// A question about a file, declared in TOML as `docs/file-checks.md` describes.
///
/// ```toml
/// kind = "value_equals"
/// file = "plate.FCStd"
/// object = { type = "Part::Cut" }
/// pointer = "/Tool/Radius"
/// value = 4
/// tolerance = 0.01
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "Declaration")]
pub struct FileCheck {
    pub(super) file: PathBuf,
    pub(super) question: Question,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Question {
    FilePresent,
    FileAbsent,
    ObjectCount(ObjectFilter, Range),
    Value { object: Option<ObjectFilter>, pointer: Pointer, expectation: Expectation },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub passed: bool,
    /// What was found and, if that fails, what is needed instead.
    pub message: String,
}

impl FileCheck {
    /// A file that is missing, broken or past a limit fails: it is the agent's work.
    pub fn evaluate(&self, root: &Path) -> Finding {
        let answer = self.answer(root);
        let (Ok(words) | Err(words)) = &answer;
        Finding { passed: answer.is_ok(), message: format!("{}: {words}", self.file.display()) }
    }

    fn answer(&self, root: &Path) -> Result<String, String> {
        let path = bytes::locate(root, &self.file);
        let existing =
            || path.clone()?.ok_or_else(|| "there is no such file; save it under exactly this name".to_owned());
        match &self.question {
            Question::FilePresent => existing().map(|_| "it exists".to_owned()),
            Question::FileAbsent if path == Ok(None) => Ok("it does not exist".to_owned()),
            Question::FileAbsent => Err("it exists, but must not; remove it".to_owned()),
            Question::ObjectCount(filter, range) => {
                let objects = Objects::read(&bytes::read(&existing()?)?)?;
                let count = objects.matching(filter).len();
                let found = format!("{filter} occurs {count} {}", if count == 1 { "time" } else { "times" });
                match range.contains(count as f64) {
                    true => Ok(found),
                    false => {
                        Err(format!("{found}, but the count must be {range}; the document has {}", objects.inventory()))
                    }
                }
            }
            Question::Value { object: None, pointer, expectation } => {
                let target = view::look_up(&self.file.to_string_lossy(), &bytes::read(&existing()?)?, &pointer.steps);
                judge(
                    &if pointer.steps.is_empty() { "the content".to_owned() } else { pointer.to_string() },
                    target,
                    expectation,
                )
            }
            Question::Value { object: Some(filter), pointer, expectation } => {
                let objects = Objects::read(&bytes::read(&existing()?)?)?;
                let target = pointer::follow(objects.only(filter)?, &pointer.steps, &&objects);
                judge(format!("{pointer} of the {filter}").trim_start_matches('/'), target, expectation)
            }
        }
    }
}

fn judge(subject: &str, target: Result<Target, String>, expectation: &Expectation) -> Result<String, String> {
    match target {
        Ok(Target::Found(value)) if expectation.is_met_by(&value) => {
            Ok(format!("{subject} {}", expectation.observe(&value)))
        }
        Ok(Target::Found(value)) => Err(format!("{subject} {}, but must {expectation}", expectation.observe(&value))),
        Ok(Target::Absent(_)) if *expectation == Expectation::Absent => Ok(format!("{subject} does not exist")),
        Ok(Target::Absent(why)) | Err(why) => Err(format!("{subject} must {expectation}, but cannot be read: {why}")),
    }
}
