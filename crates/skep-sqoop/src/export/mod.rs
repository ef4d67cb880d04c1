//! `export`: `source.rs` reads batches, `chunks.rs` makes lines of them, and this file sends those in one transaction.

mod chunks;
mod source;
mod text_file;
mod update;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use clap::{ArgGroup, Args};
use futures::TryStreamExt;
use futures::stream::BoxStream;
use skep_types::{Error, Result};

use crate::database::{Database, Field, Verdict, connect, named_fields};
use crate::login::Login;
use crate::meter::Meter;
use crate::{Hive, failure, with_row};
use chunks::{Chunk, Place};
use source::Source;

#[derive(Args)]
#[command(group = ArgGroup::new("from").args(["export_dir", "hcatalog_table"]).required(true))]
pub struct Export {
    #[command(flatten)]
    login: Login,
    /// The table to write, which must exist
    #[arg(long, value_name = "NAME")]
    table: String,
    /// Only these of its columns, in the order in which text files have them
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    columns: Vec<String>,
    /// Update the rows that match in these columns
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    update_key: Vec<String>,
    /// Whether a row that matches none is inserted [default: updateonly]
    #[arg(long, value_name = "MODE", value_parser = ["updateonly", "allowinsert"], requires = "update_key")]
    update_mode: Option<String>,
    #[command(flatten)]
    source: Source,
    /// One transaction has one connection, whatever this says
    #[arg(short = 'm', long, alias = "m", value_name = "N")]
    num_mappers: Option<u16>,
    /// Every transfer is direct
    #[arg(long, hide = true)]
    direct: bool,
    /// Every transfer is in batches
    #[arg(long, hide = true)]
    batch: bool,
}

impl Export {
    pub async fn run(&self, hive: &Hive) -> Result<()> {
        let mut database = connect(&self.login.address(Some(hive))?).await?;
        let all = database.describe(&format!("SELECT * FROM {}", database.table(&self.table))).await?;
        let listed = (!self.columns.is_empty()).then(|| named_fields(&all, &self.columns, "--columns")).transpose()?;
        let meter = Arc::new(Meter::default());
        let (fields, parts) = self.source.open(hive, &all, listed, &meter).await?;
        let keys = named_fields(&fields, &self.update_key, "--update-key")?;
        if !keys.is_empty() {
            // MySQL 5.7 may refuse this inside a transaction.
            update::create_changes(&mut *database, &self.table, &fields).await?;
        }
        database.begin_writing(&self.table).await?;
        let chunks = chunks::encode(parts, fields.clone(), database.hex_prefix());
        let mut writer =
            Writer { table: database.table(&self.table), database, fields, meter: &meter, loaded: Vec::new() };
        let transfer = async {
            let written = match &keys[..] {
                [] => writer.load_all(&writer.table.clone(), chunks).await,
                keys => writer.update(keys, self.update_mode.as_deref() == Some("allowinsert"), chunks).await,
            };
            // Without the COMMIT, the server undoes everything when the connection ends.
            let rows = written.map_err(|error| failure(format!("Nothing was exported: {}", error.message)))?;
            writer.commit().await.map(|()| rows)
        };
        meter.watch("Exported", transfer).await
    }
}

struct Writer<'a> {
    database: Box<dyn Database>,
    table: String,
    fields: Vec<Field>,
    meter: &'a Meter,
    loaded: Vec<Place>,
}

impl Writer<'_> {
    async fn commit(&mut self) -> Result<()> {
        let Err(error) = self.database.execute("COMMIT").await else { return Ok(()) };
        let outcome = match self.database.first_row("SELECT 1").await {
            Ok(_) => "Nothing was exported",
            Err(_) => "The connection broke during the commit, so the table has either all the rows or none",
        };
        Err(failure(format!("{outcome}: {}", error.message)))
    }

    async fn load_all(&mut self, table: &str, mut chunks: BoxStream<'_, Result<Chunk>>) -> Result<u64> {
        while let Some(chunk) = chunks.try_next().await? {
            if let Err(reason) = self.try_to_load(table, &chunk).await? {
                return Err(self.blame(table, chunk, reason).await);
            }
            self.meter.rows.fetch_add(chunk.place.rows, Relaxed);
            self.loaded.push(chunk.place);
        }
        Ok(self.meter.rows.load(Relaxed))
    }

    async fn try_to_load(&mut self, table: &str, chunk: &Chunk) -> Result<Verdict> {
        let (database, fields) = (&mut *self.database, &self.fields);
        let attempt = async {
            database.execute("SAVEPOINT attempt").await?;
            let verdict = database.load(table, fields, chunk.lines.clone()).await?;
            settle(database, verdict).await
        };
        attempt.await.map_err(|error| chunk.place.failed(&error.message))
    }

    /// Finds the first bad row by halving. Servers do not name it for a repeated key, a foreign key or a trigger.
    async fn blame(&mut self, table: &str, chunk: Chunk, reason: String) -> Error {
        let mut suspect = chunk.clone();
        loop {
            let (first, second) = suspect.halves();
            match self.try_to_load(table, &first).await {
                Ok(Err(reason)) if first.place.rows == 1 => {
                    return with_row(&first.place.failed(&reason).message, &first.lines);
                }
                Ok(Err(_)) => suspect = first,
                Ok(Ok(_)) if second.place.rows > 0 => suspect = second,
                Ok(Ok(_)) | Err(_) => return chunk.place.failed(&reason),
            }
        }
    }
}

/// Ends the savepoint `attempt`, and undoes what came after it if the server refused a row.
async fn settle(database: &mut dyn Database, verdict: Verdict) -> Result<Verdict> {
    if verdict.is_err() {
        database.execute("ROLLBACK TO SAVEPOINT attempt").await?;
    }
    database.execute("RELEASE SAVEPOINT attempt").await.map(|_| verdict)
}
