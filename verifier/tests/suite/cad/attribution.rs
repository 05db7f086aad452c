//! A step of a mixed history is credited with the area that it gave.

use std::f64::consts::PI;

use trueup_verifier::model::{Plan, examine};

use super::fixtures::{build, needs_freecad};

fn assert_pad_gave(fixture: &str, area: f64) {
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), &[(fixture, "model.FCStd")]);
    let plan = Plan { probe: true, ..Plan::default() };
    let model = examine(&folder.path().join("model.FCStd"), &plan).unwrap().model.unwrap();
    let part = &model.parts[0];
    assert!((part.made_by["Pad"] - area).abs() < 1e-4, "{fixture}: {part:#?}");
    assert!((part.made_by.values().sum::<f64>() - part.area).abs() < 1e-4, "{fixture}: {part:#?}");
}

#[test]
fn a_pad_gains_nothing_from_a_shape_that_is_flush_with_it() {
    needs_freecad!();
    assert_pad_gave("parts.pad_flush_with_a_stored_slab", 260.0);
    assert_pad_gave("parts.pad_flush_with_a_primitive", 260.0);
}

#[test]
fn a_pad_keeps_the_faces_that_its_pattern_or_a_fillet_spreads() {
    needs_freecad!();
    assert_pad_gave("parts.pad_patterned_after_a_primitive", 2.0 * 396.0 + 2.0 * 80.0 + 20.0);
    assert_pad_gave("parts.pad_filleted_after_a_primitive", 2.0 * (296.0 + 25.0 - 6.25 * PI) + 2.0 * 70.0);
}
