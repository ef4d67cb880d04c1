//! Copies a sort's input into batches of the configured size, in a plan that must spill.
//!
//! A sort cuts each batch that it has sorted into pieces of that size, and counts all of the batch's strings for every piece.
//! With the large batches of a scan, it would be refused the memory for the very step that frees it.

use std::sync::Arc;

use arrow::compute::BatchCoalescer;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use futures::{StreamExt, TryStreamExt};
use skep_formats::Values;

use crate::PortableOperator;
use crate::operator::{self, Operator};

pub fn sort_small_batches(plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let must_spill = !config.optimizer.prefer_hash_join;
    let cut = |node: Arc<dyn ExecutionPlan>| {
        let Some(sort) = node.downcast_ref::<SortExec>() else { return Ok(Transformed::no(node)) };
        let input = operator::physical(Arc::new(SmallBatches), sort.input().clone());
        replace_children_if_necessary(node, vec![input]).map(Transformed::yes)
    };
    if must_spill { plan.transform_up(cut).data() } else { Ok(plan) }
}

#[derive(Debug)]
pub struct SmallBatches;

impl Operator for SmallBatches {
    fn name(&self) -> &'static str {
        "SmallBatchesExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::SmallBatches, vec![]))
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = context.session_config().batch_size();
        let pieces = input.execute(partition, context)?.map(move |batch| {
            let batch = batch?;
            let mut pieces = BatchCoalescer::new(batch.schema(), rows);
            pieces.push_batch(batch)?;
            pieces.finish_buffered_batch()?;
            Result::<_>::Ok(futures::stream::iter(std::iter::from_fn(move || pieces.next_completed_batch().map(Ok))))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), pieces.try_flatten())))
    }
}
