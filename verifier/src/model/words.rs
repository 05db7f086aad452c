//! Wording shared by the findings.

/// The first few items, and how many more there are.
pub(crate) fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 6;
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    match items.len() {
        0 => "none".to_owned(),
        1..=SHOWN => items.join(", "),
        count => format!("{} and {} more", items[..SHOWN].join(", "), count - SHOWN),
    }
}

pub(super) fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}
