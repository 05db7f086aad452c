//! Makes tasks, and proves that they grade what they claim to.

pub mod generate;
mod giveaways;
mod grading;
mod lint;
mod selftest;

use grading::Grading;
pub use lint::lint;
pub use selftest::{Case, Expected, Graded, Matrix, cases, judge};
