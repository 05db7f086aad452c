//! An experiment folder that a release wrote must open, whole, in every later one. Never rewrite a fixture.

use serde_json::Value;

use crate::support::{Lab, repository};

fn copy_of(fixture: &str) -> Lab {
    let lab = Lab::empty();
    trueup::journal::copy_tree(&repository().join("orchestrator/tests/fixtures").join(fixture), &lab.path("")).unwrap();
    lab
}

/// Later releases may add keys.
#[track_caller]
fn assert_holds(now: &Value, then: &Value, at: &str) {
    match then {
        Value::Object(keys) => {
            keys.iter().for_each(|(key, then)| assert_holds(&now[key], then, &format!("{at}/{key}")))
        }
        Value::Array(items) => {
            assert_eq!(now.as_array().map(Vec::len), Some(items.len()), "{at}");
            items
                .iter()
                .enumerate()
                .for_each(|(index, then)| assert_holds(&now[index], then, &format!("{at}/{index}")));
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

#[test]
fn a_folder_in_format_1_gives_its_result_and_can_be_used() {
    let lab = copy_of("format-1");
    let (journal, then) = (lab.read("out/journal.jsonl"), serde_json::from_str(&lab.read("out/result.json")).unwrap());
    std::fs::remove_file(lab.path("out/result.json")).unwrap();
    lab.trueup("report out").exits(0);
    assert_holds(&serde_json::from_str(&lab.read("out/result.json")).unwrap(), &then, "");
    assert!(lab.read("out/OPTIMIZATION.md").contains("+SKILL=90"));
    lab.trueup("audit out").exits(0).says("rejected agent-3");
    lab.trueup("report out --html").exits(0);
    assert_eq!(lab.trueup("report out --csv").exits(0).stdout.lines().count() - 1, then["trials"]["total"]);
    assert_holds(&lab.run(), &then, "");
    assert_eq!(lab.read("out/journal.jsonl"), journal, "nothing is run again");
    lab.trueup("promote out --yes").exits(0).says("is now agent-1");
}

#[test]
fn an_unfinished_folder_in_format_1_resumes_to_the_same_winner() {
    let lab = copy_of("format-1");
    let journal = lab.read("out/journal.jsonl");
    let lines: Vec<_> = journal.split_inclusive('\n').collect();
    lab.write("out/journal.jsonl", &lines[..lines.len() * 2 / 3].concat());
    assert_eq!(lab.run()["winner"], "agent-1");
}
