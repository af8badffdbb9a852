//! The audit log: a chain in which each record's hash covers the one before.
//!
//! A record is one line of JSON. Its hash is the SHA-256 of the previous hash, in
//! hex, followed by that line without its `hash` member.

use serde::{Deserialize, Serialize};

use super::database::{Cell, Row, cells};
use super::{Tx, View};
use crate::clock::Timestamp;
use crate::error::{Error, Result};
use crate::{crypto, json};

/// Something that happened.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub kind: std::borrow::Cow<'static, str>,
    pub actor: String,
    pub tool: Option<String>,
    pub plan: Option<String>,
    /// A JSON object, whose members are added to the record's line.
    pub detail: String,
}

/// A record in its place in the chain.
#[derive(Debug, Serialize, Deserialize)]
pub struct Entry {
    pub seq: i64,
    pub at: Timestamp,
    pub record: Record,
    pub hash: String,
}

/// The end of the chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub seq: i64,
    #[serde(rename = "head")]
    pub hash: String,
}

/// Which records to list.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct AuditFilter {
    pub plan: Option<String>,
    pub kind: Option<String>,
    pub actor: Option<String>,
    pub tool: Option<String>,
}

/// Some records, newest first.
pub struct Page {
    pub entries: Vec<Entry>,
    /// Where the next page starts, if there may be older records.
    pub older: Option<i64>,
}

impl AuditFilter {
    /// Each condition's column and value, likeliest to be rare first.
    fn conditions(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let (reads, kind) =
            if self.kind.as_deref() == Some("read") { (&self.kind, &None) } else { (&None, &self.kind) };
        let all = [("plan", &self.plan), ("kind", kind), ("tool", &self.tool), ("actor", &self.actor), ("kind", reads)];
        all.into_iter().filter_map(|(column, wanted)| Some((column, wanted.as_deref()?)))
    }

    fn admits(&self, Record { kind, actor, tool, plan, .. }: &Record) -> bool {
        let pairs = [
            (&self.plan, plan.as_deref()),
            (&self.kind, Some(&**kind)),
            (&self.actor, Some(actor)),
            (&self.tool, tool.as_deref()),
        ];
        pairs.iter().all(|(wanted, found)| wanted.is_none() || wanted.as_deref() == *found)
    }
}

impl Record {
    pub fn new(kind: &'static str, actor: &str, detail: impl Serialize) -> Self {
        Self { kind: kind.into(), actor: actor.into(), tool: None, plan: None, detail: json::to_text(&detail) }
    }

    pub fn about(self, tool: &str, plan: Option<&str>) -> Self {
        Self { tool: Some(tool.into()), plan: plan.map(Into::into), ..self }
    }

    /// The record's line, up to where its hash would go.
    fn unclosed_line(&self, seq: i64, at: Timestamp) -> String {
        #[derive(Serialize)]
        struct Columns<'a> {
            seq: i64,
            at: Timestamp,
            kind: &'a str,
            actor: &'a str,
            #[serde(skip_serializing_if = "Option::is_none")]
            tool: &'a Option<String>,
            #[serde(skip_serializing_if = "Option::is_none")]
            plan: &'a Option<String>,
        }
        let Self { kind, actor, tool, plan, detail } = self;
        let mut line = json::to_text(&Columns { seq, at, kind, actor, tool, plan });
        line.pop();
        match detail.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
            Some("") => {}
            Some(members) => line.extend([",", members]),
            // Only a damaged row gets here, and it must not have the same hash as a valid one.
            None => line.extend([",\"damaged\":", &json::to_text(detail)]),
        }
        line
    }
}

impl Head {
    /// The head before the first record.
    pub fn genesis() -> Self {
        Self { seq: 0, hash: "0".repeat(64) }
    }

    pub fn next_seq(&self) -> i64 {
        self.seq.saturating_add(1)
    }

    /// The head that follows from a line, given up to where its hash would go.
    fn after(&self, unclosed_line: &str) -> Self {
        Self { seq: self.next_seq(), hash: crypto::digest([&self.hash, unclosed_line, "}"].concat()) }
    }

    fn extended(&self, record: &Record, at: Timestamp) -> Self {
        self.after(&record.unclosed_line(self.next_seq(), at))
    }

    /// Advances to `entry`, or fails if that is not the next record of the chain.
    pub fn follow(&mut self, entry: &Entry) -> Result<()> {
        match self.seq.checked_add(1) == Some(entry.seq) {
            true => self.accept(self.extended(&entry.record, entry.at), &entry.hash),
            false => Err(broken(self.next_seq(), "is missing")),
        }
    }

    /// The same, for a record as [`Entry::line`] wrote it.
    pub fn follow_line(&mut self, line: &str) -> Result<()> {
        let (unclosed, hash) =
            line.strip_suffix("\"}").and_then(|line| line.rsplit_once(",\"hash\":\"")).unwrap_or_default();
        // No hash covers the number that an export starts from, so it is checked against the records' own numbers.
        match self.seq.checked_add(1).is_some_and(|seq| line.starts_with(&format!("{{\"seq\":{seq},"))) {
            true => self.accept(self.after(unclosed), hash),
            false => Err(broken(self.next_seq(), "is missing, or was edited or moved")),
        }
    }

    fn accept(&mut self, next: Self, claimed: &str) -> Result<()> {
        if next.hash != claimed {
            return Err(broken(next.seq, "was edited or moved"));
        }
        *self = next;
        Ok(())
    }
}

fn broken(seq: i64, how: &str) -> Error {
    Error::new(format!("the audit log does not verify: record {seq} {how}"))
        .help("trust nothing from that record on, and compare the log with a backup")
}

impl Entry {
    /// The record as one line of JSON.
    pub fn line(&self) -> String {
        format!("{},\"hash\":{}}}", self.record.unclosed_line(self.seq, self.at), json::to_text(&self.hash))
    }

    fn decode(row: Row) -> Result<Self> {
        let record = Record {
            kind: row.text(2)?.to_owned().into(),
            actor: row.text(3)?.into(),
            tool: row.optional_text(4)?.map(Into::into),
            plan: row.optional_text(5)?.map(Into::into),
            detail: row.text(6)?.into(),
        };
        Ok(Self { seq: row.integer(0)?, at: Timestamp(row.integer(1)?), record, hash: row.text(7)?.into() })
    }
}

impl View<'_> {
    pub fn head(&self) -> Result<Head> {
        let decode = |row: Row| Ok(Head { seq: row.integer(0)?, hash: row.text(1)?.into() });
        Ok(self
            .one("SELECT seq, hash FROM audit ORDER BY seq DESC LIMIT 1", &[], decode)?
            .unwrap_or_else(Head::genesis))
    }

    /// Up to `limit` records after `seq`, oldest first.
    pub fn entries_after(&self, seq: i64, filter: &AuditFilter, limit: usize) -> Result<Vec<Entry>> {
        let (mut condition, mut parameters) = (String::from("seq > ?1"), vec![Cell::from(seq), limit.into()]);
        for (column, wanted) in filter.conditions() {
            parameters.push(wanted.into());
            condition += &format!(" AND {column} = ?{}", parameters.len());
        }
        self.entries(&format!("{condition} ORDER BY seq LIMIT ?2"), &parameters)
    }

    /// Up to `limit` records before `seq`. With no filter, reads are left out.
    ///
    /// One condition uses an index and the rest filter a bounded number of records, so a page may have fewer.
    pub fn entries_before(&self, seq: i64, filter: &AuditFilter, limit: usize) -> Result<Page> {
        let (order, scanned) =
            ("seq < ?1 ORDER BY seq DESC LIMIT ?2", if filter.conditions().count() > 1 { 20 * limit } else { limit });
        let mut entries = match filter.conditions().next() {
            Some((column, wanted)) => {
                self.entries(&format!("{column} = ?3 AND {order}"), cells![seq, scanned, wanted])?
            }
            None => self.entries(&format!("kind <> 'read' AND {order}"), cells![seq, scanned])?,
        };
        let reached = entries.last().filter(|_| entries.len() == scanned).map(|entry| entry.seq);
        entries.retain(|entry| filter.admits(&entry.record));
        let older = if entries.len() > limit { Some(entries[limit - 1].seq) } else { reached };
        entries.truncate(limit);
        Ok(Page { entries, older })
    }

    /// Up to `limit` records of these kinds after `seq`, oldest first.
    pub fn entries_of_kinds(&self, seq: i64, kinds: &[&str], limit: usize) -> Result<Vec<Entry>> {
        let of_kind =
            |kind: &&str| self.entries("kind = ?1 AND seq > ?2 ORDER BY seq LIMIT ?3", cells![*kind, seq, limit]);
        let mut entries: Vec<_> =
            kinds.iter().map(of_kind).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        entries.sort_by_key(|entry| entry.seq);
        entries.truncate(limit);
        Ok(entries)
    }

    fn entries(&self, condition: &str, parameters: &[Cell]) -> Result<Vec<Entry>> {
        let sql = format!("SELECT seq, at, kind, actor, tool, plan, detail, hash FROM audit WHERE {condition}");
        self.all(&sql, parameters, Entry::decode)
    }

    /// The plans that records in `(after, through]` are about.
    pub fn plans_touched(&self, after: i64, through: i64) -> Result<Vec<String>> {
        let sql = "SELECT plan FROM audit WHERE seq > ?1 AND seq <= ?2";
        let plans = self.all(sql, cells![after, through], |row| Ok(row.optional_text(0)?.map(String::from)))?;
        Ok(plans.into_iter().flatten().collect())
    }
}

impl Tx<'_> {
    /// Appends a record, and returns its number.
    pub fn record(&self, record: &Record) -> Result<i64> {
        let Record { kind, actor, tool, plan, .. } = record;
        let (kind, actor, tool, plan) = (kind.clone(), actor.clone(), tool.clone(), plan.clone());
        self.pending_records.borrow_mut().push(Record { kind, actor, tool, plan, detail: String::new() });
        self.append([(record, self.now)])
    }

    /// Appends records, each with when it happened, and returns the number of the last.
    pub(super) fn append<'r>(&self, records: impl IntoIterator<Item = (&'r Record, Timestamp)>) -> Result<i64> {
        let (mut end, mut links) = (self.end_of_chain()?, Vec::new());
        for (record, at) in records {
            end = end.extended(record, at);
            links.push((end.clone(), at, record));
        }
        let rows = links.iter().map(|(head, at, Record { kind, actor, tool, plan, detail })| {
            cells![head.seq, *at, &**kind, actor, tool.as_deref(), plan.as_deref(), detail, &head.hash].to_vec()
        });
        let sql = "INSERT INTO audit VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)";
        self.connection.execute_each(sql, &rows.collect::<Vec<_>>())?;
        Ok(self.head.borrow_mut().insert(end).seq)
    }

    pub(super) fn end_of_chain(&self) -> Result<Head> {
        let head = self.head.take().map_or_else(|| self.view.head(), Ok)?;
        Ok(self.head.borrow_mut().insert(head).clone())
    }
}
