//! One try at running a statement: where it runs, and its physical plan for that place.

use std::path::Path;
use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::execution::{SendableRecordBatchStream, SessionState, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, Partitioning, execute_stream, execute_stream_partitioned,
};
use datafusion::physical_planner::{DefaultPhysicalPlanner, PhysicalPlanner};
use skep_formats::{WriteTarget, WrittenFile};
use skep_functions::{from_datafusion, to_datafusion};

use crate::Planner;
use crate::cluster::{Cluster, Distributed, Work};
use crate::in_order::with_one_output;
use crate::operator::OperatorPlanner;
use crate::optimize::{Optimized, for_workers, without_sharing};
use crate::window::with_windows_in_memory;

const MIN_BYTES: &str = "skep.cluster.min.bytes";

/// What every attempt starts from.
pub struct Statement {
    pub planner: Planner,
    pub optimized: Optimized,
    /// Where the rows go, if not to the client. Its staging folder is given later.
    pub target: Option<WriteTarget>,
}

#[derive(Clone, Copy)]
pub struct Way {
    pub may_use_workers: bool,
    /// With joins that sort, so that they can spill.
    pub is_frugal: bool,
}

#[derive(Clone)]
pub enum Attempt {
    Here { plan: Arc<dyn ExecutionPlan>, task: Arc<TaskContext>, why_not_on_workers: Option<String> },
    OnWorkers(Arc<dyn Distributed>),
}

impl Statement {
    pub async fn attempt(&self, way: Way) -> Result<Attempt> {
        let Self { planner: Planner { runtime, .. }, optimized: Optimized { plan, one_thread, .. }, .. } = self;
        let why_not_on_workers = match runtime.cluster() {
            Some(cluster) if way.may_use_workers => match self.on_workers(cluster, way).await? {
                Ok(distributed) => return Ok(Attempt::OnWorkers(distributed)),
                Err(reason) => Some(reason),
            },
            Some(_) => Some("it failed on the workers".to_owned()),
            None => None,
        };
        let (state, plan) = match (way.is_frugal, one_thread) {
            (true, _) => (&runtime.frugal, without_sharing(plan.clone())?),
            // Sorting gives a small result the order that Hive gives it.
            (false, true) => (&runtime.one_thread, plan.clone()),
            (false, false) => (&runtime.all_threads, with_windows_in_memory(plan.clone(), &runtime.all_threads)?),
        };
        Ok(Attempt::Here { plan: self.physical(&plan, state).await?, task: state.task_ctx(), why_not_on_workers })
    }

    /// The inner error is the reason why the statement stays on the server.
    async fn on_workers(&self, cluster: &dyn Cluster, way: Way) -> Result<Result<Arc<dyn Distributed>, String>> {
        let Self { planner, optimized: Optimized { plan, one_thread, bytes }, target } = self;
        let min_bytes = planner.cx.settings.parsed(MIN_BYTES).map_err(to_datafusion)?.unwrap_or(cluster.min_bytes());
        if *bytes < min_bytes {
            return Ok(Err(format!("it reads {bytes} bytes, and {MIN_BYTES} is {min_bytes}")));
        }
        if min_bytes > 0 && target.is_none() && !plan.exists(|node| Ok(does_more_than_read(node)))? {
            return Ok(Err("every row that it reads goes to the client".to_owned()));
        }
        let workers = cluster.workers();
        let Some(threads) = workers.iter().map(|(_, worker)| worker.threads).min() else {
            return Ok(Err("no worker has joined".to_owned()));
        };
        let (workers, threads) = if *one_thread && !way.is_frugal { (1, 1) } else { (workers.len(), threads.max(2)) };
        let state = &planner.runtime.state_for_workers(workers, threads, way.is_frugal);
        let plan = without_sharing(plan.clone())?;
        let plan = self.physical(&if workers > 1 { for_workers(planner, plan, workers)? } else { plan }, state).await?;
        let (context, options, target) = (&planner.cx, &planner.options, target.as_ref());
        let distributed = cluster.distribute(Work { plan, state, context, options, target, is_frugal: way.is_frugal });
        Ok(distributed.await.map_err(|error| {
            options.progress.reset();
            let reason = from_datafusion(error).message;
            tracing::info!(reason, "a statement stays on the server");
            reason
        }))
    }

    async fn physical(&self, plan: &LogicalPlan, state: &SessionState) -> Result<Arc<dyn ExecutionPlan>> {
        let planner = DefaultPhysicalPlanner::with_extension_planners(vec![Arc::new(OperatorPlanner)]);
        let plan = planner.create_physical_plan(plan, state).await?;
        if state.config().target_partitions() == 1 {
            return Ok(with_one_output(plan));
        }
        let threads = plan.output_partitioning().partition_count();
        if threads == 1 || !self.target.as_ref().is_some_and(|target| target.has_buckets) {
            return Ok(plan);
        }
        // A bucket is one file, so one thread must get all its rows. The last column is its number.
        let schema = plan.schema();
        let last = schema.fields().len() - 1;
        let by_bucket = Partitioning::Hash(vec![Arc::new(Column::new(schema.field(last).name(), last))], threads);
        Ok(Arc::new(RepartitionExec::try_new(plan, by_bucket)?))
    }
}

fn does_more_than_read(node: &LogicalPlan) -> bool {
    match node {
        LogicalPlan::TableScan(scan) => !scan.filters.is_empty(),
        LogicalPlan::Projection(_) | LogicalPlan::Limit(_) | LogicalPlan::Union(_) => false,
        _ => true,
    }
}

impl Attempt {
    pub fn plan(&self) -> Arc<dyn ExecutionPlan> {
        match self {
            Self::Here { plan, .. } => plan.clone(),
            Self::OnWorkers(distributed) => distributed.plan(),
        }
    }

    /// `None` on a server that has no cluster.
    pub fn place(&self) -> Option<String> {
        match self {
            Self::Here { why_not_on_workers, .. } => {
                Some(format!("Runs on the server: {}", why_not_on_workers.as_ref()?))
            }
            Self::OnWorkers(distributed) => Some(format!("Runs on {} worker(s)", distributed.worker_count())),
        }
    }

    pub async fn rows(self) -> Result<SendableRecordBatchStream> {
        match self {
            Self::Here { plan, task, .. } => execute_stream(plan, task),
            Self::OnWorkers(distributed) => distributed.rows().await,
        }
    }

    pub async fn write(self, target: &WriteTarget, staging: &Path) -> Result<Vec<WrittenFile>> {
        match self {
            Self::Here { plan, task, .. } => {
                let target = WriteTarget { staging: staging.to_owned(), ..target.clone() };
                skep_formats::write(execute_stream_partitioned(plan, task.clone())?, target, task.memory_pool()).await
            }
            Self::OnWorkers(distributed) => distributed.write(staging).await,
        }
    }
}
