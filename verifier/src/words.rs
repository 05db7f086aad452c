//! Pieces of messages.

/// The first few items, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    listed_up_to(6, items)
}

pub(crate) fn listed_up_to(most: usize, items: impl IntoIterator<Item = impl ToString>) -> String {
    let mut items = items.into_iter();
    let first: Vec<String> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match (first.is_empty(), items.count()) {
        (true, _) => "none".to_owned(),
        (false, 0) => first.join(", "),
        (false, more) => format!("{} and {more} more", first.join(", ")),
    }
}

pub(crate) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

/// The last line of a program's output that is not blank.
pub(crate) fn last_line(output: &[u8]) -> Option<String> {
    String::from_utf8_lossy(output).lines().map(str::trim).rfind(|line| !line.is_empty()).map(str::to_owned)
}
