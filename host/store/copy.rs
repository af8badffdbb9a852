//! Copying a whole store, row for row, so that its chain, tokens and plans all still hold.

use std::path::Path;

use super::database::{Cell, Connection, Row};
use super::location::apart;
use super::{Head, Location, Store, View};
use crate::clock::Clock;
use crate::error::{Error, Result};

/// Each table but `calls`, which matters for only seconds, and the first column, by which it is paged.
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

/// Refuses every change, since none can be made without a record.
const SEAL: &str = "CREATE TRIGGER moved BEFORE INSERT ON audit BEGIN
    SELECT RAISE(ABORT, 'this store was moved to PostgreSQL; set `store` in pawl.toml and restart'); END";

impl Store {
    /// Copies the store as of one moment into one SQLite file, while others go on using it.
    pub fn back_up(&self, file: &Path) -> Result<Head> {
        apart(|| {
            let source = self.location.connect()?;
            source.begin_snapshot()?;
            let (copy, head) = copy(&*source, &Location::Sqlite(file.into(), Clock::default()))?;
            copy.commit(false)?;
            // Closing would do this too, but would keep quiet about a full disk.
            copy.script("PRAGMA wal_checkpoint(TRUNCATE)").map(|()| head)
        })
    }

    /// Copies a SQLite store and seals it, because an approval that lived in two stores could be spent twice.
    pub fn move_to(&self, to: &Location) -> Result<Head> {
        apart(|| {
            let source = self.location.connect()?;
            source.begin()?;
            let view = View::new(&*source)?;
            if view.count_running()? > 0 {
                return Err(Error::new("a plan is running").help("stop the servers first, which lets it finish"));
            }
            if view.one("SELECT 1 FROM sqlite_schema WHERE name = 'moved'", &[], |_| Ok(()))?.is_some() {
                return Err(Error::new("this store has been moved already")
                    .help("if that copy is gone, run `DROP TRIGGER moved` in sqlite3 first"));
            }
            source.script(SEAL)?;
            let (copy, head) = copy(&*source, to)?;
            source.commit(false)?;
            copy.commit(false).map(|()| head)
        })
    }
}

/// Returns the copy uncommitted, and the end of its chain.
fn copy(source: &dyn Connection, to: &Location) -> Result<(Box<dyn Connection>, Head)> {
    let copy = to.begin_creating()?;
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
    let head = View::new(&*copy)?.head()?;
    Ok((copy, head))
}
