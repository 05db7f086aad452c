//! The report's plots, as SVG that reads in light and dark.

mod forest;
mod scatter;
mod svg;

use serde::Serialize;

use crate::journal::{History, Standings};

#[derive(Serialize)]
pub struct Plot {
    pub name: &'static str,
    pub title: String,
    pub file: String,
    pub svg: String,
}

impl Plot {
    fn new(name: &'static str, suffix: &str, svg: svg::Svg) -> Self {
        Self { name, title: svg.title.clone(), file: format!("plot-{name}{suffix}.svg"), svg: svg.finish() }
    }
}

/// Those for which there is something to draw.
pub fn plots(history: &History, standings: &Standings) -> Vec<Plot> {
    let suffix = |number: usize| if number > 1 { format!("-{number}") } else { String::new() };
    let gains =
        forest::gains(history, standings).into_iter().zip(1..).map(|(svg, n)| Plot::new("gains", &suffix(n), svg));
    let others = [("progress", scatter::progress(history, standings)), ("cost", scatter::cost(history, standings))];
    gains.chain(others.into_iter().filter_map(|(name, svg)| Some(Plot::new(name, "", svg?)))).collect()
}
