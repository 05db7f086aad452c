//! What FreeCAD found in a rebuilt model. Lengths are in millimetres and angles in degrees.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Answer, Measured, Point, Query};
use crate::mesh::vector;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Model {
    /// The version that rebuilt it.
    #[serde(default)]
    pub freecad: String,
    pub objects: Vec<Object>,
    pub parts: Vec<Part>,
    pub sketches: Vec<Sketch>,
    pub dimensions: Vec<Dimension>,
    /// Of the judged parts together, which is what probes are compared with.
    pub bulk: Bulk,
    pub face_areas: Vec<f64>,
    #[serde(default)]
    pub probes: Vec<Probe>,
    #[serde(default)]
    pub answers: Vec<(Query, Measured<Answer>)>,
    /// `None` when no mesh was asked for.
    #[serde(default)]
    pub tessellation: Option<Measured<Tessellation>>,
}

impl Model {
    pub fn object(&self, name: &str) -> Option<&Object> {
        self.objects.iter().find(|object| object.name == name)
    }

    pub fn judged_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| part.judged)
    }

    /// The sketches that the judged parts are made from.
    pub fn used_sketches(&self) -> impl Iterator<Item = &Sketch> {
        self.sketches.iter().filter(|sketch| self.judged_parts().any(|part| part.history.contains(&sketch.name)))
    }

    /// Those of them that have freedoms left, or are frozen in place of being dimensioned.
    pub fn loose_sketches(&self) -> impl Iterator<Item = &Sketch> {
        self.used_sketches().filter(|sketch| sketch.freedoms + sketch.blocked > 0)
    }

    pub fn broken_objects(&self) -> impl Iterator<Item = (&Object, &str)> {
        self.objects.iter().filter_map(|object| Some((object, object.error.as_deref()?.trim())))
    }

    pub fn has_probed(&self, dimension: &Dimension) -> bool {
        self.probes.iter().any(|probe| probe.dimension == dimension.name)
    }

    pub fn answer(&self, query: &Query) -> Option<&Measured<Answer>> {
        self.answers.iter().find(|(asked, _)| asked == query).map(|(_, answer)| answer)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Object {
    pub name: String,
    pub label: String,
    pub type_id: String,
    /// Why it failed to rebuild.
    pub error: Option<String>,
    /// Whether it draws something when the file is opened.
    pub shown: bool,
    /// Whether a shape of it is copied, by an expression or a detached binder, and not made by its own rebuild.
    pub keeps_stored_shape: bool,
}

/// A finished shape: a Body, a Part object that nothing consumes, or a link to one.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Part {
    pub name: String,
    pub label: String,
    pub is_body: bool,
    pub judged: bool,
    pub tip: Option<String>,
    pub solids: usize,
    pub faces: usize,
    pub area: f64,
    /// Why it is not made of clean solids.
    pub flaw: Option<String>,
    /// The objects that it is made from, earliest first.
    pub history: Vec<String>,
    /// The area of its surface that each of them made. Measured only for a history of mixed kinds.
    #[serde(default)]
    pub made_by: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Sketch {
    pub name: String,
    pub label: String,
    pub freedoms: usize,
    /// The number of Block constraints, which freeze geometry without dimensioning it.
    pub blocked: usize,
}

/// A named sketch constraint, or a number that an expression reads.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Dimension {
    /// `OWNER.NAME`, with the owner's label.
    pub name: String,
    pub value: f64,
    /// Whether it follows other values, and so cannot be set.
    pub derived: bool,
    /// Whether it is held as an integer.
    pub whole: bool,
}

impl Dimension {
    /// Whether `name` is its name, with or without the owner.
    pub fn is_called(&self, name: &str) -> bool {
        self.name.strip_suffix(name).is_some_and(|owner| owner.is_empty() || owner.ends_with('.'))
    }
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Bulk {
    pub volume: f64,
    pub min: Point,
    pub max: Point,
}

impl Bulk {
    pub fn size(&self) -> Point {
        vector::sub(self.max, self.min)
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Probe {
    pub dimension: String,
    pub value: f64,
    pub response: Response,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "result", rename_all = "snake_case")]
pub enum Response {
    Broke {
        why: String,
    },
    Rebuilt {
        bulk: Bulk,
        /// For each of the model's faces, its new area; `None` where its surface moved.
        face_areas: Vec<Option<f64>>,
        /// After the dimension was set back.
        restored: Bulk,
    },
}

/// How the model was meshed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub struct Tessellation {
    pub offset: Point,
    pub deflection: f64,
    /// In radians.
    pub angular_deflection: f64,
}
