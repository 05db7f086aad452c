//! A part as data: named dimensions, a pose, and features whose lengths are formulas of the dimensions.
//! `task/solution/recipe.py` builds it.

use std::collections::BTreeMap;

use serde::Serialize;

#[derive(Debug, PartialEq, Serialize)]
pub struct Recipe {
    /// In millimetres. A name starts with a capital letter, which is how a formula tells it from a unit.
    pub dimensions: BTreeMap<String, f64>,
    pub position: [i32; 3],
    pub yaw_pitch_roll: [i32; 3],
    pub features: Vec<Feature>,
}

/// PartDesign's own type names.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Kind {
    Pad,
    Pocket,
    Revolution,
    Groove,
    AdditiveLoft,
    SubtractiveLoft,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Feature {
    name: String,
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    extent: Option<String>,
    sketches: Vec<Sketch>,
}

impl Feature {
    /// A pad or pocket reaches half of `extent` to each side of its sketch; a revolution or groove turns `extent`
    /// degrees about the sketch's vertical axis.
    pub fn swept(name: &str, kind: Kind, extent: &str, sketch: Sketch) -> Self {
        Self { name: name.to_owned(), kind, extent: Some(extent.to_owned()), sketches: vec![sketch] }
    }

    pub fn lofted(name: &str, kind: Kind, sketches: [Sketch; 2]) -> Self {
        Self { name: name.to_owned(), kind, extent: None, sketches: sketches.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Plane {
    Xy,
    Xz,
    Yz,
}

impl Plane {
    /// A sketch on this plane, moved by `offset` along the remaining axis.
    pub fn at(self, offset: &str, loops: impl Into<Vec<Loop>>) -> Sketch {
        Sketch { plane: self, offset: offset.to_owned(), loops: loops.into() }
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Sketch {
    plane: Plane,
    offset: String,
    loops: Vec<Loop>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Loop {
    Circle([String; 3]),
    Outline(Vec<Vec<String>>),
}

pub fn circle(x: &str, y: &str, diameter: &str) -> Loop {
    Loop::Circle([x, y, diameter].map(str::to_owned))
}

/// Corners are separated by `;`. Each is `x, y`, or `x, y, radius` when an anticlockwise arc leads to the next.
pub fn outline(corners: &str) -> Loop {
    let formulas = |corner: &str| corner.split(',').map(|formula| formula.trim().to_owned()).collect();
    Loop::Outline(corners.split(';').map(formulas).collect())
}

pub fn rounded_rectangle([left, right]: [&str; 2], [bottom, top]: [&str; 2], radius: &str) -> Loop {
    outline(&format!(
        "{left} + {radius}, {bottom}; {right} - {radius}, {bottom}, {radius};
         {right}, {bottom} + {radius}; {right}, {top} - {radius}, {radius};
         {right} - {radius}, {top}; {left} + {radius}, {top}, {radius};
         {left}, {top} - {radius}; {left}, {bottom} + {radius}, {radius}"
    ))
}
