//! IMPORT: a table or some partitions, from what EXPORT wrote here or in Hive.

use std::io::Read;
use std::path::PathBuf;

use skep_hiveql::ast::Import;
use skep_metastore::{Partition, Table, TableKind, TableName, partition_name};
use skep_types::{Error, Result};
use skep_warehouse::{Location, Staging};

use super::export_metadata;
use crate::job::Job;
use crate::partition_spec::matches;
use crate::properties::{BUCKETING_VERSION, EXTERNAL, TRANSACTIONAL};
use crate::session::Relation;
use crate::statistics::is_statistic;
use crate::transaction::Transaction;

const MAX_METADATA_BYTES: u64 = 1 << 30;

/// The data of an unpartitioned table, or of one partition.
struct Part {
    partition: Option<Partition>,
    /// `None` for the default one.
    location: Option<Location>,
    /// Staged copies and their names. None if the files are used where they lie.
    files: Vec<(PathBuf, String)>,
    in_place: bool,
}

impl Job {
    pub fn import(&self, import: &Import) -> Result<()> {
        let source = self.resolve(&import.path)?;
        let (mut exported, mut partitions) = self.read_export(&source)?;
        let own_name = TableName { database: self.database.clone(), table: exported.name.table.clone() };
        exported.name = import.table.as_ref().map_or(own_name, |name| self.qualify(name));
        let wanted = self.partial_spec(&exported, &import.partition)?;
        partitions.retain(|partition| matches(&wanted, &partition.values));
        if partitions.is_empty() && !import.partition.is_empty() {
            return Err(Error::semantic("Partition not found - Specified partition not found in import directory"));
        }
        let location = import.location.as_ref().map(|path| self.resolve(path)).transpose()?;
        let in_place = import.external && location.is_none();
        let data = self.warehouse().child(&source, "data")?;

        let existing = self.catalog.relation(&exported.name)?;
        let table = match &existing {
            Some(table) => check_compatible(table, &exported, import, location.as_ref()).map(|()| table.clone())?,
            None => {
                let lies_at = (in_place && exported.partition_columns.is_empty()).then_some(&data);
                self.imported_table(exported, import.external, location.as_ref().or(lies_at))?
            }
        };
        let staging = self.warehouse().stage(&self.warehouse().locate(&table.storage.location)?)?;
        let mut parts = Vec::new();
        if !table.is_partitioned() {
            parts.push(self.stage_part(&staging, None, &data, None, in_place && existing.is_none())?);
        }
        for partition in partitions {
            let name = partition_name(&table.partition_columns, &partition.values);
            let to = location.as_ref().map(|folder| self.warehouse().child(folder, &name)).transpose()?;
            parts.push(self.stage_part(
                &staging,
                Some(partition),
                &self.warehouse().child(&source, &name)?,
                to,
                in_place,
            )?);
        }
        self.transact(&table.name, vec![staging], |transaction| {
            match existing {
                Some(_) => drop(transaction.refresh(&table)?),
                None => transaction.create_table(&table)?,
            }
            parts.iter().try_for_each(|part| transaction.import_part(&table, part))
        })
    }

    fn read_export(&self, source: &Location) -> Result<(Table, Vec<Partition>)> {
        let location = self.warehouse().child(source, export_metadata::FILE_NAME)?;
        let invalid = |reason: &dyn std::fmt::Display| Error::semantic(format!("Invalid path {location}: {reason}"));
        let entry = self.warehouse().entry(&location)?.ok_or_else(|| invalid(&"no export is there"))?;
        if entry.metadata.size() > MAX_METADATA_BYTES {
            return Err(invalid(&format!("it is larger than {MAX_METADATA_BYTES} bytes")));
        }
        let mut bytes = Vec::new();
        self.catalog
            .snapshot
            .file(&entry)?
            .open()
            .and_then(|mut file| file.read_to_end(&mut bytes))
            .map_err(|error| invalid(&error))?;
        export_metadata::decode(&bytes)
    }

    fn imported_table(&self, mut table: Table, external: bool, location: Option<&Location>) -> Result<Relation> {
        self.skips_creation(&table.name, false, false)?;
        table.owner.clone_from(&self.session.user);
        table
            .properties
            .retain(|key, _| !is_statistic(key) && key != EXTERNAL && !(external && key.starts_with(TRANSACTIONAL)));
        // A table from before Hive 3 has no version, and its rows are placed by the first.
        table.properties.entry(BUCKETING_VERSION.into()).or_insert_with(|| "1".into());
        if external {
            table.kind = TableKind::External;
            table.properties.insert(EXTERNAL.into(), "TRUE".into());
        }
        let folder = location.cloned().map_or_else(|| self.default_location(&table.name, table.kind, false), Ok)?;
        table.storage.location = folder.uri().into();
        self.settle(&mut table)?;
        self.check_format(&table)?;
        Ok(Relation::new(table, false))
    }

    fn stage_part(
        &self,
        staging: &Staging,
        partition: Option<Partition>,
        from: &Location,
        to: Option<Location>,
        in_place: bool,
    ) -> Result<Part> {
        if in_place {
            return Ok(Part { partition, location: Some(from.clone()), files: vec![], in_place });
        }
        let files = self.catalog.snapshot.files(&self.warehouse().read_lock([from])?, from)?;
        // Copied flat, the folders of one of Hive's ACID tables would lose the names by which they are refused.
        let is_acid = |name: &str| ["base_", "delta_", "delete_delta_"].iter().any(|prefix| name.starts_with(prefix));
        if let Some(file) = files.iter().find(|file| file.location[from.uri().len()..].rsplit('/').skip(1).any(is_acid))
        {
            return Err(Error::unsupported(format!(
                "{} is in the layout of Hive's ACID tables, which skep cannot read",
                file.location
            )));
        }
        let files =
            files.iter().map(|file| Ok((staging.copy(file)?, file.name().to_owned()))).collect::<Result<_>>()?;
        Ok(Part { partition, location: to, files, in_place })
    }
}

impl Transaction<'_> {
    fn import_part(&mut self, table: &Relation, part: &Part) -> Result<()> {
        let mut location = table.storage.location.clone();
        if let Some(exported) = &part.partition {
            self.check_absent(table, &exported.values)?;
            let mut partition = self.new_partition(table, &exported.values, part.location.clone())?;
            location = partition.storage.location;
            partition.storage = exported.storage.clone();
            partition.storage.location.clone_from(&location);
            self.put_partition(table, partition);
        }
        let folder = self.locate(&location)?;
        if !part.in_place && !self.job.warehouse().data_files(&folder)?.is_empty() {
            return Err(Error::numbered(10119, format!("Table exists and contains data files, in {folder}")));
        }
        part.files.iter().try_for_each(|(copy, name)| self.files.add_file(copy, &folder, name))
    }
}

fn check_compatible(table: &Table, exported: &Table, import: &Import, location: Option<&Location>) -> Result<()> {
    let (ours, theirs) = (&table.storage, &exported.storage);
    let shape = |columns: &[skep_metastore::Column]| {
        columns.iter().map(|column| (column.name.clone(), column.ty.clone())).collect::<Vec<_>>()
    };
    let partitioned = !table.partition_columns.is_empty();
    let differences = [
        (table.view.is_some(), "It is a view"),
        (
            import.external && !(table.kind == TableKind::External && partitioned),
            "External table cannot overwrite existing table",
        ),
        (!partitioned && location.is_some_and(|folder| folder.uri() != ours.location), "Location does not match"),
        (shape(&ours.columns) != shape(&theirs.columns), "Column Schema does not match"),
        (shape(&table.partition_columns) != shape(&exported.partition_columns), "Partition Schema does not match"),
        (
            (&ours.input_format, &ours.output_format) != (&theirs.input_format, &theirs.output_format),
            "Table inputformat/outputformats do not match",
        ),
        (ours.serde != theirs.serde, "Table Serde class does not match"),
        (!partitioned && ours.serde_properties != theirs.serde_properties, "Table Serde format does not match"),
        (ours.buckets != theirs.buckets, "Table bucketing or sorting spec does not match"),
    ];
    match differences.iter().find(|(differs, _)| *differs) {
        Some((_, reason)) => Err(Error::numbered(
            10120,
            format!("The existing table is not compatible with the Export/Import spec. {reason}"),
        )),
        None => Ok(()),
    }
}
