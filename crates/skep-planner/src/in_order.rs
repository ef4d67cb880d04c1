//! Joins the outputs of a small plan into one, with the branches of a UNION ALL in the order written.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, PlanProperties, execute_stream_partitioned};
use futures::StreamExt;
use skep_formats::Values;

use crate::PortableOperator;
use crate::operator::{self, Operator};

pub fn with_one_output(plan: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
    match plan.output_partitioning().partition_count() {
        1 => plan,
        _ if has_separate_outputs(&*plan) => operator::physical(Arc::new(InOrder), plan),
        _ => Arc::new(CoalescePartitionsExec::new(plan)),
    }
}

/// Whether each output can be read to its end before the next is started. Those of a join wait for each other.
fn has_separate_outputs(plan: &dyn ExecutionPlan) -> bool {
    let passes_through = plan.is::<UnionExec>() || plan.is::<ProjectionExec>();
    plan.output_partitioning().partition_count() == 1
        || passes_through && plan.children().into_iter().all(|input| has_separate_outputs(&**input))
}

#[derive(Debug)]
pub struct InOrder;

impl Operator for InOrder {
    fn name(&self) -> &'static str {
        "InOrderExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::InOrder, vec![]))
    }

    fn properties(&self, input: &dyn ExecutionPlan) -> Arc<PlanProperties> {
        operator::unordered(input.schema(), 1, input.pipeline_behavior())
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        _: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = futures::stream::iter(execute_stream_partitioned(input.clone(), context)?).flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
    }
}
