use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;
use serde_json::json;
use trueup_verifier::capture;
use trueup_verifier::iou::{self, Distances, IouError, Overlap, Piece, Pieces, Side, SurfaceDistance};
use trueup_verifier::mesh::{Mesh, is_mesh_file};

use super::input::{bad_file, blame_input};
use crate::cli::terminal::{Exit, note, say, say_json};
use crate::spec::Problem;

/// In millimetres. A mesh file does not say which unit it is in.
const UNITS: [(f64, &str); 3] = [(1000.0, "metres"), (25.4, "inches"), (10.0, "centimetres")];

/// Measures the intersection over union of two solids, where they stand
#[derive(clap::Args)]
#[command(after_help = "Example: trueup verify iou mug.stl mug.FCStd --details")]
pub struct Args {
    /// An OBJ, STL or PLY file, gzipped or not; or a STEP or FCStd file, which needs FreeCAD
    reference: PathBuf,
    /// The solid to compare with it, in any of those formats
    candidate: PathBuf,
    /// Also give the volumes, the largest missing and surplus pieces, and the distance between the surfaces
    #[arg(long)]
    details: bool,
    /// Print the figures as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Details {
    #[serde(flatten)]
    overlap: Overlap,
    largest_pieces: Pieces,
    /// A candidate without a surface has none.
    surface_distance: Option<SurfaceDistance>,
}

pub fn run(args: Args) -> Result<Exit> {
    let (reference, candidate) = rayon::join(|| load(&args.reference), || load(&args.candidate));
    let (reference, candidate) = (reference?, candidate?);
    let blame = |error: IouError| {
        bad_file(if error.side() == Side::Reference { &args.reference } else { &args.candidate }, error)
    };
    let overlap = iou::compare(&reference, &candidate).map_err(blame)?;
    if overlap.error > iou::TARGET_ERROR {
        note(format!("warning: these solids are too fine to measure within {}; mind the error", iou::TARGET_ERROR));
    }
    let ratio = (overlap.candidate_volume / overlap.reference_volume).cbrt();
    let is_near = |factor: f64| [ratio / factor, ratio * factor].iter().any(|near| (0.8..1.25).contains(near));
    if let Some((factor, unit)) = UNITS.into_iter().find(|(factor, _)| is_near(*factor)) {
        let smaller = if ratio < 1.0 { &args.candidate } else { &args.reference }.display();
        note(format!("warning: {smaller} is about {factor} times smaller; if it is in {unit}, export it in mm"));
    }
    if !args.json {
        say(format!("IoU {:.4} ± {:.4}", overlap.iou, (overlap.error * 1e4).ceil() / 1e4));
    }
    if args.details {
        let largest_pieces = iou::largest_pieces(&reference, &candidate).map_err(blame)?;
        let details =
            Details { overlap, largest_pieces, surface_distance: iou::surface_distance(&reference, &candidate).ok() };
        if args.json { say_json(&details)? } else { show(&details) }
    } else if args.json {
        say_json(&json!({ "iou": overlap.iou, "error": overlap.error }))?;
    }
    Ok(Exit::Done)
}

fn load(file: &Path) -> Result<Mesh> {
    if is_mesh_file(file) {
        return Ok(Mesh::read(file).map_err(|error| bad_file(file, error.problem))?);
    }
    if capture::Format::of(file).is_none() {
        let hint = "give an .obj, .stl or .ply file (with .gz if compressed), or a .step, .stp or .FCStd file";
        return Err(Problem::new("the name does not say which format this is", hint).in_file(file).into());
    }
    capture::mesh_of(file).map_err(|error| blame_input(file, error))
}

fn show(Details { overlap, largest_pieces, surface_distance }: &Details) {
    // Four digits of the part's own size, whatever the unit.
    let decimals = |size: f64| (3.0 - size.log10().floor()).max(0.0) as usize;
    let volume = |value: f64| format!("{value:.0$}", decimals(overlap.reference_volume));
    let length = |value: f64| format!("{value:.0$}", decimals(overlap.reference_volume.cbrt()));
    let point = |point: [f64; 3]| format!("({})", point.map(length).join(", "));
    let part = |total: f64, piece: Option<Piece>| match piece {
        Some(piece) => {
            format!(
                "{}; largest piece {:.2}% of the reference, around {}",
                volume(total),
                piece.share * 100.0,
                point(piece.center)
            )
        }
        None => format!("{}; no piece {} thick or more", volume(total), length(3.0 * largest_pieces.voxel)),
    };
    say(format!(
        "Volume: reference {}, candidate {}",
        volume(overlap.reference_volume),
        volume(overlap.candidate_volume)
    ));
    say(format!("Missing: {}", part(overlap.missing_volume, largest_pieces.missing)));
    say(format!("Surplus: {}", part(overlap.surplus_volume, largest_pieces.surplus)));
    let distances = |Distances { mean, p95, max, farthest, .. }| {
        format!("mean {}, 95% within {}, largest {} at {}", length(mean), length(p95), length(max), point(farthest))
    };
    if let Some(distance) = surface_distance {
        say(format!("Reference to candidate: {}", distances(distance.reference_to_candidate)));
        say(format!("Candidate to reference: {}", distances(distance.candidate_to_reference)));
    }
}
