//! Gives each batch on a join's build side one buffer for each column of strings.
//!
//! A join's table lists the buffers of all its batches, and each batch that the join makes repeats that list. Over several
//! joins the lists multiply, until copying them is all that the query does.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::DataType;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use futures::StreamExt;
use skep_formats::Values;

use crate::PortableOperator;
use crate::operator::{self, Operator};

/// Up to here the strings are not worth copying.
const FEW_BUFFERS: usize = 4;

pub fn with_compact_strings(input: &Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
    let has_strings = input.schema().fields().iter().any(|field| *field.data_type() == DataType::Utf8View);
    if has_strings { operator::physical(Arc::new(Compact), input.clone()) } else { input.clone() }
}

#[derive(Debug)]
pub struct Compact;

impl Operator for Compact {
    fn name(&self) -> &'static str {
        "CompactExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::Compact, vec![]))
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = input.execute(partition, context)?.map(|batch| compact(&batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
    }
}

fn compact(batch: &RecordBatch) -> Result<RecordBatch> {
    let columns = batch.columns().iter().map(|column| match column.as_string_view_opt() {
        Some(strings) if strings.data_buffers().len() > FEW_BUFFERS => Arc::new(strings.gc()) as ArrayRef,
        _ => column.clone(),
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect())?)
}
