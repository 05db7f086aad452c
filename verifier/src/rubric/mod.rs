//! Rubrics: rows of checks that a task declares in its files, and the score that they give.

mod check;
mod error;
mod external;
mod format;
mod grade;
mod judge;
mod markdown;
mod measure;
mod reading;
mod report;
mod settings;

pub use check::{Check, Ramp};
pub use error::Error;
pub use format::{ParametricRules, Row, Rubric};
pub use grade::{Folders, grade, grade_with_judge};
pub use judge::{JUDGED_FOLDER, Judge, JudgeQuestion, Opinion};
pub use measure::{Axis, Measure, Side};
pub use report::{CheckResult, Report, RowResult};
pub use settings::{Example, PARAMETRIC, TaskSettings};
