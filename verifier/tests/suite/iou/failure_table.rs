//! Inputs on which the usual method, parity along Z on a grid over both meshes, gives a wrong score.

use trueup_verifier::iou::{IouError, Side, compare};
use trueup_verifier::mesh::Mesh;

use super::solids::*;

const MUG: Cup = Cup { radius: 6.0, height: 12.0, wall: 0.8, sides: 96 };
const WIDER_MUG: Cup = Cup { radius: 6.07, ..MUG };

#[test]
fn a_five_metre_needle_does_not_coarsen_the_sampling() {
    let shared = MUG.shared_volume(WIDER_MUG);
    let exact = shared / (MUG.volume() + WIDER_MUG.volume() + 0.5 - shared);
    assert_near(exact, 0.87, 0.01);
    for end in [[5007.0, 0.01, 0.01], [7.01, 5000.0, 0.01], [7.01, 0.01, -5000.0]] {
        let needle = cuboid([7.0, 0.0, f64::min(end[2], 0.0)], [end[0], end[1], f64::max(end[2], 0.0)]);
        assert_iou(&MUG.mesh(), &joined(&[&WIDER_MUG.mesh(), &needle]), exact);
    }
}

#[test]
fn a_reference_that_is_open_over_most_of_its_footprint_is_refused() {
    let kept = cuboid([0.0; 3], [2.0, 10.0, 10.0]);
    let mut lidless = cuboid([2.0, 0.0, 0.0], [10.0; 3]);
    lidless.triangles.drain(2..4);
    let error = compare(&joined(&[&kept, &lidless]), &kept).unwrap_err();
    assert_eq!(error.side(), Side::Reference);
    assert!(error.to_string().contains("4 edges between (2.0, 0.0, 10.0) and (10.0, 10.0, 10.0)"), "{error}");
}

#[test]
fn a_loose_sheet_does_not_hide_a_missing_handle() {
    let handle = cuboid([6.5, -1.0, 3.0], [8.5, 1.0, 8.5]);
    let reference = joined(&[&MUG.mesh(), &handle]);
    let corners = vec![[6.0, -2.0, 13.0], [9.0, -2.0, 13.0], [9.0, 2.0, 13.0], [6.0, 2.0, 13.0]];
    let sheet = Mesh { vertices: corners, triangles: vec![[0, 1, 2], [0, 2, 3]] };
    let refused = compare(&reference, &joined(&[&MUG.mesh(), &sheet]));
    assert!(matches!(refused, Err(IouError::Open { side: Side::Candidate, holes: 1, .. })), "{refused:?}");

    // Drawn from both sides the sheet is closed, and then it is worth its volume: nothing.
    let exact = MUG.volume() / (MUG.volume() + 22.0);
    assert_near(exact, 0.95, 0.01);
    assert_iou(&reference, &joined(&[&MUG.mesh(), &sheet, &inverted(&sheet)]), exact);
}

#[test]
fn overlapping_shells_count_once() {
    let halves = joined(&[&cuboid([0.0; 3], [10.0, 10.0, 8.0]), &cuboid([0.0, 0.0, 2.0], [10.0; 3])]);
    assert_near(assert_iou(&cube(10.0), &halves, 1.0).candidate_volume, 1000.0, 1.0);
    assert_near(assert_iou(&halves, &cube(10.0), 1.0).reference_volume, 1000.0, 1.0);
}

#[test]
fn doubled_triangles_count_once() {
    let doubled = Mesh { triangles: cube(10.0).triangles.repeat(2), ..cube(10.0) };
    assert_iou(&cube(10.0), &doubled, 1.0);
    assert_iou(&doubled, &cuboid([0.0; 3], [10.0, 10.0, 4.0]), 0.4);
}

#[test]
fn a_thin_fin_counts_wherever_it_stands() {
    let base = cuboid([0.0; 3], [1.0; 3]);
    for x in [0.40, 0.46, 0.48, 0.5] {
        let fin = cuboid([x, -4.5, 1.0], [x + 0.04, 5.5, 11.0]);
        assert_iou(&joined(&[&base, &fin]), &base, 0.2);
        assert_iou(&base, &joined(&[&base, &fin]), 0.2);
    }
}

#[test]
fn the_unit_does_not_matter() {
    for scale in [1e-9, 0.001, 0.01, 0.1, 1.0, 1000.0, 1e9] {
        let scaled = |cup: Cup| mapped(&cup.mesh(), |point| point.map(|value| value * scale));
        assert_iou(&scaled(MUG), &scaled(WIDER_MUG), MUG.iou(WIDER_MUG));
    }
}

#[test]
fn edges_on_round_coordinates_lose_nothing() {
    assert_iou(&cube(10.0), &cuboid([1.0, 1.0, 0.0], [9.0, 9.0, 10.0]), 0.64);
}

#[test]
fn an_inside_out_mesh_scores_as_the_same_solid() {
    assert_iou(&MUG.mesh(), &inverted(&WIDER_MUG.mesh()), MUG.iou(WIDER_MUG));
    assert_iou(&inverted(&MUG.mesh()), &WIDER_MUG.mesh(), MUG.iou(WIDER_MUG));
}
