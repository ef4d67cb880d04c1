//! Filters a scan by a join's keys when the two will run in different stages, so that the join cannot do it itself.
//!
//! ```text
//! (filtered part ⋈ …) ⋈ sums of lineitem      (filtered part ⋈ …) ⋈ sums of (lineitem whose key is in filtered part)
//! ```

use std::sync::Arc;

use datafusion::common::{Column, JoinConstraint, JoinType, NullEquality};
use datafusion::logical_expr::{Expr, Join, LogicalPlan};
use skep_functions::from_datafusion;
use skep_types::Result;

use super::estimate::{Estimator, files_of};
use crate::plans;

/// The small table is read a second time, which must cost much less than the rows that it saves.
const SMALLER_BY: f64 = 10.0;

pub fn with_sieves(estimator: &Estimator, mut join: Join, is_dealt_out: bool) -> Result<Join> {
    let drops_unmatched = matches!(
        join.join_type,
        JoinType::Inner | JoinType::Left | JoinType::LeftSemi | JoinType::LeftAnti | JoinType::RightSemi
    );
    if !drops_unmatched || join.null_aware || join.null_equality == NullEquality::NullEqualsNull {
        return Ok(join);
    }
    for (build, probe) in join.on.clone() {
        if let Some(keys) = build.try_as_col().and_then(|key| origin(&join.left, key))
            && let Some(key) = probe.try_as_col()
            && let Some(sieved) = (Sieve { estimator, keys }).under(&join.right, key, is_dealt_out)?
        {
            join.right = Arc::new(sieved);
        }
    }
    Ok(join)
}

/// A scan that gives every value of the column, and maybe more, with its name for the column.
fn origin<'p>(plan: &'p LogicalPlan, column: &'p Column) -> Option<(&'p LogicalPlan, &'p Column)> {
    match plan {
        LogicalPlan::TableScan(scan) => {
            (scan.fetch.is_none() && !scan.filters.iter().any(Expr::is_volatile)).then_some((plan, column))
        }
        _ => {
            let (input, column) = source(plan, column)?;
            origin(input, column)
        }
    }
}

/// The input whose column this one is, for the nodes below which rows can be dropped by its value.
fn source<'p>(plan: &'p LogicalPlan, column: &'p Column) -> Option<(&'p LogicalPlan, &'p Column)> {
    let defined_by = |values: &'p [Expr]| match values.get(plan.schema().maybe_index_of_column(column)?)? {
        Expr::Alias(alias) => alias.expr.try_as_col(),
        value => value.try_as_col(),
    };
    let column = match plan {
        LogicalPlan::Projection(projection) => defined_by(&projection.expr)?,
        LogicalPlan::Aggregate(groups) if !matches!(groups.group_expr[..], [Expr::GroupingSet(_)]) => {
            defined_by(&groups.group_expr)?
        }
        LogicalPlan::Filter(_) => column,
        LogicalPlan::Join(join) if join.join_type == JoinType::Inner => column,
        _ => return None,
    };
    plan.inputs().into_iter().find(|input| plans::has_column(input, column)).map(|input| (input, column))
}

struct Sieve<'a> {
    estimator: &'a Estimator<'a>,
    keys: (&'a LogicalPlan, &'a Column),
}

impl Sieve<'_> {
    /// `is_beyond_shuffle` says whether one lies between the join and `plan`.
    fn under(&self, plan: &LogicalPlan, key: &Column, is_beyond_shuffle: bool) -> Result<Option<LogicalPlan>> {
        if matches!(plan, LogicalPlan::TableScan(_)) {
            return if is_beyond_shuffle && self.pays(plan, key) { self.over(plan, key).map(Some) } else { Ok(None) };
        }
        let Some((input, key)) = source(plan, key) else { return Ok(None) };
        let is_beyond_shuffle = is_beyond_shuffle || matches!(plan, LogicalPlan::Aggregate(_));
        let Some(sieved) = self.under(input, key, is_beyond_shuffle)? else { return Ok(None) };
        plans::with_input(plan, input, sieved).map(Some)
    }

    fn pays(&self, scan: &LogicalPlan, key: &Column) -> bool {
        let bytes = |plan: &LogicalPlan| match plan {
            LogicalPlan::TableScan(scan) => files_of(scan).map_or(0.0, |files| files.bytes() as f64),
            _ => 0.0,
        };
        let values = || self.estimator.key(&key.clone().into(), self.estimator.rows(scan)).distinct;
        bytes(self.keys.0) * SMALLER_BY < bytes(scan) && self.estimator.rows(self.keys.0) * SMALLER_BY < values()
    }

    fn over(&self, scan: &LogicalPlan, key: &Column) -> Result<LogicalPlan> {
        let wanted = Expr::Column(self.keys.1.clone());
        let keys = plans::project(self.keys.0.clone(), vec![wanted.clone()])?;
        let (on, nulls) = (vec![(wanted, key.clone().into())], NullEquality::NullEqualsNothing);
        let (keys, scan) = (Arc::new(keys), Arc::new(scan.clone()));
        let join = Join::try_new(keys, scan, on, None, JoinType::RightSemi, JoinConstraint::On, nulls, false);
        join.map(LogicalPlan::Join).map_err(from_datafusion)
    }
}
