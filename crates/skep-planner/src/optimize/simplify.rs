//! DataFusion's simplifier, kept from treating two IN lists of one value as sets.
//!
//! That forgets NULL: it makes `a NOT IN (1) OR a NOT IN (2)` true, also where `a` is NULL. It does not look through an
//! alias, so each list wears one meanwhile, as does each chain of `=` and OR, which it would turn into a list.

use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::{BinaryExpr, Expr, LogicalPlan, Operator};
use datafusion::optimizer::simplify_expressions::SimplifyExpressions;
use datafusion::optimizer::{ApplyOrder, OptimizerConfig, OptimizerRule};

const FENCE: &str = "list fence";

#[derive(Debug)]
pub struct Simplify;

impl OptimizerRule for Simplify {
    fn name(&self) -> &str {
        "Simplify"
    }

    fn apply_order(&self) -> Option<ApplyOrder> {
        Some(ApplyOrder::BottomUp)
    }

    fn rewrite(&self, node: LogicalPlan, config: &dyn OptimizerConfig) -> Result<Transformed<LogicalPlan>> {
        let fenced = node.map_expressions(|value| value.transform_up(|part| Ok(fence(part))))?;
        let simplified = SimplifyExpressions::new().rewrite(fenced.data, config)?;
        if !fenced.transformed {
            return Ok(simplified);
        }
        simplified.data.map_expressions(|value| value.transform_up(|part| Ok(Transformed::yes(unfenced(part)))))
    }
}

/// Its parts have their fences already, and give them up if they join a larger list.
fn fence(value: Expr) -> Transformed<Expr> {
    let list = match value {
        Expr::InList(_) if value.any_column_refs() => value,
        Expr::Not(list) if behind_fence(&list).is_some() => Expr::Not(Box::new(unfenced(*list))),
        Expr::BinaryExpr(BinaryExpr { left, op: Operator::Or, right }) if is_member(&left) && is_member(&right) => {
            unfenced(*left).or(unfenced(*right))
        }
        _ => return Transformed::no(value),
    };
    Transformed::yes(list.alias(FENCE))
}

fn is_member(test: &Expr) -> bool {
    let is_equality = matches!(test, Expr::BinaryExpr(BinaryExpr { op: Operator::Eq, .. }));
    behind_fence(test).map_or(is_equality, |list| !matches!(list, Expr::Not(_)))
}

fn behind_fence(value: &Expr) -> Option<&Expr> {
    match value {
        Expr::Alias(alias) if alias.name == FENCE => Some(&alias.expr),
        _ => None,
    }
}

fn unfenced(value: Expr) -> Expr {
    if behind_fence(&value).is_some() { value.unalias() } else { value }
}
