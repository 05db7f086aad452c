//! report.md.

use super::{CheckResult, Ramp, Report, RowResult};

impl Report {
    pub fn to_markdown(&self) -> String {
        let mut lines = vec![format!("# Score: {} of {}", number(self.reward), number(self.max_score)), String::new()];
        if let Some(failure) = &self.failure {
            lines.extend([format!("**Not measured.** {}", plain(failure)), String::new()]);
        }
        if let Some(parametric) = &self.parametric {
            let (weighted, reading) = (number(self.weighted), number(parametric.value));
            lines
                .push(format!("The rows give {weighted}, which is multiplied by the parametric reading of {reading}."));
            lines.extend(parametric.findings.iter().map(|finding| format!("- {}", plain(finding))));
            lines.push(String::new());
        }
        lines.extend(self.rows.iter().flat_map(section));
        lines.join("\n")
    }
}

fn section(row: &RowResult) -> Vec<String> {
    let points = number(row.score * row.weight);
    let mut lines = vec![format!("## {}: {points} of {}", plain(&row.name), number(row.weight)), String::new()];
    if !row.description.is_empty() {
        lines.extend([plain(&row.description), String::new()]);
    }
    if row.checks.iter().all(|check| check.score > row.score) {
        lines.extend(["This row earns credit only as far as a requested change is present.".into(), String::new()]);
    }
    lines.extend(["| Check | Score | Value | Found | Lines |".into(), "|---|---|---|---|---|".into()]);
    lines.extend(row.checks.iter().map(table_row));
    lines.push(String::new());
    lines
}

fn table_row(check: &CheckResult) -> String {
    let value = check.value.map(number).unwrap_or_default();
    let lines = check.ramp.as_ref().map_or_else(|| "pass or fail".into(), describe);
    format!("| {} | {} | {value} | {} | {lines} |", check.measure, number(check.score), plain(&check.detail))
}

fn describe(Ramp { target, pass, fail, note }: &Ramp) -> String {
    match target {
        Some(target) => format!("full within {pass} of {target}, zero at {fail} off. {}", plain(note)),
        None => format!("full at {pass}, zero at {fail}. {}", plain(note)),
    }
}

fn number(value: f64) -> String {
    // Adding zero turns a negative zero into a plain one.
    ((value * 1e4).round() / 1e4 + 0.0).to_string()
}

/// Labels come from the agent's file, and must not become markup.
fn plain(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.trim().chars() {
        if "\\`*[]<>|&#".contains(character) {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    escaped
}
