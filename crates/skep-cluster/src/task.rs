//! One worker's share of one stage.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use datafusion::common::internal_err;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::{ExecutionPlanMetricsSet, MetricBuilder, MetricValue, MetricsSet};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_distributed::TaskKey;
use futures::StreamExt;
use skep_formats::Options;
use skep_planner::operator::Operator;

use crate::failure;

/// Starts the name of a count, which ends in the column's.
const BAD_FIELDS: &str = "bad fields of ";

/// It lives as long as its plan.
#[derive(Debug)]
pub struct Task {
    pub key: TaskKey,
    pub run: u64,
    pub options: Options,
}

/// The top of a task's plan. On the server, which only sends it, it has no task.
#[derive(Debug)]
pub struct TaskEnd(pub Option<Arc<Task>>);

impl Operator for TaskEnd {
    fn name(&self) -> &'static str {
        "TaskExec"
    }

    fn metrics(&self) -> Option<MetricsSet> {
        let metrics = ExecutionPlanMetricsSet::new();
        for (column, count) in self.0.as_ref()?.options.bad_fields() {
            MetricBuilder::new(&metrics).global_counter(format!("{BAD_FIELDS}{column}")).add(count);
        }
        Some(metrics.clone_inner())
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        // To the library a stream that has panicked has ended, and the rows so far would pass for all.
        let batches = AssertUnwindSafe(input.execute(partition, context).map_err(failure::pack)?).catch_unwind();
        let batches =
            batches.map(|batch| batch.unwrap_or_else(|_| internal_err!("a task panicked")).map_err(failure::pack));
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
    }
}

/// Adds what a task has counted to its statement's counts.
pub fn count_bad_fields(metrics: &[MetricsSet], options: &Options) {
    for metric in metrics.iter().flat_map(MetricsSet::iter) {
        if let MetricValue::Count { name, count } = metric.value()
            && let Some(column) = name.strip_prefix(BAD_FIELDS)
        {
            options.count_bad_fields(column, count.value());
        }
    }
}
