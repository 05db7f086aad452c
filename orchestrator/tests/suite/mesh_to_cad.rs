//! The bundled dataset, the command that writes it, and the offline agent.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;
use trueup_verifier::iou;
use trueup_verifier::mesh::Mesh;
use walkdir::WalkDir;

use crate::support::{Lab, freecad, repository};

fn files(dir: &Path) -> BTreeMap<PathBuf, PathBuf> {
    let entries = WalkDir::new(dir).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    entries.map(|entry| (entry.path().strip_prefix(dir).unwrap().to_owned(), entry.into_path())).collect()
}

#[test]
fn the_bundled_dataset_is_what_generate_writes() {
    let Some(_) = freecad() else { return };
    let lab = Lab::empty();
    lab.trueup("task generate made").exits(0).says("20 train, 7 validation and 7 test");
    let (made, bundled) = (files(&lab.path("made")), files(&repository().join("datasets/mesh-to-cad")));
    assert!(made.keys().eq(bundled.keys()));
    for (made, bundled) in made.values().zip(bundled.values()) {
        if fs_err::read(made).unwrap() != fs_err::read(bundled).unwrap() {
            // Another build of FreeCAD may cut the same solid into other triangles.
            assert!(made.ends_with("part.ply"), "{} is out of date", bundled.display());
            let overlap = iou::compare(&Mesh::read(made).unwrap(), &Mesh::read(bundled).unwrap()).unwrap();
            assert!(overlap.iou > 0.97, "{} is out of date", bundled.display());
        }
    }
}

#[test]
fn generate_overwrites_nothing() {
    let lab = Lab::empty();
    lab.write("made/test/mine.txt", "mine");
    lab.trueup("task generate made").exits(2).says("made/test: exists already");
    lab.trueup("task generate made --train 0 --validation 0 --test 0").exits(2).says("at least one");
    assert_eq!(files(&lab.path("made")).len(), 1);
}

/// The rewards of each attempt at one train task, with some of the agent's settings replaced.
fn rewards(task: &str, attempts: u32, changes: &[(&str, &str)]) -> Vec<Value> {
    let lab = Lab::empty();
    for (name, path) in files(&repository().join("profiles/mesh-to-cad")) {
        lab.write(&format!("profiles/cad/{}", name.display()), &fs_err::read_to_string(path).unwrap());
    }
    std::os::unix::fs::symlink(repository().join("datasets"), lab.path("datasets")).unwrap();
    for (old, new) in changes {
        lab.edit("profiles/cad/agent/agent.yaml", old, new);
    }
    let command =
        format!("eval datasets/mesh-to-cad/train/{task} --agent profiles/cad --sandbox local -k {attempts} --json");
    let result = lab.trueup(&command).exits(0).json();
    result["trials"].as_array().unwrap().iter().map(|trial| trial["rewards"].clone()).collect()
}

fn iou_and_parametric(rewards: &Value) -> (f64, f64) {
    (rewards["eval_iou"].as_f64().unwrap(), rewards["parametric"].as_f64().unwrap())
}

#[test]
fn better_settings_rebuild_a_mug_and_a_tub_the_same_way_each_time() {
    let Some(_) = freecad() else { return };
    let better = [("axes: world", "axes: faces"), ("revolve: false", "revolve: true"), ("loft: false", "loft: true")];
    for task in ["train-02", "train-03"] {
        let attempts = rewards(task, 2, &better);
        let (iou, parametric) = iou_and_parametric(&attempts[0]);
        assert!(iou > 0.85 && parametric == 1.0, "{task}: {attempts:?}");
        let (iou_again, parametric_again) = iou_and_parametric(&attempts[1]);
        assert!((iou - iou_again).abs() < 1e-6 && parametric == parametric_again, "{task}: {attempts:?}");
    }
}

#[test]
fn many_ragged_steps_gain_iou_and_lose_editability() {
    let Some(_) = freecad() else { return };
    let ragged =
        [("max_steps: 2", "max_steps: 5"), ("max_corners: 8", "max_corners: 16"), ("gain: 0.03", "gain: 0.003")];
    let (plain_iou, plain_parametric) = iou_and_parametric(&rewards("train-10", 1, &[])[0]);
    let (iou, parametric) = iou_and_parametric(&rewards("train-10", 1, &ragged)[0]);
    assert_eq!(plain_parametric, 1.0);
    assert!(iou > plain_iou + 0.05 && parametric < 0.99, "{plain_iou} became {iou}, with {parametric}");
}

#[test]
fn an_outline_whose_corners_coincide_is_still_built() {
    let Some(_) = freecad() else { return };
    let changes = [
        ("axes: world", "axes: faces"),
        ("resolution: 48", "resolution: 54"),
        ("max_steps: 2", "max_steps: 5"),
        ("max_corners: 8", "max_corners: 19"),
        ("gain: 0.03", "gain: 0.0039"),
        (": false", ": true"),
    ];
    assert!(iou_and_parametric(&rewards("train-14", 1, &changes)[0]).0 > 0.5);
}
