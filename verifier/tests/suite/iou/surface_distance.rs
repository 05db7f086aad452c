use trueup_verifier::iou::surface_distance;

use super::solids::*;

#[test]
fn nested_cubes_have_closed_form_distances() {
    let distance = surface_distance(&cube(10.0), &cuboid([1.0; 3], [9.0; 3])).unwrap();
    let (inward, outward) = (distance.reference_to_candidate, distance.candidate_to_reference);
    for value in [outward.mean, outward.rms, outward.p95, outward.max] {
        assert_near(value, 1.0, 1e-9);
    }
    assert_near(inward.max, 3_f64.sqrt(), 1e-9);
    // Along each of a face's two directions, a fifth of it overhangs, by a third in the mean square.
    assert_near(inward.rms, (1.0_f64 + 2.0 * 0.2 / 3.0).sqrt(), 0.003);
}

#[test]
fn a_needle_shows_in_one_direction_only() {
    let cup = Cup { radius: 6.0, height: 12.0, wall: 0.8, sides: 64 }.mesh();
    let needle = cuboid([6.0, 0.0, 1.0], [56.0, 1e-6, 1.0 + 1e-6]);
    let distance = surface_distance(&cup, &joined(&[&cup, &needle])).unwrap();
    assert_near(distance.reference_to_candidate.max, 0.0, 1e-9);
    assert_near(distance.candidate_to_reference.max, 50.0, 1e-6);
    assert_near(distance.candidate_to_reference.farthest[0], 56.0, 1e-6);
}
