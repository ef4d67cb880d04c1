//! Keeps the sorts that the user wrote. DataFusion drops those that no operator above requires, but Hive scripts
//! sort a subquery to feed `collect_list` or TRANSFORM in order.

use std::sync::Arc;

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_optimizer::output_requirements::OutputRequirementExec;
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::{Distribution, ExecutionPlan};

pub fn keep_sorts(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let required = |node: Arc<dyn ExecutionPlan>| {
        let Some(sort) = node.downcast_ref::<SortExec>() else { return Ok(Transformed::no(node)) };
        let (order, fetch) = (sort.expr().clone().into(), sort.fetch());
        let requirement = OutputRequirementExec::new(node, Some(order), Distribution::SinglePartition, fetch);
        Ok(Transformed::yes(Arc::new(requirement) as _))
    };
    plan.transform_up(required).data()
}
