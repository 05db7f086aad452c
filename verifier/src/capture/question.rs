//! What a rubric can have FreeCAD measure. Lengths are in millimetres; a `part` of `None` means all parts.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Bulk;
use crate::mesh::{Bounds, vector};

pub type Point = [f64; 3];

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Query {
    pub question: Question,
    /// Named dimensions to set first.
    pub with: BTreeMap<String, f64>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Question {
    Bulk {
        part: Option<String>,
    },
    Holes {
        part: Option<String>,
    },
    /// The volume that the parts share, summed over their pairs.
    Overlap {
        parts: Vec<String>,
    },
    /// The smallest distance between any two of the parts.
    Clearance {
        parts: Vec<String>,
    },
    /// The volume gained or lost since the Before model, outside the regions.
    Difference {
        part: Option<String>,
        except: Vec<Region>,
    },
    Deflection {
        part: Option<String>,
        case: LoadCase,
    },
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Number(f64),
    Bulk(Bulk),
    Holes(Vec<Hole>),
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(untagged, deny_unknown_fields, expecting = "a box { min, max } or a cylinder { from, to, radius }")]
pub enum Region {
    Box(Bounds),
    Cylinder { from: Point, to: Point, radius: f64 },
}

impl Region {
    pub fn has_volume(&self) -> bool {
        match self {
            Self::Box(Bounds { min, max }) => min.iter().zip(max).all(|(low, high)| low < high),
            Self::Cylinder { from, to, radius } => from != to && *radius > 0.0,
        }
    }
}

/// A linear static load case. Faces are chosen by where they lie, since their numbers change with every edit.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub struct LoadCase {
    /// In MPa.
    pub youngs_modulus: f64,
    pub poisson_ratio: f64,
    pub fixed: Bounds,
    pub loaded: Bounds,
    /// In newtons, spread over the loaded faces.
    pub force: Point,
    pub element_size: f64,
}

/// A cylindrical bore that goes all the way round.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Hole {
    pub diameter: f64,
    pub ends: [Point; 2],
    pub through: bool,
}

impl Hole {
    pub fn depth(&self) -> f64 {
        distance(self.ends[0], self.ends[1])
    }

    /// The distance from `point` to the stretch of the axis between the ends.
    pub fn offset_from(&self, point: Point) -> f64 {
        distance(point, vector::nearest_on_segment(point, self.ends[0], self.ends[1]))
    }
}

fn distance(a: Point, b: Point) -> f64 {
    vector::length(vector::sub(a, b))
}
