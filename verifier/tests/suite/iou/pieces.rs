use trueup_verifier::iou::{IouError, largest_pieces};
use trueup_verifier::mesh::Mesh;

use super::solids::*;

const MUG: Cup = Cup { radius: 6.0, height: 12.0, wall: 0.8, sides: 96 };

fn handle() -> Mesh {
    cuboid([6.5, -1.0, 3.0], [8.5, 1.0, 8.0])
}

#[test]
fn a_missing_handle_is_found_and_located() {
    let pieces = largest_pieces(&joined(&[&MUG.mesh(), &handle()]), &MUG.mesh()).unwrap();
    let piece = pieces.missing.unwrap();
    assert_near(piece.share, 20.0 / (MUG.volume() + 20.0), 0.004);
    for axis in 0..3 {
        assert_near(piece.center[axis], [7.5, 0.0, 5.5][axis], pieces.voxel);
        assert_near(piece.bounds.min[axis], handle().bounds().min[axis], pieces.voxel);
        assert_near(piece.bounds.max[axis], handle().bounds().max[axis], pieces.voxel);
    }
    assert_eq!(pieces.surplus, None);
}

#[test]
fn a_skin_is_no_piece_however_much_it_holds() {
    let pieces = largest_pieces(&MUG.mesh(), &Cup { radius: 6.1, sides: 40, ..MUG }.mesh()).unwrap();
    assert_eq!((pieces.missing, pieces.surplus), (None, None));
}

#[test]
fn lumps_that_only_a_skin_connects_are_separate_pieces() {
    let plate = cuboid([0.0; 3], [40.0, 40.0, 10.0]);
    let lumps = [cuboid([0.0, 0.0, 10.0], [10.0, 10.0, 20.0]), cuboid([30.0, 30.0, 10.0], [38.0, 38.0, 18.0])];
    let candidate = joined(&[&cuboid([0.0; 3], [40.0, 40.0, 10.5]), &lumps[0], &lumps[1]]);
    let piece = largest_pieces(&plate, &candidate).unwrap().surplus.unwrap();
    assert_near(piece.volume, 1000.0, 60.0);
    assert_near(piece.center[0], 5.0, 0.3);
}

#[test]
fn a_bent_piece_is_one_piece_along_every_axis() {
    let arms = [[20.0, 3.0, 3.0], [3.0, 20.0, 3.0], [3.0, 3.0, 20.0]].map(|end| cuboid([0.0; 3], end));
    let reference = joined(&[&arms[0], &arms[1], &arms[2]]);
    let piece = largest_pieces(&reference, &Mesh::default()).unwrap().missing.unwrap();
    assert_near(piece.share, 1.0, 0.06);
}

#[test]
fn a_needle_changes_neither_the_voxels_nor_the_missing_piece() {
    let reference = joined(&[&MUG.mesh(), &handle()]);
    let needle = cuboid([-5000.0, 0.0, 0.0], [-7.0, 0.01, 0.01]);
    let plain = largest_pieces(&reference, &MUG.mesh()).unwrap();
    let gamed = largest_pieces(&reference, &joined(&[&MUG.mesh(), &needle])).unwrap();
    assert_eq!((gamed.voxel, gamed.missing.unwrap().volume), (plain.voxel, plain.missing.unwrap().volume));
}

#[test]
fn surplus_far_from_the_reference_is_found() {
    let candidate = joined(&[&cube(10.0), &cuboid([100.0, 0.0, 0.0], [108.0, 8.0, 8.0])]);
    let piece = largest_pieces(&cube(10.0), &candidate).unwrap().surplus.unwrap();
    assert_near(piece.share, 0.512, 0.02);
    assert_near(piece.center[0], 104.0, 0.2);
}

#[test]
fn a_needle_does_not_hide_a_distant_lump() {
    for length in [5e3, 1e6] {
        let needle = cuboid([-length, 0.0, 0.0], [-1.0, 0.01, 0.01]);
        let candidate = joined(&[&cube(10.0), &cuboid([100.0, 0.0, 0.0], [108.0, 8.0, 8.0]), &needle]);
        let piece = largest_pieces(&cube(10.0), &candidate).unwrap().surplus.unwrap();
        assert_near(piece.share, 0.512, 0.05);
        assert_near(piece.center[0], 104.0, 0.3);
    }
}

#[test]
fn shares_do_not_depend_on_unit_or_offset() {
    let share = |scale: f64| {
        let placed = |mesh: &Mesh| mapped(mesh, |point| point.map(|value| (value + 1e4) * scale));
        largest_pieces(&placed(&joined(&[&MUG.mesh(), &handle()])), &placed(&MUG.mesh()))
            .unwrap()
            .missing
            .unwrap()
            .share
    };
    assert_near(share(0.001), share(1000.0), 1e-6);
}

#[test]
fn an_open_mesh_is_refused() {
    let mut open = cube(10.0);
    open.triangles.pop();
    assert!(matches!(largest_pieces(&cube(10.0), &open), Err(IouError::Open { .. })));
}
