//! Counts the rows that DataFusion's windows hold against the memory limit, which they do not do themselves.
//!
//! ```text
//! WindowAggExec        CountedWindowExec
//!   input         =>     WindowAggExec
//!                          input
//! ```

use std::collections::VecDeque;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::compute::{concat, concat_batches};
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::utils::evaluate_partition_ranges;
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::window::{PlainAggregateWindowExpr, WindowExpr};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{ExecutionPlan, replace_children_if_necessary};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use skep_formats::Values;
use skep_types::bytes_in_use;

use crate::PortableOperator;
use crate::operator::{self, Operator};

/// A window that holds no more is streaming, and goes on even while the sort below it has taken all the memory.
const FEW_BATCHES: usize = 3;
const FEW_ROWS: usize = 64;
/// Of one function for one row, before the results of all rows are joined.
const BYTES_PER_RESULT: usize = 64;

pub fn count_windows(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let count = |node: Arc<dyn ExecutionPlan>| {
        Ok(match node.is::<WindowAggExec>() || node.is::<BoundedWindowAggExec>() {
            true => Transformed::yes(operator::physical(Arc::new(CountedWindow), node)),
            false => Transformed::no(node),
        })
    };
    plan.transform_up(count).data()
}

/// Runs the window that is its input.
#[derive(Debug)]
pub struct CountedWindow;

impl Operator for CountedWindow {
    fn name(&self) -> &'static str {
        "CountedWindowExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::CountedWindow, vec![]))
    }

    fn execute(
        self: Arc<Self>,
        window: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let (input, schema) = (window.children()[0], window.schema());
        let functions = schema.fields().len() - input.schema().fields().len();
        let memory = MemoryConsumer::new(window.name()).register(context.memory_pool());
        let held = Arc::new(Held { functions, batches: Mutex::default(), memory });
        let input = operator::physical(held.clone(), input.clone());
        let batches = match window.downcast_ref::<WindowAggExec>() {
            Some(window) => {
                let input = Some(input.execute(partition, context)?);
                let start = WholePartitions {
                    window: window.clone(),
                    input,
                    waiting: Vec::new(),
                    lists: held.memory.new_empty(),
                };
                let next = async |mut all: WholePartitions| Ok(all.next().await?.map(|batch| (batch, all)));
                futures::stream::try_unfold(start, next).boxed()
            }
            None => replace_children_if_necessary(window.clone(), vec![input])?.execute(partition, context)?.boxed(),
        };
        // Rows count until the next are asked for, since the operator above has them until then.
        let released = futures::stream::try_unfold((batches, held, 0), async |(mut batches, held, rows)| {
            held.release(rows);
            Ok(batches.try_next().await?.map(|batch: RecordBatch| {
                let rows = batch.num_rows();
                (batch, (batches, held, rows))
            }))
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, released)))
    }
}

/// The batches that have gone into one thread's window and have not wholly come out. It stands in no plan.
#[derive(Debug)]
struct Held {
    functions: usize,
    /// The rows and bytes of each, oldest first.
    batches: Mutex<VecDeque<(usize, usize)>>,
    memory: MemoryReservation,
}

impl Held {
    fn admit(&self, batch: RecordBatch) -> Result<RecordBatch> {
        // The window copies the batches that it holds into one.
        let bytes = 2 * batch.columns().iter().map(bytes_in_use).sum::<usize>()
            + BYTES_PER_RESULT * self.functions * batch.num_rows();
        let mut batches = self.batches.lock();
        if batches.len() < FEW_BATCHES {
            self.memory.grow(bytes)
        } else {
            self.memory.try_grow(bytes)?
        }
        batches.push_back((batch.num_rows(), bytes));
        Ok(batch)
    }

    fn release(&self, mut rows: usize) {
        let mut batches = self.batches.lock();
        while let Some((done, bytes)) = batches.pop_front_if(|(left, _)| *left <= rows) {
            rows -= done;
            self.memory.shrink(bytes);
        }
        if let Some((left, _)) = batches.front_mut() {
            *left -= rows;
        }
    }
}

impl Operator for Held {
    fn name(&self) -> &'static str {
        "HeldExec"
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let batches = input.execute(partition, context)?.map(move |batch| self.admit(batch?));
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), batches)))
    }
}

/// Computes each partition as soon as it has ended. DataFusion would first read all of them.
struct WholePartitions {
    window: WindowAggExec,
    /// Sorted by partition. `None` once it has ended.
    input: Option<SendableRecordBatchStream>,
    /// The partition that has not ended yet. No batch is empty.
    waiting: Vec<RecordBatch>,
    /// For the results of the last batch that are lists.
    lists: MemoryReservation,
}

impl WholePartitions {
    async fn next(&mut self) -> Result<Option<RecordBatch>> {
        self.lists.free();
        while let Some(input) = &mut self.input
            && let Some(batch) = input.try_next().await?
        {
            if batch.num_rows() == 0 {
                continue;
            }
            let before = self.waiting.last().map_or(batch.slice(0, 1), |last| last.slice(last.num_rows() - 1, 1));
            let partitions = self.partitions(&concat_batches(&batch.schema(), [&before, &batch])?)?;
            let Some(ended) = partitions.last().and_then(|last| last.start.checked_sub(1)) else {
                self.waiting.push(batch);
                continue;
            };
            let mut whole = std::mem::replace(&mut self.waiting, vec![batch.slice(ended, batch.num_rows() - ended)]);
            whole.push(batch.slice(0, ended));
            return self.compute(whole).map(Some);
        }
        self.input = None;
        let rest = std::mem::take(&mut self.waiting);
        (!rest.is_empty()).then(|| self.compute(rest)).transpose()
    }

    fn partitions(&self, rows: &RecordBatch) -> Result<Vec<std::ops::Range<usize>>> {
        let keys = self.window.partition_by_sort_keys()?;
        let keys = keys.iter().map(|key| key.evaluate_to_sort_column(rows)).collect::<Result<Vec<_>>>()?;
        evaluate_partition_ranges(rows.num_rows(), &keys)
    }

    fn compute(&self, batches: Vec<RecordBatch>) -> Result<RecordBatch> {
        let rows = concat_batches(&self.window.input().schema(), &batches)?;
        drop(batches);
        let partitions: Vec<_> = self.partitions(&rows)?.into_iter().map(|it| rows.slice(it.start, it.len())).collect();
        let mut columns = rows.columns().to_vec();
        for function in self.window.window_expr() {
            partitions.iter().try_for_each(|rows| self.reserve_lists(&**function, rows))?;
            let results = partitions.iter().map(|rows| function.evaluate(rows)).collect::<Result<Vec<_>>>()?;
            columns.push(concat(&results.iter().map(AsRef::as_ref).collect::<Vec<_>>())?);
        }
        Ok(RecordBatch::try_new(self.window.schema(), columns)?)
    }

    /// `collect_list` gives each row a copy of its whole partition, which takes far more than the rows do.
    fn reserve_lists(&self, function: &dyn WindowExpr, partition: &RecordBatch) -> Result<()> {
        if let Some(aggregate) = function.as_any().downcast_ref::<PlainAggregateWindowExpr>()
            && partition.num_rows() > FEW_ROWS
            && function.field()?.data_type().is_nested()
        {
            let mut all = aggregate.get_aggregate_expr().create_accumulator()?;
            all.update_batch(&function.evaluate_args(partition)?)?;
            self.lists.try_grow(2 * partition.num_rows() * bytes_in_use(&all.evaluate()?.to_array()?))?;
        }
        Ok(())
    }
}
