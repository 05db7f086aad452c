//! The nine checks of a single-part model.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::fidelity::{Fidelity, describe_piece};
use super::history::{History, Source};
use super::leverage::{DRIVES, Leverage, MAIN_REACH, MOVES, describe};
use crate::capture::{Measured, Model, Part};
use crate::words::{listed, percent};

pub const DEFAULT_MIN_IOU: f64 = 0.9;
/// The largest missing or surplus piece, as a share of the reference's volume.
const LARGEST_PIECE: f64 = 0.012;
/// How far the model may stick out of the reference's box, as a share of its diagonal.
const MOST_OVERSHOOT: f64 = 0.05;
const LEAST_SKETCHED: f64 = 0.5;

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModelCheck {
    RecomputesAfterReopen,
    SingleValidSolid,
    NativeFeatureTree,
    MeshFidelity,
    NoMissingFeature,
    SingleVisibleObject,
    CompactModel,
    NamedDimensionDrivesGeometry,
    IndependentDimensions,
}

impl fmt::Display for ModelCheck {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What a model is held to.
#[derive(Clone, Copy, Debug)]
pub struct Standard<'a> {
    /// The comparison with the input mesh, if there is one.
    pub fidelity: Option<&'a Measured<Fidelity>>,
    pub min_iou: f64,
    pub max_faces: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Verdict {
    pub passed: bool,
    /// What was found, and for a failure what to do.
    pub detail: String,
}

impl From<Measured<String>> for Verdict {
    fn from(finding: Measured<String>) -> Self {
        Self { passed: finding.is_ok(), detail: finding.unwrap_or_else(|why| why) }
    }
}

impl ModelCheck {
    pub const ALL: [Self; 9] = [
        Self::RecomputesAfterReopen,
        Self::SingleValidSolid,
        Self::NativeFeatureTree,
        Self::MeshFidelity,
        Self::NoMissingFeature,
        Self::SingleVisibleObject,
        Self::CompactModel,
        Self::NamedDimensionDrivesGeometry,
        Self::IndependentDimensions,
    ];

    pub fn needs_mesh(self) -> bool {
        matches!(self, Self::MeshFidelity | Self::NoMissingFeature)
    }

    pub fn needs_probes(self) -> bool {
        matches!(self, Self::NativeFeatureTree | Self::NamedDimensionDrivesGeometry | Self::IndependentDimensions)
    }

    /// `None` when the standard lacks the mesh or the face limit that this check needs.
    pub fn judge(self, model: &Model, standard: &Standard) -> Option<Verdict> {
        let finding = match self {
            Self::RecomputesAfterReopen => recomputes(model),
            Self::SingleValidSolid => single_valid_solid(model),
            Self::NativeFeatureTree => native_feature_tree(model),
            Self::MeshFidelity => standard.fidelity?.clone().and_then(|f| mesh_fidelity(&f, standard.min_iou)),
            Self::NoMissingFeature => standard.fidelity?.clone().and_then(|f| no_missing_feature(&f)),
            Self::SingleVisibleObject => single_visible_object(model),
            Self::CompactModel => compact(model, standard.max_faces?),
            Self::NamedDimensionDrivesGeometry => named_dimension_drives(&Leverage::of(model)),
            Self::IndependentDimensions => independent_dimensions(&Leverage::of(model)),
        };
        Some(finding.into())
    }
}

fn recomputes(model: &Model) -> Measured<String> {
    let broken: Vec<_> = model.broken_objects().map(|(object, why)| format!("{} ({why})", object.label)).collect();
    match (model.objects.len(), broken.is_empty()) {
        (0, _) => Err("the document is empty; save it after building the part".into()),
        (count, true) => Ok(format!("all {count} objects rebuild")),
        (_, false) => Err(format!("these fail on a full rebuild, so repair or delete them: {}", listed(broken))),
    }
}

fn the_body(model: &Model) -> Measured<&Part> {
    match model.judged_parts().filter(|part| part.is_body).collect::<Vec<_>>()[..] {
        [body] => Ok(body),
        [] => Err("the document has no Body; build the part inside one PartDesign::Body".into()),
        ref bodies => Err(format!("keep one Body only; there are {}", listed(bodies.iter().map(|b| &b.label)))),
    }
}

fn single_valid_solid(model: &Model) -> Measured<String> {
    let Part { label, solids, flaw, .. } = the_body(model)?;
    match (flaw, solids) {
        (Some(flaw), _) => Err(format!("{label} is no valid solid: {flaw}")),
        (None, 1) => Ok(format!("{label} is one valid solid")),
        (None, _) => Err(format!("{label} is {solids} separate solids; make its features overlap")),
    }
}

fn native_feature_tree(model: &Model) -> Measured<String> {
    let history = History::of(the_body(model)?, model);
    let stored: Vec<_> = history.steps_from(Source::Stored).map(|o| format!("{} ({})", o.label, o.type_id)).collect();
    if !stored.is_empty() {
        let stored = listed(stored);
        return Err(format!("the Body rests on stored or scripted shapes: {stored}; build it from sketches instead"));
    }
    let share = history.share(Source::Sketched);
    let found = format!("sketch features make {} of the surface", percent(share));
    if share < LEAST_SKETCHED {
        let least = percent(LEAST_SKETCHED);
        return Err(format!("{found}, under {least}; make the main shape with a pad, revolution, loft, pipe or helix"));
    }
    Ok(found)
}

fn mesh_fidelity(fidelity: &Fidelity, min_iou: f64) -> Measured<String> {
    let found = format!("IoU is {:.4}", fidelity.iou);
    if fidelity.iou < min_iou {
        let (missing, surplus) = (percent(fidelity.missing), percent(fidelity.surplus));
        Err(format!(
            "{found}, under {min_iou}: {missing} of the mesh's volume is missing and {surplus} is surplus; \
             check the dimensions, and keep the mesh's position and units"
        ))
    } else if let Some(piece) = fidelity.surplus_piece.filter(|piece| piece.share > LARGEST_PIECE) {
        Err(format!("{found}, but {} is not in the mesh; remove it", describe_piece(&piece)))
    } else if fidelity.overshoot > MOST_OVERSHOOT {
        let overshoot = percent(fidelity.overshoot);
        Err(format!("{found}, but the model sticks out of the mesh's box by {overshoot} of its diagonal; trim it"))
    } else {
        Ok(found)
    }
}

fn no_missing_feature(fidelity: &Fidelity) -> Measured<String> {
    let limit = percent(LARGEST_PIECE);
    match fidelity.missing_piece.filter(|piece| piece.share > LARGEST_PIECE) {
        Some(piece) => Err(format!("{} is missing, over the limit of {limit}; model it", describe_piece(&piece))),
        None => Ok(format!("no missing piece is over {limit} of the mesh's volume")),
    }
}

fn single_visible_object(model: &Model) -> Measured<String> {
    let body = the_body(model)?;
    let is_body = |name: &String| *name == body.name || Some(name) == body.tip.as_ref();
    let (own, others): (Vec<_>, Vec<_>) = model.objects.iter().filter(|o| o.shown).partition(|o| is_body(&o.name));
    if !others.is_empty() {
        Err(format!("only the Body may be visible; hide {}", listed(others.iter().map(|object| &object.label))))
    } else if own.is_empty() {
        Err(format!("nothing is visible; show {}", body.label))
    } else {
        Ok(format!("only {} is visible", body.label))
    }
}

fn compact(model: &Model, max_faces: usize) -> Measured<String> {
    match model.judged_parts().map(|part| part.faces).sum() {
        0 => Err("the model has no faces".into()),
        faces if faces <= max_faces => Ok(format!("{faces} faces, within the limit of {max_faces}")),
        faces => Err(format!(
            "{faces} faces, over the limit of {max_faces}; use arcs, lofts and revolutions, not slices or facets"
        )),
    }
}

fn main_dimension(least_change: f64) -> String {
    let (change, reach) = (percent(least_change), percent(MAIN_REACH));
    format!(
        "a change of a tenth must rebuild cleanly, alter volume or size by {change} and reshape {reach} of the surface"
    )
}

fn named_dimension_drives(leverage: &Leverage) -> Measured<String> {
    leverage.driver().map(describe).ok_or_else(|| {
        let (rule, findings) = (main_dimension(DRIVES), leverage.findings());
        format!("name a main sketch constraint, or bind one to a VarSet or spreadsheet: {rule}; {findings}")
    })
}

fn independent_dimensions(leverage: &Leverage) -> Measured<String> {
    let pair = leverage.independent_pair();
    pair.map(|(a, b)| format!("{} and {} change the part in different ways", a.name, b.name)).ok_or_else(|| {
        let (rule, findings) = (main_dimension(MOVES), leverage.findings());
        format!(
            "name two dimensions that change the part in different ways, such as height and width: {rule}; {findings}"
        )
    })
}
