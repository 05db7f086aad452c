//! The measures that a check can name. docs/rubrics.md describes each.

use std::collections::BTreeSet;

use serde::Deserialize;

use crate::capture::{LoadCase, Point, Question, Region};
use crate::mesh::Bounds;
use crate::model::ModelCheck;
use crate::saved::FileCheck;

/// A `part` is a label; without one, all parts are measured together.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(tag = "measure", rename_all = "snake_case", deny_unknown_fields)]
pub enum Measure {
    Iou {},
    MissingPiece {},
    SurplusPiece {},
    Model {
        check: ModelCheck,
        max_faces: Option<usize>,
        min_iou: Option<f64>,
    },
    Faces {
        part: Option<String>,
    },
    Solids {
        part: Option<String>,
    },
    Volume {
        part: Option<String>,
    },
    Mass {
        part: Option<String>,
        density: f64,
    },
    Size {
        part: Option<String>,
        axis: Axis,
    },
    Extent {
        part: Option<String>,
        axis: Axis,
        side: Side,
    },
    Dimension {
        name: String,
    },
    Drives {
        name: String,
    },
    HoleCount {
        part: Option<String>,
        diameter: Option<[f64; 2]>,
        through: Option<bool>,
    },
    HoleDiameter {
        part: Option<String>,
        at: Vec<Point>,
    },
    HoleDepth {
        part: Option<String>,
        at: Vec<Point>,
    },
    HoleOffset {
        part: Option<String>,
        at: Vec<Point>,
    },
    Overlap {
        #[serde(default)]
        parts: Vec<String>,
    },
    Clearance {
        parts: [String; 2],
    },
    Unchanged {
        part: Option<String>,
        #[serde(default)]
        except: Vec<Region>,
    },
    LooseSketches {},
    RebuildErrors {},
    Deflection {
        part: Option<String>,
        case: LoadCase,
    },
    Command {
        run: Vec<String>,
    },
    File(FileCheck),
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    #[serde(alias = "X")]
    X,
    #[serde(alias = "Y")]
    Y,
    #[serde(alias = "Z")]
    Z,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Min,
    Max,
}

impl Measure {
    /// `None` for a command, which gives a number if the check has a ramp.
    pub(super) fn is_numeric(&self) -> Option<bool> {
        match self {
            Self::Command { .. } => None,
            Self::Model { .. } | Self::Drives { .. } | Self::File(_) => Some(false),
            _ => Some(true),
        }
    }

    pub(super) fn needs_freecad(&self) -> bool {
        !matches!(self, Self::Command { .. } | Self::File(_))
    }

    pub(super) fn needs_mesh(&self) -> bool {
        match self {
            Self::Model { check, .. } => check.needs_mesh(),
            _ => matches!(self, Self::Iou {} | Self::MissingPiece {} | Self::SurplusPiece {}),
        }
    }

    pub(super) fn question(&self) -> Option<Question> {
        Some(match self.clone() {
            Self::Volume { part } | Self::Mass { part, .. } | Self::Size { part, .. } | Self::Extent { part, .. } => {
                Question::Bulk { part }
            }
            Self::HoleCount { part, .. }
            | Self::HoleDiameter { part, .. }
            | Self::HoleDepth { part, .. }
            | Self::HoleOffset { part, .. } => Question::Holes { part },
            Self::Overlap { parts } => Question::Overlap { parts },
            Self::Clearance { parts } => Question::Clearance { parts: parts.into() },
            Self::Unchanged { part, except } => Question::Difference { part, except },
            Self::Deflection { part, case } => Question::Deflection { part, case },
            _ => return None,
        })
    }

    /// Catches here what FreeCAD would reject later, where it would be taken for the model's fault.
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        match self {
            Self::Model { check, max_faces, .. } if max_faces.is_some() != (*check == ModelCheck::CompactModel) => {
                Err("`compact-model` needs `max_faces`, and no other check takes it")
            }
            Self::Model { check, min_iou: Some(_), .. } if *check != ModelCheck::MeshFidelity => {
                Err("only `mesh-fidelity` takes `min_iou`")
            }
            Self::Model { min_iou: Some(line), .. } if !(0.0..=1.0).contains(line) => {
                Err("`min_iou` must be from 0 to 1")
            }
            Self::HoleCount { diameter: Some([low, high]), .. } if low > high => {
                Err("`diameter` is [low, high]; put the smaller first")
            }
            Self::Mass { density, .. } if *density <= 0.0 => Err("`density` must be above 0, in g/cm³"),
            Self::HoleDiameter { at, .. } | Self::HoleDepth { at, .. } | Self::HoleOffset { at, .. }
                if at.is_empty() =>
            {
                Err("`at` needs at least one point")
            }
            Self::Overlap { parts } if parts.len() == 1 => Err("name two or more `parts`, or none for all"),
            Self::Overlap { parts } if has_repeats(parts) => Err("name each of the `parts` once"),
            Self::Clearance { parts } if has_repeats(parts) => Err("name two different `parts`"),
            Self::Unchanged { except, .. } if !except.iter().all(Region::has_volume) => {
                Err("each region of `except` must have a volume")
            }
            Self::Deflection { case, .. } if !is_solvable(case) => {
                Err("`youngs_modulus` and `element_size` must be above 0, `poisson_ratio` from 0 to under 0.5, \
                 and `force` not zero")
            }
            Self::Deflection { case, .. } if is_reversed(&case.fixed) || is_reversed(&case.loaded) => {
                Err("in `fixed` and `loaded`, no coordinate of `min` may be above that of `max`")
            }
            Self::Command { run } if run.is_empty() => Err("`run` needs a program"),
            _ => Ok(()),
        }
    }
}

fn has_repeats(parts: &[String]) -> bool {
    parts.iter().collect::<BTreeSet<_>>().len() < parts.len()
}

fn is_reversed(bounds: &Bounds) -> bool {
    bounds.size().iter().any(|&side| side < 0.0)
}

fn is_solvable(case: &LoadCase) -> bool {
    case.youngs_modulus > 0.0
        && case.element_size > 0.0
        && (0.0..0.5).contains(&case.poisson_ratio)
        && case.force != [0.0; 3]
}
