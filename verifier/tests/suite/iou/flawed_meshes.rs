//! Meshes as exporters and adversaries really make them.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup_verifier::iou::{IouError, Side, compare};
use trueup_verifier::mesh::Mesh;

use super::solids::*;

/// Half of `cube(10.0)`, and as much again outside it.
fn shifted() -> Mesh {
    cuboid([5.0, 0.0, 0.0], [15.0, 10.0, 10.0])
}

fn hollow() -> Mesh {
    joined(&[&cube(10.0), &inverted(&cuboid([1.0; 3], [9.0; 3]))])
}

#[track_caller]
fn assert_is_the_cube(mesh: &Mesh) {
    assert_iou(mesh, &shifted(), 1.0 / 3.0);
    assert_iou(&shifted(), mesh, 1.0 / 3.0);
}

#[test]
fn equal_solids_score_exactly_one_and_distant_ones_exactly_zero() {
    let cup = Cup { radius: 6.0, height: 9.0, wall: 0.3, sides: 50 }.mesh();
    assert_eq!(compare(&cup, &cup).unwrap().iou, 1.0);
    for distance in [10.0, 25.0, 1e4, 1e9] {
        let overlap = assert_iou(&cube(10.0), &mapped(&cube(10.0), |[x, y, z]| [x + distance, y, z]), 0.0);
        assert_eq!(overlap.iou, 0.0);
        assert_near(overlap.surplus_volume, 1000.0, 1e-6);
    }
}

#[test]
fn a_cavity_is_empty_whichever_way_the_whole_faces() {
    assert_iou(&cube(10.0), &hollow(), 0.488);
    assert_iou(&inverted(&hollow()), &cube(10.0), 0.488);
    let island = cuboid([4.0; 3], [6.0; 3]);
    assert_iou(&cube(10.0), &joined(&[&hollow(), &island]), 0.496);
    let pocket = inverted(&cuboid([2.0, 2.0, 5.0], [8.0, 8.0, 10.0]));
    assert_iou(&cube(10.0), &joined(&[&cube(10.0), &pocket]), 0.82);
}

#[test]
fn thousands_of_cavities_stay_empty() {
    let corner = |index: i32| [index % 20, index / 20 % 20, index / 400].map(|cell| f64::from(cell) + 0.25);
    let pores: Vec<Mesh> =
        (0..8000).map(|index| inverted(&cuboid(corner(index), corner(index).map(|low| low + 0.5)))).collect();
    let block = cube(20.0);
    assert_iou(&block, &joined(&pores.iter().chain([&block]).collect::<Vec<_>>()), 0.875);
}

#[test]
fn an_inside_out_shell_cannot_cancel_surplus() {
    let far = |mesh: &Mesh, y: f64| mapped(mesh, |point| [point[0], point[1] + y, point[2]]);
    for distance in [12.0, 1e5] {
        let pair = joined(&[&far(&cube(10.0), distance), &inverted(&far(&cube(10.0), -distance))]);
        assert_iou(&cube(10.0), &joined(&[&cube(10.0), &pair]), 1.0 / 3.0);
        assert_iou(&cube(10.0), &joined(&[&cube(10.0), &inverted(&far(&hollow(), distance))]), 1.0 / 1.488);
    }
}

#[test]
fn an_inside_out_shell_that_sticks_out_is_material() {
    let boss = inverted(&cuboid([2.0, 2.0, 8.0], [7.0, 7.0, 14.0]));
    assert_iou(&cube(10.0), &joined(&[&cube(10.0), &boss]), 1.0 / 1.1);
}

#[test]
fn shells_that_overlap_far_from_the_reference_count_once() {
    let arms = [cuboid([0.0; 3], [60.0, 10.0, 10.0]), cuboid([30.0, 0.0, 0.0], [80.0, 10.0, 10.0])];
    assert_iou(&cube(10.0), &joined(&[&arms[0], &arms[1]]), 0.125);
}

#[test]
fn a_candidate_that_swallows_the_reference_scores_their_ratio() {
    assert_near(assert_iou(&cube(1.0), &cuboid([-5.0; 3], [5.0; 3]), 0.001).iou, 0.001, 1e-9);
}

#[test]
fn unshared_vertices_are_joined() {
    assert_is_the_cube(&soup(&cube(10.0)));
}

#[test]
fn vertices_that_differ_by_rounding_are_joined() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    assert_is_the_cube(&mapped(&soup(&cube(10.0)), |point| point.map(|value| value + rng.random_range(-1e-5..1e-5))));
}

#[test]
fn any_triangles_may_be_reversed_or_repeated() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for round in 0..30 {
        let mut mesh = cube(10.0);
        for index in 0..12 {
            if round % 3 != 0 && rng.random_bool(0.3) {
                mesh.triangles.push(mesh.triangles[index]);
            }
            if round % 3 != 1 && rng.random_bool(0.3) {
                mesh.triangles[index].reverse();
            }
        }
        assert_is_the_cube(&mesh);
    }
}

#[test]
fn a_reversed_triangle_does_not_fill_a_cavity() {
    let mut mesh = hollow();
    mesh.triangles[15].reverse();
    assert_iou(&cube(10.0), &mesh, 0.488);
}

#[test]
fn a_surface_drawn_from_both_sides_is_one_solid() {
    assert_is_the_cube(&joined(&[&cube(10.0), &inverted(&cube(10.0))]).welded());
    assert_is_the_cube(&soup(&joined(&[&cube(10.0), &inverted(&cube(10.0))])));
    assert_iou(&cube(10.0), &joined(&[&hollow(), &inverted(&hollow())]).welded(), 0.488);
}

#[test]
fn one_shell_drawn_from_both_sides_is_material_wherever_it_lies() {
    let two_sided = |mesh: &Mesh| joined(&[mesh, &inverted(mesh)]).welded();
    assert_iou(&cube(10.0), &joined(&[&cube(10.0), &two_sided(&cuboid([20.0; 3], [30.0; 3]))]), 0.5);
    assert_iou(&cube(10.0), &joined(&[&hollow(), &cuboid([1.0; 3], [9.0; 3])]).welded(), 1.0);
}

#[test]
fn a_shell_with_an_inside_out_lobe_counts_both_lobes() {
    for side in [10.0_f64, 9.0] {
        let lobes = joined(&[&cube(10.0), &inverted(&cuboid([10.0; 3], [10.0 + side; 3]))]).welded();
        assert_iou(&cube(10.0), &lobes, 1000.0 / (1000.0 + side.powi(3)));
        assert_iou(&lobes, &cube(10.0), 1000.0 / (1000.0 + side.powi(3)));
    }
}

#[test]
fn a_mesh_with_too_many_layers_is_refused() {
    let repeated = |times| Mesh { triangles: cube(10.0).triangles.repeat(times), ..cube(10.0) };
    assert!(matches!(compare(&cube(10.0), &repeated(5000)), Err(IouError::TooDeep { side: Side::Candidate })));
    assert!(matches!(compare(&repeated(501), &cube(10.0)), Err(IouError::TooDeep { side: Side::Reference })));
    let onion: Vec<Mesh> = (1..3000).map(f64::from).map(|half| cuboid([-half; 3], [half; 3])).collect();
    let onion = joined(&onion.iter().chain([&inverted(&cube(0.5))]).collect::<Vec<_>>());
    assert!(matches!(compare(&cube(10.0), &onion), Err(IouError::TooDeep { side: Side::Candidate })));
    assert_is_the_cube(&repeated(40));
}

#[test]
fn solids_that_share_a_face_are_one_solid() {
    let halves = joined(&[&cuboid([0.0; 3], [10.0, 10.0, 5.0]), &cuboid([0.0, 0.0, 5.0], [10.0; 3])]);
    assert_is_the_cube(&halves.welded());
}

#[test]
fn t_junctions_are_not_holes() {
    let mut mesh = Mesh::default();
    for (index, [a, b, c]) in cube(10.0).faces().enumerate() {
        let share = (index + 1) as f64 / 14.0;
        let split = std::array::from_fn(|axis| b[axis] + share * (c[axis] - b[axis]));
        mesh = joined(&[&mesh, &Mesh { vertices: vec![a, b, split, c], triangles: vec![[0, 1, 2], [0, 2, 3]] }]);
    }
    assert_is_the_cube(&mesh);
}

#[test]
fn collapsed_triangles_and_unused_vertices_change_nothing() {
    let mut mesh = cube(10.0);
    mesh.vertices.push([1e12; 3]);
    mesh.triangles.extend([[0, 0, 7], [3, 3, 3]]);
    assert_is_the_cube(&mesh);
}

#[test]
fn one_missing_triangle_is_a_hole_and_is_located() {
    let whole = turned(&[[5.0, 0.0], [6.0, 0.0], [6.0, 1.0], [5.0, 1.0]], 200);
    for index in [0, 333, 1599] {
        let mut mesh = whole.clone();
        let removed = Mesh { triangles: vec![mesh.triangles.remove(index)], ..whole.clone() };
        let Err(IouError::Open { side, holes, largest }) = compare(&whole, &mesh) else { panic!("not refused") };
        assert_eq!((side, holes, largest.edges, largest.bounds), (Side::Candidate, 1, 3, removed.bounds()));
    }
}

#[test]
fn a_distant_speck_does_not_turn_a_hole_into_a_crack() {
    let mut open = cube(10.0);
    open.triangles.pop();
    let mesh = joined(&[&open, &cuboid([1e9; 3], [1e9 + 1.0; 3])]);
    assert!(matches!(compare(&cube(10.0), &mesh), Err(IouError::Open { .. })));
}

#[test]
fn an_empty_candidate_scores_zero_and_an_empty_reference_is_refused() {
    let flat = cuboid([0.0; 3], [10.0, 10.0, 0.0]);
    let tilted = mapped(&flat, |[x, y, _]| [x, y, 0.3 * x + 0.7 * y]);
    let tray = Mesh { triangles: cube(10.0).triangles[2..].to_vec(), ..cube(10.0) };
    for nothing in [Mesh::default(), flat, tilted, joined(&[&tray, &inverted(&tray)]).welded()] {
        assert_near(assert_iou(&cube(10.0), &nothing, 0.0).missing_volume, 1000.0, 1e-6);
        assert!(matches!(compare(&nothing, &cube(10.0)), Err(IouError::Empty { side: Side::Reference })));
    }
}

#[test]
fn unusable_numbers_are_refused() {
    let mut meshes = [cube(1.0), cube(1.0), cube(1.0)];
    meshes[0].vertices[3][1] = f64::NAN;
    meshes[1].vertices[3][1] = 1e200;
    meshes[2].triangles[3][1] = 8;
    for mesh in meshes {
        assert!(matches!(compare(&cube(1.0), &mesh), Err(IouError::Invalid { side: Side::Candidate, .. })));
    }
}
