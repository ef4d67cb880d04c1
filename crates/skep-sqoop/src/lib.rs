//! Moves tables to and from MySQL and PostgreSQL, by the command lines of Apache Sqoop.
//!
//! [`Import`] reads a query into Arrow batches, which the engine writes and commits. [`Export`] turns batches into the
//! lines that COPY and LOAD DATA take, and sends them in one transaction. What differs between the two servers is in
//! `database/`. Start with `import/mod.rs`.

mod address;
mod database;
mod dialect;
mod export;
mod import;
mod lines;
mod list;
mod login;
mod meter;
mod rows;

use std::fmt::Display;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt};
use skep_client::shell::escape_controls;
use skep_engine::{Session, TableName};
use skep_types::{Error, Result};
use skep_warehouse::{Location, Warehouse};
use tokio::sync::mpsc;

pub use export::Export;
pub use import::Import;
pub use list::List;

/// The warehouse's side of a transfer.
#[derive(Clone)]
pub struct Hive {
    pub session: Arc<Session>,
    pub files: Arc<Warehouse>,
}

impl Hive {
    fn resolve(&self, path: &str) -> Result<Location> {
        self.files.resolve(path, self.session.user())
    }
}

/// `table` may also be `database.table`.
fn hive_name(database: Option<&str>, table: &str) -> Result<TableName> {
    let (database, table) = match (database, table.split_once('.')) {
        (Some(_), Some(_)) => return Err(failure(format!("{table} names a database, and so does another flag"))),
        (None, Some(parts)) => parts,
        (database, None) => (database.unwrap_or("default"), table),
    };
    Ok(TableName { database: database.to_lowercase(), table: table.to_lowercase() })
}

fn failure(message: impl Display) -> Error {
    Error::execution(message.to_string())
}

/// The start of some text, to show in a message. It cannot drive the terminal.
fn excerpt(text: &[u8]) -> String {
    const BYTES: usize = 200;
    let start = escape_controls(&String::from_utf8_lossy(&text[..text.len().min(BYTES)]), &['\t']).into_owned();
    start + if text.len() > BYTES { "…" } else { "" }
}

/// Adds a row to the reason why it failed.
fn with_row(reason: &str, row: &[u8]) -> Error {
    failure(format!("{reason}\nThe row: {}", excerpt(row.strip_suffix(b"\n").unwrap_or(row))))
}

/// Where a task puts what it makes.
struct Outlet<T>(mpsc::Sender<T>);

impl<T> Outlet<T> {
    async fn send(&self, item: T) -> Result<()> {
        self.0.send(item).await.map_err(|_| failure("The transfer was stopped"))
    }
}

/// What a task of its own makes, a little ahead of the reader. If the task fails or dies, the stream ends in an error.
fn produced_by<T, F>(task: impl FnOnce(Outlet<T>) -> F) -> BoxStream<'static, Result<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<()>> + Send + 'static,
{
    let (sender, mut receiver) = mpsc::channel(2);
    let end =
        tokio::spawn(task(Outlet(sender))).map(|end| end.unwrap_or_else(|it| Err(Error::internal(it.to_string()))));
    let items = futures::stream::poll_fn(move |context| receiver.poll_recv(context)).map(Ok);
    items.chain(end.into_stream().filter_map(async |end| end.err().map(Err))).boxed()
}
