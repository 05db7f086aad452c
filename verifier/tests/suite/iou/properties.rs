//! Random solids with closed-form answers, in random poses.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup_verifier::iou::{compare, largest_pieces, surface_distance};
use trueup_verifier::mesh::Mesh;

use super::solids::*;

/// Every case must be within 0.001, and all but one in fifty within the error that it states.
fn check(cases: u64, make: impl Fn(&mut ChaCha8Rng) -> (Mesh, Mesh, f64)) {
    let understated = (0..cases).filter(|&seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (reference, candidate, exact) = make(&mut rng);
        let pose = random_pose(&mut rng);
        let overlap = assert_iou(&mapped(&reference, &pose), &mapped(&candidate, &pose), exact);
        (overlap.iou - exact).abs() > overlap.error
    });
    let understated: Vec<u64> = understated.collect();
    assert!(understated.len() as u64 <= cases / 50, "the error was understated for seeds {understated:?}");
}

type Box3 = [[f64; 3]; 2];

/// The IoU of two unions of boxes, from the cells between all their faces.
fn iou_of_boxes(sides: [&[Box3]; 2]) -> f64 {
    let slabs = |axis: usize| {
        let mut cuts: Vec<f64> = sides.concat().as_flattened().iter().map(|corner| corner[axis]).collect();
        cuts.sort_by(f64::total_cmp);
        cuts.windows(2).map(|pair| ((pair[0] + pair[1]) / 2.0, pair[1] - pair[0])).collect::<Vec<_>>()
    };
    let (xs, ys, zs) = (slabs(0), slabs(1), slabs(2));
    let (mut shared, mut union) = (0.0, 0.0);
    for (x, y) in xs.iter().flat_map(|x| ys.iter().map(move |y| (x, y))) {
        for z in &zs {
            let holds = |[min, max]: &Box3| (0..3).all(|axis| (min[axis]..max[axis]).contains(&[x.0, y.0, z.0][axis]));
            let [a, b] = sides.map(|boxes| boxes.iter().any(holds));
            shared += f64::from(u8::from(a && b)) * x.1 * y.1 * z.1;
            union += f64::from(u8::from(a || b)) * x.1 * y.1 * z.1;
        }
    }
    shared / union
}

/// Boxes with sides down to `thinnest`, against the same boxes with each face moved a little.
fn boxes(rng: &mut ChaCha8Rng, count: usize, thinnest: f64) -> (Mesh, Mesh, f64) {
    let (mut reference, mut candidate) = (Vec::new(), Vec::new());
    for _ in 0..count {
        let size: [f64; 3] = std::array::from_fn(|_| thinnest.powf(rng.random()));
        let min = size.map(|side| rng.random_range(-0.5..0.5) - side / 2.0);
        let corners = [min, std::array::from_fn(|axis| min[axis] + size[axis])];
        reference.push(corners);
        candidate
            .push(corners.map(|at| std::array::from_fn(|axis| at[axis] + size[axis] * rng.random_range(-0.2..0.2))));
    }
    let mesh =
        |boxes: &[Box3]| boxes.iter().fold(Mesh::default(), |all, &[min, max]| joined(&[&all, &cuboid(min, max)]));
    (mesh(&reference), mesh(&candidate), iou_of_boxes([&reference, &candidate]))
}

#[test]
fn blocks_sheets_and_rods() {
    check(150, |rng| boxes(rng, 1, 1e-4));
}

#[test]
fn heaps_of_overlapping_boxes() {
    check(100, |rng| boxes(rng, 6, 0.3));
}

#[test]
fn scattered_fins_and_struts() {
    check(50, |rng| boxes(rng, 5, 0.003));
}

#[test]
fn thin_walled_cups() {
    check(50, |rng| {
        let wall = 10_f64.powf(rng.random_range(-2.5..-0.5));
        let cup = Cup { radius: 1.0, height: rng.random_range(0.5..4.0), wall, sides: rng.random_range(3..80) };
        let radius = 1.0 + wall * rng.random_range(-0.5..0.5);
        let other = Cup { radius, wall: wall * rng.random_range(0.7..1.3), height: cup.height * 0.97, ..cup };
        (cup.mesh(), other.mesh(), cup.iou(other))
    });
}

#[test]
fn a_stack_of_many_plates() {
    let stack = |lift: f64| {
        let plate = |index| cuboid([0.0, 0.0, f64::from(index) + lift], [900.0, 900.0, f64::from(index) + lift + 0.5]);
        (0..60).fold(Mesh::default(), |all, index| joined(&[&all, &plate(index)]))
    };
    assert_iou(&stack(0.0), &stack(0.1), 0.4 / 0.6);
}

#[test]
fn two_balls_share_a_lens() {
    let outline: Vec<[f64; 2]> = (0..=150)
        .map(|step| (f64::from(step) / 150.0 * std::f64::consts::PI).sin_cos())
        .map(|(sin, cos)| [sin, -cos])
        .collect();
    let ball = turned(&outline, 300);
    for distance in [0.1, 0.7, 1.6] {
        let lens = (4.0 + distance) * (2.0 - distance) * (2.0 - distance) / 16.0;
        assert_iou(&ball, &mapped(&ball, |[x, y, z]| [x + distance, y, z]), lens / (2.0 - lens));
    }
}

#[test]
fn the_volumes_add_up_and_repeat() {
    let candidate = cuboid([2.0, -1.0, 0.0], [13.0, 10.0, 9.0]);
    let overlap = assert_iou(&cube(10.0), &candidate, 720.0 / 1369.0);
    assert_near(overlap.missing_volume, 280.0, 1.0);
    assert_near(overlap.surplus_volume, 369.0, 1.0);
    assert_near(overlap.shared_volume + overlap.missing_volume, 1000.0, 1e-9);
    assert_eq!(compare(&cube(10.0), &candidate).unwrap(), overlap);
}

#[test]
fn arbitrary_triangles_give_a_score_or_an_error() {
    for seed in 0..40 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut tangle = || {
            let mut mesh = cube(1.0);
            for _ in 0..rng.random_range(0..6) {
                let value = [0.0, 1.0, 0.5, 1e-30, -1e30, 3.0][rng.random_range(0..6)];
                mesh.vertices[rng.random_range(0..8)][rng.random_range(0..3)] = value;
            }
            if rng.random_bool(0.3) {
                mesh.triangles[rng.random_range(0..12)] = std::array::from_fn(|_| rng.random_range(0..8));
            }
            mesh
        };
        let (reference, candidate) = (tangle(), tangle());
        if let Ok(overlap) = compare(&reference, &candidate) {
            assert!((0.0..=1.0).contains(&overlap.iou) && (0.0..=1.0).contains(&overlap.error), "{seed}: {overlap:?}");
        }
        if seed % 5 == 0 {
            let _ = largest_pieces(&reference, &candidate);
            let _ = surface_distance(&reference, &candidate);
        }
    }
}
