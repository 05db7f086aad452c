//! How a task says that it is graded.

use trueup_verifier::rubric::{self, Rubric, TaskSettings};

use crate::spec::{Problem, Task};

/// Both parts are unset for a task with a verifier that trueup knows nothing about.
#[derive(Default)]
pub struct Grading {
    pub settings: Option<TaskSettings>,
    /// Unset too when the task brings its own grader as an `entrypoint`.
    pub rubric: Option<Rubric>,
}

impl Grading {
    pub fn read(task: &Task) -> Result<Self, Problem> {
        let rubric_file = task.dir.join("tests/rubric.toml");
        let script = std::fs::read_to_string(task.dir.join("tests/test.sh")).unwrap_or_default();
        if !rubric_file.exists() && !script.contains("verify rubric") {
            return Ok(Self::default());
        }
        let settings = TaskSettings::read(&task.dir.join("task.toml")).map_err(problem)?;
        let rubric = settings.entrypoint.is_none().then(|| Rubric::read(&rubric_file)).transpose().map_err(problem)?;
        Ok(Self { settings: Some(settings), rubric })
    }
}

fn problem(error: rubric::Error) -> Problem {
    let hint = "see docs/rubrics.md";
    match error {
        rubric::Error::File { path, why } => Problem::new(why, hint).in_file(path),
        other => Problem::new(other.to_string(), hint),
    }
}
