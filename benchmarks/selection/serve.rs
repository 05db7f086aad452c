//! Lends the evolving agent to another program, so that GEPA searches the very same one. One JSON value a line.

use std::io::{BufRead, Write};

use serde::Deserialize;
use serde_json::json;

use crate::evolving::{Evolving, SURFACES, TRAIN, Texts, VALIDATION};
use crate::runs::{WORLDS, world_name};

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
enum Request {
    Describe,
    Start { world: usize, seed: u64 },
    Rewrite { text: usize },
    Run { texts: Texts, tasks: Vec<usize> },
    TrueGain { texts: Texts },
}

pub fn serve() -> std::io::Result<()> {
    let start = |world: usize, seed| Evolving::new(WORLDS[world].0, WORLDS[world].1, seed);
    let (mut agent, mut out) = (start(0, 0), std::io::stdout().lock());
    for line in std::io::stdin().lock().lines() {
        let answer = match serde_json::from_str(&line?)? {
            Request::Describe => {
                let worlds = WORLDS.map(|(noise, proposals)| world_name(noise, proposals));
                json!({"worlds": worlds, "surfaces": SURFACES, "train": TRAIN, "validation": VALIDATION})
            }
            Request::Start { world, seed } => {
                agent = start(world, seed);
                json!(null)
            }
            Request::Rewrite { text } => json!(agent.rewrite(text)),
            Request::Run { texts, tasks } => {
                tasks.into_iter().map(|task| agent.run(&texts, task).map_or(0.0, |values| values[0])).collect()
            }
            Request::TrueGain { texts } => json!(agent.true_gain(&texts)[0]),
        };
        writeln!(out, "{answer}")?;
    }
    Ok(())
}
