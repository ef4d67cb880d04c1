//! What the engine asks of a table's format: whether it exists, which columns it dictates, and whether files fit it.

use skep_formats::{Layout, declared_columns};
use skep_metastore::{Column, Storage, Table, TableKind};
use skep_types::{Error, Result};
use skep_warehouse::DataFile;

use crate::Session;
use crate::job::Job;

const SCHEMA_URL: &str = "avro.schema.url";
const SCHEMA_LITERAL: &str = "avro.schema.literal";
const MAX_SCHEMA_BYTES: u64 = 16 << 20;
/// How many of the files that join a table have their first rows checked.
const SAMPLED_FILES: usize = 10;

/// Where an Avro table's schema is, unless it is written out.
pub fn schema_url(table: &Table) -> Option<&String> {
    let property =
        |key| table.properties.get(key).or(table.storage.serde_properties.get(key)).filter(|value| *value != "none");
    property(SCHEMA_URL).filter(|_| table.storage.serde.ends_with(".AvroSerDe") && property(SCHEMA_LITERAL).is_none())
}

impl Session {
    /// The table as a format needs it: formats open no file by name, so a schema at a URL is written out.
    pub(crate) fn with_schema(&self, mut table: Table) -> Result<Table> {
        let Some(url) = schema_url(&table) else { return Ok(table) };
        let location = self.warehouse().resolve(url, &table.owner)?;
        let failed =
            |reason: &dyn std::fmt::Display| Error::execution(format!("Cannot read the schema {location}: {reason}"));
        let bytes = self.warehouse().read(&location, MAX_SCHEMA_BYTES).map_err(|error| failed(&error))?;
        let schema = String::from_utf8(bytes).map_err(|error| failed(&error))?;
        table.properties.insert(SCHEMA_LITERAL.into(), schema);
        Ok(table)
    }
}

impl Job {
    /// Refuses a SerDe, a format or a property that skep cannot read or write.
    pub fn check_format(&self, table: &Table) -> Result<()> {
        if table.kind == TableKind::View { Ok(()) } else { self.layout(table, &table.storage).map(drop) }
    }

    pub fn take_columns_from_serde(&self, table: &mut Table) -> Result<()> {
        let complete = self.session.with_schema(table.clone())?;
        if let Some(columns) = declared_columns(&complete.storage, &complete.properties)? {
            table.storage.columns = columns;
        }
        Ok(())
    }

    pub fn columns_of_file(&self, format: &str, path: &str) -> Result<Vec<Column>> {
        let location = self.resolve(path)?;
        let entry = self.warehouse().entry(&location)?.filter(|entry| entry.metadata.is_file());
        let entry = entry.ok_or_else(|| Error::execution(format!("{location} does not exist, or is not a file")))?;
        skep_formats::columns_of_file(format, &self.catalog.snapshot.file(&entry)?).map_err(|error| Error {
            message: format!("Cannot take the columns of {location}: {}", error.message),
            ..error
        })
    }

    pub fn check_loaded(&self, table: &Table, storage: &Storage, files: &[DataFile]) -> Result<()> {
        let layout = self.layout(table, storage)?;
        if self.settings.is_on("hive.fileformat.check") {
            files.iter().try_for_each(|file| layout.check_file(file))?;
        }
        files.iter().take(SAMPLED_FILES).try_for_each(|file| layout.check_text(file, self.planner().options()))
    }

    /// Checks the text files that are already in the folders that a statement gives to a table.
    pub fn check_attached<'s>(&self, table: &Table, storages: impl IntoIterator<Item = &'s Storage>) -> Result<()> {
        let mut checked = 0;
        for storage in storages {
            let files = self.warehouse().data_files(&self.warehouse().locate(&storage.location)?)?;
            for entry in files.iter().take(SAMPLED_FILES - checked) {
                self.layout(table, storage)?
                    .check_text(&self.catalog.snapshot.file(entry)?, self.planner().options())?;
                checked += 1;
            }
            if checked == SAMPLED_FILES {
                break;
            }
        }
        Ok(())
    }

    fn layout(&self, table: &Table, storage: &Storage) -> Result<Layout> {
        Layout::of(storage, &self.session.with_schema(table.clone())?.properties)
    }
}
