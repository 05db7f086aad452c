//! Why two meshes cannot be compared.

use std::fmt;

use crate::mesh::{Bounds, MeshProblem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Reference,
    Candidate,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Reference => "reference",
            Self::Candidate => "candidate",
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum IouError {
    #[error(
        "the {side} is open, so it has no volume to measure: it has {holes} {}, the largest {largest}; \
         close the surface or remove the loose faces",
        if *holes == 1 { "hole" } else { "holes" }
    )]
    Open { side: Side, holes: usize, largest: Hole },
    #[error("the {side} encloses no volume; give a solid")]
    Empty { side: Side },
    #[error(
        "the {side} has too many layers: one straight line crosses more than {} surfaces; remove repeated or buried shells",
        super::rays::MAX_CROSSINGS
    )]
    TooDeep { side: Side },
    #[error("the {side} is not a usable mesh: {problem}")]
    Invalid { side: Side, problem: MeshProblem },
}

impl IouError {
    /// The mesh that is at fault.
    pub fn side(&self) -> Side {
        match self {
            Self::Open { side, .. } | Self::Empty { side } | Self::TooDeep { side } | Self::Invalid { side, .. } => {
                *side
            }
        }
    }
}

/// A rim: connected edges that have a face on one side only.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hole {
    pub edges: usize,
    pub bounds: Bounds,
}

impl fmt::Display for Hole {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // Three digits of the hole's own size, whatever the unit.
        let decimals = (2.0 - self.bounds.diagonal().log10().floor()).clamp(0.0, 30.0) as usize;
        let point = |[x, y, z]: [f64; 3]| format!("({x:.decimals$}, {y:.decimals$}, {z:.decimals$})");
        write!(f, "with {} edges between {} and {}", self.edges, point(self.bounds.min), point(self.bounds.max))
    }
}
