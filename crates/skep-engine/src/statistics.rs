//! The statistics that DESCRIBE shows, and ANALYZE.
//!
//! Anyone may drop a file into a folder, so counts of files and bytes are taken from the folder when shown. The stored
//! ones only tell whether the stored row count still describes it.

use std::collections::HashMap;

use skep_formats::Folder;
use skep_hiveql::ast::{Call, Expr, ObjectName, PartitionTerm};
use skep_metastore::{Column, Properties, Storage, Table};
use skep_types::{Error, HiveType, Result};
use skep_warehouse::DataFile;

use crate::job::Job;
use crate::syntax::*;

pub const FILES: &str = "numFiles";
pub const BYTES: &str = "totalSize";
const ROWS: &str = "numRows";
const RAW_BYTES: &str = "rawDataSize";
const ACCURATE: &str = "COLUMN_STATS_ACCURATE";
/// Followed by a measure, a dot and a column's name.
const COLUMN_PREFIX: &str = "skep.statistics.";

/// What DESCRIBE FORMATTED shows of a column, with the name that UPDATE STATISTICS has for each.
pub const MEASURES: [(&str, &str); 8] = [
    ("min", "lowValue"),
    ("max", "highValue"),
    ("num_nulls", "numNulls"),
    ("distinct_count", "numDVs"),
    ("avg_col_len", "avgColLen"),
    ("max_col_len", "maxColLen"),
    ("num_trues", "numTrues"),
    ("num_falses", "numFalses"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Totals {
    pub files: u64,
    pub bytes: u64,
    pub rows: Option<u64>,
}

impl Totals {
    pub const EMPTY: Self = Self { files: 0, bytes: 0, rows: Some(0) };

    pub fn stored(properties: &Properties) -> Self {
        let number = |key| properties.get(key).and_then(|value| value.parse().ok());
        let rows = if properties.contains_key(FILES) { number(ROWS) } else { Some(0) };
        Self { files: number(FILES).unwrap_or(0), bytes: number(BYTES).unwrap_or(0), rows }
    }

    pub fn plus(self, other: Self) -> Self {
        let rows = self.rows.zip(other.rows).and_then(|(ours, theirs)| ours.checked_add(theirs));
        Self { files: self.files.saturating_add(other.files), bytes: self.bytes.saturating_add(other.bytes), rows }
    }

    pub fn without(self, removed: &[DataFile]) -> Self {
        let files = self.files.saturating_sub(removed.len() as u64);
        let bytes = self.bytes.saturating_sub(removed.iter().map(|file| file.identity.size).sum());
        Self { files, bytes, rows: (files == 0).then_some(0) }
    }

    /// Replaces all statistics, those of columns too.
    pub fn store(self, properties: &mut Properties) {
        properties.retain(|key, _| !is_statistic(key));
        properties.extend([(FILES.into(), self.files.to_string()), (BYTES.into(), self.bytes.to_string())]);
        properties.extend(self.rows.map(|rows| (ROWS.into(), rows.to_string())));
    }
}

pub fn is_statistic(key: &str) -> bool {
    [FILES, BYTES, ROWS, RAW_BYTES, ACCURATE].contains(&key) || key.starts_with(COLUMN_PREFIX)
}

pub fn column_key(column: &str, measure: &str) -> String {
    format!("{COLUMN_PREFIX}{measure}.{column}")
}

impl Job {
    /// The properties of an unpartitioned table or a partition, with statistics that hold for its folder now.
    pub fn with_current_statistics(&self, storage: &Storage, properties: &Properties) -> Result<Properties> {
        let mut shown = properties.clone();
        shown.retain(|key, _| !is_statistic(key));
        // A table whose folder is out of reach can still be described.
        let Ok(files) =
            self.warehouse().locate(&storage.location).and_then(|folder| self.warehouse().data_files(&folder))
        else {
            return Ok(shown);
        };
        let stored = Totals::stored(properties);
        let current = Totals {
            files: files.len() as u64,
            bytes: files.iter().map(|file| file.metadata.size()).sum(),
            rows: None,
        };
        let rows = if (stored.files, stored.bytes) == (current.files, current.bytes) { stored.rows } else { None };
        let rows = rows.or((current.bytes == 0).then_some(0));
        Totals { rows, ..current }.store(&mut shown);
        if let Some(rows) = rows {
            shown.insert(ACCURATE.into(), r#"{"BASIC_STATS":"true"}"#.into());
            // For text, Hive counts all but the line ends.
            let plain = storage.input_format.ends_with(".TextInputFormat")
                && files.iter().all(|file| !file.location.name().contains('.'));
            let raw_bytes = properties
                .get(RAW_BYTES)
                .cloned()
                .or_else(|| plain.then(|| current.bytes.saturating_sub(rows).to_string()));
            shown.extend(raw_bytes.map(|bytes| (RAW_BYTES.into(), bytes)));
        }
        Ok(shown)
    }

    /// UPDATE STATISTICS.
    pub fn set_statistics(
        &self,
        storage: &Storage,
        properties: &mut Properties,
        column: Option<&str>,
        values: &[(String, String)],
    ) -> Result<()> {
        if let Some(column) = column {
            crate::ddl::column_position(&storage.columns, column)?;
        } else {
            Totals::stored(&self.with_current_statistics(storage, properties)?).store(properties);
        }
        for (key, value) in values {
            let measure = MEASURES.iter().find(|(_, name)| name.eq_ignore_ascii_case(key));
            let key = match (column, measure) {
                (Some(column), Some((measure, _))) => column_key(column, measure),
                (None, _) if [ROWS, RAW_BYTES].contains(&key.as_str()) && value.parse::<i64>().is_ok() => key.clone(),
                _ => return Err(Error::semantic(format!("'{key}'='{value}' is not a statistic that can be set"))),
            };
            properties.insert(key, value.clone());
        }
        Ok(())
    }

    /// `columns` is `Some` for FOR COLUMNS, and empty for all of them.
    pub async fn analyze(
        &self,
        name: &ObjectName,
        spec: &[PartitionTerm],
        columns: Option<&[String]>,
        no_scan: bool,
    ) -> Result<()> {
        let relation = self.relation(name)?;
        if relation.kind == skep_metastore::TableKind::View {
            return Err(Error::semantic("ANALYZE is not supported for views"));
        }
        let folders = self.named_folders(&relation, spec)?;
        if no_scan {
            return Ok(());
        }
        let measures = columns.map_or(Ok(vec![]), |names| column_measures(&relation, names))?;
        let measured = self.measure(&relation, &folders, &measures).await?;
        self.transact(&relation.name, vec![], |transaction| {
            let mut table = transaction.refresh(&relation)?;
            for (number, folder) in folders.iter().enumerate() {
                let mut partition = transaction.partition(&table, &folder.partition_values)?;
                let properties = match &mut partition {
                    Some(partition) => &mut partition.properties,
                    None if relation.is_partitioned() => continue,
                    None => &mut table.edit().properties,
                };
                let values = measured.get(&number).map_or(&[][..], Vec::as_slice);
                let rows = values.first().and_then(|rows| rows.as_ref()?.parse().ok()).or(Some(0));
                let bytes = folder.files.iter().map(|file| file.identity.size).sum();
                let totals = Totals { files: folder.files.len() as u64, bytes, rows };
                if Totals::stored(properties) != totals {
                    totals.store(properties);
                }
                let values = measures.iter().zip(values.iter().skip(1));
                properties.extend(values.filter_map(|((key, _), value)| Some((key.clone(), value.clone()?))));
                transaction.put_statistics(&table, partition);
            }
            Ok(())
        })
    }

    /// The row count and then each measure, by the folder's place in the list. One with no rows may be missing.
    async fn measure(
        &self,
        source: &Table,
        folders: &[Folder],
        measures: &[(String, Expr)],
    ) -> Result<HashMap<usize, Vec<Option<String>>>> {
        const FOLDER: &str = "#folder";
        let numbered = |(number, folder): (usize, &Folder)| Folder {
            partition_values: vec![number.to_string()],
            ..folder.clone()
        };
        let partition_columns = vec![Column { name: FOLDER.into(), ty: HiveType::Int, comment: None }];
        let files = self
            .catalog
            .make_up(Table { partition_columns, ..source.clone() }, folders.iter().enumerate().map(numbered).collect());
        let values =
            [column(FOLDER), call("count", [])].into_iter().chain(measures.iter().map(|(_, value)| value.clone()));
        let rows =
            self.text_rows(&query(grouped(select(values.map(item), table(files, "t")), vec![column(FOLDER)]))).await?;
        Ok(rows.into_iter().filter_map(|mut row| Some((row.remove(0)?.parse().ok()?, row))).collect())
    }
}

/// The property that holds each measure of each column, and the aggregate that computes it.
fn column_measures(table: &Table, names: &[String]) -> Result<Vec<(String, Expr)>> {
    for name in names {
        let Column { ty, .. } = &table.storage.columns[crate::ddl::column_position(&table.storage.columns, name)?];
        if !ty.is_primitive() {
            return Err(Error::semantic(format!("Statistics are kept for primitive columns only, and {name} is {ty}")));
        }
    }
    let mut measures = Vec::new();
    let chosen = table
        .storage
        .columns
        .iter()
        .filter(|it| it.ty.is_primitive() && (names.is_empty() || names.contains(&it.name)));
    for Column { name, ty, .. } in chosen {
        let value = || column(name);
        let count_if = |condition| call("count", [choose(condition, integer(1), Expr::Null)]);
        let distinct = Expr::Call(Box::new(Call { distinct: true, ..plain_call("count", [value()]) }));
        let length = |aggregate| call(aggregate, [call("length", [value()])]);
        let own = match ty {
            HiveType::Boolean => {
                vec![("num_trues", count_if(value())), ("num_falses", count_if(operator("not", [value()])))]
            }
            HiveType::Binary => vec![("avg_col_len", length("avg")), ("max_col_len", length("max"))],
            _ if ty.is_text() => {
                vec![("distinct_count", distinct), ("avg_col_len", length("avg")), ("max_col_len", length("max"))]
            }
            _ => vec![("distinct_count", distinct), ("min", call("min", [value()])), ("max", call("max", [value()]))],
        };
        let all = own.into_iter().chain([("num_nulls", count_if(operator("isnull", [value()])))]);
        measures.extend(all.map(|(measure, aggregate)| (column_key(name, measure), aggregate)));
    }
    Ok(measures)
}
