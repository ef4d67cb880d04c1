//! The binder: resolves names and types, and builds the logical plan. Each clause has a file, and [`select`] shows
//! the order in which they apply.

mod call;
mod expr;
mod feed;
mod from;
mod group;
mod insert;
mod lateral;
mod limits;
mod literal;
mod query;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod table;
mod transform;
mod values;
mod window;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use datafusion::logical_expr::{Expr, LogicalPlan};
use skep_formats::Options;
use skep_functions::{Context, Typed};
use skep_hiveql::ast;
use skep_metastore::TableName;
use skep_types::{Error, HiveType, Result};

use crate::plans::{self, Names};
use crate::{Catalog, OutputColumn, Planner};
pub use feed::{Batches, Feed, is_fed};
pub use insert::partition_text;
use limits::Limits;
use scope::{Environment, NamedValue, Scope};
pub use table::UnlistedTable;

pub struct Binder<'a> {
    catalog: &'a dyn Catalog,
    cx: &'a Context,
    options: &'a Options,
    names: Names,
    tables: RefCell<BTreeSet<TableName>>,
    /// What each `*` of the statement stands for, by its start and end.
    wildcards: RefCell<BTreeMap<(usize, usize), String>>,
    /// Aggregates that a subquery takes over an enclosing query's columns, each with the column that stands for it.
    outer_aggregates: RefCell<Vec<(Expr, Expr)>>,
    limits: Limits,
}

/// Rows, and the names by which a query can refer to their values.
#[derive(Clone)]
struct Relation {
    plan: LogicalPlan,
    columns: Vec<NamedValue>,
}

impl<'a> Binder<'a> {
    pub fn new(planner: &'a Planner) -> Self {
        Self {
            catalog: &*planner.catalog,
            cx: &planner.cx,
            options: &planner.options,
            names: Names::default(),
            tables: RefCell::default(),
            wildcards: RefCell::default(),
            outer_aggregates: RefCell::default(),
            limits: Limits::default(),
        }
    }

    pub fn bind_result(&self, query: &ast::Query) -> Result<(LogicalPlan, Vec<OutputColumn>)> {
        let Relation { plan, columns } = self.bind_query(query, &Environment::of_statement(self.cx))?;
        let qualifies = self.cx.settings.is_on("hive.resultset.use.unique.column.names");
        let output = columns.into_iter().map(|NamedValue { table, name, value, .. }| OutputColumn {
            label: table.filter(|_| qualifies).map_or_else(|| name.clone(), |table| format!("{table}.{name}")),
            name,
            ty: value.ty,
        });
        Ok((plan, output.collect()))
    }

    /// Binds an expression over one row, in which each name stands for the given value.
    pub fn bind_over(&self, value: &ast::Expr, row: &[(&str, Typed)]) -> Result<Typed> {
        let columns: Vec<_> = row.iter().map(|(name, value)| NamedValue::new(*name, value.clone())).collect();
        let value = self.bind_expr(value, &Scope::of(&columns, &Environment::of_statement(self.cx)))?;
        if plans::contains(&value.expr, crate::subquery::is_subquery) {
            return Err(Error::semantic("a subquery is not allowed here"));
        }
        expr::refuse_aggregates_and_windows(&value.expr, "here")?;
        Ok(value)
    }

    pub fn tables(&self) -> Vec<TableName> {
        self.tables.borrow().iter().cloned().collect()
    }

    pub fn with_wildcards_spelled_out(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for ((start, end), columns) in self.wildcards.borrow().iter().rev() {
            text.replace_range(start..end, &format!(" {columns} "));
        }
        text
    }

    fn cast(&self, value: Typed, to: &HiveType) -> Result<Typed> {
        skep_functions::cast(value, to, self.cx)
    }

    fn call(&self, name: &str, arguments: Vec<Typed>) -> Result<Typed> {
        skep_functions::call(name, arguments, self.cx)
    }

    /// A relation whose columns are exactly `columns`, under new internal names.
    fn project(&self, input: LogicalPlan, mut columns: Vec<NamedValue>) -> Result<Relation> {
        let values = columns.iter_mut().map(|column| {
            let (definition, reference) = self.names.define(&column.name, std::mem::take(&mut column.value.expr));
            column.value.expr = reference;
            definition
        });
        Ok(Relation { plan: plans::project(input, values.collect())?, columns })
    }
}

/// The end of an error message that offers the known name most like a mistyped one.
fn suggestion<'n>(name: &str, known: impl IntoIterator<Item = &'n str>) -> String {
    let scored = known.into_iter().map(|other| (strsim::damerau_levenshtein(name, other), other));
    let closest = scored.filter(|(distance, _)| (1..=name.len() / 3).contains(distance)).min();
    closest.map(|(_, other)| format!("; did you mean {other}?")).unwrap_or_default()
}
