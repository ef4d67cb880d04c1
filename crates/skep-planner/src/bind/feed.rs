//! A table whose rows arrive from outside the warehouse.

use std::fmt;
use std::sync::{Arc, Mutex};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::TableReference;
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{LogicalPlan, TableScanBuilder};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use futures::StreamExt;
use futures::stream::BoxStream;
use skep_functions::{Typed, from_datafusion, to_datafusion};
use skep_metastore::Table;
use skep_types::{Error, Result};

use super::scope::NamedValue;
use super::{Binder, Relation};
use crate::plans;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Rows that can be read once.
#[derive(Clone)]
pub struct Feed(Arc<Mutex<Option<Batches>>>);

impl Feed {
    pub fn new(batches: Batches) -> Self {
        Self(Arc::new(Mutex::new(Some(batches))))
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Feed")
    }
}

pub fn is_fed(plan: &LogicalPlan) -> bool {
    match plan {
        LogicalPlan::TableScan(scan) => source_as_provider(&scan.source).is_ok_and(|it| it.is::<StreamingTable>()),
        _ => plan.inputs().into_iter().any(is_fed),
    }
}

#[derive(Debug)]
struct NamedFeed(Feed, SchemaRef);

impl PartitionStream for NamedFeed {
    fn schema(&self) -> &SchemaRef {
        &self.1
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let Self(Feed(batches), schema) = self;
        let used_up = || futures::stream::iter([Err(Error::internal("a feed was read twice"))]).boxed();
        let batches = batches.lock().ok().and_then(|mut batches| batches.take()).unwrap_or_else(used_up);
        let names = schema.clone();
        let renamed = batches
            .map(move |batch| Ok(RecordBatch::try_new(names.clone(), batch.map_err(to_datafusion)?.into_parts().1)?));
        Box::pin(RecordBatchStreamAdapter::new(schema.clone(), renamed))
    }
}

impl Binder<'_> {
    pub(super) fn scan_feeds(&self, table: &Table, feeds: Vec<Feed>) -> Result<Relation> {
        let columns = &table.storage.columns;
        let fields: Vec<_> = columns.iter().map(|column| column.ty.to_field(self.names.fresh(&column.name))).collect();
        let schema = Arc::new(Schema::new(fields));
        let feeds = feeds.into_iter().map(|feed| Arc::new(NamedFeed(feed, schema.clone())) as _).collect();
        let source = provider_as_source(Arc::new(StreamingTable::try_new(schema, feeds).map_err(from_datafusion)?));
        let scan = TableScanBuilder::new(TableReference::bare(&*table.name.table), source).build();
        let plan = LogicalPlan::TableScan(scan.map_err(from_datafusion)?);
        let values = columns.iter().zip(plans::columns(&plan));
        let columns = values.map(|(it, value)| NamedValue::new(&it.name, Typed::new(value, it.ty.clone()))).collect();
        Ok(Relation { columns, plan })
    }
}
