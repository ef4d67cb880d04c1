//! DESCRIBE EXTENDED, which prints the metastore's structs as Java does, and SHOW TABLE EXTENDED.

use std::fmt::Display;

use skep_hiveql::ast::PartitionTerm;
use skep_metastore::{Column, Partition, Properties, Storage, Table, TableKind};
use skep_types::Result;

use crate::job::Job;
use crate::properties::kind_name;
use crate::session::Relation;

pub fn table(table: &Table, properties: &Properties) -> String {
    let (original, expanded) = table.view.as_ref().map_or(("null", "null"), |view| (&view.original, &view.expanded));
    format!(
        "Table(tableName:{}, dbName:{}, owner:{}, createTime:{}, lastAccessTime:0, retention:0, sd:{}, partitionKeys:{}, \
         parameters:{}, viewOriginalText:{original}, viewExpandedText:{expanded}, tableType:{})",
        table.name.table,
        table.name.database,
        table.owner,
        table.created,
        storage(&table.storage),
        columns(&table.partition_columns),
        java_map(properties),
        kind_name(table.kind)
    )
}

pub fn partition(table: &Table, partition: &Partition, properties: &Properties) -> String {
    format!(
        "Partition(values:{}, dbName:{}, tableName:{}, createTime:{}, lastAccessTime:0, sd:{}, parameters:{})",
        java_list(&partition.values),
        table.name.database,
        table.name.table,
        partition.created,
        storage(&partition.storage),
        java_map(properties)
    )
}

fn storage(storage: &Storage) -> String {
    let Storage { location, input_format, output_format, serde, buckets, .. } = storage;
    format!(
        "StorageDescriptor(cols:{}, location:{location}, inputFormat:{input_format}, outputFormat:{output_format}, \
         compressed:false, numBuckets:{}, serdeInfo:SerDeInfo(name:null, serializationLib:{serde}, parameters:{}), \
         bucketCols:{}, sortCols:{}, parameters:{{}})",
        columns(&storage.columns),
        buckets.as_ref().map_or(-1, |buckets| i64::from(buckets.count)),
        java_map(&storage.serde_properties),
        java_list(buckets.iter().flat_map(|buckets| &buckets.columns)),
        sort_columns(storage)
    )
}

fn columns(columns: &[Column]) -> String {
    java_list(columns.iter().map(|Column { name, ty, comment }| {
        format!("FieldSchema(name:{name}, type:{ty}, comment:{})", comment.as_deref().unwrap_or("null"))
    }))
}

pub fn sort_columns(storage: &Storage) -> String {
    let columns = storage.buckets.iter().flat_map(|buckets| &buckets.sorted_by);
    java_list(columns.map(|column| format!("Order(col:{}, order:{})", column.name, u8::from(column.ascending))))
}

pub fn java_list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("[{}]", joined(items, ", "))
}

pub fn java_map(properties: &Properties) -> String {
    format!("{{{}}}", joined(properties.iter().map(|(key, value)| format!("{key}={value}")), ", "))
}

pub fn joined(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

impl Job {
    pub(super) fn table_status(&self, table: &Relation, spec: &[PartitionTerm]) -> Result<Vec<String>> {
        let partitions =
            if spec.is_empty() { self.partitions(table, spec)? } else { vec![self.partition(table, spec)?] };
        let shown =
            partitions.first().filter(|_| !spec.is_empty()).map_or(&table.storage, |partition| &partition.storage);
        let fields =
            |columns: &[Column]| joined(columns.iter().map(|column| format!("{} {}", column.ty, column.name)), ", ");
        let partition_columns = format!("struct partition_columns {{ {}}}", fields(&table.partition_columns));
        let mut lines = vec![
            format!("tableName:{}", table.name.table),
            format!("owner:{}", table.owner),
            format!("location:{}", shown.location),
            format!("inputformat:{}", shown.input_format),
            format!("outputformat:{}", shown.output_format),
            format!("columns:struct columns {{ {}}}", fields(&table.storage.columns)),
            format!("partitioned:{}", table.is_partitioned()),
            format!("partitionColumns:{}", if table.is_partitioned() { &partition_columns } else { "" }),
        ];
        if table.kind != TableKind::View {
            let mut files = Vec::new();
            let own = (!table.is_partitioned()).then_some(&table.storage);
            for storage in partitions.iter().map(|partition| &partition.storage).chain(own) {
                files.extend(self.warehouse().data_files(&self.warehouse().locate(&storage.location)?)?);
            }
            let sizes = || files.iter().map(|file| file.metadata.size());
            let updated = files.iter().map(|file| file.metadata.modified_millis / 1000).max().unwrap_or(table.created);
            lines.extend([
                format!("totalNumberFiles:{}", files.len()),
                format!("totalFileSize:{}", sizes().sum::<u64>()),
                format!("maxFileSize:{}", sizes().max().unwrap_or(0)),
                format!("minFileSize:{}", sizes().min().unwrap_or(0)),
                "lastAccessTime:0".into(),
                format!("lastUpdateTime:{}", updated * 1000),
            ]);
        }
        lines.push(String::new());
        Ok(lines)
    }
}
