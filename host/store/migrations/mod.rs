//! The store's formats. Migration N turns format N - 1 into format N, on SQLite and PostgreSQL alike, inside the
//! caller's transaction. A new store is made by running them all, and a released one is never edited.

mod format_2;

use serde_json::json;

use super::database::{Connection, damaged};
use super::{Record, Tx, View};
use crate::error::{Error, ErrorKind, Result};
use crate::policy::HOST;

/// The layout of the tables and of the JSON in them.
pub const FORMAT: usize = MIGRATIONS.len();

struct Migration {
    sql: &'static str,
    /// What cannot be said in SQL. It runs after `sql`.
    rows: fn(&Tx) -> Result<()>,
}

const MIGRATIONS: [Migration; 2] = [
    Migration { sql: include_str!("1.sql"), rows: |_| Ok(()) },
    Migration { sql: include_str!("2.sql"), rows: format_2::convert },
];

/// Makes the tables of a format, with no rows in them.
pub fn create_tables(connection: &dyn Connection, format: usize) -> Result<()> {
    MIGRATIONS.iter().take(format).try_for_each(|migration| connection.define(migration.sql))
}

/// Parses a store's format, and refuses one that this release does not know.
pub fn known_format(stored: &str) -> Result<usize> {
    match stored.parse().map_err(damaged)? {
        format @ 1..=FORMAT => Ok(format),
        format => Err(Error::new(format!("the store has format {format}, and this Pawl reads formats up to {FORMAT}"))
            .of(ErrorKind::Store)
            .help("it is from a newer release: upgrade Pawl; the store was not touched")),
    }
}

impl View<'_> {
    pub(super) fn format(&self) -> Result<usize> {
        known_format(&self.meta("format")?)
    }
}

impl Tx<'_> {
    /// Brings the tables to the current format, and returns the one that they had. It adds no audit record.
    pub(super) fn migrate(&self) -> Result<usize> {
        let from = self.format()?;
        for Migration { sql, rows } in &MIGRATIONS[from..] {
            self.connection.define(sql)?;
            rows(self)?;
        }
        self.set_meta("format", &FORMAT.to_string()).map(|()| from)
    }

    /// Migrates a store that is in use, unless another process just has.
    ///
    /// Open plans end. The store may be a backup in which an approval that has since been spent is still open.
    pub(super) fn upgrade(&self) -> Result<()> {
        let from = self.migrate()?;
        if from == FORMAT {
            return Ok(());
        }
        self.record(&Record::new("upgraded", HOST, json!({ "from": from, "format": FORMAT })))?;
        self.end_open_plans("Pawl was upgraded while it was open", Some(false))
    }
}
