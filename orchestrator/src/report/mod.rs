//! Pages and files made from the journal. No model writes any of them.

mod brief;
mod changes;
mod csv;
mod failures;
mod files;
mod lineage;
mod markdown;
mod next;
mod plot;
mod result;
mod rows;
mod shape;
mod spending;
mod tasks;
mod text;

pub use brief::{Brief, featured};
pub use changes::{diff_from_baseline, diff_from_parent};
pub use csv::write_csv;
pub use files::{Excerpt, inside, read_json};
pub use markdown::{summary, write_reports};
pub use next::{NextStep, as_typed};
pub use plot::plots;
pub use result::{Summary, headline};
pub use rows::TrialRow;
pub use shape::{Pair, References, Shape, best_view, gallery};
pub use tasks::{TaskScores, mean_of};
pub use text::{clipped, duration, one_line, plain, plain_json, templates, without_figures};
