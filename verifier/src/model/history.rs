//! How a part was made: from sketches, from primitives, or from a shape that only the file holds.

use crate::capture::{Model, Object, Part};

const SKETCHED: [&str; 15] = [
    "PartDesign::Pad",
    "PartDesign::Pocket",
    "PartDesign::Revolution",
    "PartDesign::Groove",
    "PartDesign::Hole",
    "PartDesign::AdditiveLoft",
    "PartDesign::SubtractiveLoft",
    "PartDesign::AdditivePipe",
    "PartDesign::SubtractivePipe",
    "PartDesign::AdditiveHelix",
    "PartDesign::SubtractiveHelix",
    "Part::Extrusion",
    "Part::Revolution",
    "Part::Loft",
    "Part::Sweep",
];
const PRIMITIVES: [&str; 8] = ["Box", "Cylinder", "Sphere", "Cone", "Ellipsoid", "Torus", "Prism", "Wedge"];
const PRIMITIVE_FAMILIES: [&str; 3] = ["PartDesign::Additive", "PartDesign::Subtractive", "Part::"];
/// Sketches, datums and the like, which guide a feature and make no surface.
const GUIDES: [&str; 13] = [
    "Sketcher::SketchObject",
    "PartDesign::Plane",
    "PartDesign::Line",
    "PartDesign::Point",
    "PartDesign::CoordinateSystem",
    "PartDesign::ShapeBinder",
    "PartDesign::SubShapeBinder",
    "Part::Helix",
    "Part::Spiral",
    "Part::Line",
    "Part::Circle",
    "Part::RegularPolygon",
    "Part::Face",
];
/// Features that rework earlier ones.
const MODIFIERS: [&str; 22] = [
    "PartDesign::Body",
    "PartDesign::Fillet",
    "PartDesign::Chamfer",
    "PartDesign::Draft",
    "PartDesign::Thickness",
    "PartDesign::Mirrored",
    "PartDesign::LinearPattern",
    "PartDesign::PolarPattern",
    "PartDesign::Scaled",
    "PartDesign::MultiTransform",
    "PartDesign::Boolean",
    "Part::Cut",
    "Part::Fuse",
    "Part::Common",
    "Part::MultiFuse",
    "Part::MultiCommon",
    "Part::Compound",
    "Part::Fillet",
    "Part::Chamfer",
    "Part::Thickness",
    "Part::Mirroring",
    "Part::Refine",
];

/// From least to most editable.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub(super) enum Source {
    Stored,
    Primitive,
    Sketched,
}

/// `None` for guides and modifiers. A type that is not known to rebuild from its own parameters is stored.
fn source_of(object: &Object) -> Option<Source> {
    let type_id = object.type_id.as_str();
    let is_primitive =
        |family: &&str| type_id.strip_prefix(family).is_some_and(|shape: &str| PRIMITIVES.contains(&shape));
    if object.keeps_stored_shape {
        Some(Source::Stored)
    } else if SKETCHED.contains(&type_id) {
        Some(Source::Sketched)
    } else if PRIMITIVE_FAMILIES.iter().any(is_primitive) {
        Some(Source::Primitive)
    } else if GUIDES.contains(&type_id) || MODIFIERS.contains(&type_id) {
        None
    } else {
        Some(Source::Stored)
    }
}

pub(super) struct History<'a> {
    part: &'a Part,
    steps: Vec<(&'a Object, Option<Source>)>,
}

impl<'a> History<'a> {
    pub fn of(part: &'a Part, model: &'a Model) -> Self {
        let steps = part.history.iter().filter_map(|name| model.object(name)).map(|o| (o, source_of(o))).collect();
        Self { part, steps }
    }

    pub fn steps_from(&self, source: Source) -> impl Iterator<Item = &'a Object> {
        self.steps.iter().filter(move |(_, own)| *own == Some(source)).map(|(object, _)| *object)
    }

    fn sources(&self) -> impl Iterator<Item = Source> {
        self.steps.iter().filter_map(|(_, source)| *source)
    }

    pub fn is_mixed(&self) -> bool {
        self.sources().min() != self.sources().max()
    }

    /// The share of the part's surface that comes from `source`.
    pub fn share(&self, source: Source) -> f64 {
        let worst = self.sources().min().unwrap_or(Source::Stored);
        let mut areas = [0.0; 3];
        let mut worst_so_far = Source::Sketched;
        for (object, own) in &self.steps {
            worst_so_far = worst_so_far.min(own.unwrap_or(Source::Sketched));
            // A modifier is no better than what it reworks, and any feature may be tracing a stored shape.
            let counted = if worst_so_far == Source::Stored { worst_so_far } else { own.unwrap_or(worst_so_far) };
            areas[counted as usize] += self.part.made_by.get(&object.name).copied().unwrap_or(0.0);
        }
        areas[worst as usize] += (self.part.area - areas.iter().sum::<f64>()).max(0.0);
        let total: f64 = areas.iter().sum();
        if total > 0.0 { areas[source as usize] / total } else { 0.0 }
    }
}
