//! The `parametric` reading: how editable a model is, from 0 to 1.

use serde::{Deserialize, Serialize};

use super::history::{History, Source};
use super::leverage::{DRIVES, Leverage};
use crate::capture::{Model, Part};
use crate::words::{listed, percent};

/// Named dimensions that reshape this share of the surface earn full credit: some faces rest on datums.
const FULL_COVERAGE: f64 = 0.7;
const PRIMITIVE_CREDIT: f64 = 0.5;

/// The parts of a reading, each from 0 to 1.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Editability {
    /// The share of the surface that rebuilds from features. Zero when anything fails to rebuild.
    pub native: f64,
    /// The share of the surface that named dimensions control, against what earns full credit.
    pub driven: f64,
    /// A half for one main dimension, one for two independent ones.
    pub independent: f64,
    /// The share of the sketches that are fully constrained without Block constraints.
    pub constrained: f64,
}

impl Editability {
    pub fn of(model: &Model) -> Self {
        let leverage = Leverage::of(model);
        let sketches = model.used_sketches().count();
        let independent = match (leverage.independent_pair(), leverage.driver()) {
            (Some(_), Some(_)) => 1.0,
            (None, None) => 0.0,
            _ => 0.5,
        };
        Self {
            native: native_share(model),
            driven: (leverage.coverage() / FULL_COVERAGE).min(1.0),
            independent,
            constrained: 1.0 - model.loose_sketches().count() as f64 / sketches.max(1) as f64,
        }
    }

    pub fn reading(&self) -> f64 {
        self.native * (0.5 * self.driven + 0.25 * self.independent + 0.25 * self.constrained)
    }

    /// Whether more probes could not raise the reading or change a check.
    pub(super) fn is_proven(&self) -> bool {
        self.driven >= 1.0 && self.independent >= 1.0
    }
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Parametric {
    pub value: f64,
    pub model: Editability,
    pub before: Option<Editability>,
    /// What keeps the value below 1, and what to do about it.
    pub findings: Vec<String>,
}

impl Parametric {
    /// With a Before model, an edit only has to be as editable as what it was given, and keep its dimensions working.
    pub fn of(model: &Model, before: Option<&Model>) -> Self {
        let own = Editability::of(model);
        let given = before.map(Editability::of);
        let bar = given.map_or(1.0, |given| given.reading());
        let mut value = if bar > 0.0 { (own.reading() / bar).min(1.0) } else { 1.0 };
        // Areas are summed in floating point, and an honest model must read exactly 1.
        value = (value * 1e6).round() / 1e6;
        let mut findings = if value < 1.0 { shortfalls(model, &own) } else { Vec::new() };
        if let Some(before) = before {
            let (worked, works) = (Leverage::of(before), Leverage::of(model));
            let lost: Vec<_> = worked.levers.iter().map(|l| l.name).filter(|name| !works.works(name)).collect();
            if !lost.is_empty() {
                value *= 1.0 - lost.len() as f64 / worked.levers.len() as f64;
                findings.push(format!("These dimensions drove the Before model and no longer work: {}.", listed(lost)));
            }
        }
        Self { value, model: own, before: given, findings }
    }
}

fn native_share(model: &Model) -> f64 {
    let area: f64 = model.judged_parts().map(|part| part.area).sum();
    if area <= 0.0 || model.broken_objects().next().is_some() {
        return 0.0;
    }
    let credit = |part: &Part| {
        let history = History::of(part, model);
        part.area * (history.share(Source::Sketched) + PRIMITIVE_CREDIT * history.share(Source::Primitive))
    };
    model.judged_parts().filter(|part| part.flaw.is_none()).map(credit).sum::<f64>() / area
}

fn shortfalls(model: &Model, own: &Editability) -> Vec<String> {
    let mut findings: Vec<_> =
        model.broken_objects().map(|(object, why)| format!("{} fails to rebuild: {why}", object.label)).collect();
    if model.judged_parts().next().is_none() {
        findings.push("The model holds no solid.".to_owned());
    }
    for part in model.judged_parts() {
        findings.extend(part.flaw.iter().map(|flaw| format!("{} is no clean solid: {flaw}.", part.label)));
        let history = History::of(part, model);
        for (source, kind) in [(Source::Stored, "stored or scripted shapes"), (Source::Primitive, "primitives")] {
            if history.share(source) > 0.0 {
                let (share, steps) = (percent(history.share(source)), history.steps_from(source).map(|o| &o.label));
                let steps = listed(steps);
                findings.push(format!("{share} of {} rests on {kind} ({steps}); build it from sketches.", part.label));
            }
        }
    }
    if own.native == 0.0 {
        return findings;
    }
    let leverage = Leverage::of(model);
    if own.driven < 1.0 {
        let (covered, full) = (percent(leverage.coverage()), percent(FULL_COVERAGE));
        findings.push(format!("Named dimensions control {covered} of the surface; {full} earns full credit."));
    }
    if own.independent < 1.0 {
        let least = percent(DRIVES);
        findings.push(format!("Name two main dimensions that change the part differently, one by {least} or more."));
    }
    if !own.is_proven() {
        findings.push(format!("Probes: {}.", leverage.findings()));
    }
    if own.constrained < 1.0 {
        let loose = listed(model.loose_sketches().map(|sketch| &sketch.label));
        findings.push(format!("Constrain these sketches fully, with dimensions and no Block constraints: {loose}."));
    }
    findings
}
