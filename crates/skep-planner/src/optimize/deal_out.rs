//! Chooses, for each join on a cluster, between copying its build side to every worker and dealing out both sides by key.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};
use datafusion::physical_plan::projection::ProjectionExec;

use super::estimate::Estimator;
use super::sieve::Sieves;
use crate::Planner;
use crate::operator::{self, Operator};

/// Putting a row into a join's table costs about as much as dealing out so many.
const DEALT_ROWS_PER_BUILT: f64 = 6.0;
/// In all copies together. So few are not worth two more stages.
const FEW_ROWS: f64 = 500_000.0;

/// Marks the joins to deal out, while there are still estimates to go by.
pub fn for_workers(planner: &Planner, plan: LogicalPlan, workers: usize) -> Result<LogicalPlan> {
    let estimator = Estimator::new(planner, &plan);
    let mut sieves = Sieves::new(&estimator, &plan)?;
    let mark = |node| {
        let LogicalPlan::Join(mut join) = node else { return Ok(Transformed::no(node)) };
        if join.on.is_empty() || join.null_aware {
            return Ok(Transformed::no(LogicalPlan::Join(join)));
        }
        // These give a row of the build side by whether it matched anywhere, which no copy of it can know.
        use JoinType::*;
        let needs_all_matches = matches!(join.join_type, Left | Full | LeftSemi | LeftAnti | LeftMark);
        let copied = estimator.rows(&join.left) * (workers - 1) as f64;
        let is_dealt_out =
            needs_all_matches || copied > FEW_ROWS && copied * DEALT_ROWS_PER_BUILT > estimator.rows(&join.right);
        sieves.add_to(&mut join, is_dealt_out)?;
        if is_dealt_out {
            let schema = join.left.schema().clone();
            join.left = Arc::new(operator::logical(Arc::new(DealOut), Arc::unwrap_or_clone(join.left), schema));
        }
        Ok(Transformed::yes(LogicalPlan::Join(join)))
    };
    plan.transform_up(mark).data()
}

/// Acts on the marks, and removes them.
pub fn deal_out_joins(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let is_mark = |plan: &dyn ExecutionPlan| operator::of::<DealOut>(plan).is_some();
    let deal_out = |node: Arc<dyn ExecutionPlan>| match node.downcast_ref::<HashJoinExec>() {
        Some(join) => {
            // DataFusion computes the keys that are not plain columns between the two.
            let build = join.left().downcast_ref::<ProjectionExec>().map_or(join.left(), ProjectionExec::input);
            let is_marked = is_mark(&**build);
            let mode = if is_marked { PartitionMode::Partitioned } else { PartitionMode::CollectLeft };
            join.builder().with_partition_mode(mode).build_exec().map(Transformed::yes)
        }
        None => Ok(Transformed::no(node)),
    };
    let unmark = |node: Arc<dyn ExecutionPlan>| {
        Ok(if is_mark(&*node) { Transformed::yes(node.children()[0].clone()) } else { Transformed::no(node) })
    };
    plan.transform_up(deal_out)?.data.transform_up(unmark).data()
}

#[derive(Debug)]
pub struct DealOut;

impl Operator for DealOut {
    fn name(&self) -> &'static str {
        "DealOutExec"
    }
}
