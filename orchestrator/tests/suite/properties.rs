//! Seeded properties of the journal, the audit and the selectors of `editable`.

use std::collections::BTreeSet;

use rand::RngExt;
use rand::seq::IndexedRandom;
use serde_json::{Value, json};
use trueup::candidate::{Manifest, audit};
use trueup::journal::{self, Event, Journal};
use trueup::spec::{Budget, Scope, Surface};

use crate::faults::{amount, seeded};
use crate::support::Lab;

const FILES: [&str; 7] = ["a", "ab", "a.md", "d/a", "d/e/a.md", "de/a", "d/é ü.md"];
/// Each selector with the files that it covers, worked out from the docs and not by the matcher.
const SELECTORS: [(&str, &[&str]); 10] = [
    ("./ ./de / ", &["de/a"]),
    ("a", &["a"]),
    ("./a*", &["a", "ab", "a.md"]),
    ("*.md", &["a.md"]),
    ("**/*.md", &["a.md", "d/e/a.md", "d/é ü.md"]),
    ("d", &["d/a", "d/e/a.md", "d/é ü.md"]),
    ("d/**", &["d/a", "d/e/a.md", "d/é ü.md"]),
    ("d/e/", &["d/e/a.md"]),
    ("*/a", &["d/a", "de/a"]),
    ("d/é ü.md", &["d/é ü.md"]),
];
const LEAVES: [&str; 5] = ["/p/x", "/p/y", "/q/x", "/q/list/0", "/pq"];
const KEY_SELECTORS: [(&str, &[&str]); 5] = [
    ("c.yaml#p", &["/p/x", "/p/y"]),
    ("c.yaml#*.x", &["/p/x", "/q/x"]),
    ("c.yaml#q.list.*", &["/q/list/0"]),
    ("*.yaml#pq", &["/pq"]),
    ("c.yaml", &LEAVES),
];

/// Some selectors, and all that they cover.
fn pick(rng: &mut impl RngExt, chance: f64) -> (Vec<Surface>, BTreeSet<&'static str>) {
    let picked: Vec<_> = SELECTORS.iter().chain(&KEY_SELECTORS).filter(|_| rng.random_bool(chance)).collect();
    let surfaces = picked.iter().map(|(selector, _)| selector.parse().unwrap()).collect();
    (surfaces, picked.iter().flat_map(|(_, covered)| covered.iter().copied()).collect())
}

#[test]
fn a_scope_allows_what_is_editable_and_not_pinned_also_after_the_journal() {
    let (mut rng, cases) = (seeded(), amount(100, 2000));
    for _ in 0..cases {
        let ((editable, open), (pinned, closed)) = (pick(&mut rng, 0.3), pick(&mut rng, 0.15));
        let stored = serde_json::to_string(&Scope { editable, pinned, exceptions: Vec::new() }).unwrap();
        let scope: Scope = serde_json::from_str(&stored).unwrap();
        for place in FILES.iter().chain(&LEAVES) {
            let allowed = match place.strip_prefix('/') {
                Some(keys) => scope.allows("c.yaml", &keys.split('/').map(str::to_owned).collect::<Vec<_>>()),
                None => scope.allows(place, &[]),
            };
            assert_eq!(allowed, open.contains(place) && !closed.contains(place), "{place} in {stored}");
        }
    }
    println!("properties: {cases} scopes");
}

#[test]
fn the_audit_rejects_exactly_the_changes_outside_the_scope() {
    let (mut rng, cases, mut rejected) = (seeded(), amount(150, 3000), 0);
    for _ in 0..cases {
        let ((editable, open), (pinned, closed)) = (pick(&mut rng, 0.5), pick(&mut rng, 0.08));
        let (scope, lab) = (Scope { editable, pinned, exceptions: Vec::new() }, Lab::empty());
        let mut changed = Vec::new();
        for file in FILES {
            let before = [None, Some("old")].choose(&mut rng).unwrap();
            let after = if rng.random_bool(0.2) { [None, Some("new")].choose(&mut rng).unwrap() } else { before };
            before.inspect(|text| lab.write(&format!("before/{file}"), text));
            after.inspect(|text| lab.write(&format!("after/{file}"), text));
            changed.extend((before != after).then_some(file));
        }
        let mut data = json!({"p": {"x": 1, "y": 1}, "q": {"x": 1, "list": [1]}, "pq": 1});
        lab.write("before/c.yaml", &yaml_serde::to_string(&data).unwrap());
        for leaf in LEAVES {
            if rng.random_bool(0.2) {
                let others = [json!(2), json!("1"), Value::Null, json!({"z": 1}), json!([1])];
                *data.pointer_mut(leaf).unwrap() = others.choose(&mut rng).unwrap().clone();
                changed.push(leaf);
            }
        }
        // Where the file is compared as data, another layout is no change.
        let relaid = scope.is_partly_editable("c.yaml") && rng.random();
        lab.write(
            "after/c.yaml",
            &if relaid { format!("# why\n{data}") } else { yaml_serde::to_string(&data).unwrap() },
        );

        let baseline = Manifest::of_tree(&lab.path("before")).unwrap().0;
        let found = audit(&lab.path("before"), &baseline, &lab.path("after"), &[], &scope).unwrap().offences;
        let is_clean = changed.iter().all(|place| open.contains(place) && !closed.contains(place));
        assert_eq!(found.is_empty(), is_clean, "{changed:?} {data} {found:?} {}", json!(scope));
        rejected += usize::from(!is_clean);
    }
    assert!(rejected > cases / 5 && rejected < cases * 4 / 5, "{rejected} of {cases}");
    println!("properties: {cases} audits, of which {rejected} reject");
}

#[test]
fn a_cut_journal_reads_as_its_whole_lines_and_any_other_damage_is_named() {
    let (lab, mut rng, cases) = (Lab::new(), seeded(), amount(200, 5000));
    lab.run();
    let (whole, path) = (lab.read("out/journal.jsonl").into_bytes(), lab.path("copy.jsonl"));
    let lines: Vec<&[u8]> = whole.split_inclusive(|byte| *byte == b'\n').collect();
    let lines_before = |at: usize| whole[..at].iter().filter(|byte| **byte == b'\n').count();
    let count = || journal::read(&path).map(|history| history.map_or(0, |history| history.events.len() + 1));
    for case in 0..cases {
        let at = rng.random_range(0..whole.len() - 1);
        std::fs::write(&path, &whole[..at]).unwrap();
        assert_eq!(count().unwrap(), lines_before(at));
        if case % 10 == 0 && lines_before(at) > 0 {
            let resumed = Event::Resumed { budget: Budget::default(), n_attempts: None };
            Journal::open(&path).unwrap().0.append(resumed).unwrap();
            assert_eq!(count().unwrap(), lines_before(at) + 1);
        }

        let (mut bytes, mut moved, line) = (whole.clone(), lines.clone(), lines_before(at).min(lines.len() - 2));
        let first_bad = match rng.random_range(0..6) {
            kind @ 0..3 => {
                match kind {
                    0 => bytes[at] ^= 1 << rng.random_range(0..8),
                    1 => drop(bytes.remove(at)),
                    _ => bytes.insert(at, 0),
                }
                lines_before(at) + 1
            }
            kind => {
                match kind {
                    3 => drop(moved.remove(line)),
                    4 => moved.swap(line, line + 1),
                    _ => moved.insert(line, lines[line + 1]),
                }
                bytes = moved.concat();
                line + 1
            }
        };
        std::fs::write(&path, bytes).unwrap();
        let said = count().unwrap_err().to_string();
        assert!(
            said.contains(&format!(":{first_bad}: the journal is damaged")) || said.contains("in format"),
            "{said}"
        );
    }
    println!("properties: {cases} cut journals, and as many damaged ones");
}
