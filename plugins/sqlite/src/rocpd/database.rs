//! Inserts rows many at a time. Every table has `AUTOINCREMENT`, which costs each statement more than a row does.

use std::io;
use std::path::PathBuf;

use rocprof_text::terminal::error_at;
use rusqlite::Connection;
use rusqlite::types::Value;

use super::schema::{self, TABLES, Table};
use crate::connection::connect;

const ROWS_PER_STATEMENT: usize = 128;

/// Adds a row to a table. Each table must always get the same columns.
macro_rules! insert {
    ($database:expr, $table:expr, { $($column:ident: $value:expr),* $(,)? }) => {{
        let values = [$($crate::rocpd::database::Cell::value($value)),*];
        $database.insert($table, stringify!($($column),*), values)
    }};
}
pub(crate) use insert;

pub trait Cell {
    fn value(self) -> Value;
}

macro_rules! cells {
    ($($type:ty => |$it:ident| $value:expr,)*) => {$(
        impl Cell for $type {
            fn value(self) -> Value {
                let $it = self;
                $value
            }
        }
    )*};
}

cells! {
    u64 => |it| Value::Integer(it.cast_signed()),
    u32 => |it| Value::Integer(it.into()),
    u16 => |it| Value::Integer(it.into()),
    bool => |it| Value::Integer(it.into()),
    f64 => |it| Value::Real(it),
    &str => |it| Value::Text(it.into()),
    String => |it| Value::Text(it),
}

/// `None` in a column that cannot be null gives its default.
impl<T: Cell> Cell for Option<T> {
    fn value(self) -> Value {
        self.map_or(Value::Null, Cell::value)
    }
}

pub struct Database {
    pub path: PathBuf,
    connection: Connection,
    suffix: String,
    batches: [Batch; TABLES.len()],
}

#[derive(Default)]
struct Batch {
    columns: &'static str,
    width: usize,
    values: Vec<Value>,
    /// The statement for a full batch.
    statement: Option<String>,
}

impl Database {
    pub fn create(path: PathBuf, guid: &str) -> io::Result<Self> {
        let connection = connect(&path)?;
        connection.set_prepared_statement_cache_capacity(2 * TABLES.len());
        connection.execute_batch(&schema::statements(guid)).map_err(|error| error_at(&path, error))?;
        Ok(Self { path, connection, suffix: schema::suffix(guid), batches: Default::default() })
    }

    #[inline]
    pub fn insert<const N: usize>(&mut self, table: Table, columns: &'static str, row: [Value; N]) -> io::Result<()> {
        let batch = &mut self.batches[table as usize];
        (batch.columns, batch.width) = (columns, N);
        batch.values.extend(row);
        if batch.values.len() < N * ROWS_PER_STATEMENT { Ok(()) } else { self.write(table as usize) }
    }

    /// Makes every row so far part of the file.
    pub fn commit(&mut self) -> io::Result<()> {
        (0..TABLES.len()).try_for_each(|table| self.write(table))?;
        self.connection.execute_batch("COMMIT; BEGIN;").map_err(|error| error_at(&self.path, error))
    }

    /// A batch that is not full goes row by row, so that a table needs only two statements.
    fn write(&mut self, table: usize) -> io::Result<()> {
        let Batch { columns, width, values, statement } = &mut self.batches[table];
        if values.is_empty() {
            return Ok(());
        }
        let statement_for = |rows| {
            let rows = vec![format!("({})", vec!["?"; *width].join(",")); rows].join(",");
            format!("REPLACE INTO rocpd_{}{} ({columns}) VALUES {rows}", TABLES[table].0, self.suffix)
        };
        let prepared = if values.len() == *width * ROWS_PER_STATEMENT {
            self.connection.prepare_cached(statement.get_or_insert_with(|| statement_for(ROWS_PER_STATEMENT)))
        } else {
            self.connection.prepare_cached(&statement_for(1))
        };
        let written = prepared.and_then(|mut prepared| {
            let mut runs = values.chunks(prepared.parameter_count());
            runs.try_for_each(|values| prepared.execute(rusqlite::params_from_iter(values)).map(drop))
        });
        values.clear();
        written.map_err(|error| error_at(&self.path, error))
    }
}
