//! How closely a model follows the mesh that it was to reproduce.

use std::path::Path;

use crate::capture::{Capture, Error, Measured};
use crate::iou::{self, IouError, Piece, Side};
use crate::mesh::Mesh;
use crate::words::percent;

/// Volumes are shares of the mesh's volume.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fidelity {
    pub iou: f64,
    pub missing: f64,
    pub surplus: f64,
    pub missing_piece: Option<Piece>,
    pub surplus_piece: Option<Piece>,
    /// How far the model sticks out of the mesh's box, as a share of its diagonal. A needle has no volume to show.
    pub overshoot: f64,
}

impl Fidelity {
    /// A fault of the mesh at `path` is the grader's; one of the captured surface is the model's.
    pub fn of(capture: &Capture, path: &Path) -> Result<Measured<Self>, Error> {
        let reference = Mesh::read(path)?;
        let candidate = match (capture.model.as_ref().map(|model| &model.tessellation), &capture.mesh) {
            (Err(why) | Ok(Some(Err(why))), _) => return Ok(Err(why.clone())),
            (_, Some(mesh)) => mesh,
            (_, None) => return Err(Error::file(path, "the capture holds no surface to compare with; capture again")),
        };
        match Self::between(&reference, candidate) {
            Err(error) if error.side() == Side::Reference => Err(Error::file(path, error)),
            compared => Ok(compared.map_err(|error| error.to_string())),
        }
    }

    fn between(reference: &Mesh, candidate: &Mesh) -> Result<Self, IouError> {
        let overlap = iou::compare(reference, candidate)?;
        let pieces = iou::largest_pieces(reference, candidate)?;
        let (wanted, made) = (reference.bounds(), candidate.bounds());
        let beyond = (0..3).flat_map(|axis| [wanted.min[axis] - made.min[axis], made.max[axis] - wanted.max[axis]]);
        Ok(Self {
            iou: iou::assured(overlap.iou, overlap.error),
            missing: overlap.missing_volume / overlap.reference_volume,
            surplus: overlap.surplus_volume / overlap.reference_volume,
            missing_piece: pieces.missing,
            surplus_piece: pieces.surplus,
            overshoot: beyond.fold(0.0, f64::max) / wanted.diagonal(),
        })
    }
}

pub(crate) fn describe_piece(piece: &Piece) -> String {
    let [x, y, z] = piece.center;
    format!("a piece of {} of the mesh's volume around ({x:.1}, {y:.1}, {z:.1})", percent(piece.share))
}
