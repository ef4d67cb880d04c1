//! What a transfer asks of a database, and its two answers.

mod mysql;
mod mysql_load;
mod mysql_values;
mod postgres;
mod postgres_values;
mod tls;

use std::time::Duration;

use arrow::array::RecordBatch;
use async_trait::async_trait;
use bytes::Bytes;
use skep_types::{Error, HiveType, Result};

use crate::address::{Address, Vendor};
use crate::rows::{Notation, Rows};
use crate::{Outlet, failure};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a connection may be silent before TCP asks whether the server is still there.
const KEEPALIVE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Field {
    pub name: String,
    /// The type that holds its values.
    pub ty: HiveType,
    /// Whether the server must convert it: MySQL's BIT and YEAR to numbers, and PostgreSQL's rarer types to text.
    pub needs_cast: bool,
}

/// How many rows a server took, or why it would not, if the fault lies in one of them.
pub type Verdict = Result<u64, String>;

#[async_trait]
pub trait Database: Send + Sync {
    fn quote(&self, name: &str) -> String;

    /// A table's name, ready for SQL.
    fn table(&self, name: &str) -> String {
        self.quote(name)
    }

    async fn execute(&mut self, sql: &str) -> Result<u64>;

    /// The first row of a small result, as text. Empty if there is none.
    async fn first_row(&mut self, sql: &str) -> Result<Vec<Option<String>>>;

    async fn describe(&mut self, sql: &str) -> Result<Vec<Field>>;

    async fn databases(&mut self) -> Result<Vec<String>>;

    async fn tables(&mut self) -> Result<Vec<String>>;

    async fn primary_key(&mut self, table: &str) -> Result<Vec<String>>;

    /// By the server's statistics. 0 if it has none.
    async fn estimated_rows(&mut self, table: &str) -> Result<u64>;

    /// Starts a read-only transaction.
    async fn begin_reading(&mut self, snapshot: Option<&str>) -> Result<()>;

    /// A name by which other connections can see what this one sees, if the server has such a thing.
    async fn share_snapshot(&mut self) -> Result<Option<String>>;

    /// The expression that reads a field for a column of type `wanted`, and how its text is to be taken.
    fn select(&self, field: &Field, wanted: &HiveType) -> (String, Notation);

    /// Sends on each batch that fills. The last is left in `rows`.
    async fn read(&mut self, sql: &str, rows: &mut Rows, full: &Outlet<RecordBatch>) -> Result<()>;

    /// Starts a transaction, unless the table could not undo it.
    async fn begin_writing(&mut self, table: &str) -> Result<()>;

    /// What comes before the digits of a binary value in `load`.
    fn hex_prefix(&self) -> &'static str;

    /// Inserts lines of the bulk dialect. Here and below, tables' names are ready for SQL.
    async fn load(&mut self, table: &str, fields: &[Field], lines: Bytes) -> Result<Verdict>;

    /// Runs an UPDATE or an INSERT.
    async fn change(&mut self, sql: &str) -> Result<Verdict>;

    /// The type of a column that grows with each row that is loaded, perhaps with gaps.
    fn serial_type(&self) -> &'static str;

    /// Tells the server's planner how large a temporary table has become.
    async fn analyze(&mut self, _table: &str) -> Result<()> {
        Ok(())
    }

    /// What copies the `changed` columns of `source`, alias `s`, to the rows of `target`, alias `t`, that pass `on`.
    /// It ends in that condition.
    fn update(&self, target: &str, source: &str, on: &str, changed: &[Field]) -> String;

    fn names(&self, fields: &[Field]) -> String {
        fields.iter().map(|field| self.quote(&field.name)).collect::<Vec<_>>().join(", ")
    }
}

pub async fn connect(address: &Address) -> Result<Box<dyn Database>> {
    let connect = async {
        Ok::<Box<dyn Database>, Error>(match address.vendor {
            Vendor::MySql => Box::new(mysql::MySql::connect(address).await?),
            Vendor::Postgres => Box::new(postgres::Postgres::connect(address).await?),
        })
    };
    let outcome = tokio::time::timeout(CONNECT_TIMEOUT, connect).await.unwrap_or_else(|_| Err(failure("no answer")));
    outcome.map_err(|error| failure(format!("Cannot connect to {}:{}: {}", address.host, address.port, error.message)))
}

/// The field with this name, or failing that, with this name in another case.
pub fn find_field<'a>(fields: &'a [Field], name: &str) -> Option<&'a Field> {
    let exactly = fields.iter().find(|field| field.name == name);
    exactly.or_else(|| fields.iter().find(|field| field.name.to_lowercase() == name.to_lowercase()))
}

/// The fields that a flag names.
pub fn named_fields(fields: &[Field], names: &[String], flag: &str) -> Result<Vec<Field>> {
    let missing = |name| {
        let known: Vec<_> = fields.iter().map(|field| &*field.name).collect();
        failure(format!("{flag} names {name}, which is not one of the columns: {}", known.join(", ")))
    };
    names.iter().map(|name| find_field(fields, name.trim()).cloned().ok_or_else(|| missing(name))).collect()
}

/// A decimal that Hive has too few digits for is kept as text.
fn decimal_type(precision: u64, scale: u64) -> HiveType {
    HiveType::decimal(precision.max(scale), scale).unwrap_or(HiveType::String)
}
