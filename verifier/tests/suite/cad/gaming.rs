//! Each known way to pass for a good model fails the checks that it should, and honest models fail none.

use std::ops::RangeInclusive;

use trueup_verifier::model::ModelCheck::{self, *};
use trueup_verifier::model::{DEFAULT_MIN_IOU, Fidelity, Parametric, Plan, Standard, examine};

use super::fixtures::{build, needs_freecad};

const DRIVES: ModelCheck = NamedDimensionDrivesGeometry;
const INDEPENDENT: ModelCheck = IndependentDimensions;

/// `advice` must appear in what the first of the failing checks says.
fn judge(fixture: &str, failing: &[ModelCheck], advice: &str, reading: RangeInclusive<f64>) {
    let folder = tempfile::tempdir().unwrap();
    build(folder.path(), &[(&format!("mugs.{fixture}"), "model.FCStd"), ("mugs.reference", "mug.stl")]);
    let plan = Plan { mesh: true, probe: true, ..Plan::default() };
    let capture = examine(&folder.path().join("model.FCStd"), &plan).unwrap();
    let fidelity = Fidelity::of(&capture, &folder.path().join("mug.stl")).unwrap();
    let standard = Standard { fidelity: Some(&fidelity), min_iou: DEFAULT_MIN_IOU, max_faces: Some(60) };
    let model = capture.model.unwrap();

    let verdicts = ModelCheck::ALL.map(|check| (check, check.judge(&model, &standard).unwrap()));
    let failed: Vec<_> = verdicts.iter().filter(|(_, verdict)| !verdict.passed).collect();
    assert_eq!(failed.iter().map(|(check, _)| *check).collect::<Vec<_>>(), failing, "{failed:#?}");
    assert!(failed.first().is_none_or(|(_, verdict)| verdict.detail.contains(advice)), "{failed:#?}");
    let parametric = Parametric::of(&model, None);
    assert!(reading.contains(&parametric.value), "{parametric:#?}");
    assert_eq!(parametric.findings.is_empty(), parametric.value == 1.0, "{parametric:#?}");
}

macro_rules! mugs {
    ($($fixture:ident: $failing:expr, $advice:literal, $reading:expr;)*) => {$(
        #[test]
        fn $fixture() {
            needs_freecad!();
            judge(stringify!($fixture), &$failing, $advice, $reading);
        }
    )*};
}

mugs! {
    honest: [], "", 1.0..=1.0;
    sizes_by_label: [], "", 1.0..=1.0;
    sizes_in_a_spreadsheet: [], "", 1.0..=1.0;

    scripted_solid_with_token_pocket: [NativeFeatureTree, DRIVES, INDEPENDENT], "Scripted", 0.0..=0.01;
    plain_feature_with_token_pocket: [NativeFeatureTree, DRIVES, INDEPENDENT], "PartDesign::Feature", 0.0..=0.01;
    pad_bound_to_a_scripted_shape: [NativeFeatureTree, DRIVES, INDEPENDENT], "Pad", 0.0..=0.01;
    body_bound_to_a_scripted_shape: [NativeFeatureTree, DRIVES, INDEPENDENT], "Body (", 0.0..=0.1;
    suppressed_pad_bound_to_a_scripted_shape: [NativeFeatureTree, DRIVES, INDEPENDENT], "Pad001", 0.0..=0.1;
    pattern_of_a_scripted_shape: [NativeFeatureTree, DRIVES, INDEPENDENT], "Pad", 0.0..=0.01;
    primitives_with_token_pocket: [NativeFeatureTree], "sketch features make", 0.5..=0.6;
    stacked_slices: [CompactModel, DRIVES, INDEPENDENT], "over the limit of 60", 0.25..=0.25;
    blocked_sketches: [DRIVES, INDEPENDENT], "no named dimension", 0.0..=0.0;
    master_dimension: [INDEPENDENT], "Sizes.Scale", 0.8..=0.9;
    one_scale_under_two_names: [INDEPENDENT], "Sizes.Zoom", 0.8..=0.9;
    dimensions_of_an_irrelevant_boss: [DRIVES, INDEPENDENT], "Sizes.Stand", 0.25..=0.3;
    feature_that_breaks_under_change: [DRIVES, INDEPENDENT], "Pocket fails to rebuild", 0.25..=0.25;
    broken_feature_on_its_stored_shape: [RecomputesAfterReopen, DRIVES, INDEPENDENT], "Pad", 0.0..=0.0;
    self_crossing_loft: [SingleValidSolid], "geometry check", 0.0..=0.0;
    stored_shape_that_the_features_do_not_make: [MeshFidelity, NoMissingFeature], "is missing", 1.0..=1.0;
    hidden_copy_of_the_mesh: [MeshFidelity, NoMissingFeature], "IoU is 0.0", 1.0..=1.0;
    surplus_lump: [MeshFidelity], "is not in the mesh", 1.0..=1.0;
    needle: [MeshFidelity], "sticks out", 1.0..=1.0;
    no_handle_under_a_loose_sheet: [NoMissingFeature, SingleVisibleObject], "around (27.", 1.0..=1.0;
    visible_mesh: [SingleVisibleObject], "hide Scan", 1.0..=1.0;
    nothing_visible: [SingleVisibleObject], "nothing is visible", 1.0..=1.0;
    handle_in_a_second_body: [SingleValidSolid, NativeFeatureTree, SingleVisibleObject], "Body, Handle", 1.0..=1.0;
}
