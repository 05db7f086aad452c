//! Checks on saved files. The fixtures were saved by the FreeCAD releases in their names.

use std::fs;
use std::io::{Cursor, Read, Write};
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use trueup_verifier::saved::{FileCheck, Finding};
use zip::write::SimpleFileOptions;

use crate::mesh_files::{gzipped, mutated};

const RELEASES: [&str; 5] = ["0.19", "0.20", "0.21", "1.0", "1.1"];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/saved")
}

fn plate(release: &str) -> Vec<u8> {
    fs::read(fixtures().join(format!("plate-{release}.FCStd"))).expect("the fixture exists")
}

fn document_xml() -> String {
    let mut archive = zip::ZipArchive::new(Cursor::new(plate("1.1"))).expect("the fixture is a zip");
    let mut text = String::new();
    archive.by_name("Document.xml").expect("it has a document").read_to_string(&mut text).expect("it is text");
    text
}

fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file(name, SimpleFileOptions::default()).expect("the name is valid");
    zip.write_all(content).expect("memory takes it");
    zip.finish().expect("memory takes it").into_inner()
}

/// `keys` is TOML with `;` between its lines.
fn declare(file: &str, keys: &str) -> Result<FileCheck, toml::de::Error> {
    toml::from_str(&format!("file = {file:?}\n{}", keys.replace(';', "\n")))
}

fn evaluate(file: &str, content: impl AsRef<[u8]>, keys: &str) -> Finding {
    let root = tempfile::tempdir().expect("there is a temporary folder");
    fs::write(root.path().join(file), content).expect("it is writable");
    declare(file, keys).expect("the check is valid").evaluate(root.path())
}

#[track_caller]
fn passes(finding: Finding) {
    assert!(finding.passed, "{}", finding.message);
}

#[track_caller]
fn fails(finding: Finding, words: &str) {
    assert!(!finding.passed && finding.message.contains(words), "{finding:?} lacks {words:?}");
}

fn equals(pointer: &str, value: &str) -> String {
    format!("kind = 'value_equals'; pointer = '{pointer}'; value = {value}")
}

#[test]
fn every_release_gives_the_same_answers() {
    let facts = [
        ("label = 'Drill Ø8'", "/Radius", "4"),
        ("label = 'Drill Ø8'", "/Visibility", "false"),
        ("type = 'Part::Cylinder'", "/Placement/Pz", "-5"),
        ("type = 'Part::Cut'", "/Tool/Height", "20"),
        ("type = 'Part::Cut'", "/Base/label", "'Plate'"),
        ("type = 'PartDesign::Body'", "/Tip/Profile/label", "'Outline'"),
        ("type = 'PartDesign::Body'", "/Group/[type=PartDesign::Pad]/Length", "2.5"),
        ("label = 'Outline'", "/Constraints/[Name=BossRadius][Type=11]/Value", "6"),
        ("label = 'Outline'", "/Geometry/[type=Part::GeomCircle]/Circle/Radius", "6"),
        (
            "label = 'Boss', type = 'PartDesign::Pad'",
            "/ExpressionEngine/[path=Length]/expression",
            "'Spreadsheet.Rise'",
        ),
        ("label = 'Sizes'", "/cells/[alias=Rise]/address", "'A1'"),
    ];
    for release in RELEASES {
        let check = |keys: &str| evaluate("a.FCStd", plate(release), keys);
        for (object, pointer, value) in facts {
            passes(check(&format!("object = {{ {object} }}; {}", equals(pointer, value))));
            fails(check(&format!("object = {{ {object} }}; {}", equals(pointer, "99"))), "but must be 99");
        }
        passes(check("kind = 'member_count'; object = { label = 'Sizes' }; pointer = '/cells'; value = 1"));
        let document = "/entries/[name=Document.xml]/view/root";
        passes(check(&format!(
            "kind = 'text_contains'; pointer = '{document}/attributes/ProgramVersion'; value = '{release}R'"
        )));
        let cut = format!("{document}/children/[name=Objects]/children/[name=Object][@type=Part::Cut]/attributes/name");
        passes(check(&equals(&cut, "'Cut'")));
    }
}

#[test]
fn internal_names_do_not_matter() {
    let renamed = document_xml().replace("\"Cylinder\"", "\"Cylinder007\"");
    let check = format!("object = {{ type = 'Part::Cut' }}; {}", equals("/Tool/Radius", "4"));
    passes(evaluate("a.FCStd", zipped("Document.xml", renamed.as_bytes()), &check));
}

#[test]
fn failures_say_what_is_there_and_what_is_needed() {
    let check = |keys: &str| evaluate("a.FCStd", plate("1.1"), keys);
    let drill = "object = { type = 'Part::Cylinder' }";
    assert_eq!(
        check(&format!("{drill}; {}; tolerance = 0.01", equals("/Radius", "5"))).message,
        "a.FCStd: Radius of the Part::Cylinder is 4, but must be 5 ± 0.01"
    );
    fails(check(&format!("{drill}; {}", equals("/radius", "4"))), "there is no \"radius\" (found: \"Radius\"");
    fails(
        check(&format!("{drill}; kind = 'value_in_range'; pointer = '/Height'; max = 10")),
        "is 20, but must be at most 10",
    );
    let hole = format!("object = {{ label = 'Hole' }}; {}", equals("/Radius", "4"));
    fails(check(&hole), "no object labelled \"Hole\"; the document has \"Drill Ø8\" of type \"Part::Cylinder\"");
    fails(
        check(&format!("object = {{ type = 'App::Line' }}; {}", equals("/label", "'X'"))),
        "exactly one App::Line, but there are 3",
    );
    let constraint = equals("/Constraints/[Name=Bore]/Value", "4");
    fails(check(&format!("object = {{ label = 'Outline' }}; {constraint}")), "\"BossRadius\"");
}

#[test]
fn objects_are_counted() {
    let count = |keys: &str| evaluate("a.FCStd", plate("1.0"), &format!("kind = 'object_count'; {keys}"));
    passes(count("object = { type = 'Part::Cut' }; value = 1"));
    passes(count("object = { type = 'Mesh::Feature' }; max = 0"));
    fails(count("object = { type = 'Part::Box' }; min = 2"), "occurs 1 time, but the count must be at least 2");
}

#[test]
fn an_enumeration_with_stored_choices_reads_as_its_name() {
    let check = format!("object = {{ type = 'Part::Box' }}; {}", equals("/AttacherEngine", "'Engine 3D'"));
    passes(evaluate("a.FCStd", plate("1.1"), &check));
}

#[test]
fn json_is_compared_by_value() {
    let json = r#"{"a/b": {"~": [1, 2.0]}, "size": 0.4, "text": "0.40", "rows": [{"id": "x", "on": true}, {"id": "y", "on": true}]}"#;
    for json in [json.to_owned(), format!("\u{feff}\r\n{json}\r\n\r\n")] {
        let check = |keys: &str| evaluate("A.JSON", &json, keys);
        passes(check(&equals("/a~1b", "{ '~' = [1.0, 2] }")));
        passes(check(&equals("/rows/1/id", "'y'")));
        passes(check(&equals("/rows/[id=x]/on", "true")));
        fails(check(&equals("/rows/[on=true]/id", "'x'")), "2 members match");
        fails(check(&equals("/text", "0.4")), "is \"0.40\"");
        passes(check(&format!("{}; tolerance = 0", equals("/text", "0.4"))));
        passes(check(&format!("{}; tolerance = 0.1", equals("/size", "0.3"))));
        fails(check(&format!("{}; tolerance = 0.0999", equals("/size", "0.3"))), "0.3 ± 0.0999");
        passes(check("kind = 'value_in_range'; pointer = '/size'; min = 0.4; max = 0.4"));
        fails(check("kind = 'value_in_range'; pointer = '/rows'; min = 0"), "must be at least 0");
        fails(check("kind = 'member_count'; pointer = '/rows'; min = 3"), "has 2 members");
    }
}

#[test]
fn xml_members_are_selected_by_their_children() {
    let xml = "<r><p n='1'><a k='u'><b> one </b></a></p><p n='2'><a k='v/w'><b>two</b></a></p></r>";
    for (selector, n) in [("[>a~1b=one]", "'1'"), ("[>a@k=v~1w]", "'2'"), ("[name=p][@n=2]", "'2'")] {
        passes(evaluate("a.xml", xml, &equals(&format!("/root/children/{selector}/attributes/n"), n)));
    }
}

#[test]
fn text_is_lines_and_gzip_is_its_content() {
    passes(evaluate("a.txt", "\u{feff}one\r\ntwo\r\n", &equals("/lines", "['one', 'two']")));
    passes(evaluate("a.txt", "one\ntwo", "kind = 'text_contains'; pointer = '/lines'; value = 'tw'"));
    passes(evaluate("a.json.gz", gzipped(b"[7]"), &equals("/0", "7")));
    fails(evaluate("a.txt", b"\xff\xfeo\0", &equals("/lines/0", "'o'")), "save it as UTF-8");
}

#[test]
fn only_a_readable_place_can_prove_absence() {
    let absent = |content: &str, pointer: &str| {
        evaluate("a.json", content, &format!("kind = 'value_absent'; pointer = '{pointer}'"))
    };
    let json = r#"{"rows": [{"id": "x"}, {"id": "x"}], "n": 1}"#;
    passes(absent(json, "/other"));
    passes(absent(json, "/rows/[id=y]"));
    fails(absent(json, "/n"), "must not exist");
    fails(absent(json, "/rows/[id=x]"), "2 members match");
    fails(absent(json, "/rows/id"), "no index or selector");
    fails(absent(json, "/gone/[id=x]"), "there is no \"gone\"");
    fails(absent(json, "/n/deeper"), "is just 1");
    fails(absent("{", "/other"), "not valid JSON");
    let whole = plate("1.1");
    let no_mesh = "kind = 'object_count'; object = { type = 'Mesh::Feature' }; value = 0";
    fails(evaluate("a.FCStd", &whole[..whole.len() / 2], no_mesh), "not a complete zip");
    fails(evaluate("a.FCStd", zipped("Document.xml", b"<Document/>"), no_mesh), "not a FreeCAD document");
}

#[test]
fn files_must_be_real_and_inside_the_root() {
    let outer = tempfile::tempdir().unwrap();
    let root = outer.path().join("root");
    fs::create_dir_all(root.join("folder")).unwrap();
    fs::write(root.join("real"), "").unwrap();
    fs::write(outer.path().join("answer"), "").unwrap();
    std::os::unix::fs::symlink("../answer", root.join("link")).unwrap();
    let check = |file: &str, kind: &str| declare(file, &format!("kind = '{kind}'")).unwrap().evaluate(&root);
    passes(check("real", "file_present"));
    passes(check("none", "file_absent"));
    fails(check("none", "file_present"), "no such file");
    fails(check("folder", "file_present"), "not a regular file");
    fails(check("link", "file_present"), "outside the working folder");
    fails(check("link", "file_absent"), "remove it");
}

#[test]
fn files_past_a_limit_are_refused() {
    let present = |pointer: &str| format!("kind = 'value_present'; pointer = '{pointer}'");
    let spaces = vec![b' '; (16 << 20) + 1];
    fails(evaluate("a.zip", zipped("b", &spaces), &present("/entries/0/view")), "more than 16 MiB");
    passes(evaluate("a.zip", zipped("b", &spaces), &present("/entries/[name=b]")));
    fails(evaluate("a.gz", gzipped(&spaces), &present("/lines")), "more than 16 MiB");
    let nested = |depth| (0..depth).fold(b"text".to_vec(), |content, _| zipped("b", &content));
    passes(evaluate("a.zip", nested(3), &present(&"/entries/0/view".repeat(3))));
    fails(evaluate("a.zip", nested(4), &present(&"/entries/0/view".repeat(4))), "nested more than 3");

    let xml = |text: String| evaluate("a.xml", text, &present("/root"));
    let deep = |levels| "<a>".repeat(levels) + &"</a>".repeat(levels);
    passes(xml(deep(128)));
    fails(xml(deep(129)), "128 levels");
    fails(xml(deep(100_000)), "128 levels");
    fails(xml(format!("<a>{}</a>", "<b/>".repeat(300_000))), "300000 elements");
    fails(xml(format!("<a {}/>", (0..257).map(|n| format!("k{n}='>' ")).collect::<String>())), "256 attributes");
    let declaring: String = (0..257).map(|n| format!("<a xmlns:p{n}='u'>")).collect();
    fails(xml(declaring + &"</a>".repeat(257)), "256 namespace prefixes");
    passes(xml(format!("<a>{}</a>", "<b xmlns:p='u'/>".repeat(1000))));
    fails(xml("<!DOCTYPE a [<!ENTITY b 'c'>]><a>&b;</a>".to_owned()), "DTD");
    fails(evaluate("a.json", "[".repeat(100_000), &present("/0")), "recursion limit");
    fails(evaluate("a.txt", "\n".repeat(2_000_001), &present("/lines")), "2000000 lines");
}

#[test]
fn an_authors_mistake_is_an_error_and_not_a_failed_check() {
    let mistakes = [
        ("../a", "kind = 'file_present'", "within the working folder"),
        ("/a", "kind = 'file_present'", "within the working folder"),
        ("a", "kind = 'file_present'; pointer = '/b'", "`pointer` has no effect"),
        ("a", "kind = 'value_equals'; value = 1", "needs `pointer`"),
        ("a", "kind = 'value_equals'; pointer = '/b'", "needs `value`"),
        ("a", "kind = 'value_equals'; pointer = '/b'; value = 'c'; tolerance = 1", "must be a number"),
        ("a", "kind = 'value_equals'; pointer = '/b'; value = 1; tolerance = -1", "zero or more"),
        ("a", "kind = 'value_equals'; pointer = '/b'; value = 1; tolerence = 1", "unknown field"),
        ("a", "kind = 'value_in_range'; pointer = '/b'", "needs `min`"),
        ("a", "kind = 'value_in_range'; pointer = '/b'; min = 2; max = 1", "no greater"),
        ("a", "kind = 'object_count'; object = { name = 'Box' }; value = 1", "unknown field"),
        ("a", "kind = 'value_present'; pointer = 'b'", "must start with /"),
        ("a", "kind = 'value_present'; pointer = '/[>a/b=c]'", "as ~1"),
        ("a", "kind = 'value_present'; pointer = '/[b]'", "not of the form"),
        ("a", "kind = 'value_present'; pointer = '/~'", "~0"),
    ];
    for (file, keys, words) in mistakes {
        let error = declare(file, keys).unwrap_err().to_string();
        assert!(error.contains(words), "{keys}: {error}");
    }
}

#[test]
fn damaged_files_and_arbitrary_pointers_never_panic() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let (xml, archive) = (document_xml(), plate("0.19"));
    let by_object = format!("object = {{ type = 'Part::Cut' }}; {}", equals("/Tool/Radius", "99"));
    for _ in 0..100 {
        fails(evaluate("a.FCStd", mutated(&archive, &mut rng), &by_object), "a.FCStd: ");
        fails(evaluate("a.FCStd", zipped("Document.xml", &mutated(xml.as_bytes(), &mut rng)), &by_object), "a.FCStd: ");
    }
    let parts =
        ["/", "/", "[", "]", "=", "@", ">", "~1", "~", "0", "é", "root", "children", "name", "/root/children/["];
    for _ in 0..1500 {
        let pointer: String = (0..rng.random_range(0..8)).map(|_| parts[rng.random_range(0..parts.len())]).collect();
        let keys = equals(&format!("/{pointer}"), "99");
        if declare("a.xml", &keys).is_ok() {
            fails(evaluate("a.xml", "<r><name a='é'>0</name></r>", &keys), "a.xml: ");
        }
    }
}
