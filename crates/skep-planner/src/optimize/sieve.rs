//! Filters a scan by a join's keys when the two run in different stages.
//!
//! The tasks of the build side post their keys to the server. A join asks for its probe side only after that, and the
//! scan's tasks then fetch them. If some are missing, or too many, the scan goes without, which costs only time.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat;
use arrow::datatypes::DataType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, JoinType, NullEquality};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::execution::memory_pool::MemoryConsumer;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, ExprSchemable, Join, LogicalPlan};
use datafusion::physical_expr::PhysicalExprRef;
use datafusion::physical_expr::expressions::{DynamicFilterPhysicalExpr, col, lit};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{ExecutionPlan, ExecutionPlanProperties};
use futures::TryStreamExt;
use serde::{Deserialize, Serialize};
use skep_formats::{ScanExec, Values};
use skep_functions::to_datafusion;
use tokio::sync::OnceCell;

use super::KeyCollector;
use super::estimate::Estimator;
use crate::cluster::{Board, MOST_POSTED_KEYS};
use crate::operator::{self, Operator};
use crate::{PortableOperator, plans};

pub struct Sieves<'a> {
    estimator: &'a Estimator<'a>,
    /// The columns of every scan. A subquery's copy of its outer query has the same ones.
    scanned: Vec<Column>,
    count: usize,
}

impl<'a> Sieves<'a> {
    pub fn new(estimator: &'a Estimator<'a>, plan: &LogicalPlan) -> Result<Self> {
        let mut scanned = Vec::new();
        plan.apply(|node| {
            scanned
                .extend(matches!(node, LogicalPlan::TableScan(_)).then(|| node.schema().columns()).unwrap_or_default());
            Ok(TreeNodeRecursion::Continue)
        })?;
        Ok(Self { estimator, scanned, count: 0 })
    }

    pub fn add_to(&mut self, join: &mut Join, is_dealt_out: bool) -> Result<()> {
        use JoinType::*;
        let drops_unmatched = matches!(join.join_type, Inner | Left | LeftSemi | LeftAnti | RightSemi);
        if !drops_unmatched || join.null_aware || join.null_equality == NullEquality::NullEqualsNull {
            return Ok(());
        }
        let keys = self.estimator.rows(&join.left);
        for (build, probe) in &join.on {
            if let (Some(key), Some(probe)) = (build.try_as_col(), probe.try_as_col())
                && matches!(build.get_type(join.left.schema())?, DataType::Int32 | DataType::Int64 | DataType::Date32)
                && let Some((scan, column)) = scan_beyond_shuffle(&join.right, probe, is_dealt_out)
                && self.scanned.iter().filter(|it| it.name == column.name).count() == 1
                && 2.0 * keys < self.estimator.rows(scan).min(MOST_POSTED_KEYS as f64)
            {
                self.count += 1;
                let post = PostKeys { set: self.count, key: key.name.clone(), scanned: column.name.clone() };
                join.left = Arc::new(posting(&join.left, key, post)?);
            }
        }
        Ok(())
    }
}

/// The scan whose rows can be dropped by their value of `column`, and its name for it.
fn scan_beyond_shuffle<'p>(
    plan: &'p LogicalPlan,
    column: &'p Column,
    is_beyond: bool,
) -> Option<(&'p LogicalPlan, &'p Column)> {
    let defined_by = |values: &'p [Expr]| match values.get(plan.schema().maybe_index_of_column(column)?)? {
        Expr::Alias(alias) => alias.expr.try_as_col(),
        value => value.try_as_col(),
    };
    let (column, is_beyond) = match plan {
        LogicalPlan::TableScan(scan) => return (is_beyond && scan.fetch.is_none()).then_some((plan, column)),
        LogicalPlan::Projection(projection) => (defined_by(&projection.expr)?, is_beyond),
        LogicalPlan::Aggregate(groups) if !matches!(groups.group_expr[..], [Expr::GroupingSet(_)]) => {
            (defined_by(&groups.group_expr)?, true)
        }
        LogicalPlan::Filter(_) | LogicalPlan::Join(Join { join_type: JoinType::Inner, .. }) => (column, is_beyond),
        _ => return None,
    };
    scan_beyond_shuffle(plan.inputs().into_iter().find(|input| plans::has_column(input, column))?, column, is_beyond)
}

/// Posts below the joins that only drop rows. They may run in one stage with this join, and end too late for its scan.
fn posting(plan: &LogicalPlan, key: &Column, post: PostKeys) -> Result<LogicalPlan> {
    let only_drops = match plan {
        LogicalPlan::Join(join) => matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti),
        LogicalPlan::Projection(_) => true,
        _ => operator::input_of::<super::deal_out::DealOut>(plan).is_some(),
    };
    match plan.inputs().first().filter(|input| only_drops && plans::has_column(input, key)) {
        Some(input) => plans::with_input(plan, input, posting(input, key, post)?).map_err(to_datafusion),
        None => Ok(operator::logical(Arc::new(post), plan.clone(), plan.schema().clone())),
    }
}

/// Makes each scan fetch the keys that are posted for it. Done earlier, this would stop other filters on their way down.
pub fn fetch_keys(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let mut posts = Vec::new();
    plan.apply(|node| {
        posts.extend(operator::of::<PostKeys>(&**node).cloned());
        Ok(TreeNodeRecursion::Continue)
    })?;
    let fetch = |node: Arc<dyn ExecutionPlan>| {
        let Some(mut scan) = node.downcast_ref::<ScanExec>().cloned() else { return Ok(Transformed::no(node)) };
        let (schema, mut fetches) = (node.schema(), Vec::new());
        for (post, key) in posts.iter().filter_map(|post| Some((post, col(&post.scanned, &schema).ok()?))) {
            let filter: PhysicalExprRef = Arc::new(DynamicFilterPhysicalExpr::new(vec![key.clone()], lit(true)));
            scan = scan.with_hint(filter.clone());
            fetches.push(FetchKeys::new(post.set, [key.clone(), key, filter].map(|it| (it, schema.clone())).into()));
        }
        let fetching = |input, fetch| operator::physical(Arc::new(fetch), input);
        Ok(Transformed::yes(fetches.into_iter().fold(Arc::new(scan) as Arc<dyn ExecutionPlan>, fetching)))
    };
    if posts.is_empty() { Ok(plan) } else { plan.transform_up(fetch).data() }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostKeys {
    set: usize,
    key: String,
    /// The column of the scan that they are for.
    scanned: String,
}

impl Operator for PostKeys {
    fn name(&self) -> &'static str {
        "PostKeysExec"
    }

    fn detail(&self) -> Option<String> {
        Some(format!("{} for {}", self.key, self.scanned))
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::PostKeys(self.clone()), vec![]))
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = input.execute(partition, context.clone())?;
        let Some(board) = context.session_config().get_extension::<Board>() else { return Ok(rows) };
        let (schema, partitions) = (input.schema(), input.output_partitioning().partition_count());
        let (key, set) = (schema.index_of(&self.key)?, self.set);
        let start = (rows, vec![RecordBatch::new_empty(schema.clone()).column(key).clone()], 0);
        let batches = futures::stream::try_unfold(start, move |(mut rows, mut keys, count): (_, Vec<ArrayRef>, _)| {
            let (board, context) = (board.clone(), context.clone());
            async move {
                let has_all = count <= MOST_POSTED_KEYS;
                let Some(batch) = rows.try_next().await? else {
                    if has_all {
                        let keys = concat(&keys.iter().map(AsRef::as_ref).collect::<Vec<_>>())?;
                        board.0.post(set, (partition, partitions), keys, &context).await;
                    }
                    return Ok(None);
                };
                if has_all {
                    keys.push(batch.column(key).clone())
                } else {
                    keys.clear()
                }
                let count = count + batch.num_rows();
                Ok(Some((batch, (rows, keys, count))))
            }
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(schema, batches)))
    }
}

#[derive(Debug)]
pub struct FetchKeys {
    set: usize,
    collector: KeyCollector,
    fetched: OnceCell<()>,
}

impl FetchKeys {
    /// `values` are those of a [`KeyCollector`].
    pub fn new(set: usize, values: Values) -> Self {
        Self { set, collector: KeyCollector { values, nulls_match: false }, fetched: OnceCell::new() }
    }

    async fn fetch(&self, context: &TaskContext) -> Result<()> {
        let Some(board) = context.session_config().get_extension::<Board>() else { return Ok(()) };
        let Some(keys) = board.0.fetch(self.set).await else { return Ok(()) };
        self.collector.publish(vec![keys], &MemoryConsumer::new(self.name()).register(context.memory_pool()))
    }
}

impl Operator for FetchKeys {
    fn name(&self) -> &'static str {
        "FetchKeysExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::FetchKeys { set: self.set }, self.collector.values.clone()))
    }

    fn execute(
        self: Arc<Self>,
        input: &Arc<dyn ExecutionPlan>,
        partition: usize,
        context: Arc<TaskContext>,
    ) -> Result<SendableRecordBatchStream> {
        let rows = input.execute(partition, context.clone())?;
        let start = async move { self.fetched.get_or_try_init(|| self.fetch(&context)).await.map(|()| rows) };
        Ok(Box::pin(RecordBatchStreamAdapter::new(input.schema(), futures::stream::once(start).try_flatten())))
    }
}
