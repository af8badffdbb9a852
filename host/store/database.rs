//! All that the store asks of a database: portable SQL over integers and text.

use serde::de::DeserializeOwned;

use crate::clock::Timestamp;
use crate::error::{Error, Result};

/// A parameter or a column.
#[derive(Clone, Copy, Debug)]
pub enum Cell<'a> {
    Null,
    Integer(i64),
    Text(&'a str),
}

/// One connection. Parameters are written `?1`, `?2`, and so on.
pub trait Connection: Send {
    /// Starts a transaction that excludes every other writer, in every process.
    fn begin(&self) -> Result<()>;

    /// `announce` tells other processes, where the database can.
    fn commit(&self, announce: bool) -> Result<()>;

    /// Starts a transaction that reads as of one moment, and holds up no writer.
    fn begin_snapshot(&self) -> Result<()>;

    /// Starts the transaction in which a new store is made.
    fn begin_creating(&self) -> Result<()>;

    /// Runs statements that make or alter tables, written in SQLite's dialect.
    fn define(&self, sql: &str) -> Result<()> {
        self.script(sql)
    }

    /// Prepares a new or restored store for use by several processes.
    fn share(&self) -> Result<()> {
        Ok(())
    }

    /// Gives back the space of what has been deleted, where the database does not do so by itself.
    fn compact(&self) -> Result<()>;

    fn has_tables(&self) -> Result<bool>;

    /// Runs statements that take no parameters.
    fn script(&self, sql: &str) -> Result<()>;

    /// Runs a statement and counts the rows that it changed.
    fn execute(&self, sql: &str, parameters: &[Cell]) -> Result<usize>;

    /// Runs a statement once for each row of parameters, in no certain order.
    fn execute_each(&self, sql: &str, rows: &[Vec<Cell>]) -> Result<()> {
        rows.iter().try_for_each(|row| self.execute(sql, row).map(drop))
    }

    fn query(&self, sql: &str, parameters: &[Cell], each: &mut dyn FnMut(Row) -> Result<()>) -> Result<()>;

    /// The time by which plans expire.
    fn now(&self) -> Result<Timestamp>;
}

/// One row of a query's result.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub &'a [Cell<'a>]);

impl<'a> Row<'a> {
    pub fn integer(self, column: usize) -> Result<i64> {
        match self.0.get(column) {
            Some(&Cell::Integer(integer)) => Ok(integer),
            _ => Err(damaged("a number is missing")),
        }
    }

    pub fn optional_text(self, column: usize) -> Result<Option<&'a str>> {
        match self.0.get(column) {
            Some(&Cell::Text(text)) => Ok(Some(text)),
            Some(Cell::Null) => Ok(None),
            _ => Err(damaged("a text column holds something else")),
        }
    }

    pub fn text(self, column: usize) -> Result<&'a str> {
        self.optional_text(column)?.ok_or_else(|| damaged("a text is missing"))
    }

    pub fn json<T: DeserializeOwned>(self, column: usize) -> Result<T> {
        serde_json::from_str(self.text(column)?).map_err(damaged)
    }

    /// An enum, stored by its name.
    pub fn named<T: DeserializeOwned>(self, column: usize) -> Result<T> {
        T::deserialize(serde::de::value::StrDeserializer::<serde::de::value::Error>::new(self.text(column)?))
            .map_err(damaged)
    }
}

pub fn damaged(how: impl std::fmt::Display) -> Error {
    Error::store(format!("a row is damaged: {how}")).help("restore the store from a backup")
}

impl<'a> From<&'a str> for Cell<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Cell<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<Option<&'a str>> for Cell<'a> {
    fn from(text: Option<&'a str>) -> Self {
        text.map_or(Self::Null, Self::Text)
    }
}

impl From<i64> for Cell<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<usize> for Cell<'_> {
    fn from(count: usize) -> Self {
        Self::Integer(count.try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for Cell<'_> {
    fn from(time: Timestamp) -> Self {
        Self::Integer(time.0)
    }
}

/// A statement's parameters.
macro_rules! cells {
    ($($value:expr),* $(,)?) => { &[$($crate::store::database::Cell::from($value)),*] };
}
pub(super) use cells;
