//! From the clauses about formats, buckets and skew to a table's `Storage`, and the checks on a whole definition.

use skep_formats::{FormatClasses, named_format};
use skep_hiveql::ast::{self, ColumnDefinition, FileFormat, RowFormat};
use skep_metastore::{Buckets, Column, Skew, SortColumn, Storage, Table, TableKind};
use skep_types::{Error, HiveType, Result, StructField};

use super::{check_distinct, column_position};
use crate::job::Job;
use crate::properties::{TRANSACTIONAL, is_true};

const MAX_BUCKETS: u64 = 1_000_000;

impl Job {
    /// With no columns and no location yet.
    pub fn new_storage(
        &self,
        row_format: Option<&RowFormat>,
        file_format: Option<&FileFormat>,
        managed: bool,
    ) -> Result<Storage> {
        let for_managed = self
            .settings
            .get("hive.default.fileformat.managed")
            .filter(|name| managed && !name.eq_ignore_ascii_case("none"));
        let default = for_managed.or(self.settings.get("hive.default.fileformat")).unwrap_or_default();
        let mut storage = Storage { serde: format_named("textfile")?.serde.into(), ..Storage::default() };
        storage.serde_properties.insert("serialization.format".into(), "1".into());
        self.set_file_format(&mut storage, file_format.unwrap_or(&FileFormat::Named(default.into())))?;
        if let Some(row_format) = row_format {
            set_row_format(&mut storage, row_format);
        }
        Ok(storage)
    }

    pub fn set_file_format(&self, storage: &mut Storage, format: &FileFormat) -> Result<()> {
        let (input, output, serde) = match format {
            FileFormat::Classes { input_format, output_format, serde } => {
                (&**input_format, &**output_format, serde.as_deref())
            }
            FileFormat::Named(name) => {
                let classes = format_named(name)?;
                let chosen =
                    self.settings.get("hive.default.rcfile.serde").filter(|_| name.eq_ignore_ascii_case("rcfile"));
                (classes.input_format, classes.output_format, chosen.or(Some(classes.serde)))
            }
        };
        (storage.input_format, storage.output_format) = (input.into(), output.into());
        storage.serde = serde.unwrap_or(&storage.serde).into();
        Ok(())
    }

    /// Lets the SerDe have its say on the columns, and then checks everything that a table's definition must satisfy.
    pub fn settle(&self, table: &mut Table) -> Result<()> {
        if table.kind != TableKind::View {
            // Only these two SerDes keep the case of a struct's fields.
            if !["OrcSerde", "ParquetHiveSerDe"].iter().any(|serde| table.storage.serde.ends_with(serde)) {
                table.storage.columns.iter_mut().for_each(|column| column.ty = column.ty.in_lower_case());
            }
            self.take_columns_from_serde(table)?;
        }
        if table.storage.columns.is_empty() {
            return Err(Error::semantic("at least one column must be specified for the table"));
        }
        check_storage(&table.storage)?;
        for column in &table.partition_columns {
            if table.storage.columns.iter().any(|other| other.name == column.name) {
                return Err(Error::numbered(
                    10035,
                    format!("Column repeated in partitioning columns: {}", column.name),
                ));
            }
            if !column.ty.is_primitive() {
                let Column { name, ty, .. } = column;
                return Err(Error::semantic(format!(
                    "Partition column must be of primitive type. Found {name} of type: {ty}"
                )));
            }
        }
        check_distinct(table.columns().map(|column| &column.name))?;
        if table.kind == TableKind::External && is_true(&table.properties, TRANSACTIONAL) {
            return Err(Error::semantic(format!(
                "{} cannot be declared transactional because it's an external table",
                table.name
            )));
        }
        self.check_constraints(table)
    }
}

pub fn check_storage(storage: &Storage) -> Result<()> {
    check_distinct(storage.columns.iter().map(|column| &column.name))?;
    storage.columns.iter().try_for_each(check_fields)?;
    let exists = |name: &String| column_position(&storage.columns, name).map(drop);
    if let Some(buckets) = &storage.buckets {
        check_distinct(&buckets.columns)?;
        buckets.columns.iter().chain(buckets.sorted_by.iter().map(|column| &column.name)).try_for_each(exists)?;
    }
    if let Some(skew) = &storage.skew {
        check_distinct(&skew.columns)?;
        skew.columns.iter().try_for_each(exists)?;
        if skew.values.iter().any(|values| values.len() != skew.columns.len()) {
            return Err(Error::semantic(
                "The number of skewed column names and the number of skewed column values are different",
            ));
        }
    }
    Ok(())
}

/// A query or a file can make structs that no declaration could.
fn check_fields(Column { name, ty, .. }: &Column) -> Result<()> {
    let any_struct = |test: fn(&[StructField]) -> bool| {
        ty.in_lower_case().contains(&|ty| matches!(ty, HiveType::Struct(fields) if test(fields)))
    };
    let fault = if any_struct(|fields| check_distinct(fields.iter().map(|it| &it.name)).is_err()) {
        "two fields of one name"
    } else if any_struct(<[_]>::is_empty) {
        "no fields"
    } else if ty.to_string().parse().as_ref() != Ok(ty) {
        // The metastore holds a type as its name, which has no quotes.
        "a field whose name holds : or >, or has spaces around it"
    } else {
        return Ok(());
    };
    Err(Error::semantic(format!("A struct in column {name} has {fault}")))
}

pub fn set_row_format(storage: &mut Storage, format: &RowFormat) {
    if let Some(serde) = &format.serde {
        storage.serde = serde.clone();
    }
    storage.serde_properties.extend(format.properties.iter().cloned());
}

pub fn column(definition: &ColumnDefinition) -> Column {
    Column { name: definition.name.clone(), ty: definition.ty.clone(), comment: definition.comment.clone() }
}

pub fn buckets(buckets: &ast::Buckets) -> Result<Buckets> {
    let sorted_by =
        buckets.sorted_by.iter().map(|(name, ascending)| SortColumn { name: name.clone(), ascending: *ascending });
    Ok(Buckets {
        count: bucket_count(buckets.count)?,
        columns: buckets.columns.clone(),
        sorted_by: sorted_by.collect(),
    })
}

pub fn bucket_count(count: u64) -> Result<u32> {
    let valid = (1..=MAX_BUCKETS).contains(&count).then_some(count as u32);
    valid.ok_or_else(|| Error::semantic(format!("The number of buckets must be from 1 to {MAX_BUCKETS}, not {count}")))
}

pub fn skew(skew: &ast::Skew) -> Skew {
    Skew {
        columns: skew.columns.clone(),
        values: skew.values.clone(),
        stored_as_directories: skew.stored_as_directories,
    }
}

fn format_named(name: &str) -> Result<FormatClasses> {
    named_format(name).ok_or_else(|| {
        Error::semantic(format!("Unrecognized file format in STORED AS clause: '{}'", name.to_uppercase()))
    })
}
