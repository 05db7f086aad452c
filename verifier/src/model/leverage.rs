//! What the probes show: which named dimensions really control the part.

use crate::capture::{Bulk, Measured, Model, Probe, Response};
use crate::words::{listed, percent};

/// A dimension set back must bring volume and size to within this share of what they were.
const RESTORED: f64 = 0.001;
/// A face on an unmoved surface counts as reshaped once its area changes by this share.
const STRETCHED: f64 = 0.03;
pub(super) const DRIVES: f64 = 0.01;
pub(super) const MOVES: f64 = 0.005;
/// A main dimension reshapes at least this share of the surface. Those of a token boss do not.
pub(super) const MAIN_REACH: f64 = 0.15;
const MOST_COSINE: f64 = 0.9;

/// A dimension that rebuilt cleanly when changed, altered the shape, and came back.
#[derive(Clone, Debug)]
pub(super) struct Lever<'a> {
    pub name: &'a str,
    /// The relative change of the volume and of the three sides.
    change: [f64; 4],
    reshaped: Vec<bool>,
    /// The share of the surface that it reshapes.
    pub reach: f64,
}

impl<'a> Lever<'a> {
    fn from(probe: &'a Probe, model: &Model) -> Measured<Self> {
        let (bulk, face_areas) = match &probe.response {
            Response::Broke { why } => return Err(format!("at {:.4} {why}", probe.value)),
            response if !restores(response, model) => return Err("the shape differs once it is set back".into()),
            Response::Rebuilt { bulk, face_areas, .. } => (bulk, face_areas),
        };
        let reshaped: Vec<_> = (model.face_areas.iter().zip(face_areas))
            .map(|(before, after)| after.is_none_or(|after| (after - before).abs() >= STRETCHED * before))
            .collect();
        if !reshaped.contains(&true) {
            return Err("changing it moves nothing".into());
        }
        let reach = surface_share(model, |face| reshaped.get(face) == Some(&true));
        Ok(Self { name: &probe.dimension, change: relative_change(&model.bulk, bulk), reshaped, reach })
    }

    pub fn largest_change(&self) -> f64 {
        largest(self.change)
    }

    pub fn is_main(&self, least_change: f64) -> bool {
        self.largest_change() >= least_change && self.reach >= MAIN_REACH
    }

    fn cosine(&self, other: &Self) -> f64 {
        let dot = |a: &[f64; 4], b: &[f64; 4]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
        let (a, b) = (&self.change, &other.change);
        dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt()
    }
}

pub(super) struct Leverage<'a> {
    model: &'a Model,
    pub levers: Vec<Lever<'a>>,
    /// The other probed dimensions, each with what went wrong.
    duds: Vec<(&'a str, String)>,
}

impl<'a> Leverage<'a> {
    pub fn of(model: &'a Model) -> Self {
        let (mut levers, mut duds) = (Vec::new(), Vec::new());
        for tries in model.probes.chunk_by(|a, b| a.dimension == b.dimension) {
            match tries.iter().map(|probe| Lever::from(probe, model)).reduce(Result::or) {
                Some(Ok(lever)) => levers.push(lever),
                Some(Err(why)) => duds.push((tries[0].dimension.as_str(), why)),
                None => {}
            }
        }
        Self { model, levers, duds }
    }

    pub fn driver(&self) -> Option<&Lever<'a>> {
        self.levers.iter().find(|lever| lever.is_main(DRIVES))
    }

    pub fn independent_pair(&self) -> Option<(&Lever<'a>, &Lever<'a>)> {
        let main = || self.levers.iter().filter(|lever| lever.is_main(MOVES));
        main().find_map(|a| main().find(|b| a.cosine(b) < MOST_COSINE).map(|b| (a, b)))
    }

    /// The share of the surface that some dimension reshapes. One that only shifts the whole part does not count.
    pub fn coverage(&self) -> f64 {
        let shaping = || self.levers.iter().filter(|lever| lever.largest_change() >= MOVES || lever.reach < MAIN_REACH);
        surface_share(self.model, |face| shaping().any(|lever| lever.reshaped.get(face) == Some(&true)))
    }

    pub fn works(&self, name: &str) -> bool {
        self.levers.iter().any(|lever| lever.name == name)
    }

    /// What each probed dimension did.
    pub fn findings(&self) -> String {
        if self.model.probes.is_empty() {
            return "the model has no named dimension that can be set".to_owned();
        }
        let duds = self.duds.iter().map(|(name, why)| format!("{name} ({why})"));
        format!("tried {}", listed(duds.chain(self.levers.iter().map(describe))))
    }
}

pub(super) fn describe(lever: &Lever) -> String {
    let (change, reach) = (percent(lever.largest_change()), percent(lever.reach));
    format!("{} (changes volume or size by {change} and reshapes {reach} of the surface)", lever.name)
}

/// What the dimension called `name` does, or why it drives nothing. It must have been probed.
pub fn dimension_drives(model: &Model, name: &str) -> Measured<String> {
    let leverage = Leverage::of(model);
    let is_it = |full: &str| model.dimensions.iter().any(|d| d.name == full && d.is_called(name));
    if let Some(lever) = leverage.levers.iter().find(|lever| is_it(lever.name)) {
        return Ok(describe(lever));
    }
    Err(match leverage.duds.iter().find(|(full, _)| is_it(full)) {
        Some((full, why)) => format!("{full} drives nothing: {why}"),
        None => format!("no driving dimension is named {name}, or no expression uses it"),
    })
}

/// Whether the model came back after the probe. One that broke may not have.
pub(super) fn restores(response: &Response, model: &Model) -> bool {
    matches!(response, Response::Rebuilt { restored, .. } if largest(relative_change(&model.bulk, restored)) <= RESTORED)
}

fn relative_change(from: &Bulk, to: &Bulk) -> [f64; 4] {
    let values = |bulk: &Bulk| [bulk.volume, bulk.size()[0], bulk.size()[1], bulk.size()[2]];
    let (from, to) = (values(from), values(to));
    std::array::from_fn(|i| if from[i] > 0.0 { to[i] / from[i] - 1.0 } else { 0.0 })
}

fn largest(change: [f64; 4]) -> f64 {
    change.into_iter().map(f64::abs).fold(0.0, f64::max)
}

fn surface_share(model: &Model, counts: impl Fn(usize) -> bool) -> f64 {
    let counted: f64 = model.face_areas.iter().enumerate().filter(|(face, _)| counts(*face)).map(|(_, a)| a).sum();
    if counted > 0.0 { counted / model.face_areas.iter().sum::<f64>() } else { 0.0 }
}
