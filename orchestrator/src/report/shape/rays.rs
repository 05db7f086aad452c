//! Sends a ray through each pixel, and lists where it crosses either mesh.

use trueup_verifier::mesh::{Bounds, Mesh};

pub const WIDTH: usize = 480;
pub const HEIGHT: usize = 360;
/// A mesh that rays cross more often than this, on average, was built to be slow to draw.
const MOST_LAYERS: usize = 40;

type Vector = [f64; 3];

#[derive(Clone, Copy)]
pub struct Crossing {
    /// In pixels, away from the eye.
    pub depth: f32,
    /// Rightward, downward and away; turned to face the eye.
    pub normal: [f32; 3],
    /// 0 for the reference, 1 for the model.
    pub side: usize,
    /// What it adds to that side's winding number.
    pub turn: i32,
}

fn dot(a: Vector, b: Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn normal([a, b, c]: [Vector; 3]) -> Vector {
    let [u, v] = [b, c].map(|corner| [0, 1, 2].map(|axis| corner[axis] - a[axis]));
    [u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]]
}

/// Rightward, downward and away.
fn axes([turn, tilt]: [f64; 2]) -> [Vector; 3] {
    let ((sin, cos), (rise, level)) = (turn.sin_cos(), tilt.sin_cos());
    [[cos, sin, 0.0], [sin * rise, -cos * rise, -level], [-sin * level, cos * level, -rise]]
}

/// The turn and the tilt, in radians, of whichever of eight slanted views shows most of the mesh.
pub fn best_view(mesh: &Mesh) -> [f64; 2] {
    let turns = [0.0, 1.0, 2.0, 3.0].map(|quarters| 0.6 + quarters * std::f64::consts::FRAC_PI_2);
    let shown = |view| {
        let away = axes(view)[2];
        (mesh.faces().map(|face| dot(normal(face), away).abs()).sum::<f64>(), view)
    };
    let views = turns.into_iter().flat_map(|turn| [[turn, 0.45], [turn, 0.85]]).map(shown);
    views.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1
}

/// Each pixel's crossings, nearest first. `None` if there are too many.
pub fn cast(meshes: &[Mesh; 2]) -> Option<Vec<Vec<Crossing>>> {
    let axes = axes(best_view(&meshes[0]));
    let turned = |side: usize| meshes[side].faces().map(|face| face.map(|corner| axes.map(|axis| dot(axis, corner))));
    // The frame follows a model that strays, but not so far that the reference is lost.
    let own = Bounds::around(turned(0).flatten())?;
    let reach = own.diagonal() / 2.0;
    let near = |point: Vector| [0, 1, 2].map(|axis| point[axis].clamp(own.min[axis] - reach, own.max[axis] + reach));
    let frame = turned(1).flatten().map(near).fold(own, Bounds::including);
    let (size, centre) = (frame.size(), frame.center());
    let scale = Some(0.92 * (WIDTH as f64 / size[0]).min(HEIGHT as f64 / size[1])).filter(|scale| scale.is_finite())?;
    let middle = [WIDTH as f64 / 2.0, HEIGHT as f64 / 2.0, 0.0];

    let (mut pixels, mut room) = (vec![Vec::new(); WIDTH * HEIGHT], WIDTH * HEIGHT * MOST_LAYERS);
    for side in 0..2 {
        for face in turned(side) {
            let face = face.map(|corner| [0, 1, 2].map(|axis| (corner[axis] - centre[axis]) * scale + middle[axis]));
            room = room.checked_sub(fill(&mut pixels, face, side))?;
        }
    }
    pixels.iter_mut().for_each(|pixel| pixel.sort_by(|a, b| a.depth.total_cmp(&b.depth)));
    Some(pixels)
}

/// Adds a triangle's crossings, and says how many. Two triangles that share an edge never share a pixel or miss one.
fn fill(pixels: &mut [Vec<Crossing>], mut face: [Vector; 3], side: usize) -> usize {
    let across = normal(face);
    if across[2] == 0.0 {
        return 0;
    }
    let toward = across.map(|part| (-part * across[2].signum() / dot(across, across).sqrt()) as f32);
    let turn = if across[2] < 0.0 { 1 } else { -1 };
    face.sort_by(|a, b| a[1].total_cmp(&b[1]));
    let [top, middle, bottom] = face;
    let first_after = |edge: f64, count: usize| ((edge - 0.5).ceil() as usize).min(count);
    let mut count = 0;
    for row in first_after(top[1], HEIGHT)..first_after(bottom[1], HEIGHT) {
        let y = row as f64 + 0.5;
        let x_on = |from: Vector, to: Vector| from[0] + (to[0] - from[0]) * (y - from[1]) / (to[1] - from[1]);
        let (long, short) = (x_on(top, bottom), if y < middle[1] { x_on(top, middle) } else { x_on(middle, bottom) });
        for column in first_after(long.min(short), WIDTH)..first_after(long.max(short), WIDTH) {
            let depth = top[2] - (across[0] * (column as f64 + 0.5 - top[0]) + across[1] * (y - top[1])) / across[2];
            pixels[row * WIDTH + column].push(Crossing { depth: depth as f32, normal: toward, side, turn });
            count += 1;
        }
    }
    count
}
