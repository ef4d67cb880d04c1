//! Chooses how the threads of a hash join share its table.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, PartitionMode};

const SMALL_BUILD_BYTES: u64 = 64 << 20;

pub fn choose_join_mode(plan: Arc<dyn ExecutionPlan>, config: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let choose = |node: Arc<dyn ExecutionPlan>| {
        let join = node.downcast_ref::<HashJoinExec>().filter(|_| config.optimizer.repartition_joins);
        let Some(join) = join else { return Ok(Transformed::no(node)) };
        let shares = skep_formats::bytes_scanned_by(&**join.left()) <= SMALL_BUILD_BYTES;
        let mode = if shares { PartitionMode::CollectLeft } else { PartitionMode::Partitioned };
        join.builder().with_partition_mode(mode).build_exec().map(Transformed::yes)
    };
    plan.transform_up(choose).data()
}
