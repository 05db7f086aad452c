//! The benchmark's claims on fewer seeds, with room for the sampling error of so few.

use crate::decision::{Cell, GOOD, HACKERS, NULL};
use crate::evolving::{HACKS, STEPS, USELESS};
use crate::rivals::two_attempts;
use crate::runs::{Runs, WORLDS, mean, world_name};
use crate::stress::STRESSES;
use crate::tables::gepa_rows;
use crate::workers::{FINE, Shape, USUAL};
use crate::world::{CRASH, HIGH};

#[test]
fn one_decision_errs_seldom_and_costs_about_half_of_a_fixed_test() {
    for noise in [HIGH, CRASH] {
        let cell = Cell { noise, candidates: 4, tasks: 7, seeds: 0..100 };
        let [null, good, hackers] = [NULL, GOOD, HACKERS].map(|scenario| cell.trueup(scenario));
        assert!(null.any <= 5.0 && hackers.any <= 5.0, "{} and {}", null.any, hackers.any);
        assert!(good.first >= 72.0, "{}", good.first);
        assert!(null.trials.max(good.trials) <= 0.65 * 5.0 * cell.fixed_size(true) as f64);
        assert!(cell.rival(NULL, two_attempts).any > 40.0);
    }
}

#[test]
fn no_kind_of_metric_or_noise_raises_the_error_rate() {
    let false_winners = STRESSES.map(|stress| stress.measure(4, 0.0, 0.0, 0..20).winners);
    let good = STRESSES.map(|stress| stress.measure(1, 0.20, 0.0, 0..10));
    assert!(
        mean(&false_winners, |rate| *rate) <= 5.0 && false_winners.iter().all(|rate| *rate <= 15.0),
        "{false_winners:?}"
    );
    assert!(mean(&good, |good| good.missed) <= 5.0 && good.iter().all(|good| good.winners >= 59.0));
}

#[test]
fn a_whole_run_seldom_names_a_false_winner() {
    for proposals in [USELESS, HACKS] {
        let runs = Runs { noise: HIGH, proposals, by_default: true, budget: 400, seeds: 0..40 }.outcomes();
        assert!(mean(&runs, |run| f64::from(run.confirmed && run.is_false())) <= 0.05);
    }
}

#[test]
fn a_whole_run_gains_about_as_much_as_gepa_and_claims_no_more() {
    let runs = Runs { noise: HIGH, proposals: STEPS, by_default: false, budget: 300, seeds: 0..40 }.outcomes();
    let name = world_name(WORLDS[0].0, WORLDS[0].1);
    let gepa = gepa_rows().into_iter().find(|row| row.world == name && row.budget == 300).unwrap();
    assert!(mean(&runs, |run| run.true_gain) >= 0.85 * gepa.true_gain);
    assert!(mean(&runs, |run| run.claimed - run.true_gain).abs() <= 0.03);
}

#[test]
fn many_workers_shorten_a_long_race_and_change_no_verdict() {
    let race = Shape { candidates: 2, tasks: 50, ..FINE };
    for (shape, least_busy) in [(USUAL, 5.0), (race, 40.0)] {
        let [few, many] = [1, 500].map(|workers| shape.run(workers, true, 1));
        assert_eq!(few.winner, many.winner);
        assert!(many.trials - few.trials <= f64::from(shape.budget) / 25.0);
        assert!(many.busy_hours / many.hours > least_busy, "{}", many.busy_hours / many.hours);
    }
}
