//! One row a trial, for pandas or a spreadsheet.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::Result;
use serde_json::{Value, json};

use super::TrialRow;
use super::text::one_line;

/// A verifier may invent names without end. The rarer ones share a column.
const MOST_METRICS: usize = 100;
const COLUMNS: [&str; 17] = [
    "candidate",
    "task",
    "split",
    "purpose",
    "round",
    "outcome",
    "agent_seconds",
    "verifier_seconds",
    "actions",
    "model_calls",
    "input_tokens",
    "cached_tokens",
    "output_tokens",
    "cost_usd",
    "reason",
    "remarks",
    "dir",
];

pub fn write_csv(rows: &[TrialRow], out: impl Write) -> Result<()> {
    let mut counts = BTreeMap::<&str, usize>::new();
    rows.iter().flat_map(|row| row.rewards.keys()).for_each(|name| *counts.entry(name).or_default() += 1);
    let mut names: Vec<_> = counts.keys().copied().collect();
    names.sort_by_key(|name| Reverse(counts[name]));
    let has_others = names.len() > MOST_METRICS;
    let metrics: BTreeSet<_> = names.into_iter().take(MOST_METRICS).collect();

    let mut writer = csv::Writer::from_writer(out);
    let header =
        COLUMNS.map(str::to_owned).into_iter().chain(metrics.iter().map(|name| text(&format!("metric_{name}"))));
    writer.write_record(header.chain(has_others.then(|| "other_metrics".to_owned())))?;
    for row in rows {
        let fields = serde_json::to_value(row)?;
        let others = has_others.then(|| {
            let others: BTreeMap<_, _> = row.rewards.iter().filter(|(name, _)| !metrics.contains(&name[..])).collect();
            text(&json!(others).to_string())
        });
        let scores = metrics.iter().map(|name| cell(&fields["rewards"][name]));
        writer.write_record(COLUMNS.iter().map(|name| cell(&fields[name])).chain(scores).chain(others))?;
    }
    Ok(writer.flush()?)
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => text(words),
        number => number.to_string(),
    }
}

/// Puts `'` before what a spreadsheet would run as a formula. Many locales also start a cell after a semicolon.
fn text(words: &str) -> String {
    let guard = |part: &str| {
        let start = part.trim_start_matches([' ', '"']);
        if start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']) {
            format!("'{part}")
        } else {
            part.to_owned()
        }
    };
    one_line(words).split(';').map(guard).collect::<Vec<_>>().join(";")
}
