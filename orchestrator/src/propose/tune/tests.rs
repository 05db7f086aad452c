use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

use super::space::Point;
use super::surrogate::{Observation, Surrogate};
use super::{Tried, check, search, tune};
use crate::spec::{Domain, TuneSpec};

const UNIT: Domain = Domain::Range { min: 0.0, max: 1.0, integer: false, log: false };

fn spec(yaml: &str) -> TuneSpec {
    yaml_serde::from_str(yaml).unwrap()
}

fn agent(file: &str, text: &str) -> TempDir {
    let dir = TempDir::new().unwrap();
    fs_err::write(dir.path().join(file), text).unwrap();
    dir
}

fn text(dir: &Path, file: &str) -> String {
    fs_err::read_to_string(dir.join(file)).unwrap()
}

#[test]
fn only_the_value_changes() {
    for (target, choices, template, old, new) in [
        ("a.yaml#a.n", "[1, 2]", "# é\nn: 1\nb: {n: 1}\na:\n  l: [n, {n: 1}]\n  n: @   # why\n", "1", "2"),
        ("a.YML#a.n", "[x, z]", "\u{feff}a:\r\n\r\n  n: @\r\nb: 1\r\n", "x", "z"),
        ("a.yaml#a.1.n", "[true, false]", "a: [{n: true}, {n: @}]", "true", "false"),
        ("a.yaml#n", "[\"it's\", 'a: b']", "n: @  # why\n", "'it''s'", "\"a: b\""),
        ("a.yaml#n", "[x, 'no']", "n: @\n", "x", "\"no\""),
        ("a.yaml#n", "[0.1, 0.0000001]", "n: @\n", "0.10", "0.0000001"),
        ("a.json#a.n", "['x\"', z]", "{\"a\": {\"n\":@}}", "\"x\\\"\"", "\"z\""),
        ("s.env#N", "[1, 2]", "# N=1\nN=7\nNN=1\r\nexport N=@ # why\r\nM=1", "1", "2"),
        ("s.env#N", "[a b, $HOME]", "\u{feff}N=@\n", "\"a b\"", "'$HOME'"),
    ] {
        let (file, _) = target.split_once('#').unwrap();
        let dir = agent(file, &template.replace('@', old));
        tune(&spec(&format!("{target}: {{choices: {choices}}}")), dir.path(), &[], 0).unwrap();
        assert_eq!(text(dir.path(), file), template.replace('@', new));
    }
}

#[test]
fn check_names_each_problem() {
    let dir = agent("a.yaml", "good: 3\nhigh: 13\nhalf: 2.5\nword: x\nlist: [1]\nempty:\nshared: &s 1\n");
    fs_err::write(dir.path().join("s.env"), "# N=1\n").unwrap();
    fs_err::write(dir.path().join("bad.yaml"), "n: [1\n").unwrap();
    let problems = |target: &str| check(&spec(&format!("{target}: {{min: 1, max: 12}}")), dir.path());
    assert_eq!(problems("a.yaml#good"), [""; 0]);
    for (target, cause) in [
        ("a.yaml#high", "a.yaml#high is 13, which is not a whole number from 1 to 12"),
        ("a.yaml#half", "is 2.5"),
        ("a.yaml#word", "is \"x\""),
        ("a.yaml#list", "a list"),
        ("a.yaml#empty", "empty"),
        ("a.yaml#shared", "anchor"),
        ("a.yaml#good.deeper", "no key `deeper`"),
        ("s.env#N", "add a line `N=VALUE`"),
        ("bad.yaml#n", "line 2"),
        ("gone.yaml#n", "gone.yaml"),
    ] {
        assert!(problems(target).concat().contains(cause), "{target}: {:?}", problems(target));
    }
}

#[test]
fn a_small_space_is_used_up_without_a_repeat() {
    let spec = spec("s.env#A: {min: 1, max: 4, log: true}\ns.env#B: {choices: [x, y, z]}");
    let baseline = "A=1\nB=x\n";
    let mut dirs = vec![agent("s.env", baseline)];
    let error = loop {
        let scored = |dir: &TempDir| Tried { dir: dir.path().to_owned(), train: [("t".to_owned(), 0.5)].into() };
        let child = agent("s.env", baseline);
        match tune(&spec, child.path(), &dirs.iter().map(scored).collect::<Vec<_>>(), 7) {
            Ok(_) => dirs.push(child),
            Err(error) => break error,
        }
        assert!(dirs.len() <= 12);
    };
    assert_eq!(dirs.iter().map(|dir| text(dir.path(), "s.env")).collect::<BTreeSet<_>>().len(), 12);
    assert!(error.to_string().contains("has been tried"), "{error}");
}

#[test]
fn the_seed_decides_the_proposal() {
    let spec = spec("a.yaml#a.rate: {min: 0.001, max: 1.0, log: true}\na.yaml#a.steps: {min: 1, max: 500}");
    let proposal = |seed| {
        let dir = agent("a.yaml", "a: {rate: 0.01, steps: 3}");
        let line = tune(&spec, dir.path(), &[], seed).unwrap();
        assert_eq!(check(&spec, dir.path()), [""; 0]);
        line
    };
    assert_eq!(proposal(1), proposal(1));
    assert_ne!(proposal(1), proposal(2));
    assert!(proposal(1).starts_with("rate 0.01 → 0.") && proposal(1).contains(", steps 3 → "), "{}", proposal(1));
}

#[test]
fn unscored_siblings_take_different_choices() {
    let spec = spec("s.env#A: {choices: [w, x, y, z]}\ns.env#B: {min: 0.0, max: 1.0}");
    for seed in 0..10 {
        let mut dirs = vec![agent("s.env", "A=w\nB=0")];
        for sibling in 0..3 {
            let pending = |dir: &TempDir| Tried { dir: dir.path().to_owned(), train: BTreeMap::new() };
            let child = agent("s.env", "A=w\nB=0");
            tune(&spec, child.path(), &dirs.iter().map(pending).collect::<Vec<_>>(), 3 * seed + sibling).unwrap();
            dirs.push(child);
        }
        assert_eq!(dirs.iter().map(|dir| text(dir.path(), "s.env")[..3].to_owned()).collect::<BTreeSet<_>>().len(), 4);
    }
}

#[test]
fn an_easy_task_does_not_flatter_a_candidate() {
    let train = |scores: &[(&str, f64)]| scores.iter().map(|&(task, score)| (task.to_owned(), score)).collect();
    let trains = [train(&[("easy", 0.9), ("hard", 0.1)]), train(&[("easy", 0.7)]), train(&[("hard", 0.3)])];
    let points = [vec![0.5], vec![0.0], vec![1.0]];
    let seen: Vec<_> = points.into_iter().zip(&trains).map(|(point, train)| Observation { point, train }).collect();
    let surrogate = Surrogate::fit(&[UNIT], &seen);
    assert!(surrogate.predict(&vec![1.0]).0 > surrogate.predict(&vec![0.0]).0 + 1.0);
}

#[test]
fn the_search_ends_much_nearer_to_a_peak_than_chance_does() {
    let (mut searched, mut drawn) = (0.0, 0.0);
    for seed in 0..10 {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut anywhere = || (0..4).map(|_| rng.random()).collect::<Point>();
        let peak = anywhere();
        let loss = |point: &Point| point.iter().zip(&peak).map(|(a, b)| (a - b).powi(2)).sum::<f64>() / 4.0;
        let mut points = vec![vec![0.0; 4]];
        let best = |points: &[Point]| points.iter().min_by(|a, b| loss(a).total_cmp(&loss(b))).unwrap().clone();
        for step in 0..20 {
            let trains: Vec<_> = points.iter().map(|point| [("t".to_owned(), 1.0 - loss(point))].into()).collect();
            let seen = points.iter().zip(&trains).map(|(point, train)| Observation { point: point.clone(), train });
            let next = search::next(&[UNIT; 4], &best(&points), &seen.collect::<Vec<_>>(), 100 * seed + step);
            points.push(next.unwrap());
        }
        searched += loss(&best(&points));
        drawn += loss(&best(&(0..21).map(|_| anywhere()).collect::<Vec<_>>()));
    }
    assert!(searched < drawn / 3.0, "{searched} against {drawn}");
}
