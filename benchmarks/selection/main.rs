//! Measures the product's own search on made-up agents. Every table is seeded, and so the same on any machine.

mod decision;
mod driver;
mod evolving;
mod plot;
mod rivals;
mod runs;
mod serve;
mod speed;
mod stress;
mod tables;
#[cfg(test)]
mod tests;
mod through_cli;
mod workers;
mod world;

use std::io::Write;

const USAGE: &str =
    "usage: selection decision|cost|stress|runs|gepa|plot|speed|workers|serve [SEEDS], or cli SEEDS TRUEUP";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (name, seeds) =
        (arguments.next().unwrap_or_default(), arguments.next().map(|seeds| seeds.parse()).transpose()?);
    let seeds = |usual: u64| 0..seeds.unwrap_or(usual);
    let text = match name.as_str() {
        "decision" => tables::decision(seeds(1000)),
        "cost" => tables::cost(seeds(1000)),
        "stress" => tables::stress(seeds(1000)),
        "runs" => tables::runs(seeds(500)),
        "gepa" => tables::gepa(seeds(200)),
        "cli" => tables::cli(arguments.next().ok_or(USAGE)?.as_ref(), seeds(12))?,
        "plot" => plot::plot(seeds(200)),
        "speed" => speed::speed(),
        "workers" => workers::table(seeds(200)),
        "serve" => return Ok(serve::serve()?),
        _ => return Err(USAGE.into()),
    };
    Ok(std::io::stdout().write_all(text.as_bytes())?)
}
