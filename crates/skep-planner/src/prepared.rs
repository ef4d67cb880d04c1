//! Physical plans, ready to run once.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::RecordBatch;
use datafusion::error::{DataFusionError, Result as RunResult};
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::display::DisplayableExecutionPlan;
use datafusion::physical_plan::execution_plan::EmissionType;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::union::UnionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, execute_stream, execute_stream_partitioned,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use skep_formats::{Layout, WriteTarget, WrittenFile, bytes_scanned_by};
use skep_functions::from_datafusion;
use skep_types::Result;
use tokio::sync::OwnedSemaphorePermit;

use crate::Planner;
use crate::bind::is_fed;
use crate::operator::OperatorPlanner;
use crate::optimize::{Optimized, without_sharing};
use crate::window::with_windows_in_memory;

/// A statement that reads this much waits for a turn.
const HEAVY_INPUT_BYTES: u64 = 64 << 20;
/// The threads of a failed plan give their memory back when they next yield.
const WINDING_DOWN: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Prepared {
    planner: Planner,
    logical: Arc<LogicalPlan>,
    current: Arc<Mutex<Attempt>>,
}

#[derive(Clone)]
struct Attempt {
    plan: Arc<dyn ExecutionPlan>,
    task: Arc<TaskContext>,
    is_second: bool,
}

impl Prepared {
    pub(crate) async fn new(planner: &Planner, Optimized { plan, one_thread }: Optimized) -> Result<Self> {
        let state = if one_thread { &planner.runtime.one_thread } else { &planner.runtime.all_threads };
        // Rows from outside cannot be read again, so their first attempt is the last.
        let state = if is_fed(&plan) { &planner.runtime.frugal } else { state };
        // Sorting gives a small result the order that Hive gives it.
        let fast = if one_thread { Ok(plan.clone()) } else { with_windows_in_memory(plan.clone(), state) };
        let first = Attempt::new(&fast.map_err(from_datafusion)?, state).await.map_err(from_datafusion)?;
        Ok(Self { planner: planner.clone(), logical: Arc::new(plan), current: Arc::new(Mutex::new(first)) })
    }

    /// Dropping the stream stops the work.
    pub fn stream(&self) -> Result<BoxStream<'static, Result<RecordBatch>>> {
        let prepared = self.clone();
        let start = async move {
            // Once rows flow, the client sets the pace, and a slow one must not keep others waiting.
            let flows_at_once = prepared.plan().pipeline_behavior() == EmissionType::Incremental;
            let _turn = if flows_at_once { None } else { prepared.turn().await };
            let until_first_rows = |attempt: Attempt| async move {
                let mut batches = attempt.one_stream()?;
                Ok(futures::stream::iter(batches.try_next().await?.map(Ok)).chain(batches))
            };
            let batches = prepared.run(until_first_rows).await?.map_err(from_datafusion);
            // The catalogue keeps the listed files readable, so it must last as long as the stream.
            let catalog = prepared.planner.catalog;
            Result::<_>::Ok(batches.inspect(move |_| _ = &catalog))
        };
        Ok(futures::stream::once(start).try_flatten().boxed())
    }

    /// Hash joins cannot spill, so work that runs out of memory is done again with a plan that has none.
    async fn run<T, Work: Future<Output = RunResult<T>>>(&self, work: impl Fn(Attempt) -> Work) -> Result<T> {
        let first = self.current.lock().clone();
        match work(first).await {
            Err(error)
                if matches!(error.find_root(), DataFusionError::ResourcesExhausted(_)) && !is_fed(&self.logical) => {}
            done => return done.map_err(from_datafusion),
        }
        let again = async {
            let plan = without_sharing((*self.logical).clone())?;
            let second = Attempt { is_second: true, ..Attempt::new(&plan, &self.planner.runtime.frugal).await? };
            *self.current.lock() = second.clone();
            tokio::time::sleep(WINDING_DOWN).await;
            work(second).await
        };
        again.await.map_err(from_datafusion)
    }

    async fn turn(&self) -> Option<OwnedSemaphorePermit> {
        if bytes_scanned_by(&*self.plan()) < HEAVY_INPUT_BYTES {
            return None;
        }
        self.planner.runtime.heavy.clone().acquire_owned().await.ok()
    }

    pub fn plan(&self) -> Arc<dyn ExecutionPlan> {
        self.current.lock().plan.clone()
    }

    /// What the user should know about the rows read so far.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.planner.options.warnings();
        if self.current.lock().is_second {
            warnings.push("The statement ran out of memory, and started again with a slower plan that spills".into());
        }
        warnings
    }

    pub fn explain(&self, with_metrics: bool) -> String {
        let show = if with_metrics { DisplayableExecutionPlan::with_metrics } else { DisplayableExecutionPlan::new };
        let plan = self.plan();
        show(&*plan).indent(false).to_string()
    }
}

impl Attempt {
    async fn new(plan: &LogicalPlan, state: &SessionState) -> RunResult<Self> {
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(OperatorPlanner)]);
        Ok(Self { plan: planner.create_physical_plan(plan, state).await?, task: state.task_ctx(), is_second: false })
    }

    fn has_one_thread(&self) -> bool {
        self.task.session_config().target_partitions() == 1
    }

    fn one_stream(self) -> RunResult<SendableRecordBatchStream> {
        if !(self.has_one_thread() && has_separate_outputs(&*self.plan)) {
            return execute_stream(self.plan, self.task);
        }
        // The branches of a UNION ALL then come in the order written.
        let schema = self.plan.schema();
        let batches = futures::stream::iter(execute_stream_partitioned(self.plan, self.task)?).flatten();
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }

    /// With `has_buckets`, the last column is the bucket's number.
    fn streams_to_write(mut self, has_buckets: bool) -> RunResult<Vec<SendableRecordBatchStream>> {
        if self.has_one_thread() {
            return Ok(vec![self.one_stream()?]);
        }
        let threads = self.plan.output_partitioning().partition_count();
        if has_buckets && threads > 1 {
            // A bucket is one file, so one thread must get all its rows.
            let schema = self.plan.schema();
            let last = schema.fields().len() - 1;
            let by_bucket = Partitioning::Hash(vec![Arc::new(Column::new(schema.field(last).name(), last))], threads);
            self.plan = Arc::new(RepartitionExec::try_new(self.plan, by_bucket)?);
        }
        execute_stream_partitioned(self.plan, self.task)
    }
}

/// Whether each output can be read to its end before the next is started. Those of a join wait for each other.
fn has_separate_outputs(plan: &dyn ExecutionPlan) -> bool {
    let passes_through = plan.is::<UnionExec>() || plan.is::<ProjectionExec>();
    plan.output_partitioning().partition_count() == 1
        || passes_through && plan.children().into_iter().all(|input| has_separate_outputs(&**input))
}

pub struct PreparedWrite {
    pub rows: Prepared,
    pub(crate) layout: Layout,
    pub(crate) static_partitions: Vec<Option<String>>,
    pub(crate) has_buckets: bool,
}

impl PreparedWrite {
    /// Writes the rows into new files under `staging`, and leaves syncing them to the commit.
    pub async fn write(&self, staging: &Path) -> Result<Vec<WrittenFile>> {
        let target = &WriteTarget {
            layout: self.layout.clone(),
            partition_values: self.static_partitions.clone(),
            has_buckets: self.has_buckets,
            staging: staging.to_owned(),
            options: self.rows.planner.options.clone(),
        };
        let _turn = self.rows.turn().await;
        let write = |attempt: Attempt| async move {
            let pool = attempt.task.memory_pool().clone();
            skep_formats::write(attempt.streams_to_write(self.has_buckets)?, target.clone(), &pool).await
        };
        self.rows.run(write).await
    }
}
