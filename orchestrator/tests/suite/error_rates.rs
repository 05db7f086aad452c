//! The real program errs as often as the benchmark says that the search does.

#[path = "../../../benchmarks/selection/driver.rs"]
mod driver;
#[path = "../../../benchmarks/selection/through_cli.rs"]
mod through_cli;

use through_cli::{CHANGES, agreement, real, simulated};

use crate::support::PROGRAM;

#[test]
fn a_noisy_agent_wins_as_often_through_the_command_line_as_in_simulation() {
    for ((name, change), runs) in CHANGES.into_iter().zip([5, 3, 2]) {
        let real = real(PROGRAM.as_ref(), change, 0..runs).unwrap();
        for [real, expected, error] in agreement(&real, &simulated(change, 0..300)) {
            assert!((real - expected).abs() <= 3.0 * error, "{name}: {real} against {expected} ± {error}");
        }
    }
}
