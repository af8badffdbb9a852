//! Copying a whole store, row for row, so that its chain, tokens and plans all still hold.

use std::path::Path;

use super::database::{Cell, Connection, Row};
use super::location::on_own_thread;
use super::migrations::FORMAT;
use super::sqlite::BACKUP_VERSION;
use super::{Head, Location, Store, Tx, View};
use crate::error::{Error, Result};

/// Each table and its first column, by which it is paged. `calls` matters for only seconds, and
/// `unknown_resources` is rebuilt.
const TABLES: [(&str, &str); 8] = [
    ("meta", "name"),
    ("users", "name"),
    ("plans", "id"),
    ("claims", "resource"),
    ("audit", "seq"),
    ("grants", "id"),
    ("sessions", "hash"),
    ("outbox", "webhook"),
];

/// A trigger that refuses audit records. That blocks every change, since each needs one.
const SEAL: &str = "CREATE TRIGGER moved BEFORE INSERT ON audit BEGIN
    SELECT RAISE(ABORT, 'this store was moved to PostgreSQL; set `store` in pawl.toml and restart'); END";

impl View<'_> {
    /// Whether this SQLite store was moved to PostgreSQL.
    pub(super) fn is_sealed(&self) -> Result<bool> {
        Ok(self.one("SELECT 1 FROM sqlite_schema WHERE name = 'moved'", &[], |_| Ok(()))?.is_some())
    }
}

impl Store {
    /// Copies the store as of one moment into one SQLite file, while others go on using it. Nothing in the copy is
    /// open. Returns the last head that the two share.
    pub fn back_up(&self, file: &Path) -> Result<Head> {
        self.location.blocking(|| {
            let copy = snapshot(&self.location, file)?;
            let tx = Tx::new(&*copy)?;
            let head = tx.head()?;
            tx.convert_format_1_cursors(&[])?;
            tx.mark_restored("it is a backup", tx.continuity(None, None)?.generation)?;
            copy.script(&format!("PRAGMA user_version = {BACKUP_VERSION}"))?;
            copy.commit(false).map(|()| head)
        })
    }

    /// Copies a SQLite store and seals it, because an approval that lived in two stores could be spent twice.
    pub fn move_to(&self, to: &Location) -> Result<Head> {
        on_own_thread(|| {
            let source = self.location.connect()?;
            source.begin()?;
            let view = View::new(&*source)?;
            if view.count_running()? > 0 {
                return Err(Error::new("a plan is running").help("stop the servers first, which lets it finish"));
            }
            if view.is_sealed()? {
                return Err(Error::new("this store has been moved already")
                    .help("if that copy is gone, run `DROP TRIGGER moved` in sqlite3 first"));
            }
            source.script(SEAL)?;
            let copy = copy(&*source, to)?;
            source.commit(false)?;
            copy.commit(false).and_then(|()| view.head())
        })
    }
}

/// Copies a store as of one moment into a new SQLite file, and returns that uncommitted.
pub(super) fn snapshot(from: &Location, file: &Path) -> Result<Box<dyn Connection>> {
    let source = from.connect()?;
    source.begin_snapshot()?;
    copy(&*source, &Location::in_file(file.into()))
}

/// Returns the copy uncommitted. It has the current format, whichever the source has.
fn copy(source: &dyn Connection, to: &Location) -> Result<Box<dyn Connection>> {
    let copy = to.begin_creating(View::new(source)?.format()?)?;
    for (table, key) in TABLES {
        let page = format!("SELECT * FROM {table} WHERE {key} > ?1 ORDER BY {key} LIMIT 1000");
        let (mut number, mut name, mut rows) = (i64::MIN, String::new(), 1);
        while std::mem::take(&mut rows) > 0 {
            let last = name.clone();
            source.query(&page, &[if key == "seq" { number.into() } else { Cell::Text(&last) }], &mut |row: Row| {
                let places: Vec<_> = (1..=row.0.len()).map(|place| format!("?{place}")).collect();
                rows += copy.execute(&format!("INSERT INTO {table} VALUES ({})", places.join(", ")), row.0)?;
                match key {
                    "seq" => row.integer(0).map(|seq| number = seq),
                    _ => row.text(0).map(|text| text.clone_into(&mut name)),
                }
            })?;
        }
    }
    let tx = Tx::new(&*copy)?;
    tx.remove_meta("file")?;
    if tx.migrate()? == FORMAT {
        tx.index_unknown_outcomes()?;
    }
    Ok(copy)
}
