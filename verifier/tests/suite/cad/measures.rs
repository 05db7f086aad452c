//! Measures against closed-form values, and whose fault a failure is.

use std::f64::consts::PI;
use std::fs;

use trueup_verifier::capture::mesh_of;
use trueup_verifier::model::{Plan, examine};
use trueup_verifier::rubric::{Report, grade};

use super::fixtures::{build, needs_freecad};
use super::task::Task;

const MODEL: &str = "deliverable = 'model.FCStd'";
const EDIT: &str = "deliverable = 'model.FCStd'\nbefore = 'before.FCStd'";
const RAMP: &str = "pass = 0, fail = 1, note = 'any'";
const PLATE_VOLUME: f64 = 24000.0 - PI * (160.0 + 125.0 + 36.0);

fn assert_values(head: &str, files: &[(&str, &str)], expected: &[(&str, f64)], tolerance: f64) -> Report {
    let checks: Vec<_> = expected.iter().map(|(check, _)| format!("{check}, {RAMP}")).collect();
    let task = Task::of_checks(head, &checks);
    build(&task.folders.work, files);
    let report = task.grade().unwrap();
    for (row, (check, value)) in report.rows.iter().zip(expected) {
        assert!(row.checks[0].value.is_some_and(|v| (v - value).abs() < tolerance), "{check}: {:?}", row.checks[0]);
    }
    report
}

#[test]
fn a_plate_measures_as_it_was_drawn() {
    needs_freecad!();
    let expected = [
        ("measure = 'volume'", PLATE_VOLUME),
        ("measure = 'mass', density = 2.7", PLATE_VOLUME * 0.0027),
        ("measure = 'size', axis = 'y', part = 'Body'", 40.0),
        ("measure = 'extent', axis = 'z', side = 'max'", 10.0),
        ("measure = 'extent', axis = 'x', side = 'max', with = { Length = 75 }", 75.0),
        ("measure = 'extent', axis = 'x', side = 'max'", 60.0),
        ("measure = 'solids'", 1.0),
        ("measure = 'faces'", 11.0),
        ("measure = 'dimension', name = 'Width'", 40.0),
        ("measure = 'hole_count'", 2.0),
        ("measure = 'hole_count', through = true, diameter = [7.9, 8.1]", 1.0),
        ("measure = 'hole_count', through = true, diameter = [5.9, 6.1]", 0.0),
        ("measure = 'hole_diameter', at = [[50, 20, 5]]", 8.0),
        ("measure = 'hole_depth', at = [[10, 20, 1]]", 4.0),
        ("measure = 'hole_offset', at = [[10, 20, 1], [50, 20.5, 5]]", 0.5),
        ("measure = 'hole_offset', at = [[65, 20, 5]], with = { Length = 75 }", 0.0),
        ("measure = 'loose_sketches'", 0.0),
        ("measure = 'rebuild_errors'", 0.0),
    ];
    assert_values(MODEL, &[("parts.plate", "model.FCStd")], &expected, 1e-4);
}

#[test]
fn flaws_are_counted() {
    needs_freecad!();
    assert_values(MODEL, &[("mugs.blocked_sketches", "model.FCStd")], &[("measure = 'loose_sketches'", 2.0)], 0.1);
    let broken = [("mugs.broken_feature_on_its_stored_shape", "model.FCStd")];
    assert_values(MODEL, &broken, &[("measure = 'rebuild_errors'", 1.0)], 0.1);
}

#[test]
fn a_step_file_is_measured_and_has_no_parametric_reading() {
    needs_freecad!();
    let expected = [("measure = 'volume'", PLATE_VOLUME), ("measure = 'hole_count', through = true", 1.0)];
    let report = assert_values("deliverable = 'plate.STP'", &[("parts.plate_as_step", "plate.STP")], &expected, 1e-3);
    assert_eq!(report.parametric, None);
}

#[test]
fn step_and_fcstd_files_become_meshes() {
    needs_freecad!();
    let folder = tempfile::tempdir().unwrap();
    let files = [("parts.plate", "plate.FCStd"), ("parts.plate_as_step", "plate.step")];
    build(folder.path(), &files);
    for (_, file) in files {
        let mesh = mesh_of(&folder.path().join(file)).unwrap();
        assert!((mesh.volume() / PLATE_VOLUME - 1.0).abs() < 1e-3, "{file}: {}", mesh.volume());
        assert!((mesh.bounds().max[0] - 60.0).abs() < 1e-4, "{file}");
    }
}

#[test]
fn touching_is_not_overlap_and_vendor_parts_need_not_be_editable() {
    needs_freecad!();
    let files = [("parts.assembly", "model.FCStd")];
    let expected = [
        ("measure = 'overlap', parts = ['Body', 'Block']", 0.0),
        ("measure = 'overlap', parts = ['Body', 'Sunk']", 100.0),
        ("measure = 'overlap'", 100.0),
        ("measure = 'clearance', parts = ['Block', 'Sunk']", 3.0),
    ];
    let head = format!("{MODEL}\nparametric.exclude = ['Block', 'Sunk']");
    assert_eq!(assert_values(&head, &files, &expected, 1e-4).parametric.unwrap().value, 1.0);
    assert!(assert_values(MODEL, &files, &expected[..1], 1e-4).parametric.unwrap().value < 0.9);
}

#[test]
fn a_label_cannot_hide_another_part_from_overlap() {
    needs_freecad!();
    let files = [("parts.speck_labelled_as_a_sunk_block", "model.FCStd")];
    assert_values(MODEL, &files, &[("measure = 'overlap'", 100.0)], 1e-4);
}

#[test]
fn what_is_empty_or_inside_out_is_not_measured() {
    needs_freecad!();
    let cases =
        [("parts.no_part", "overlap", "no solid"), ("parts.plate_beside_an_inside_out_block", "volume", "inside out")];
    for (fixture, measure, why) in cases {
        let task = Task::of_checks(MODEL, &[format!("measure = '{measure}', {RAMP}")]);
        build(&task.folders.work, &[(fixture, "model.FCStd")]);
        let check = &task.grade().unwrap().rows[0].checks[0];
        assert!(check.value.is_none() && check.detail.contains(why), "{check:?}");
    }
}

#[test]
fn a_stored_shape_cannot_pass_for_suppressed() {
    needs_freecad!();
    let files = [("parts.stored_block_marked_suppressed", "model.FCStd")];
    let parametric = assert_values(MODEL, &files, &[("measure = 'solids'", 1.0)], 0.1).parametric.unwrap();
    assert!(parametric.model.native < 0.1, "{parametric:#?}");
}

#[test]
fn a_history_has_one_order() {
    needs_freecad!();
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), &[("parts.stored_block_marked_suppressed", "model.FCStd")]);
    let model = examine(&folder.path().join("model.FCStd"), &Plan::default()).unwrap().model.unwrap();
    assert_eq!(model.parts[0].history.join(" "), "Sketch Pad Sketch001 Pocket Sketch002 Pocket001 Body Block Fused");
}

#[test]
fn only_changes_outside_the_requested_region_count() {
    needs_freecad!();
    let expected = [
        ("measure = 'solids'", 1.0),
        ("measure = 'unchanged'", 50.0 * PI),
        ("measure = 'unchanged', except = [{ from = [30, 20, -1], to = [30, 20, 11], radius = 3 }]", 10.0 * PI),
        ("measure = 'unchanged', except = [{ min = [25, 15, -1], max = [35, 35, 11] }]", 0.0),
    ];
    let files = [("parts.plate", "before.FCStd"), ("parts.plate_with_two_more_holes", "model.FCStd")];
    assert_eq!(assert_values(EDIT, &files, &expected, 1e-3).parametric.unwrap().value, 1.0);
}

#[test]
fn an_edit_must_keep_the_dimensions_of_the_before_model_working() {
    needs_freecad!();
    let task =
        Task::of_checks(EDIT, &["measure = 'drives', name = 'Length'", "measure = 'drives', name = 'Thickness'"]);
    let files = [("parts.plate", "before.FCStd"), ("parts.plate_with_severed_thickness", "model.FCStd")];
    build(&task.folders.work, &files);
    let report = task.grade().unwrap();
    assert_eq!([report.rows[0].score, report.rows[1].score], [1.0, 0.0]);
    assert!((report.reward - 0.5 * 2.0 / 3.0).abs() < 1e-6, "{report:#?}");
    assert!(task.output("report.md").unwrap().contains("no longer work: Sizes.Thickness"));
}

#[test]
fn a_cantilever_bends_as_beam_theory_says_on_a_coarse_and_a_fine_mesh() {
    needs_freecad!();
    let case = |size| {
        format!(
            "measure = 'deflection', case = {{ youngs_modulus = 210000, poisson_ratio = 0.3, force = [0, 0, -100], \
             fixed = {{ min = [0, 0, 0], max = [0, 10, 10] }}, loaded = {{ min = [100, 0, 0], max = [100, 10, 10] }}, \
             element_size = {size} }}"
        )
    };
    let theory = 100.0 * 100f64.powi(3) / (3.0 * 210_000.0 * 1e4 / 12.0);
    assert_values(MODEL, &[("parts.cantilever", "model.FCStd")], &[(&case(8), theory), (&case(4), theory)], 0.002);
}

#[test]
fn a_capture_scores_the_same_without_the_model() {
    needs_freecad!();
    let checks = ["measure = 'iou', pass = 1, fail = 0, note = 'any'".into(), format!("measure = 'volume', {RAMP}")];
    let task = Task::of_checks(&format!("{MODEL}\nmesh = 'mug.stl'"), &checks);
    build(&task.folders.work, &[("mugs.surplus_lump", "model.FCStd"), ("mugs.reference", "mug.stl")]);
    let report = task.grade().unwrap();
    assert!((0.94..0.97).contains(&report.eval_iou.unwrap()), "{report:#?}");
    fs::remove_file(task.folders.work.join("model.FCStd")).unwrap();
    assert_eq!(grade(&task.folders, Some(&task.folders.output)).unwrap(), report);

    let other = Task::of_checks(MODEL, &[format!("measure = 'hole_count', {RAMP}")]);
    let error = grade(&other.folders, Some(&task.folders.output)).unwrap_err();
    assert!(error.to_string().contains("the capture lacks"), "{error}");
}

#[test]
fn what_a_capture_did_not_try_is_not_scored_as_failed() {
    needs_freecad!();
    let unjudged = format!("{MODEL}\nparametric.enabled = false");
    let solids = format!("measure = 'solids', {RAMP}");
    let task = Task::of_checks(&unjudged, &[&solids]);
    build(&task.folders.work, &[("parts.plate", "model.FCStd")]);
    task.grade().unwrap();
    let with_before = format!("{unjudged}\nbefore = 'before.FCStd'");
    let cases = [
        (MODEL, solids.as_str(), "(editability)"),
        (unjudged.as_str(), "measure = 'drives', name = 'Length'", "(drives)"),
        (with_before.as_str(), solids.as_str(), "(before)"),
    ];
    for (head, check, lacking) in cases {
        let other = Task::of_checks(head, &[check]);
        let error = grade(&other.folders, Some(&task.folders.output)).unwrap_err().to_string();
        assert!(error.contains(lacking), "{error}");
    }
}

#[test]
fn a_broken_deliverable_scores_the_worst_values_and_a_broken_input_scores_nothing() {
    needs_freecad!();
    let task = Task::of_checks(&format!("{MODEL}\nmesh = 'mug.stl'"), &[format!("measure = 'rebuild_errors', {RAMP}")]);
    let work = &task.folders.work;
    let files = [("mugs.reference", "mug.stl"), ("mugs.truncated", "cut.FCStd"), ("mugs.honest", "good.FCStd")];
    build(work, &files);
    let model = work.join("model.FCStd");
    let assert_worst = |why: &str| {
        task.grade().unwrap();
        assert_eq!(task.output("reward.json").unwrap().trim(), r#"{"reward":0.0,"parametric":0.0,"eval_iou":0.0}"#);
        assert!(task.output("report.md").unwrap().contains(why), "{why}");
    };
    assert_worst("no such file");
    std::os::unix::fs::symlink("good.FCStd", &model).unwrap();
    assert_worst("it is a link");
    fs::rename(work.join("cut.FCStd"), &model).unwrap();
    assert_worst("damaged");
    fs::write(&model, "").unwrap();
    assert_worst("damaged");

    fs::write(work.join("mug.stl"), "no mesh").unwrap();
    assert!(task.grade().unwrap_err().to_string().contains("mug.stl"));
    assert_eq!(task.output("reward.json"), None);
}
