use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value, json};
use trueup_verifier::capture::Capture;
use trueup_verifier::model::{
    DEFAULT_MIN_IOU, Fidelity, ModelCheck, Parametric, Plan, Standard, Verdict, examine, lacks_probes,
};

use super::input::blame_input;
use crate::cli::terminal::{Exit, say, say_json};
use crate::spec::{Problem, number};

/// Rebuilds a FreeCAD model, runs the nine checks on it, and reads how editable it is
#[derive(clap::Args)]
#[command(after_help = "Example: trueup verify model mug.FCStd --reference mug.stl --max-faces 80")]
pub struct Args {
    /// An FCStd file
    #[arg(required_unless_present = "score_from", conflicts_with = "score_from")]
    model: Option<PathBuf>,
    /// The mesh that it should reproduce; without one, the two checks of shape are not run
    #[arg(long, value_name = "MESH")]
    reference: Option<PathBuf>,
    /// The face limit; without one, compact-model is not run
    #[arg(long, value_name = "N")]
    max_faces: Option<usize>,
    /// The line of mesh-fidelity
    #[arg(long, value_name = "IOU", default_value_t = DEFAULT_MIN_IOU, value_parser = share)]
    min_iou: f64,
    /// Keep the capture in this folder
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
    /// Judge an earlier capture (capture.json or its folder), without FreeCAD
    #[arg(long, value_name = "CAPTURE")]
    score_from: Option<PathBuf>,
    /// Print the verdicts as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<Exit> {
    if let Some(absent) = [&args.model, &args.reference, &args.score_from].into_iter().flatten().find(|p| !p.exists()) {
        return Err(Problem::new("there is no such file", "check the path").in_file(absent).into());
    }
    let capture = match &args.model {
        Some(model) => {
            let mesh = args.reference.is_some() || args.capture.is_some();
            examine(model, &Plan { mesh, probe: true, ..Plan::default() })?
        }
        None => earlier_capture(&args.score_from.unwrap_or_default())?,
    };
    if let Some(folder) = &args.capture {
        capture.save(folder)?;
    }
    let compare = |mesh: PathBuf| Fidelity::of(&capture, &mesh).map_err(|error| blame_input(&mesh, error));
    let fidelity = args.reference.map(compare).transpose()?;
    let standard = Standard { fidelity: fidelity.as_ref(), min_iou: args.min_iou, max_faces: args.max_faces };
    let verdicts = ModelCheck::ALL.map(|check| match &capture.model {
        Ok(model) => (check, check.judge(model, &standard)),
        Err(why) => (check, Some(Verdict::from(Err(why.clone())))),
    });
    let parametric = capture.model.as_ref().map(|model| Parametric::of(model, None)).unwrap_or_default();
    let passed = verdicts.iter().flat_map(|(_, verdict)| verdict).all(|verdict| verdict.passed);

    if args.json {
        let checks: Map<String, Value> = verdicts.iter().map(|(check, v)| (check.to_string(), json!(v))).collect();
        let iou = fidelity.map(|fidelity| fidelity.map_or(0.0, |fidelity| fidelity.iou));
        say_json(&json!({"passed": passed, "checks": checks, "iou": iou, "parametric": parametric}))?;
    } else {
        show(&verdicts, &parametric);
    }
    Ok(Exit::failed_if(!passed))
}

fn earlier_capture(path: &Path) -> Result<Capture> {
    let capture = Capture::load(path).map_err(|error| blame_input(path, error))?;
    if capture.model.as_ref().is_ok_and(lacks_probes) {
        let (cause, hint) = ("its dimensions were not tried", "capture the model with `trueup verify model --capture`");
        return Err(Problem::new(cause, hint).in_file(path).into());
    }
    Ok(capture)
}

fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("give a number from 0 to 1")
}

fn show(verdicts: &[(ModelCheck, Option<Verdict>)], parametric: &Parametric) {
    for (check, verdict) in verdicts {
        say(match verdict {
            Some(Verdict { passed, detail }) => {
                format!("{:7} {check}: {detail}", if *passed { "ok" } else { "FAILED" })
            }
            None if check.needs_mesh() => format!("not run {check}: give --reference"),
            None => format!("not run {check}: give --max-faces"),
        });
    }
    say(format!("parametric {}", number(parametric.value)));
    parametric.findings.iter().for_each(|finding| say(format!("  {finding}")));
}
