//! `trueup verify iou`, and what `verify model` does with bad input.

use std::process::Command;

use crate::support::{Lab, freecad};

/// A box from the origin to (`length`, 30, 5), without its last faces if `faces` is under 6.
fn plate(length: u32, faces: usize) -> String {
    let corners =
        (0..8).map(|bits| format!("v {} {} {}\n", (bits & 1) * length, (bits >> 1 & 1) * 30, (bits >> 2) * 5));
    let quads = ["1 3 4 2", "1 2 6 5", "3 7 8 4", "1 5 7 3", "2 4 8 6", "5 6 8 7"];
    corners.chain(quads[..faces].iter().map(|quad| format!("f {quad}\n"))).collect()
}

fn lab() -> Lab {
    let lab = Lab::empty();
    lab.write("whole.obj", &plate(40, 6));
    lab.write("short.OBJ", &plate(30, 6));
    lab.write("open.obj", &plate(40, 5));
    lab
}

#[track_caller]
fn assert_near(value: &serde_json::Value, expected: f64, tolerance: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() <= tolerance, "{value} is not {expected} ± {tolerance}");
}

#[test]
fn it_gives_the_iou_and_its_error() {
    let lab = lab();
    lab.trueup("verify iou whole.obj short.OBJ").exits(0).says("IoU 0.7500 ± 0.000");
    let json = lab.trueup("verify iou whole.obj short.OBJ --json").exits(0).json();
    assert_eq!(json.as_object().unwrap().keys().collect::<Vec<_>>(), ["iou", "error"]);
    assert_near(&json["iou"], 0.75, json["error"].as_f64().unwrap());
}

#[test]
fn details_say_what_is_missing_and_where() {
    let lab = lab();
    lab.trueup("verify iou whole.obj short.OBJ --details")
        .exits(0)
        .says("Missing: 1500; largest piece 2")
        .says("Surplus: 0; no piece");
    let json = lab.trueup("verify iou whole.obj short.OBJ --details --json").exits(0).json();
    assert_near(&json["missing_volume"], 1500.0, 1.0);
    assert_near(&json["largest_pieces"]["missing"]["center"][0], 35.0, 0.3);
    assert_near(&json["surface_distance"]["reference_to_candidate"]["max"], 10.0, 1e-9);
}

#[test]
fn bad_input_names_the_file_and_exits_2() {
    let lab = lab();
    for files in ["open.obj whole.obj", "whole.obj open.obj"] {
        let ran = lab.trueup(&format!("verify iou {files} --json")).exits(2).says("error: open.obj: the ");
        assert_eq!(
            ran.says("between (0.0, 0.0, 5.0) and (40.0, 30.0, 5.0)").says("hint: close the surface").stdout,
            ""
        );
    }
    lab.trueup("verify iou whole.obj gone.stl").exits(2).says("gone.stl: No such file");
    lab.trueup("verify iou whole.obj part.3mf").exits(2).says("part.3mf").says(".FCStd");
}

#[test]
fn bad_input_to_verify_model_is_not_a_failed_check() {
    let lab = lab();
    lab.write("capture.json", r#"{"format": 1, "capture": {"model": {"Err": "it is empty"}, "before": null}}"#);
    lab.write("cut.obj", "v 0 0");
    lab.trueup("verify model --score-from capture.json").exits(1).says("FAILED");
    lab.trueup("verify model --score-from capture.json --reference cut.obj").exits(2).says("error: cut.obj: line 1");
    lab.trueup("verify model --score-from whole.obj").exits(2).says("hint: give a capture.json");
    lab.trueup("verify model --score-from capture.json --min-iou nan").exits(2).says("from 0 to 1");
}

const CUPS: &str = "
import FreeCAD, Part
def cup(radius):
    return Part.makeCylinder(radius, 12).cut(Part.makeCylinder(radius - 0.8, 12, FreeCAD.Vector(0, 0, 0.8)))
cup(6).exportStep('narrow.step')
doc = FreeCAD.newDocument()
doc.addObject('Part::Feature', 'Cup').Shape = cup(6.3)
doc.saveAs('wide.FCStd')
";

#[test]
fn step_and_fcstd_are_meshed_by_freecad() {
    let Some(prefix) = freecad() else { return };
    let lab = lab();
    let mut freecad = Command::new(prefix.join("bin/freecadcmd"));
    lab.write("cups.py", CUPS);
    freecad.args(["-c", "exec(open('cups.py').read())"]).env("LC_ALL", "C.UTF-8");
    assert!(freecad.current_dir(lab.path("")).output().unwrap().status.success());
    let cup = |outer: f64, inner: f64| 12.0 * outer * outer - 11.2 * inner * inner;
    let exact = cup(6.0, 5.5) / cup(6.3, 5.2);
    assert_near(&lab.trueup("verify iou narrow.step wide.FCStd --json").exits(0).json()["iou"], exact, 0.001);
    lab.write("broken.FCStd", "not a zip");
    lab.trueup("verify iou whole.obj broken.FCStd").exits(2).says("error: broken.FCStd: ");
}
