//! Finding plans by the start of an id.

use std::collections::BTreeSet;

use super::View;
use super::database::{Row, cells};
use crate::error::Result;

/// An id is a sequence number, padded with zeros to this many digits, and as many random ones.
const SEQUENCE_DIGITS: usize = 8;

impl View<'_> {
    /// Up to `limit` of the ids that start with `prefix`, with or without their leading zeros, newest first.
    ///
    /// Ended and deleted plans count too, so that a prefix never comes to mean another plan when its own one ends.
    pub fn plan_ids_starting(&self, prefix: &str, limit: usize) -> Result<Vec<String>> {
        let mut ids = BTreeSet::new();
        for zeros in 0..if prefix.starts_with('0') { 1 } else { SEQUENCE_DIGITS } {
            let from = "0".repeat(zeros) + prefix;
            // Ids are in hex, so `g` sorts after any digit.
            let to = format!("{from}g");
            for (table, id) in [("plans", "id"), ("audit", "plan")] {
                let range = format!("{id} IS NOT NULL AND {id} >= ?1 AND {id} < ?2");
                let sql = format!("SELECT DISTINCT {id} FROM {table} WHERE {range} ORDER BY {id} DESC LIMIT ?3");
                ids.extend(self.all(&sql, cells![&from, &to, limit], |row: Row| Ok(row.text(0)?.to_owned()))?);
            }
        }
        Ok(ids.into_iter().rev().take(limit).collect())
    }
}

/// A short prefix of `id` that is very likely to be unique: its sequence number and two more digits.
pub fn short_plan_id(id: &str) -> &str {
    id.get(..SEQUENCE_DIGITS + 2).unwrap_or(id).trim_start_matches('0')
}
