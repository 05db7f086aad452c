//! Turns crossings into a picture of three panels: the reference, the model, and how they differ.

use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ExtendedColorType, ImageEncoder};
use trueup_verifier::mesh::Mesh;

use super::rays::{Crossing, HEIGHT, WIDTH, cast};

/// The reference's and the model's.
const COLOURS: [[f32; 3]; 2] = [[58.0, 140.0, 250.0], [255.0, 146.0, 43.0]];
const AGREED: [f32; 3] = [214.0, 218.0, 223.0];
const LIGHT: [f32; 3] = [-0.35, -0.65, -0.67];
/// In pixels. Two meshes of one curved face differ by about this much.
const THINNEST: f32 = 1.5;

/// What a pixel shows.
#[derive(Clone, Copy)]
struct Seen {
    surface: Crossing,
    colour: [f32; 3],
}

/// A PNG with a clear background, which suits a light page and a dark one.
pub fn paint(meshes: &[Mesh; 2]) -> Option<Vec<u8>> {
    let pixels = cast(meshes)?;
    let mut picture = vec![0; 3 * WIDTH * HEIGHT * 4];
    for panel in 0..3 {
        let see = |ray: &Vec<Crossing>| if panel < 2 { alone(ray, panel) } else { difference(ray) };
        let seen: Vec<_> = pixels.iter().map(see).collect();
        for (index, pixel) in seen.iter().enumerate() {
            let Some(Seen { surface, colour }) = pixel else { continue };
            let neighbours = [index + 1, index + WIDTH].map(|other| seen.get(other).copied().flatten());
            let is_edge = neighbours.iter().flatten().any(|other| is_crease(surface, &other.surface))
                || [index + 1, index + WIDTH, index.saturating_sub(1), index.saturating_sub(WIDTH)]
                    .iter()
                    .any(|other| seen.get(*other).is_none_or(Option::is_none));
            let [red, green, blue] = colour.map(|part| (part * if is_edge { 0.62 } else { 1.0 }) as u8);
            let at = ((index / WIDTH * 3 + panel) * WIDTH + index % WIDTH) * 4;
            picture[at..at + 4].copy_from_slice(&[red, green, blue, 255]);
        }
    }
    let mut png = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut png, CompressionType::Default, FilterType::NoFilter);
    encoder.write_image(&picture, 3 * WIDTH as u32, HEIGHT as u32, ExtendedColorType::Rgba8).ok()?;
    Some(png)
}

fn cosine(a: [f32; 3], b: [f32; 3]) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn lit(surface: &Crossing, colour: [f32; 3]) -> Seen {
    let light = 0.7 + 0.3 * cosine(surface.normal, LIGHT);
    Seen { surface: *surface, colour: colour.map(|part| part * light) }
}

fn is_crease(a: &Crossing, b: &Crossing) -> bool {
    cosine(a.normal, b.normal) < 0.8 || gap(a, b).abs() > 4.0
}

/// The distance between two surfaces along their normal, and not along a ray that may graze them.
fn gap(near: &Crossing, far: &Crossing) -> f32 {
    (far.depth - near.depth) * near.normal[2].abs().max(far.normal[2].abs())
}

fn alone(ray: &[Crossing], side: usize) -> Option<Seen> {
    ray.iter().find(|crossing| crossing.side == side).map(|surface| lit(surface, COLOURS[side]))
}

/// The nearest material that only one side has. It shows through what they share, so a hollow inside is not hidden.
fn difference(ray: &[Crossing]) -> Option<Seen> {
    let (mut windings, mut cover) = ([0, 0], None::<Seen>);
    for pair in ray.windows(2) {
        let (near, far) = (&pair[0], &pair[1]);
        windings[near.side] += near.turn;
        match windings.map(|winding| winding != 0) {
            [false, false] => {}
            [true, true] => _ = cover.get_or_insert(lit(near, AGREED)),
            _ if gap(near, far) < THINNEST => {}
            [in_reference, _] => {
                let own = lit(near, COLOURS[usize::from(!in_reference)]);
                let through = |cover: Seen| Seen {
                    colour: [0, 1, 2].map(|part| 0.62 * cover.colour[part] + 0.38 * own.colour[part]),
                    ..cover
                };
                return Some(cover.map_or(own, through));
            }
        }
    }
    cover.or_else(|| Some(lit(ray.first()?, AGREED)))
}
