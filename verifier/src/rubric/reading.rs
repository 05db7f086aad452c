//! Reads each measure off a capture, and scores it.

use super::{Check, CheckResult, Error, Folders, Measure, Side, external};
use crate::capture::{Answer, Capture, Hole, Measured, Model, Part, Point};
use crate::iou::Piece;
use crate::model::{DEFAULT_MIN_IOU, Fidelity, Standard, describe_piece, dimension_drives};
use crate::words::{listed, percent};

pub(super) struct Evidence<'a> {
    pub folders: &'a Folders,
    pub capture: &'a Capture,
    pub fidelity: Option<&'a Measured<Fidelity>>,
}

/// What a measure found. A pass/fail measure that passes has no value; one that fails is an `Err`.
pub(super) struct Reading {
    pub value: Option<f64>,
    pub detail: String,
}

impl Reading {
    pub fn number(value: f64, detail: String) -> Self {
        Self { value: Some(value), detail }
    }

    pub fn passed(detail: String) -> Self {
        Self { value: None, detail }
    }
}

impl Evidence<'_> {
    pub fn score(&self, check: &Check) -> Result<CheckResult, Error> {
        let score = |reading: &Reading| check.ramp.as_ref().zip(reading.value).map_or(1.0, |(ramp, v)| ramp.score(v));
        let worst = self.read(check)?.and_then(|readings| {
            readings.into_iter().min_by(|a, b| score(a).total_cmp(&score(b))).ok_or("nothing was measured".into())
        });
        let (score, Reading { value, mut detail }) = match worst {
            Ok(reading) => (score(&reading), reading),
            Err(detail) => (0.0, Reading { value: None, detail }),
        };
        if !check.with.is_empty() {
            let changes = listed(check.with.iter().map(|(name, value)| format!("{name} set to {value}")));
            detail = format!("with {changes}: {detail}");
        }
        let measure = match &check.measure {
            Measure::Model { check, .. } => check.to_string(),
            _ => check.name.clone(),
        };
        Ok(CheckResult { measure, value, ramp: check.ramp.clone(), score, detail })
    }

    fn read(&self, check: &Check) -> Result<Measured<Vec<Reading>>, Error> {
        let not_captured = || Error::NotCaptured(check.name.clone());
        let reading = match (&check.measure, &self.capture.model) {
            (Measure::File(file), _) => {
                let finding = file.evaluate(&self.folders.work);
                if finding.passed { Ok(Reading::passed(finding.message)) } else { Err(finding.message) }
            }
            (Measure::Command { run }, _) => external::run_check(run, check.ramp.is_some(), self.folders)?,
            (_, Err(_)) => Err("the deliverable could not be measured".into()),
            (measure, Ok(model)) => match check.query() {
                Some(query) => {
                    let answer = model.answer(&query).ok_or_else(not_captured)?;
                    return Ok(answer.clone().and_then(|answer| of_answer(measure, &answer)));
                }
                None => self.of_model(measure, model).ok_or_else(not_captured)?,
            },
        };
        Ok(reading.map(|reading| vec![reading]))
    }

    /// `None` when the capture lacks what the measure reads.
    fn of_model(&self, measure: &Measure, model: &Model) -> Option<Measured<Reading>> {
        Some(match measure {
            Measure::Iou {} => self.fidelity?.clone().map(|Fidelity { iou, missing, surplus, .. }| {
                let (missing, surplus) = (percent(missing), percent(surplus));
                Reading::number(iou, format!("{missing} of the mesh's volume is missing, {surplus} is surplus"))
            }),
            Measure::MissingPiece {} => self.fidelity?.clone().map(|f| of_piece(f.missing_piece, "missing")),
            Measure::SurplusPiece {} => self.fidelity?.clone().map(|f| of_piece(f.surplus_piece, "surplus")),
            Measure::Model { check, max_faces, min_iou } => {
                let min_iou = min_iou.unwrap_or(DEFAULT_MIN_IOU);
                let verdict =
                    check.judge(model, &Standard { fidelity: self.fidelity, min_iou, max_faces: *max_faces })?;
                if verdict.passed { Ok(Reading::passed(verdict.detail)) } else { Err(verdict.detail) }
            }
            Measure::Faces { part } => count(model, part.as_deref(), "faces", |part| part.faces),
            Measure::Solids { part } => count(model, part.as_deref(), "solids", |part| part.solids),
            Measure::Dimension { name } => of_dimension(model, name),
            Measure::Drives { name } => {
                if model.dimensions.iter().any(|d| d.is_called(name) && !d.derived && !model.has_probed(d)) {
                    return None;
                }
                dimension_drives(model, name).map(Reading::passed)
            }
            Measure::LooseSketches {} => {
                let loose = model.loose_sketches();
                let describe = loose.map(|s| format!("{} ({} freedoms, {} Block)", s.label, s.freedoms, s.blocked));
                Ok(tally("sketches that are not fully constrained", describe.collect()))
            }
            Measure::RebuildErrors {} => {
                let broken = model.broken_objects().map(|(object, why)| format!("{} ({why})", object.label));
                Ok(tally("objects that fail to rebuild", broken.collect()))
            }
            _ => return None,
        })
    }
}

fn tally(what: &str, items: Vec<String>) -> Reading {
    Reading::number(items.len() as f64, format!("{what}: {}", listed(&items)))
}

fn of_piece(piece: Option<Piece>, kind: &str) -> Reading {
    match piece {
        Some(piece) => Reading::number(piece.share, format!("{} is {kind}", describe_piece(&piece))),
        None => Reading::number(0.0, format!("no piece is {kind}")),
    }
}

fn count(model: &Model, label: Option<&str>, what: &str, of: fn(&Part) -> usize) -> Measured<Reading> {
    let parts: Vec<_> = model.parts.iter().filter(|part| label.is_none_or(|label| part.label == label)).collect();
    if parts.iter().all(|part| part.solids == 0) {
        let labels = listed(model.parts.iter().map(|part| &part.label));
        return Err(format!("{} holds no solid; the parts are: {labels}", label.unwrap_or("the model")));
    }
    let total: usize = parts.iter().map(|part| of(part)).sum();
    Ok(Reading::number(total as f64, format!("{what} of {}", listed(parts.iter().map(|part| &part.label)))))
}

fn of_dimension(model: &Model, name: &str) -> Measured<Reading> {
    match model.dimensions.iter().filter(|dimension| dimension.is_called(name)).collect::<Vec<_>>()[..] {
        [dimension] => Ok(Reading::number(dimension.value, format!("the value of {}", dimension.name))),
        [] => Err(format!("no dimension is named {name}, or no expression uses it")),
        ref several => Err(format!("several dimensions are named {name}: {}", listed(several.iter().map(|d| &d.name)))),
    }
}

fn of_answer(measure: &Measure, answer: &Answer) -> Measured<Vec<Reading>> {
    let of = |part: &Option<String>| part.clone().unwrap_or_else(|| "the model".into());
    let (value, detail) = match (measure, answer) {
        (Measure::Volume { part }, Answer::Bulk(bulk)) => (bulk.volume, format!("mm³ in {}", of(part))),
        (Measure::Mass { part, density }, Answer::Bulk(bulk)) => {
            (bulk.volume * density / 1000.0, format!("grams in {}", of(part)))
        }
        (Measure::Size { part, axis }, Answer::Bulk(bulk)) => {
            (bulk.size()[*axis as usize], format!("the size of {} along {axis:?}, in mm", of(part)))
        }
        (Measure::Extent { part, axis, side }, Answer::Bulk(bulk)) => {
            let (corner, end) = if *side == Side::Min { (bulk.min, "lowest") } else { (bulk.max, "highest") };
            (corner[*axis as usize], format!("the {end} {axis:?} of {}, in mm", of(part)))
        }
        (Measure::HoleCount { diameter, through, .. }, Answer::Holes(holes)) => {
            let fits = |hole: &&Hole| diameter.is_none_or(|[low, high]| (low..=high).contains(&hole.diameter));
            let matching = holes.iter().filter(fits).filter(|hole| through.is_none_or(|t| t == hole.through)).count();
            (matching as f64, format!("matching holes, among: {}", listed(holes.iter().map(describe_hole))))
        }
        (Measure::HoleDiameter { at, .. }, Answer::Holes(holes)) => {
            return at_points(holes, at, true, |h, _| h.diameter);
        }
        (Measure::HoleDepth { at, .. }, Answer::Holes(holes)) => return at_points(holes, at, true, |h, _| h.depth()),
        (Measure::HoleOffset { at, .. }, Answer::Holes(holes)) => {
            return at_points(holes, at, false, Hole::offset_from);
        }
        (Measure::Overlap { parts }, Answer::Number(volume)) => {
            (*volume, format!("mm³ shared by {}", if parts.is_empty() { "the parts".into() } else { listed(parts) }))
        }
        (Measure::Clearance { parts: [a, b] }, Answer::Number(gap)) => (*gap, format!("mm between {a} and {b}")),
        (Measure::Unchanged { part, .. }, Answer::Number(volume)) => {
            (*volume, format!("mm³ of {} added or removed outside the requested change", of(part)))
        }
        (Measure::Deflection { .. }, Answer::Number(distance)) => (*distance, "mm moved by the loaded faces".into()),
        _ => return Err("FreeCAD answered another question".into()),
    };
    Ok(vec![Reading::number(value, detail)])
}

fn describe_hole(hole: &Hole) -> String {
    let [x, y, z]: Point = std::array::from_fn(|axis| (hole.ends[0][axis] + hole.ends[1][axis]) / 2.0);
    let kind = if hole.through { "through" } else { "blind" };
    format!("a {kind} hole of {:.2} mm at ({x:.2}, {y:.2}, {z:.2})", hole.diameter)
}

/// One reading for each point, from the hole whose axis is nearest to it.
fn at_points(holes: &[Hole], points: &[Point], inside: bool, of: fn(&Hole, Point) -> f64) -> Measured<Vec<Reading>> {
    let read = |&point: &Point| {
        let near = holes.iter().filter(|hole| !inside || hole.offset_from(point) <= hole.diameter / 2.0);
        let hole = near.min_by(|a, b| a.offset_from(point).total_cmp(&b.offset_from(point)));
        let hole = hole.ok_or_else(|| format!("there is no round hole at {point:?}"))?;
        Ok(Reading::number(of(hole, point), format!("mm; nearest to {point:?} is {}", describe_hole(hole))))
    };
    points.iter().map(read).collect()
}
