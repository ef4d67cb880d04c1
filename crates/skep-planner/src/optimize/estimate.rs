//! How many rows a plan gives, and how many values a column has.

use std::collections::HashMap;

use datafusion::common::tree_node::{TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, JoinType, NullEquality};
use datafusion::datasource::source_as_provider;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::utils::split_conjunction;
use datafusion::logical_expr::{BinaryExpr, Expr, FetchType, Join, LogicalPlan, Operator, TableScan};
use skep_formats::TableFiles;

use crate::{Planner, plans};

/// The share of rows that pass a condition about which nothing is known.
pub const UNKNOWN_SELECTIVITY: f64 = 0.3;
const UNKNOWN_ROWS: f64 = 1000.0;
const FEW_ROWS: f64 = 4.0;

/// A file that cannot be read gives no estimate. The scan will report it.
pub struct Estimator<'a> {
    planner: &'a Planner,
    /// The table column behind each name that has one.
    origins: HashMap<String, (TableFiles, usize)>,
}

/// What is known of the values on one side of an equality.
#[derive(Clone, Copy)]
pub struct Key {
    pub distinct: f64,
    /// Of the table that it comes from, before any filter.
    pub table_rows: f64,
}

impl<'a> Estimator<'a> {
    pub fn new(planner: &'a Planner, plan: &LogicalPlan) -> Self {
        let mut nodes = Vec::new();
        let _ = plan.apply(|node| {
            nodes.push(node);
            Ok(TreeNodeRecursion::Continue)
        });
        let mut origins = HashMap::new();
        for node in nodes.into_iter().rev() {
            if let LogicalPlan::TableScan(scan) = node
                && let Some(files) = files_of(scan)
            {
                let in_table = |at: usize| scan.projection.as_ref().map_or(at, |kept| kept[at]);
                let fields = scan.projected_schema.fields().iter().enumerate();
                origins.extend(fields.map(|(at, field)| (field.name().clone(), (files.clone(), in_table(at)))));
            } else if let LogicalPlan::Projection(projection) = node {
                for value in &projection.expr {
                    if let Expr::Alias(alias) = value
                        && let Some(origin) = origin_in(&origins, &alias.expr).cloned()
                    {
                        origins.insert(alias.name.clone(), origin);
                    }
                }
            }
        }
        Self { planner, origins }
    }

    pub fn rows(&self, plan: &LogicalPlan) -> f64 {
        let input = || plan.inputs().into_iter().map(|input| self.rows(input)).sum::<f64>();
        let rows = match plan {
            LogicalPlan::TableScan(scan) => self.scanned_rows(scan).unwrap_or(UNKNOWN_ROWS),
            LogicalPlan::Values(values) => values.values.len() as f64,
            LogicalPlan::Filter(filter) => {
                input()
                    * split_conjunction(&filter.predicate).into_iter().map(|it| self.selectivity(it)).product::<f64>()
            }
            LogicalPlan::Aggregate(aggregate) if aggregate.group_expr.is_empty() => 1.0,
            LogicalPlan::Aggregate(aggregate) => {
                let rows = input();
                rows.min(aggregate.group_expr.iter().map(|key| self.key(key, rows).distinct).product())
            }
            LogicalPlan::Limit(limit) if let Ok(FetchType::Literal(Some(rows))) = limit.get_fetch_type() => {
                input().min(rows as f64)
            }
            LogicalPlan::Join(join) => self.joined_rows(join),
            _ => input(),
        };
        rows.max(1.0)
    }

    fn scanned_rows(&self, scan: &TableScan) -> Option<f64> {
        let files = files_of(scan)?;
        let rows = files.estimate_rows().ok()?;
        if scan.filters.is_empty() {
            return Some(rows);
        }
        let schema = DFSchema::try_from(scan.source.schema()).ok()?;
        let physical =
            |it: &Expr| self.planner.runtime.one_thread.create_physical_expr(unnormalize_col(it.clone()), &schema).ok();
        Some(rows * files.estimate_selectivity(scan.filters.iter().map(physical).collect::<Option<_>>()?).ok()?)
    }

    fn selectivity(&self, condition: &Expr) -> f64 {
        match condition {
            Expr::IsNotNull(_) | Expr::BinaryExpr(BinaryExpr { op: Operator::NotEq, .. }) => 0.9,
            _ => UNKNOWN_SELECTIVITY,
        }
    }

    /// Whether the pairs of rows with equal keys may be many more than the rows.
    pub fn may_multiply(&self, conditions: &[Expr], left_input: &LogicalPlan, left: f64, right: f64) -> bool {
        let (keys, _) = self.keys_of(conditions, left_input, left, right);
        let mut values = conditions.iter().filter_map(equated).flat_map(|(a, b)| [a, b]);
        let is_guess = values.any(|value| origin_in(&self.origins, value).is_none());
        left.min(right) > FEW_ROWS && (is_guess || left * right * key_selectivity(&keys) > FEW_ROWS * (left + right))
    }

    /// Also returns the share of pairs that pass the other conditions.
    fn keys_of(&self, conditions: &[Expr], left_input: &LogicalPlan, left: f64, right: f64) -> (Vec<[Key; 2]>, f64) {
        let (mut keys, mut others) = (Vec::new(), 1.0);
        for condition in conditions {
            match equated(condition) {
                Some((a, b)) if a.column_refs().iter().all(|it| plans::has_column(left_input, it)) => {
                    keys.push([self.key(a, left), self.key(b, right)]);
                }
                Some((a, b)) => keys.push([self.key(b, left), self.key(a, right)]),
                None => others *= self.selectivity(condition),
            }
        }
        (keys, others)
    }

    fn joined_rows(&self, join: &Join) -> f64 {
        let (left, right) = (self.rows(&join.left), self.rows(&join.right));
        let (keys, others) = self.keys_of(&conditions_of(join), &join.left, left, right);
        let matches = left * right * key_selectivity(&keys) * others;
        let matching = |side: usize| {
            keys.iter().map(|pair| pair[1 - side].distinct / pair[side].distinct).fold(1.0, f64::min) * others
        };
        match join.join_type {
            JoinType::Inner => matches,
            JoinType::Left => matches.max(left),
            JoinType::Right => matches.max(right),
            JoinType::Full => matches.max(left).max(right),
            JoinType::LeftSemi => left * matching(0),
            JoinType::RightSemi => right * matching(1),
            JoinType::LeftAnti => left * (1.0 - matching(0)).max(UNKNOWN_SELECTIVITY),
            JoinType::RightAnti => right * (1.0 - matching(1)).max(UNKNOWN_SELECTIVITY),
            JoinType::LeftMark => left,
            JoinType::RightMark => right,
        }
    }

    /// `rows` is how many rows hold the value.
    pub fn key(&self, value: &Expr, rows: f64) -> Key {
        let known = origin_in(&self.origins, value).and_then(|(files, column)| {
            Some(Key {
                distinct: files.estimate_distinct(*column).ok()?.min(rows),
                table_rows: files.estimate_rows().ok()?,
            })
        });
        known.unwrap_or(Key { distinct: rows, table_rows: rows })
    }
}

/// The share of all pairs of rows that agree on every key.
pub fn key_selectivity(keys: &[[Key; 2]]) -> f64 {
    let values = keys.iter().map(|[left, right]| left.distinct.max(right.distinct));
    // The columns of a compound key are not independent: together they have no more values than their table has rows.
    let rows = keys.iter().map(|[left, right]| left.table_rows.min(right.table_rows)).fold(1.0, f64::max);
    1.0 / values.clone().product::<f64>().min(values.fold(rows, f64::max)).max(1.0)
}

/// The two sides of a condition that a hash join can use.
pub fn equated(condition: &Expr) -> Option<(&Expr, &Expr)> {
    match condition {
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Eq | Operator::IsNotDistinctFrom, right }) => {
            (left.any_column_refs() && right.any_column_refs()).then_some((left, right))
        }
        _ => None,
    }
}

/// Everything that a join requires of a pair of rows.
pub fn conditions_of(join: &Join) -> Vec<Expr> {
    let (left, right): (Vec<_>, Vec<_>) = join.on.iter().cloned().unzip();
    let keys = match join.null_equality {
        NullEquality::NullEqualsNull => plans::all_same(&left, &right),
        NullEquality::NullEqualsNothing => left.into_iter().zip(right).map(|(a, b)| a.eq(b)).collect(),
    };
    keys.into_iter().chain(join.filter.iter().flat_map(split_conjunction).cloned()).collect()
}

/// A function of one column is taken to have that column's values.
fn origin_in<'o>(origins: &'o HashMap<String, (TableFiles, usize)>, value: &Expr) -> Option<&'o (TableFiles, usize)> {
    let columns = value.column_refs();
    origins.get(&columns.iter().next().filter(|_| columns.len() == 1)?.name)
}

fn files_of(scan: &TableScan) -> Option<TableFiles> {
    source_as_provider(&scan.source).ok()?.downcast_ref::<TableFiles>().cloned()
}
