//! Cuts a plan into stages. The library places the cuts; this says how far each stage may spread, and on which workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use datafusion::catalog::Session;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{internal_datafusion_err, not_impl_err};
use datafusion::error::Result;
use datafusion::execution::context::QueryPlanner;
use datafusion::execution::{SessionState, SessionStateBuilder};
use datafusion::logical_expr::{LogicalPlan, LogicalPlanBuilder};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::projection::ProjectionExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties, Partitioning, replace_children_if_necessary};
use datafusion_distributed::{
    BroadcastExec, DesiredTaskCountEvent, DesiredTaskCountEventResponse, DistributedExec, DistributedExt,
    DistributedLeafExec, NetworkBoundary, NetworkBoundaryExt, NetworkCoalesceExec, RouteTasksEvent,
    RouteTasksEventResponse, ScaleUpLeafNodeEvent, ScaleUpLeafNodeEventResponse, SessionStateBuilderExt, Stage,
    WorkerResolver,
};
use skep_formats::ScanExec;
use skep_planner::{finish_plan, operator};
use url::Url;

use crate::channel::url_of;
use crate::codec::ParcelCodec;
use crate::members::Member;
use crate::task::TaskEnd;

type Plan = Arc<dyn ExecutionPlan>;

/// What a stream from another worker may hold that its reader has not asked for yet.
const READ_AHEAD_BYTES: usize = 4 << 20;

/// Also returns the state that the stages are run with. Nothing but the last merge is left to the server.
pub async fn cut(plan: Plan, state: &SessionState, members: &[Member]) -> Result<(Plan, SessionState)> {
    let workers = Workers(members.iter().map(|member| url_of(member.address)).collect::<Result<_>>()?);
    let plan = if members.len() > 1 { plan.transform_up(made_ready).data()? } else { plan };
    let state = SessionStateBuilder::new()
        .with_config(state.config().clone())
        .with_runtime_env(state.runtime_env().clone())
        .with_query_planner(Arc::new(Planned(plan.clone())))
        .with_distributed_planner()
        .with_distributed_compression(None)?
        .with_distributed_worker_connection_buffer_budget_bytes(READ_AHEAD_BYTES)?
        .with_distributed_user_codec(ParcelCodec(None))
        .with_distributed_worker_resolver(workers.clone())
        .with_distributed_desired_task_count_handler(task_count)
        .with_distributed_scale_up_leaf_node_handler(in_parts)
        .with_distributed_route_tasks_handler(move |stage: RouteTasksEvent| {
            Some(Ok(workers.for_tasks(stage.task_count)))
        })
        .build();
    let stages = state.query_planner().create_physical_plan(&LogicalPlanBuilder::empty(false).build()?, &state).await?;
    let head = match stages.children()[..] {
        [head] if stages.is::<DistributedExec>() => head.clone(),
        _ => plan,
    };
    let only_merges = matches!(head.children()[..], [input] if input.is::<NetworkCoalesceExec>());
    let head = if only_merges { head } else { on_one_worker(head)? };
    let head = finish_plan(head, state.config_options())?.transform_up(made_whole).data()?;
    Ok((Arc::new(DistributedExec::new(head).with_metrics_collection(true)), state))
}

fn task_count(event: DesiredTaskCountEvent) -> Option<Result<DesiredTaskCountEventResponse>> {
    let plan = event.plan;
    let is_copied_to_each = plan.children().first().is_some_and(|input| input.is::<BroadcastExec>());
    // What stands above a single output counts on it to have all the rows.
    if plan.output_partitioning().partition_count() == 1 && !is_copied_to_each {
        return Some(Ok(DesiredTaskCountEventResponse::maximum(1)));
    }
    plan.downcast_ref::<ScanExec>().map(|scan| Ok(DesiredTaskCountEventResponse::desired(scan.files().len())))
}

fn in_parts(event: ScaleUpLeafNodeEvent) -> Option<Result<ScaleUpLeafNodeEventResponse>> {
    let scan = event.plan.downcast_ref::<ScanExec>()?;
    Some(Ok(ScaleUpLeafNodeEventResponse::new(Arc::new(scan.in_parts(event.task_count)))))
}

/// Rewrites the nodes that the library would get wrong.
fn made_ready(node: Plan) -> Result<Transformed<Plan>> {
    // On a join's build side, each worker would be left to take its own first rows.
    if let Some((gather, fetch)) = node.downcast_ref::<CoalescePartitionsExec>().zip(node.fetch()) {
        let all = Arc::new(CoalescePartitionsExec::new(gather.input().clone()));
        return Ok(Transformed::yes(Arc::new(GlobalLimitExec::new(all, 0, Some(fetch)))));
    }
    let Some(dealer) = node.downcast_ref::<RepartitionExec>() else { return Ok(Transformed::no(node)) };
    match dealer.partitioning() {
        _ if dealer.preserve_order() => not_impl_err!("rows lose their order between workers"),
        Partitioning::Hash(keys, threads) if keys.iter().any(|key| !key.is::<Column>()) => {
            dealt_by_columns(dealer.input().clone(), keys, *threads).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    }
}

/// The library sends the keys of a shuffle by itself, and knows none of our functions.
fn dealt_by_columns(input: Plan, keys: &[PhysicalExprRef], threads: usize) -> Result<Plan> {
    let column = |at, name: &str| (Arc::new(Column::new(name, at)) as PhysicalExprRef, name.to_owned());
    let kept: Vec<_> = input.schema().fields().iter().enumerate().map(|(at, field)| column(at, field.name())).collect();
    let added: Vec<_> = (0..keys.len()).map(|at| column(kept.len() + at, &format!("key {at}"))).collect();
    let computed = keys.iter().zip(&added).map(|(key, (_, name))| (key.clone(), name.clone()));
    let with_keys = Arc::new(ProjectionExec::try_new(kept.iter().cloned().chain(computed), input)?);
    let by_columns = Partitioning::Hash(added.into_iter().map(|(column, _)| column).collect(), threads);
    Ok(Arc::new(ProjectionExec::try_new(kept, Arc::new(RepartitionExec::try_new(with_keys, by_columns)?))?))
}

fn on_one_worker(mut plan: Plan) -> Result<Plan> {
    if plan.output_partitioning().partition_count() > 1 {
        plan = Arc::new(CoalescePartitionsExec::new(plan));
    }
    let boundary = NetworkCoalesceExec::try_new(plan, 1, 1)?;
    let Stage::Local(mut stage) = boundary.input_stage().clone() else {
        return Err(internal_datafusion_err!("a new stage has been sent already"));
    };
    stage.query_id = uuid::Uuid::new_v4();
    Ok(Arc::new(CoalescePartitionsExec::new(boundary.with_input_stage(Stage::Local(stage))?)))
}

/// Gives each task its part of a scan, and each stage its end. Both would have stopped filters on their way down.
fn made_whole(node: Plan) -> Result<Transformed<Plan>> {
    if let Some(scan) = node.downcast_ref::<ScanExec>().filter(|scan| scan.parts().len() > 1) {
        let parts = scan.parts().map(|part| Arc::new(part) as Plan);
        return Ok(Transformed::yes(Arc::new(DistributedLeafExec::try_new(node.clone(), parts)?)));
    }
    let ([stage], true) = (&node.children()[..], node.is_network_boundary()) else { return Ok(Transformed::no(node)) };
    let ended = |plan: &Plan| operator::physical(Arc::new(TaskEnd(None)), plan.clone());
    // The library looks for these two at the top.
    let stage = match stage.is::<RepartitionExec>() || stage.is::<BroadcastExec>() {
        true => replace_children_if_necessary(Arc::clone(stage), vec![ended(stage.children()[0])])?,
        false => ended(stage),
    };
    replace_children_if_necessary(node, vec![stage]).map(Transformed::yes)
}

#[derive(Clone)]
struct Workers(Arc<[Url]>);

impl Workers {
    /// A stage that needs them all gets them in one order, so that each reads the splits that it has cached.
    fn for_tasks(&self, tasks: usize) -> RouteTasksEventResponse {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        let first = if tasks < self.0.len() { NEXT.fetch_add(tasks, Ordering::Relaxed) % self.0.len() } else { 0 };
        RouteTasksEventResponse::new(self.0.iter().cycle().skip(first).take(tasks).cloned().collect())
    }
}

impl WorkerResolver for Workers {
    fn get_urls(&self) -> Result<Vec<Url>> {
        Ok(self.0.to_vec())
    }
}

/// The library cuts whatever a session's planner gives it.
#[derive(Debug)]
struct Planned(Plan);

#[async_trait]
impl QueryPlanner for Planned {
    async fn create_physical_plan(&self, _: &LogicalPlan, _: &dyn Session) -> Result<Plan> {
        Ok(self.0.clone())
    }
}
