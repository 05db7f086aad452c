//! Decides what to ask FreeCAD about a model, and when it has heard enough.

use std::collections::HashMap;
use std::path::Path;

use super::history::History;
use super::leverage::{Leverage, restores};
use super::parametric::Editability;
use crate::capture::{Capture, Dimension, Error, Model, Pass, Probe, Query, Question, Setup};

/// The most dimensions tried in search of evidence. It is a count, so that a busy machine gives the same score.
const MOST_PROBED: usize = 40;

/// What the checks to come will need.
#[derive(Clone, Debug, Default)]
pub struct Plan<'a> {
    pub setup: Setup,
    pub before: Option<&'a Path>,
    pub mesh: bool,
    /// Whether editability is judged.
    pub probe: bool,
    /// Dimensions to probe in any case.
    pub dimensions: Vec<String>,
    pub queries: Vec<Query>,
}

/// Measures `file`. A model that cannot be measured is recorded as such; only a broken grader is an error.
pub fn examine(file: &Path, plan: &Plan) -> Result<Capture, Error> {
    let before = plan.before.map(|path| examine_before(path, plan)).transpose()?;
    let (mut pass, mut model) = match Pass::open(file, &plan.setup)? {
        Ok(opened) => opened,
        Err(why) => return Ok(Capture::failed(why)),
    };
    let mut mesh = None;
    if plan.mesh {
        model.tessellation = Some(pass.mesh()?.map(|(surface, tessellation)| {
            mesh = Some(surface);
            tessellation
        }));
    }
    for query in &plan.queries {
        if model.answer(query).is_none() {
            let original = before.as_ref().zip(compared_part(query)).and_then(|(b, part)| b.shapes.get(part));
            let answer = pass.ask(query, original.map(String::as_str))?;
            model.answers.push((query.clone(), answer));
            if !query.with.is_empty() {
                pass.reset();
            }
        }
    }
    let before = before.map(|before| before.model);
    let worked: Vec<_> = before.iter().flat_map(|b| Leverage::of(b).levers).map(|l| l.name.to_owned()).collect();
    for dimension in settable(&model) {
        if worked.contains(&dimension.name) || plan.dimensions.iter().any(|name| dimension.is_called(name)) {
            probe(&mut pass, &mut model, &dimension)?;
        }
    }
    if plan.probe {
        gather_evidence(&mut pass, &mut model, is_proven)?;
    }
    Ok(Capture { model: Ok(model), before, mesh })
}

struct Before {
    model: Model,
    /// BREP text by part.
    shapes: HashMap<Option<String>, String>,
}

/// In a FreeCAD of its own, which the candidate never runs in. It belongs to the task, so a failure is the grader's.
fn examine_before(file: &Path, plan: &Plan) -> Result<Before, Error> {
    let unusable = |why| Error::file(file, format!("the Before model cannot be used: {why}"));
    let (mut pass, mut model) = Pass::open(file, &plan.setup)?.map_err(unusable)?;
    let mut shapes = HashMap::new();
    for part in plan.queries.iter().filter_map(compared_part) {
        shapes.insert(part.clone(), pass.export(part.as_deref())?.map_err(unusable)?);
    }
    if plan.probe {
        gather_evidence(&mut pass, &mut model, |_| false)?;
    }
    Ok(Before { model, shapes })
}

fn compared_part(query: &Query) -> Option<&Option<String>> {
    match &query.question {
        Question::Difference { part, .. } => Some(part),
        _ => None,
    }
}

fn gather_evidence(pass: &mut Pass, model: &mut Model, is_enough: impl Fn(&Model) -> bool) -> Result<(), Error> {
    for index in 0..model.parts.len() {
        let part = &model.parts[index];
        if part.judged && part.flaw.is_none() && History::of(part, model).is_mixed() {
            // Unattributed surface counts as the least editable kind in the history.
            model.parts[index].made_by = pass.attribute(&part.name)?.unwrap_or_default();
        }
    }
    while let Some(dimension) = next_to_probe(model, &is_enough) {
        probe(pass, model, &dimension)?;
    }
    Ok(())
}

fn next_to_probe(model: &Model, is_enough: impl Fn(&Model) -> bool) -> Option<Dimension> {
    if model.face_areas.is_empty() || is_enough(model) {
        return None;
    }
    settable(model).into_iter().take(MOST_PROBED).find(|dimension| !model.has_probed(dimension))
}

fn is_proven(model: &Model) -> bool {
    Editability::of(model).is_proven()
}

/// Whether the model was captured without the probes that its editability rests on.
pub fn lacks_probes(model: &Model) -> bool {
    next_to_probe(model, is_proven).is_some()
}

/// Largest first: those tend to reach most of the part, which ends the search soonest.
fn settable(model: &Model) -> Vec<Dimension> {
    let mut dimensions: Vec<_> = model.dimensions.iter().filter(|d| !d.derived).cloned().collect();
    dimensions.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    dimensions
}

/// Tries a tenth more, then a tenth less if the model does not take that.
fn probe(pass: &mut Pass, model: &mut Model, dimension: &Dimension) -> Result<(), Error> {
    if model.has_probed(dimension) {
        return Ok(());
    }
    let tenth = dimension.value / 10.0;
    let step = if dimension.whole || tenth == 0.0 { tenth.abs().round().max(1.0).copysign(tenth) } else { tenth };
    for value in [dimension.value + step, dimension.value - step] {
        let response = pass.probe(&dimension.name, value)?;
        let came_back = restores(&response, model);
        model.probes.push(Probe { dimension: dimension.name.clone(), value, response });
        if came_back {
            break;
        }
        pass.reset();
    }
    Ok(())
}
