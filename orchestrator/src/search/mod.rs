//! Decides which trial runs next and who won. Pure: no clock, files or processes. `docs/method.md` gives the method.

mod belief;
mod compare;
mod configured;
mod confirm;
mod estimate;
mod expected;
mod lane;
mod ledger;
mod lineage;
mod plan;
mod race;
mod ranking;
mod rounds;
mod sample;
mod scale;
mod schedule;
mod screen;
mod standings;
mod state;
mod track;

pub use compare::{Comparison, Finding, GIVEN, compare_results};
pub use estimate::{Estimate, Noise, estimate, estimate_from};
pub use plan::{Allowance, Built, Observation, Plan, Step};
pub use scale::check_range;
pub use state::Search;
