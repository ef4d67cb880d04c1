//! Orders inner joins by estimated size, and puts the smaller input of every join on the left, which is the side
//! that DataFusion holds in memory.
//!
//! ```text
//! (lineitem × part) ⋈ orders      (part ⋈ lineitem) ⋈ orders
//! ```

use std::sync::Arc;

use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::logical_expr::{Expr, Join, LogicalPlan, Operator};
use skep_functions::{from_datafusion, to_datafusion};
use skep_types::{Error, Result};

use super::estimate::{Estimator, Key, UNKNOWN_SELECTIVITY, conditions_of, equated, key_selectivity};
use crate::plans;

pub fn order_joins(estimator: &Estimator, plan: LogicalPlan) -> Result<LogicalPlan> {
    let LogicalPlan::Join(join) = plan else {
        let ordered =
            plan.map_children(|input| order_joins(estimator, input).map(Transformed::yes).map_err(to_datafusion));
        return ordered.map(|ordered| ordered.data).map_err(from_datafusion);
    };
    let columns = join.schema.columns().into_iter().map(Expr::Column).collect();
    let ordered =
        if join.join_type == JoinType::Inner { order_inner(estimator, join)? } else { choose_sides(estimator, join)? };
    if plans::columns(&ordered) == columns { Ok(ordered) } else { plans::project(ordered, columns) }
}

fn choose_sides(estimator: &Estimator, join: Join) -> Result<LogicalPlan> {
    let conditions = conditions_of(&join);
    let left = order_joins(estimator, Arc::unwrap_or_clone(join.left))?;
    let right = order_joins(estimator, Arc::unwrap_or_clone(join.right))?;
    let join_to =
        |left: &LogicalPlan| smaller_on_the_left(estimator, left.clone(), join.join_type, right.clone(), &conditions);
    let is_filter = matches!(join.join_type, JoinType::LeftSemi | JoinType::LeftAnti);
    if !is_filter || conditions.iter().any(Expr::is_volatile) {
        return join_to(&left);
    }

    // It only drops rows, so it goes down through inner joins to where they are fewest.
    let used: Vec<_> =
        conditions.iter().flat_map(Expr::column_refs).filter(|it| plans::has_column(&left, it)).collect();
    let path: Vec<_> = std::iter::successors(Some(&left), |plan| {
        let lets_through = match plan {
            LogicalPlan::Join(join) => join.join_type == JoinType::Inner,
            LogicalPlan::Projection(projection) => projection.expr.iter().all(|it| it.try_as_col().is_some()),
            _ => false,
        };
        let has_all = |input: &&LogicalPlan| lets_through && used.iter().all(|it| plans::has_column(input, it));
        plan.inputs().into_iter().find(has_all)
    })
    .collect();
    let rows: Vec<_> = path.iter().map(|plan| estimator.rows(plan)).collect();
    let best = (0..path.len()).min_by(|a, b| rows[*a].total_cmp(&rows[*b])).unwrap_or(0);
    path[..=best].windows(2).rev().try_fold(join_to(path[best])?, |new, pair| plans::with_input(pair[0], pair[1], new))
}

fn smaller_on_the_left(
    estimator: &Estimator,
    left: LogicalPlan,
    kind: JoinType,
    mut right: LogicalPlan,
    conditions: &[Expr],
) -> Result<LogicalPlan> {
    // These ask only whether a match exists, but DataFusion goes through every match.
    let asks_for_any = matches!(kind, JoinType::LeftSemi | JoinType::LeftAnti | JoinType::LeftMark);
    let (left_rows, mut right_rows) = (estimator.rows(&left), estimator.rows(&right));
    let is_grouped = matches!(right, LogicalPlan::Aggregate(_));
    if asks_for_any && !is_grouped && estimator.may_multiply(conditions, &left, left_rows, right_rows) {
        let is_compared = |column: &Expr| conditions.iter().any(|it| plans::contains(it, |part| part == column));
        let compared: Vec<_> = plans::columns(&right).into_iter().filter(is_compared).collect();
        if !compared.is_empty() {
            right = plans::aggregate(right, compared, vec![])?;
            right_rows = estimator.rows(&right);
        }
    }
    if left_rows < right_rows {
        plans::join(left, kind, right, conditions.to_vec())
    } else {
        plans::join(right, kind.swap(), left, conditions.to_vec())
    }
}

/// Inputs that are joined already.
struct Part {
    plan: LogicalPlan,
    rows: f64,
    inputs: Vec<usize>,
}

struct Condition {
    test: Expr,
    inputs: Vec<usize>,
    /// If it equates a value of one input with a value of another.
    keys: Option<[(usize, Key); 2]>,
}

/// Always joins the two parts whose result is smallest, and makes a cross product only when nothing else is left.
fn order_inner(estimator: &Estimator, join: Join) -> Result<LogicalPlan> {
    let (mut inputs, mut tests) = (Vec::new(), Vec::new());
    flatten(LogicalPlan::Join(join), &mut inputs, &mut tests);
    let part = |(at, input)| {
        let plan = order_joins(estimator, input)?;
        Ok(Part { rows: estimator.rows(&plan), plan, inputs: vec![at] })
    };
    let mut parts = inputs.into_iter().enumerate().map(part).collect::<Result<Vec<_>>>()?;
    let inputs_of = |value: &Expr| -> Vec<_> {
        let columns = value.column_refs();
        (0..parts.len()).filter(|at| columns.iter().any(|it| plans::has_column(&parts[*at].plan, it))).collect()
    };
    let key = |value: &Expr| match inputs_of(value)[..] {
        // With two inputs there is no order to choose, and no need to sample the keys.
        [input] if parts.len() > 2 => Some((input, estimator.key(value, parts[input].rows))),
        _ => None,
    };
    let condition = |test: Expr| {
        let keys = equated(&test).and_then(|(left, right)| Some([key(left)?, key(right)?]));
        Condition { inputs: inputs_of(&test), keys, test }
    };
    let mut conditions: Vec<_> = tests.into_iter().map(condition).collect();

    while parts.len() > 1 {
        let pairs = (0..parts.len()).flat_map(|second| (0..second).map(move |first| (first, second)));
        let costs = pairs.map(|(first, second)| (join_size(&parts[first], &parts[second], &conditions), first, second));
        let Some(((_, rows), first, second)) = costs.min_by(|(a, ..), (b, ..)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))
        else {
            break;
        };
        let (second, first) = (parts.remove(second), parts.remove(first));
        let inputs = [&first.inputs[..], &second.inputs].concat();
        let ready = conditions.extract_if(.., |condition| condition.inputs.iter().all(|input| inputs.contains(input)));
        let (small, large) = if first.rows < second.rows { (first, second) } else { (second, first) };
        let plan = plans::join(small.plan, JoinType::Inner, large.plan, ready.map(|it| it.test).collect::<Vec<_>>())?;
        parts.push(Part { plan, rows, inputs });
    }
    parts.pop().map(|part| part.plan).ok_or_else(|| Error::internal("a join has no input"))
}

/// Whether joining the two compares every pair of many rows, and how many rows it gives.
fn join_size(first: &Part, second: &Part, conditions: &[Condition]) -> (bool, f64) {
    let is_in = |part: &Part, input: &usize| part.inputs.contains(input);
    let links =
        conditions.iter().filter(|it| it.inputs.iter().all(|input| is_in(first, input) || is_in(second, input)));
    let (mut keys, mut others, mut is_linked) = (Vec::new(), 1.0, false);
    for condition in links {
        is_linked |= condition.inputs.len() > 1;
        let within = |(input, key): (usize, Key)| {
            let part = if is_in(first, &input) { first } else { second };
            Key { distinct: key.distinct.min(part.rows), ..key }
        };
        match condition.keys {
            Some(pair) if pair[0].0 != pair[1].0 => keys.push(pair.map(within)),
            _ => others *= UNKNOWN_SELECTIVITY,
        }
    }
    let is_product = keys.is_empty() && !(is_linked && first.rows.min(second.rows) < 2.0);
    (is_product, (first.rows * second.rows * key_selectivity(&keys) * others).max(1.0))
}

/// An outer join is as good as an inner one if an equality above it drops the rows that it fills with NULLs.
fn is_inner_under(join: &Join, conditions: &[Expr]) -> bool {
    let optional = match join.join_type {
        JoinType::Left => &join.right,
        JoinType::Right => &join.left,
        other => return other == JoinType::Inner,
    };
    let is_optional = |value: &Expr| value.try_as_col().is_some_and(|column| plans::has_column(optional, column));
    conditions.iter().any(|condition| {
        matches!(condition, Expr::BinaryExpr(it) if it.op == Operator::Eq && (is_optional(&it.left) || is_optional(&it.right)))
    })
}

fn flatten(plan: LogicalPlan, inputs: &mut Vec<LogicalPlan>, conditions: &mut Vec<Expr>) {
    match plan {
        LogicalPlan::Join(join) if is_inner_under(&join, conditions) => {
            conditions.extend(conditions_of(&join));
            flatten(Arc::unwrap_or_clone(join.left), inputs, conditions);
            flatten(Arc::unwrap_or_clone(join.right), inputs, conditions);
        }
        input => inputs.push(input),
    }
}
