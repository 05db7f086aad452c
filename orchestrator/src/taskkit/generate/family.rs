//! The families of parts. The ranges leave room for any one dimension to grow by a tenth.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use clap::ValueEnum;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::recipe::Kind::{AdditiveLoft, Groove, Pad, Pocket, Revolution, SubtractiveLoft};
use super::recipe::Plane::{Xy, Xz, Yz};
use super::recipe::{Feature, Loop, Recipe, circle, outline, rounded_rectangle};

#[derive(Clone, Copy, Debug, Eq, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    Turned,
    Tub,
    Cup,
    Scoop,
    Bracket,
    Tee,
}

impl fmt::Display for Family {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl Family {
    pub(super) fn draw(self, rng: &mut ChaCha8Rng) -> Recipe {
        let mut sizes = Sizes { rng, drawn: BTreeMap::new() };
        let features = match self {
            Self::Turned => turned(&mut sizes),
            Self::Tub => tub(&mut sizes),
            Self::Cup => cup(&mut sizes),
            Self::Scoop => scoop(&mut sizes),
            Self::Bracket => bracket(&mut sizes),
            Self::Tee => tee(&mut sizes),
        };
        let dimensions = sizes.drawn;
        let position = [(); 3].map(|()| rng.random_range(-60..=60));
        // A third of the parts lie square to the axes, as exports do; the rest lie anyhow, as scans do.
        let step = if rng.random_ratio(1, 3) { 90 } else { 1 };
        let yaw_pitch_roll = [(); 3].map(|()| step * rng.random_range(0..360 / step));
        Recipe { dimensions, position, yaw_pitch_roll, features }
    }
}

struct Sizes<'a> {
    rng: &'a mut ChaCha8Rng,
    drawn: BTreeMap<String, f64>,
}

impl Sizes<'_> {
    fn draw(&mut self, name: &str, millimetres: Range<f64>) -> f64 {
        let size = (self.rng.random_range(millimetres) * 10.0).round() / 10.0;
        self.drawn.insert(name.to_owned(), size);
        size
    }
}

/// A bored shaft with a flange, a shoulder and a tapered nose.
fn turned(sizes: &mut Sizes) -> Vec<Feature> {
    let bore = sizes.draw("Bore", 10.0..22.0);
    let nose = sizes.draw("NoseDiameter", bore + 8.0..bore + 14.0);
    let shaft = sizes.draw("ShaftDiameter", nose + 6.0..nose + 16.0);
    sizes.draw("FlangeDiameter", shaft + 16.0..shaft + 44.0);
    sizes.draw("FlangeThickness", 6.0..16.0);
    sizes.draw("ShaftLength", 18.0..50.0);
    sizes.draw("NoseLength", 12.0..35.0);
    let tail = if sizes.rng.random_bool(0.5) {
        sizes.draw("TailLength", 10.0..30.0);
        "Bore / 2, -FlangeThickness - TailLength; NoseDiameter / 2, -FlangeThickness - TailLength;
         NoseDiameter / 2, -FlangeThickness"
    } else {
        "Bore / 2, -FlangeThickness"
    };
    let profile = outline(&format!(
        "{tail}; FlangeDiameter / 2, -FlangeThickness; FlangeDiameter / 2, 0; ShaftDiameter / 2, 0;
         ShaftDiameter / 2, ShaftLength; NoseDiameter / 2, ShaftLength + NoseLength; Bore / 2, ShaftLength + NoseLength"
    ));
    vec![Feature::swept("Shaft", Revolution, "360", Xz.at("0", [profile]))]
}

/// An open box with rounded corners, wider at the top.
fn tub(sizes: &mut Sizes) -> Vec<Feature> {
    let length = sizes.draw("Length", 70.0..120.0);
    sizes.draw("Width", 0.55 * length..0.8 * length);
    sizes.draw("Height", 30.0..60.0);
    sizes.draw("Flare", 7.0..14.0);
    sizes.draw("Wall", 3.0..5.5);
    let section = |height: &str, growth: &str, radius: &str| {
        let [x, y] = ["Length", "Width"].map(|side| format!("({side} / 2{growth})"));
        Xy.at(height, [rounded_rectangle([&format!("-{x}"), &x], [&format!("-{y}"), &y], radius)])
    };
    let outside = [section("0", "", "Width / 5"), section("Height", " + Flare", "Width / 5")];
    let inside = [section("Wall", " - Wall", "Width / 7"), section("Height", " + Flare - Wall", "Width / 7")];
    vec![Feature::lofted("Outside", AdditiveLoft, outside), Feature::lofted("Inside", SubtractiveLoft, inside)]
}

/// A mug. Its handle starts as a whole ring, and hollowing the cup removes the side of the ring that lies within.
fn cup(sizes: &mut Sizes) -> Vec<Feature> {
    let base = sizes.draw("BaseDiameter", 52.0..76.0);
    sizes.draw("RimDiameter", base + 2.0..base + 16.0);
    sizes.draw("Height", 70.0..100.0);
    sizes.draw("Wall", 3.0..5.0);
    sizes.draw("HandleReach", 26.0..36.0);
    sizes.draw("HandleWidth", 12.0..18.0);
    sizes.draw("HandleThickness", 6.0..8.5);
    let outside = outline("0, 0; BaseDiameter / 2, 0; RimDiameter / 2, Height; 0, Height");
    let inside = outline("0, Wall; BaseDiameter / 2 - Wall, Wall; RimDiameter / 2 - Wall, Height; 0, Height");
    let ring = [
        rounded_rectangle(["0 mm", "RimDiameter / 2 + HandleReach"], ["Height * 0.18", "Height * 0.86"], "Height / 6"),
        rounded_rectangle(
            ["HandleThickness", "RimDiameter / 2 + HandleReach - HandleThickness"],
            ["Height * 0.18 + HandleThickness", "Height * 0.86 - HandleThickness"],
            "Height / 10",
        ),
    ];
    vec![
        Feature::swept("Outside", Revolution, "360", Xz.at("0", [outside])),
        Feature::swept("Handle", Pad, "HandleWidth", Xz.at("0", ring)),
        Feature::swept("Inside", Groove, "360", Xz.at("0", [inside])),
    ]
}

/// Half a barrel with a closed back, a slanted mouth and a round grip.
fn scoop(sizes: &mut Sizes) -> Vec<Feature> {
    let diameter = sizes.draw("Diameter", 50.0..76.0);
    sizes.draw("Length", 1.1 * diameter..1.5 * diameter);
    sizes.draw("Wall", 3.2..5.0);
    sizes.draw("GripDiameter", 12.0..17.0);
    sizes.draw("GripLength", 40.0..65.0);
    let trough = outline(
        "0, 0; Diameter / 2, 0; Diameter / 2, Length; Diameter / 2 - Wall, Length; Diameter / 2 - Wall, Wall; 0, Wall",
    );
    let mouth = outline("-Diameter / 12, Length * 0.55; Diameter / 3, Length * 1.1; -Diameter / 12, Length * 1.1");
    let grip = circle("0", "Diameter / 4", "GripDiameter");
    vec![
        Feature::swept("Trough", Revolution, "180", Xz.at("0", [trough])),
        Feature::swept("Mouth", Pocket, "Diameter * 2", Yz.at("0", [mouth])),
        Feature::swept("Grip", Pad, "GripLength", Xy.at("(Wall - GripLength) / 2", [grip])),
    ]
}

/// An angle with ribs across its corner and two holes in its foot.
fn bracket(sizes: &mut Sizes) -> Vec<Feature> {
    sizes.draw("Foot", 50.0..85.0);
    sizes.draw("Height", 45.0..85.0);
    let width = sizes.draw("Width", 50.0..80.0);
    sizes.draw("Thickness", 4.5..8.0);
    sizes.draw("RibThickness", 5.0..8.0);
    sizes.draw("HoleDiameter", 0.16 * width..0.2 * width);
    let angle = outline("0, 0; Foot, 0; Foot, Thickness; Thickness, Thickness; Thickness, Height; 0, Height");
    let holes: [Loop; 2] = ["-Width * 0.2", "Width * 0.2"].map(|y| circle("Foot * 0.7", y, "HoleDiameter"));
    let mut features = vec![
        Feature::swept("Angle", Pad, "Width", Xz.at("0", [angle])),
        Feature::swept("Holes", Pocket, "Thickness * 3", Xy.at("0", holes)),
    ];
    let layouts: [&[&str]; 3] = [&["0"], &["-Width * 0.4", "Width * 0.4"], &["-Width * 0.4", "0", "Width * 0.4"]];
    for offset in layouts.choose(sizes.rng).copied().unwrap_or_default() {
        let rib = outline("Thickness, Thickness; Foot * 0.85, Thickness; Thickness, Height * 0.85");
        features.push(Feature::swept("Rib", Pad, "RibThickness", Xz.at(offset, [rib])));
    }
    features
}

/// A pipe with a narrower branch at its middle.
fn tee(sizes: &mut Sizes) -> Vec<Feature> {
    let run = sizes.draw("RunDiameter", 32.0..50.0);
    sizes.draw("RunLength", 2.0 * run..2.8 * run);
    sizes.draw("BranchDiameter", 0.65 * run..0.82 * run);
    sizes.draw("BranchLength", run..1.4 * run);
    sizes.draw("Wall", 3.5..5.5);
    let run = |diameter| Yz.at("0", [circle("0", "0", diameter)]);
    let branch = |diameter| Xy.at("BranchLength / 2", [circle("0", "0", diameter)]);
    vec![
        Feature::swept("Run", Pad, "RunLength", run("RunDiameter")),
        Feature::swept("Branch", Pad, "BranchLength", branch("BranchDiameter")),
        Feature::swept("RunBore", Pocket, "RunLength", run("RunDiameter - 2 * Wall")),
        Feature::swept("BranchBore", Pocket, "BranchLength", branch("BranchDiameter - 2 * Wall")),
    ]
}
