//! Makes tasks, and proves that they grade what they claim to.

mod defects;
pub mod generate;
mod giveaways;
mod grading;
mod lint;
mod selftest;

pub use defects::{Defect, Staged, defects};
use grading::Grading;
pub use lint::lint;
pub use selftest::{Case, Expected, Graded, Matrix, cases, judge, one_trial, smoke_trial};
