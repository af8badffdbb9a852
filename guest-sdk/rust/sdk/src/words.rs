//! Short wording for summaries, notes and errors.

/// The most characters of a backend's text that are quoted.
const EXCERPT_CHARS: usize = 300;

/// The first 300 characters of a backend's text, on one line.
pub fn excerpt(text: &str) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut excerpt: String = chars.by_ref().take(EXCERPT_CHARS).collect();
    excerpt.extend(chars.next().map(|_| '…'));
    excerpt
}

/// The first `most` items, and then a count of any others.
///
/// ```
/// assert_eq!(pawl_sdk::words::few(1..=5, 2), ["1", "2", "and 3 more"]);
/// ```
pub fn few(items: impl IntoIterator<Item = impl ToString>, most: usize) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    shown.extend(Some(items.count()).filter(|&more| more > 0).map(|more| format!("and {more} more")));
    shown
}

/// `1 secret` or `2 secrets`, for a noun whose plural adds an `s`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
