//! Hides from a join what DataFusion would wrongly take to hold for its output too, and then leave out of a sort.
//!
//! A column that is constant in one input is not once an outer join has added NULLs to it. And two sorted inputs do not give
//! rows that are sorted by the keys of one and then of the other.
//!
//! The reverse harms too: a sort is pushed into the right input and dropped there, as its key is constant, while the
//! join has lost that fact. A window above is then refused for lack of order.

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use datafusion::physical_expr::AcrossPartitions;
use datafusion::physical_expr::expressions::Column;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::sorts::sort::SortExec;
use datafusion::physical_plan::windows::{BoundedWindowAggExec, WindowAggExec};
use datafusion::physical_plan::{
    ExecutionPlan, ExecutionPlanProperties, PlanProperties, replace_children_if_necessary,
};
use skep_formats::Values;

use crate::PortableOperator;
use crate::operator::{self, Operator};

pub fn forget_under_joins(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    // For each finished subtree whose parent is still to come: whether it may be sorted.
    let mut finished = Vec::new();
    let hide = |node: Arc<dyn ExecutionPlan>| {
        let sorted_inputs = finished.split_off(finished.len() - node.children().len());
        finished.push(sorts(&*node) || sorted_inputs.contains(&true));
        let (Some(kind), &[left, right]) = (join_type(&*node), &node.children()[..]) else {
            return Ok(Transformed::no(node));
        };
        let hides_left =
            matches!(kind, JoinType::Right | JoinType::Full) && has_fixed_values(left) || sorted_inputs == [true, true];
        let hides_right =
            matches!(kind, JoinType::Left | JoinType::Full) && has_fixed_values(right) || has_computed_constant(right);
        if !hides_left && !hides_right {
            return Ok(Transformed::no(node));
        }
        let inputs = [(left, hides_left), (right, hides_right)].map(|(input, hides)| {
            if hides { operator::physical(Arc::new(Forget), input.clone()) } else { input.clone() }
        });
        replace_children_if_necessary(node, inputs.into()).map(Transformed::yes)
    };
    plan.transform_up(hide).data()
}

/// A window refuses input that it cannot see to be sorted, and what is known of rows does not pass from worker to worker.
pub fn forget_under_windows(plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
    let hide = |node: Arc<dyn ExecutionPlan>| match node.children()[..] {
        [input] if is_window(&*node) && !is_window(&**input) => {
            let hidden = operator::physical(Arc::new(Forget), input.clone());
            replace_children_if_necessary(node.clone(), vec![hidden]).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    };
    plan.transform_up(hide).data()
}

fn is_window(plan: &dyn ExecutionPlan) -> bool {
    plan.is::<WindowAggExec>() || plan.is::<BoundedWindowAggExec>()
}

fn join_type(plan: &dyn ExecutionPlan) -> Option<JoinType> {
    let hashed = plan.downcast_ref::<HashJoinExec>().map(|join| *join.join_type());
    let looped = || plan.downcast_ref::<NestedLoopJoinExec>().map(|join| *join.join_type());
    hashed.or_else(looped).or_else(|| plan.downcast_ref::<SortMergeJoinExec>().map(SortMergeJoinExec::join_type))
}

/// Two columns that are equal stay so when both become NULL. A column and a constant or an expression do not.
fn has_fixed_values(input: &Arc<dyn ExecutionPlan>) -> bool {
    let known = input.equivalence_properties();
    !known.constants().is_empty()
        || known.eq_group().iter().any(|equal| equal.iter().any(|value| !value.is::<Column>()))
}

/// Such as the result of an aggregate without GROUP BY.
fn has_computed_constant(input: &Arc<dyn ExecutionPlan>) -> bool {
    let constants = input.equivalence_properties().constants();
    constants.iter().any(|it| !matches!(it.across_partitions, AcrossPartitions::Uniform(Some(_))))
}

/// The sorts that windows need are added later.
fn sorts(plan: &dyn ExecutionPlan) -> bool {
    plan.is::<SortExec>() || is_window(plan)
}

#[derive(Debug)]
pub struct Forget;

impl Operator for Forget {
    fn name(&self) -> &'static str {
        "ForgetExec"
    }

    fn portable(&self) -> Option<(PortableOperator, Values)> {
        Some((PortableOperator::Forget, vec![]))
    }

    fn properties(&self, input: &dyn ExecutionPlan) -> Arc<PlanProperties> {
        operator::unordered(input.schema(), input.output_partitioning().partition_count(), input.pipeline_behavior())
    }
}
