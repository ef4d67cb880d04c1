//! A scan as plain data, from which a worker makes it again.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use datafusion::error::Result;
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use skep_types::{HiveType, Packed};
use skep_warehouse::DataFile;

use super::split::Split;
use super::{FolderLayout, ScanColumn, ScanExec, Source};
use crate::Options;

/// An operator's expressions, each with the columns that it is over. They travel beside its plain data.
pub type Values = Vec<(PhysicalExprRef, SchemaRef)>;

#[derive(Serialize, Deserialize)]
pub struct PortableScan {
    table: String,
    schema: Packed,
    columns: Vec<(ScanColumn, HiveType)>,
    partition_values: Vec<Packed>,
    layouts: Vec<Arc<FolderLayout>>,
    /// Each with the numbers of its folder and of its layout.
    splits: Vec<(Arc<DataFile>, Range<u64>, usize, usize)>,
    size: (usize, u64),
    projection: Vec<usize>,
    /// How many of the values are filters. The rest are hints.
    filters: usize,
    limit: Option<usize>,
    threads: usize,
}

impl PortableScan {
    pub fn of(scan: &ScanExec) -> Result<(Self, Values)> {
        let (mut layouts, mut numbers) = (Vec::new(), HashMap::new());
        let splits = scan.splits.iter().map(|Split { file, range, folder, layout }| {
            let number = numbers.entry(Arc::as_ptr(layout)).or_insert_with(|| {
                layouts.push(layout.clone());
                layouts.len() - 1
            });
            (file.clone(), range.clone(), *folder, *number)
        });
        let splits = splits.collect();
        let Source { table, schema, columns, partition_values, .. } = &*scan.source;
        let packed =
            partition_values.iter().map(|values| RecordBatch::try_from_iter([("", values.clone())]).map(Packed));
        let portable = Self {
            table: table.clone(),
            schema: Packed(RecordBatch::new_empty(schema.clone())),
            columns: columns.clone(),
            partition_values: packed.collect::<Result<_, _>>()?,
            layouts,
            splits,
            size: scan.source.size,
            projection: scan.output.positions.clone(),
            filters: scan.filters.len(),
            limit: scan.limit,
            threads: scan.properties().partitioning.partition_count(),
        };
        let filters = scan.filters.iter().map(|filter| (filter.predicate.clone(), filter.inputs.schema.clone()));
        let hints = scan.hints.iter().map(|hint| (hint.clone(), scan.output.schema.clone()));
        Ok((portable, filters.chain(hints).collect()))
    }

    pub fn into_scan(self, mut values: Vec<PhysicalExprRef>, options: &Options) -> Result<ScanExec> {
        let split =
            |(file, range, folder, layout)| Split { file, range, folder, layout: Arc::clone(&self.layouts[layout]) };
        let source = Arc::new(Source {
            table: self.table,
            schema: self.schema.0.schema(),
            columns: self.columns,
            partition_values: self.partition_values.iter().map(|Packed(values)| values.column(0).clone()).collect(),
            splits: self.splits.into_iter().map(split).collect(),
            size: self.size,
            options: options.clone(),
        });
        let (splits, hints) = (source.splits.as_slice().into(), values.split_off(self.filters));
        let mut scan = ScanExec::over(source, splits, self.projection, values, self.limit, self.threads)?;
        scan.hints = hints;
        Ok(scan)
    }
}
