//! A change's state before and after, line by line.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::Change;
use crate::text::count;

/// How many unchanged lines are shown around each changed one.
const CONTEXT: usize = 3;
/// After this the diff is still right, but may be longer than it need be.
const TIME_LIMIT: Duration = Duration::from_millis(250);
/// The most lines shown of a state whose change was not previewed.
const UNPREVIEWED_LINES: usize = 20;

/// A line is signed `-`, `+`, blank if it stays, or `@` if it is Pawl's own remark.
pub type Line = (char, String);

impl Change {
    /// Text is compared by line, and anything else by field.
    pub fn diff(&self) -> Vec<Line> {
        if self.after["$unknown"] == true {
            return unpreviewed(&self.before);
        }
        match (text(&self.before), text(&self.after)) {
            (Some(before), Some(after)) if self.is_text() => diff_lines(before, after),
            _ => diff_fields(&self.before, &self.after),
        }
    }

    /// Whether either state is text of several lines.
    pub fn is_text(&self) -> bool {
        [&self.before, &self.after].iter().any(|state| state.as_str().is_some_and(|text| text.contains('\n')))
    }
}

fn text(state: &Value) -> Option<&str> {
    if state.is_null() { Some("") } else { state.as_str() }
}

fn unpreviewed(before: &Value) -> Vec<Line> {
    let mut lines = match before.as_str() {
        Some(text) => text.lines().map(|line| (' ', line.into())).collect(),
        None => diff_fields(before, before),
    };
    if lines.len() > UNPREVIEWED_LINES {
        let rest = lines.split_off(UNPREVIEWED_LINES).len();
        lines.push(('@', count(rest, "more line")));
    }
    if !lines.is_empty() {
        lines.push(('@', "that is how it is now; the server decides how it will be".into()));
    }
    lines
}

pub fn diff_lines(before: &str, after: &str) -> Vec<Line> {
    let (diff, mut lines) = (TextDiff::configure().timeout(TIME_LIMIT).diff_lines(before, after), Vec::new());
    for hunk in diff.grouped_ops(CONTEXT) {
        let start = hunk.first().map_or(0, |first| first.old_range().start);
        lines.extend((start > 0).then(|| ('@', format!("at line {}", start + 1))));
        for change in hunk.iter().flat_map(|operation| diff.iter_changes(operation)) {
            let sign = match change.tag() {
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
                ChangeTag::Equal => ' ',
            };
            lines.push((sign, change.value().strip_suffix('\n').unwrap_or(change.value()).into()));
            lines.extend((change.missing_newline() && sign != ' ').then(|| ('@', "no line break at the end".into())));
        }
    }
    lines
}

fn diff_fields(before: &Value, after: &Value) -> Vec<Line> {
    let fields = |state: &Value| match state {
        Value::Null => BTreeMap::new(),
        Value::Object(fields) => {
            fields.iter().map(|(name, value)| (name.clone(), format!("{name}: {value}"))).collect()
        }
        other => [(String::new(), other.to_string())].into(),
    };
    let (mut before, mut after) = (fields(before), fields(after));
    let names: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
    let lines = names.iter().flat_map(|name| match (before.remove(name), after.remove(name)) {
        (before, after) if before == after => [before.map(|line| (' ', line)), None],
        (before, after) => [before.map(|line| ('-', line)), after.map(|line| ('+', line))],
    });
    lines.flatten().collect()
}
